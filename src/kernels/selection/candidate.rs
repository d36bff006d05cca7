//! The order in which elements are selected.

use crate::build::*;
use crate::kernels::sort::to_ordered_words;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extremum {
    Maximum,
    Minimum,
}

/// The 32-bit words in the rank of a `T`.
pub fn count_rank_words<T: Number>() -> usize {
    T::BITS.div_ceil(32) as usize
}

/// An unsigned integer, high word first, that is larger for elements nearer to `extremum`. Both zeros have the same
/// rank, and every NaN has the highest.
pub fn compute_rank<T: Number>(element: Val<T>, extremum: Extremum) -> Vec<Val<u32>> {
    let mut words = to_ordered_words(element);
    let mut is_nan = val(false);
    if T::CLASS == Class::Float {
        // Comparing the words, unlike comparing floats, keeps subnormals apart from zero.
        let [zero, negative_zero] = [0, 1 << (T::BITS - 1)].map(|bits| to_ordered_words(Val::<T>::from_bits(bits)));
        let is_negative_zero =
            words.iter().zip(negative_zero).fold(val(true), |all, (word, other)| all & word.eq(other));
        words = words.into_iter().zip(zero).map(|(word, zero)| is_negative_zero.select(zero, word)).collect();
        is_nan = element.ne(element);
    }
    let orient = |word: Val<u32>| if extremum == Extremum::Maximum { word } else { !word };
    words.into_iter().rev().map(|word| is_nan.select(val(u32::MAX), orient(word))).collect()
}

/// An element's rank and then the complement of its index, so that the lexicographic maximum is the one to select.
#[derive(Clone)]
pub struct Candidate {
    pub words: Vec<Val<u32>>,
}

impl State for Candidate {
    fn visit(&mut self, visitor: &mut dyn FnMut(&mut Handle)) {
        self.words.visit(visitor);
    }
}

/// Compares lexicographically.
fn is_greater(left: &[Val<u32>], right: &[Val<u32>]) -> Val<bool> {
    let pairs = left.iter().zip(right).rev();
    pairs.fold(val(false), |is_rest_greater, (left, &right)| left.gt(right) | (left.eq(right) & is_rest_greater))
}

impl Candidate {
    pub fn new<T: Number>(element: Val<T>, index: Val<usize>, extremum: Extremum) -> Self {
        Self { words: [compute_rank(element, extremum), vec![!index.to::<u32>()]].concat() }
    }

    /// Every element precedes this one.
    pub fn create_padding<T: Number>() -> Self {
        Self { words: vec![val(0); count_rank_words::<T>() + 1] }
    }

    fn get_rank(&self) -> &[Val<u32>] {
        &self.words[..self.words.len() - 1]
    }

    pub fn get_index(&self) -> Val<usize> {
        (!self.words[self.words.len() - 1]).to()
    }

    pub fn precedes(&self, other: &Self) -> Val<bool> {
        is_greater(&self.words, &other.words)
    }

    /// Ignores the indices.
    pub fn outranks(&self, other: &Self) -> Val<bool> {
        is_greater(self.get_rank(), other.get_rank())
    }

    pub fn replace_if(&self, condition: Val<bool>, other: &Self) -> Self {
        Self {
            words: self.words.iter().zip(&other.words).map(|(&word, &other)| condition.select(other, word)).collect(),
        }
    }
}
