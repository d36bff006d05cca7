//! Addition, multiplication and fused multiply-add.

use super::unpacked::*;
use crate::ir::{Float, Type, ValueRef};
use crate::shader::legalize::float_bits::{
    get_magnitude, get_sign, is_finite, is_infinite, is_nan, is_negative, is_zero,
};

pub fn add<'b>(x: ValueRef<'b>, y: ValueRef<'b>) -> ValueRef<'b> {
    /// Extra low bits, which keep a sum exact whenever leading bits cancel.
    const GUARD_BITS: i64 = 9;
    let is_swapped = get_magnitude(x).cmp_ult(get_magnitude(y));
    let (larger, smaller) = (is_swapped.select(y, x), is_swapped.select(x, y));
    let (base, term) = (Unpacked::new(larger), Unpacked::new(smaller));
    let aligned = shift_right_sticky(term.significand << GUARD_BITS, (base.exponent - term.exponent).min_unsigned(63));
    let is_difference = is_negative(x ^ y);
    let significand = (base.significand << GUARD_BITS) + is_difference.select(-aligned, aligned);
    let magnitude = Unpacked { significand, exponent: base.exponent - GUARD_BITS }.round(Float::F64);
    // An exact zero is negative only if both operands are.
    let sign = get_sign(significand.cmp_eq(0).select(x & y, larger));
    let is_invalid = is_nan(larger) | (is_infinite(smaller) & is_difference);
    is_finite(larger).select(magnitude | sign, larger).replace_if(is_invalid, QUIET_NAN)
}

/// An unsigned or two's complement integer of 128 bits.
#[derive(Clone, Copy)]
pub struct DoubleWord<'b> {
    pub low: ValueRef<'b>,
    pub high: ValueRef<'b>,
}

impl<'b> DoubleWord<'b> {
    /// The product of two unsigned `i64`s.
    pub fn multiply(x: ValueRef<'b>, y: ValueRef<'b>) -> Self {
        Self { low: x * y, high: x.mul_high(y) }
    }

    fn replace_if(self, condition: ValueRef<'b>, other: Self) -> Self {
        Self { low: condition.select(other.low, self.low), high: condition.select(other.high, self.high) }
    }

    pub fn negate_if(self, condition: ValueRef<'b>) -> Self {
        self.replace_if(condition, Self { low: -self.low, high: !self.high + self.low.cmp_eq(0).zext(&Type::I64) })
    }

    fn add(self, other: Self) -> Self {
        let low = self.low + other.low;
        Self { low, high: self.high + other.high + low.cmp_ult(self.low).zext(&Type::I64) }
    }

    /// `amount` is an `i32` below 128.
    pub fn shift_right_sticky(self, amount: ValueRef<'b>) -> Self {
        let shifted_by_64 = Self { low: set_sticky_bit(self.high, self.low.cmp_ne(0)), high: self.high.const_like(0) };
        let Self { low, high } = self.replace_if(amount.cmp_ugt(63), shifted_by_64);
        Self {
            low: shift_right_sticky(low, amount) | get_discarded_bits(high, amount),
            high: high >> to_shift_amount(amount),
        }
    }

    /// The leading 64 bits of `self * 2^(exponent - 64)`, with a sticky bit.
    fn truncate(self, exponent: ValueRef<'b>) -> Unpacked<'b> {
        let shift = count_leading_zeros(self.high).min_unsigned(63);
        let leading_bits = (self.high << to_shift_amount(shift)) | (self.low >> 1 >> to_shift_amount(!shift));
        let is_inexact = (self.low << to_shift_amount(shift)).cmp_ne(0);
        Unpacked { significand: set_sticky_bit(leading_bits, is_inexact), exponent: exponent - shift }
    }
}

/// The exact product of two operands.
struct Product<'b> {
    /// Zero, or its leading 1 is bit 124 or 125.
    significand: DoubleWord<'b>,
    /// The exponent of the significand's bit 64.
    exponent: ValueRef<'b>,
    sign: ValueRef<'b>,
    /// Whether both operands are finite. Otherwise `significand` and `exponent` are meaningless.
    is_finite: ValueRef<'b>,
    is_nan: ValueRef<'b>,
}

impl<'b> Product<'b> {
    fn new(x: ValueRef<'b>, y: ValueRef<'b>) -> Self {
        let [left, right] = [x, y].map(|factor| Unpacked::new(factor).normalize(62));
        let significand = DoubleWord::multiply(left.significand, right.significand);
        let is_finite = is_finite(x) & is_finite(y);
        Self {
            significand,
            exponent: left.exponent + right.exponent + 64,
            sign: get_sign(x ^ y),
            is_finite,
            is_nan: is_nan(x) | is_nan(y) | (!is_finite & significand.high.cmp_eq(0)),
        }
    }
}

pub fn multiply<'b>(x: ValueRef<'b>, y: ValueRef<'b>) -> ValueRef<'b> {
    let Product { significand: DoubleWord { low, high }, exponent, sign, is_finite, is_nan } = Product::new(x, y);
    let magnitude = Unpacked { significand: set_sticky_bit(high, low.cmp_ne(0)), exponent }.round(Float::F64);
    (is_finite.select(magnitude, INFINITY) | sign).replace_if(is_nan, QUIET_NAN)
}

/// `x * y + addend`, rounded once.
pub fn multiply_add<'b>(x: ValueRef<'b>, y: ValueRef<'b>, addend: ValueRef<'b>) -> ValueRef<'b> {
    /// Less than the exponent of any nonzero term, so that the other term is not shifted.
    const EXPONENT_OF_ZERO: i64 = -4096;
    let product = Product::new(x, y);
    let product_exponent = product.exponent.replace_if(product.significand.high.cmp_eq(0), EXPONENT_OF_ZERO);
    let unpacked_addend = Unpacked::new(addend).normalize(61);
    let addend_significand = DoubleWord { low: addend.const_like(0), high: unpacked_addend.significand };
    let addend_exponent = unpacked_addend.exponent.replace_if(is_zero(addend), EXPONENT_OF_ZERO);

    // The term with the smaller exponent is aligned with the other, which is the base.
    let is_addend_base = product_exponent.cmp_lt(addend_exponent);
    let base = product.significand.replace_if(is_addend_base, addend_significand);
    let term = addend_significand.replace_if(is_addend_base, product.significand);
    let exponent = product_exponent.max_signed(addend_exponent);
    let shift = (exponent - product_exponent.min_signed(addend_exponent)).min_unsigned(127);
    let is_difference = is_negative(product.sign ^ addend);
    let sum = base.add(term.shift_right_sticky(shift).negate_if(is_difference));

    let absolute_sum = sum.negate_if(is_negative(sum.high)).truncate(exponent);
    let nonzero_sign = is_addend_base.select(addend, product.sign) ^ sum.high;
    let sign = get_sign(absolute_sum.significand.cmp_eq(0).select(product.sign & addend, nonzero_sign));
    let finite_sum = absolute_sum.round(Float::F64) | sign;

    let is_invalid = product.is_nan | is_nan(addend) | (!product.is_finite & is_infinite(addend) & is_difference);
    let result = product.is_finite.select(is_finite(addend).select(finite_sum, addend), product.sign | INFINITY);
    result.replace_if(is_invalid, QUIET_NAN)
}
