//! Conversions from and to `f32` and integers, and rounding to an integral value.

use super::unpacked::*;
use crate::ir::eval::mask;
use crate::ir::{Float, OpKind, Type, ValueRef};
use crate::shader::legalize::float_bits::{
    encode_like, exceeds, get_magnitude, get_sign, is_finite, is_nan, is_negative, is_zero,
};

pub fn extend_f32(single: ValueRef<'_>) -> ValueRef<'_> {
    let magnitude = Unpacked::new(single).pack_exact();
    // An infinity or a NaN keeps its fraction.
    is_finite(single).select(magnitude, magnitude | INFINITY) | (get_sign(single).zext(&Type::I64) << 32)
}

pub fn truncate_to_f32(x: ValueRef<'_>) -> ValueRef<'_> {
    let magnitude = Unpacked::new(x).round(Float::F32).zext(&Type::I32);
    let sign = (get_sign(x) >> 32).zext(&Type::I32);
    (magnitude.replace_if(is_nan(x), i64::from(f32::NAN.to_bits())) | sign).bitcast(&Type::F32)
}

/// `integer` is an `i32` or an `i64`.
pub fn convert_from_integer(integer: ValueRef<'_>, is_signed: bool) -> ValueRef<'_> {
    let is_negative = integer.cmp_lt(0) & integer.b.bool(is_signed);
    let significand = is_negative.select(-integer, integer).zext(&Type::I64);
    let unpacked = Unpacked { significand, exponent: integer.b.i32(0) };
    let magnitude = if integer.bits() == 32 { unpacked.pack_exact() } else { unpacked.round(Float::F64) };
    magnitude | (is_negative.zext(&Type::I64) << 63)
}

/// Rounds toward zero and saturates at the bounds of an integer of `width` bits, 32 or 64. NaN gives 0.
pub fn convert_to_integer(x: ValueRef<'_>, width: u32, is_signed: bool) -> ValueRef<'_> {
    let Unpacked { significand, exponent } = Unpacked::new(x);
    let shift = exponent.const_like(SPARE_BITS) - exponent;
    let shifted = significand << SPARE_BITS >> to_shift_amount(shift);
    let magnitude = shifted.zext(&Type::int(width)).replace_if(shift.cmp_ugt(63), 0);

    let value_bits = width - u32::from(is_signed);
    let is_in_range = get_magnitude(x).cmp_ult(encode_like(x, 2f64.powi(value_bits as i32)));
    let maximum = magnitude.const_like(mask(value_bits) as i64);
    let if_negative = if is_signed { is_in_range.select(-magnitude, !maximum) } else { magnitude.const_like(0) };
    is_negative(x).select(if_negative, is_in_range.select(magnitude, maximum)).replace_if(is_nan(x), 0)
}

/// `kind` is `Floor`, `Ceil`, `Trunc`, `Round` or `RoundEven`.
pub fn round_to_integral(kind: OpKind, x: ValueRef<'_>) -> ValueRef<'_> {
    let magnitude = get_magnitude(x);
    let exponent = (magnitude >> FRACTION_BITS).zext(&Type::I32) - Float::F64.exponent_bias();
    // The bits below the binary point, if the absolute value is at least 1.
    let fraction_mask = x.const_like((1 << FRACTION_BITS) - 1) >> to_shift_amount(exponent.min_unsigned(63));
    let below_half = fraction_mask >> 1;
    // What is added before those bits are cleared, and whether an absolute value below 1 rounds to 1.
    let (increment, rounds_to_one) = match kind {
        OpKind::Floor | OpKind::Ceil => {
            let rounds_away = if kind == OpKind::Floor { is_negative(x) } else { !is_negative(x) };
            (rounds_away.select(fraction_mask, 0), rounds_away & !is_zero(x))
        }
        OpKind::Round => (fraction_mask ^ below_half, exponent.cmp_eq(-1)),
        OpKind::RoundEven => {
            // From 1 to 2 this tests the lowest bit of the biased exponent, which is set, as it must be.
            let is_odd = (magnitude & (fraction_mask + 1)).cmp_ne(0);
            ((below_half + is_odd.zext(&Type::I64)) & fraction_mask, exceeds(x, 0.5))
        }
        _ => (x.const_like(0), x.b.bool(false)),
    };
    let below_one = rounds_to_one.select(encode_like(x, 1.0), 0);
    exponent.cmp_lt(0).select(below_one, (magnitude + increment) & !fraction_mask) | get_sign(x)
}
