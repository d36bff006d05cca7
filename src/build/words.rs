//! The bits of a number as 32-bit words, which every device moves unchanged.

use super::kinds::{Class, Number};
use super::value::Val;
use crate::ir::OpKind;

impl<T: Number> Val<T> {
    pub(crate) const WORD_COUNT: usize = T::BITS.div_ceil(32) as usize;

    /// The low word comes first. A narrow type is extended with zeros.
    #[track_caller]
    pub(crate) fn to_words(self) -> Vec<Val<u32>> {
        match T::BITS {
            8 => vec![self.reinterpret::<u8>().to()],
            16 => vec![self.reinterpret::<u16>().to()],
            32 => vec![self.reinterpret()],
            _ => {
                let bits = self.reinterpret::<u64>();
                vec![bits.to(), (bits >> 32).to()]
            }
        }
    }

    /// The inverse of [`to_words`](Self::to_words).
    #[track_caller]
    pub(crate) fn from_words(words: &[Val<u32>]) -> Self {
        match T::BITS {
            8 => words[0].to::<u8>().reinterpret(),
            16 => words[0].to::<u16>().reinterpret(),
            32 => words[0].reinterpret(),
            _ => (words[0].to::<u64>() | (words[1].to::<u64>() << 32)).reinterpret(),
        }
    }

    /// [`bitcast`](Self::bitcast), for types whose widths are known to be equal only at run time.
    #[track_caller]
    fn reinterpret<U: Number>(self) -> Val<U> {
        let has_float = T::CLASS == Class::Float || U::CLASS == Class::Float;
        if has_float { Val::apply(OpKind::Bitcast, &[self.handle]) } else { self.to() }
    }
}
