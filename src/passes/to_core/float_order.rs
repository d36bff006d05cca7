//! Maps floats to integer keys, so that an integer minimum or maximum gives the float one, with NaN and signed zeros.
//!
//! In the total order of IEEE 754, negative NaNs are below minus infinity, and positive ones above infinity. Adding the
//! number of NaNs of one sign wraps all of them to one end, where they are either always or never selected.

use crate::ir::eval::mask;
use crate::ir::keywords::Combiner;
use crate::ir::{Float, OpKind, Type, ValueRef};

/// The order in which one of the four float extrema compares its operands.
#[derive(Clone, Copy)]
pub struct FloatOrder {
    pub is_maximum: bool,
    /// The difference between a key and the position in the total order.
    offset: i64,
}

impl FloatOrder {
    /// `None` unless `kind` is a float minimum or maximum.
    pub fn new(kind: OpKind, format: Float) -> Option<Self> {
        let nan_count = mask(format.fraction_bits()) as i64;
        let (is_maximum, is_nan_lowest) = match kind {
            OpKind::MaxNumF => (true, true),
            OpKind::MaximumF => (true, false),
            OpKind::MinNumF => (false, false),
            OpKind::MinimumF => (false, true),
            _ => return None,
        };
        Some(Self { is_maximum, offset: if is_nan_lowest { nan_count } else { -nan_count } })
    }

    pub fn get_key_combiner(self) -> Combiner {
        if self.is_maximum { Combiner::MaxSI } else { Combiner::MinSI }
    }

    /// A signed integer of the same width as `value`.
    pub fn encode(self, value: ValueRef<'_>) -> ValueRef<'_> {
        invert_negative_magnitude(value.to_bits()) + self.offset
    }

    pub fn decode<'b>(self, key: ValueRef<'b>, ty: &Type) -> ValueRef<'b> {
        invert_negative_magnitude(key + -self.offset).bitcast(ty)
    }
}

/// Converts between the bits of a float and its position in the total order, in either direction.
fn invert_negative_magnitude(bits: ValueRef<'_>) -> ValueRef<'_> {
    bits ^ (bits.shr_signed(i64::from(bits.bits()) - 1) >> 1)
}
