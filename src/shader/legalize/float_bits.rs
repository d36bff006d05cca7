//! Inspects floats through their bits, which no driver can optimize on the assumption that they are finite.
//!
//! Each function takes a float, or the `i64` that represents an emulated `f64`.

use crate::ir::eval::{encode, mask};
use crate::ir::{Float, Type, ValueRef};

pub fn get_format(value: ValueRef) -> Float {
    value.ty().as_float().unwrap_or(Float::F64)
}

/// The bits of `number` in the format of `like`, as an integer constant.
pub fn encode_like(like: ValueRef<'_>, number: f64) -> ValueRef<'_> {
    like.b.constant(&Type::int(like.bits()), encode(number, get_format(like)))
}

/// The bits of `value` without its sign. They are ordered like the absolute values, with NaN above infinity.
pub fn get_magnitude(value: ValueRef<'_>) -> ValueRef<'_> {
    value.to_bits() & mask(value.bits() - 1) as i64
}

/// The sign bit of `value`, in its position.
pub fn get_sign(value: ValueRef<'_>) -> ValueRef<'_> {
    value.to_bits() & (1i64 << (value.bits() - 1))
}

/// Whether the sign bit is set, which includes -0.
pub fn is_negative(value: ValueRef<'_>) -> ValueRef<'_> {
    value.to_bits().cmp_lt(0)
}

/// Whether the absolute value is greater than `limit`, or is NaN.
pub fn exceeds(value: ValueRef<'_>, limit: f64) -> ValueRef<'_> {
    get_magnitude(value).cmp_ugt(encode_like(value, limit))
}

pub fn has_magnitude(value: ValueRef<'_>, magnitude: f64) -> ValueRef<'_> {
    get_magnitude(value).cmp_eq(encode_like(value, magnitude))
}

pub fn is_zero(value: ValueRef<'_>) -> ValueRef<'_> {
    has_magnitude(value, 0.0)
}

pub fn is_infinite(value: ValueRef<'_>) -> ValueRef<'_> {
    has_magnitude(value, f64::INFINITY)
}

pub fn is_finite(value: ValueRef<'_>) -> ValueRef<'_> {
    get_magnitude(value).cmp_ult(encode_like(value, f64::INFINITY))
}

pub fn is_nan(value: ValueRef<'_>) -> ValueRef<'_> {
    exceeds(value, f64::INFINITY)
}

/// The integers `significand` and `exponent`, both as wide as `value`, for which its absolute value is
/// `significand * 2^exponent`.
pub fn decompose(value: ValueRef<'_>) -> (ValueRef<'_>, ValueRef<'_>) {
    let format = get_format(value);
    let (magnitude, fraction_bits) = (get_magnitude(value), i64::from(format.fraction_bits()));
    let biased_exponent = (magnitude >> fraction_bits).max_unsigned(1);
    let significand = magnitude - ((biased_exponent - 1) << fraction_bits);
    (significand, biased_exponent - (format.exponent_bias() + fraction_bits))
}

/// The float whose addition rounds a small number to an integer, and leaves that integer in the low bits of the sum.
/// That is cheaper than a conversion.
pub fn get_rounding_offset(like: ValueRef<'_>) -> ValueRef<'_> {
    like.const_like(3i64 << (get_format(like).fraction_bits() - 1))
}

/// The integer nearest to the product of the floats `x` and `y`, which must be below a quarter of the range in which
/// every integer is a float.
pub fn round_product<'b>(x: ValueRef<'b>, y: ValueRef<'b>) -> ValueRef<'b> {
    let offset = get_rounding_offset(x);
    x.fma(y, offset).to_bits() - offset.to_bits()
}
