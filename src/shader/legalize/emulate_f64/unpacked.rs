//! The absolute value of a float as two integers, and the rounding back to a float.

use crate::ir::eval::encode;
use crate::ir::{Float, OpKind, Type, ValueRef};
use crate::shader::legalize::float_bits::decompose;

pub const FRACTION_BITS: i64 = 52;
/// The zero bits above the significand of an `f64` in an `i64`.
pub const SPARE_BITS: i64 = 63 - FRACTION_BITS;
pub const SIGN_BIT: i64 = i64::MIN;
pub const INFINITY: i64 = f64::INFINITY.to_bits() as i64;
/// The result of every arithmetic op that produces a NaN.
pub const QUIET_NAN: i64 = INFINITY | 1 << (FRACTION_BITS - 1);

/// The number `significand * 2^exponent`.
///
/// The lowest bit of an inexact significand is *sticky*: it is set to record that nonzero bits were discarded. Such a
/// significand rounds correctly if it has at least two more significant bits than the result.
#[derive(Clone, Copy)]
pub struct Unpacked<'b> {
    /// An unsigned `i64`.
    pub significand: ValueRef<'b>,
    /// A signed `i32`.
    pub exponent: ValueRef<'b>,
}

impl<'b> Unpacked<'b> {
    /// `value` is an `f32` or an emulated `f64`. An infinity or a NaN unpacks as a number above the finite range.
    pub fn new(value: ValueRef<'b>) -> Self {
        let (significand, exponent) = decompose(value);
        Self { significand: significand.zext(&Type::I64), exponent: exponent.sext(&Type::I32) }
    }

    /// Shifts the significand left until its leading 1 is bit `top_bit`.
    pub fn normalize(self, top_bit: i64) -> Self {
        let shift = count_leading_zeros(self.significand) - (63 - top_bit);
        Self { significand: self.significand << to_shift_amount(shift), exponent: self.exponent - shift }
    }

    /// The bits of the nearest value in `format`, ties to even, as an `i64`.
    pub fn round(self, format: Float) -> ValueRef<'b> {
        let (fraction_bits, bias) = (i64::from(format.fraction_bits()), format.exponent_bias());
        let Self { significand, exponent } = self.normalize(63);
        // One less than the biased exponent, because the significand's leading 1 is added to it.
        let exponent_field = exponent + (62 + bias);
        let subnormal_shift = (-exponent_field).max_signed(0);
        // The two bits below the result are the rounding bit and the sticky bit.
        let extended = shift_right_sticky(significand, (subnormal_shift + (61 - fraction_bits)).min_signed(63));
        let rounded = (extended + (((extended >> 2) & 1) + 1)) >> 2;
        let exponent_field = exponent_field.max_signed(0).min_signed(2 * bias);
        let magnitude = (exponent_field.zext(&Type::I64) << fraction_bits) + rounded;
        magnitude.min_unsigned(encode(f64::INFINITY, format) as i64).replace_if(self.significand.cmp_eq(0), 0)
    }

    /// The bits of a number that is zero or a normal `f64`, and so needs no rounding.
    pub fn pack_exact(self) -> ValueRef<'b> {
        let Self { significand, exponent } = self.normalize(FRACTION_BITS);
        let exponent_field = exponent + (Float::F64.exponent_bias() + FRACTION_BITS - 1);
        ((exponent_field.zext(&Type::I64) << FRACTION_BITS) + significand).replace_if(self.significand.cmp_eq(0), 0)
    }
}

/// The leading zeros of an `i64`, as an `i32`.
pub fn count_leading_zeros(value: ValueRef<'_>) -> ValueRef<'_> {
    value.unary(OpKind::Ctlz).zext(&Type::I32)
}

/// An `i32` modulo 64, as the operand of an `i64` shift.
pub fn to_shift_amount(amount: ValueRef<'_>) -> ValueRef<'_> {
    (amount & 63).zext(&Type::I64)
}

/// Sets the sticky bit of `value` if `is_inexact`.
pub fn set_sticky_bit<'b>(value: ValueRef<'b>, is_inexact: ValueRef<'b>) -> ValueRef<'b> {
    value | is_inexact.zext(&Type::I64)
}

/// The bits that shifting `value` right by `amount`, an `i32` below 64, discards. They are aligned at bit 63.
pub fn get_discarded_bits<'b>(value: ValueRef<'b>, amount: ValueRef<'b>) -> ValueRef<'b> {
    value << 1 << to_shift_amount(!amount)
}

/// Shifts `value` right by `amount`, an `i32` below 64, and records the discarded bits in the sticky bit.
pub fn shift_right_sticky<'b>(value: ValueRef<'b>, amount: ValueRef<'b>) -> ValueRef<'b> {
    set_sticky_bit(value >> to_shift_amount(amount), get_discarded_bits(value, amount).cmp_ne(0))
}
