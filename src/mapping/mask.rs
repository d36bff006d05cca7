//! `#gpu.mask`, of any width.

use std::fmt;
use std::str::FromStr;

use num_bigint::BigUint;

use crate::diagnostic::limits::MASK_DIGITS;
use crate::diagnostic::{Error, Result, ensure};
use crate::ir::{Builder, OpKind, Type, ValueRef};

/// The number of units that the longest hexadecimal mask can describe.
const MAX_UNITS: u32 = 4 * MASK_DIGITS as u32;

/// The units that are active in a loop: bit `i` represents physical id `i`.
///
/// ```
/// let mask: lanemap::mapping::Mask = "0b110100".parse()?;
/// assert_eq!([2, 3, 4, 5].map(|unit| mask.logical_id(unit)), [Some(0), None, Some(1), Some(2)]);
/// assert_eq!(mask.physical_ids(), 6);
/// # Ok::<(), lanemap::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mask {
    /// Least significant first. The last word is nonzero.
    words: Vec<u32>,
}

impl Mask {
    /// The mask in which these units are active.
    pub fn of(active: impl IntoIterator<Item = u32>) -> Result<Self> {
        let mut words = Vec::new();
        for physical in active {
            ensure!(physical < MAX_UNITS, Limit: "the mask exceeds the limit of {MAX_UNITS} units");
            words.resize(words.len().max(physical as usize / 32 + 1), 0);
            words[physical as usize / 32] |= 1 << (physical % 32);
        }
        Self::from_words(words)
    }

    fn from_words(words: Vec<u32>) -> Result<Self> {
        ensure!(!words.is_empty(), Verify: "the mask is empty, so no unit would run the loop");
        Ok(Self { words })
    }

    /// The physical ids of the active units, in the order of their logical ids.
    pub fn active(&self) -> impl Iterator<Item = u32> {
        (0..self.physical_ids()).filter(|&physical| self.is_active(physical))
    }

    /// The active unit with this logical id.
    pub fn physical_id(&self, mut logical: u32) -> Option<u32> {
        for (word_index, &word) in (0..).zip(&self.words) {
            match logical.checked_sub(word.count_ones()) {
                Some(remaining) => logical = remaining,
                None => {
                    return Some(
                        word_index * 32 + (0..logical).fold(word, |word, _| word & (word - 1)).trailing_zeros(),
                    );
                }
            }
        }
        None
    }

    /// Whether the unit with this physical id runs iterations.
    pub fn is_active(&self, physical: u32) -> bool {
        self.words.get(physical as usize / 32).is_some_and(|word| word >> (physical % 32) & 1 == 1)
    }

    /// The number of active units below an active one.
    pub fn logical_id(&self, physical: u32) -> Option<u32> {
        let b = Builder::new(64);
        let (is_active, active_below) = self.look_up(b.index(physical.into()));
        active_below
            .as_constant()
            .filter(|_| is_active.as_constant() == Some(1))
            .map(|active_below| active_below as u32)
    }

    /// One more than the highest active physical id.
    pub fn physical_ids(&self) -> u32 {
        self.words.len() as u32 * 32 - self.words[self.words.len() - 1].leading_zeros()
    }

    /// Returns whether `physical` is active, and the number of active ids below it. It needs one population count.
    pub(crate) fn look_up<'b>(&self, physical: ValueRef<'b>) -> (ValueRef<'b>, ValueRef<'b>) {
        let (b, physical) = (physical.b, physical.min_unsigned(i64::from(i32::MAX)).zext(&Type::I32));
        let (mut word, mut active_below, mut active_in_lower_words) =
            (b.i32(0), b.i32(self.words.iter().map(|word| i64::from(word.count_ones())).sum()), 0);
        for (word_index, &bits) in (0i64..).zip(&self.words) {
            let is_in_word = (physical >> 5).cmp_eq(word_index);
            (word, active_below) = (
                word.replace_if(is_in_word, i64::from(bits)),
                active_below.replace_if(is_in_word, active_in_lower_words),
            );
            active_in_lower_words += i64::from(bits.count_ones());
        }
        let bit = b.i32(1) << (physical & 31);
        ((word & bit).cmp_ne(0), (active_below + (word & (bit - 1)).unary(OpKind::Ctpop)).zext(&Type::Index))
    }
}

/// The 32-bit words of the number in `text`, least significant first.
pub(super) fn parse_words(text: &str) -> Result<Vec<u32>> {
    let (digits, radix) = [("0x", 16), ("0b", 2)]
        .into_iter()
        .find_map(|(prefix, radix)| Some((text.strip_prefix(prefix)?, radix)))
        .unwrap_or((text, 10));
    ensure!(digits.len() <= MASK_DIGITS, Limit: "the mask exceeds the limit of {MASK_DIGITS} digits");
    // `BigUint` would also accept a sign and underscores, which MLIR does not.
    ensure!(digits.chars().all(|digit| digit.is_digit(radix)), Parse: "the mask '{text}' is not a number");
    Ok(BigUint::parse_bytes(digits.as_bytes(), radix).unwrap_or_default().to_u32_digits())
}

impl FromStr for Mask {
    type Err = Error;

    /// Reads a decimal, `0x` or `0b` number.
    fn from_str(text: &str) -> Result<Self> {
        Self::from_words(parse_words(text)?)
    }
}

impl fmt::Binary for Mask {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let digits = (0..self.physical_ids()).rev().map(|physical| if self.is_active(physical) { '1' } else { '0' });
        f.pad_integral(true, "0b", &digits.collect::<String>())
    }
}

impl fmt::Display for Mask {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.words.iter().rev().enumerate().try_for_each(|(word_index, word)| {
            if word_index == 0 { write!(f, "{word:#x}") } else { write!(f, "{word:08x}") }
        })
    }
}
