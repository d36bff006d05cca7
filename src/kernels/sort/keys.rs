//! Maps keys to unsigned integers with the same order, and splits those into digits.

use crate::build::*;

pub const DIGIT_BITS: u32 = 8;
pub const DIGIT_COUNT: usize = 1 << DIGIT_BITS;

/// The words, low one first, of an unsigned integer of `T::BITS` bits that has the order of `key`.
pub fn to_ordered_words<T: Number>(key: Val<T>) -> Vec<Val<u32>> {
    order_words::<T>(&key.to_words())
}

/// `words` are the bits of a key.
fn order_words<T: Number>(words: &[Val<u32>]) -> Vec<Val<u32>> {
    let (&high, lower) = words.split_last().expect("a number has a word");
    let unused_bits = 32 - T::BITS.min(32);
    // The magnitude of a negative float has the reverse order.
    let inversion: Val<u32> = match T::CLASS {
        Class::Float => ((high << unused_bits).to::<i32>() >> 31).to(),
        _ => val(0),
    };
    let sign = if T::CLASS == Class::Unsigned { 0 } else { 1 << 31 };
    lower.iter().map(|&word| word ^ inversion).chain([high ^ ((inversion | sign) >> unused_bits)]).collect()
}

/// The digit that starts at the bit `shift` of the key whose bits are `words`.
pub fn extract_digit<T: Number>(words: &[Val<u32>], shift: Val<u32>) -> Val<usize> {
    let word = match order_words::<T>(words)[..] {
        // A comparison would be decided at launch, and each outcome would get its own pipeline.
        [low, high] => low ^ ((low ^ high) & -(shift / 32)),
        ref words => words[0],
    };
    ((word >> (shift % 32)) % DIGIT_COUNT as u32).to()
}
