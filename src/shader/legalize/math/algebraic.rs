//! Rounding to an integral value, square roots and the remainder.

use super::{Expander, abs, scale_by_power_of_two};
use crate::ir::{OpKind, Type, ValueRef, ValueRefs};
use crate::shader::legalize::float_bits::*;

/// `kind` is `Floor`, `Ceil`, `Trunc`, `Round` or `RoundEven`.
pub fn round_to_integral(kind: OpKind, x: ValueRef<'_>) -> ValueRef<'_> {
    // Only the device's `floor` is used: llvmpipe computes the others incorrectly for f64.
    let truncated = abs(x).unary(OpKind::Floor);
    let fraction = abs(x) - truncated;
    let is_odd = || ((truncated * 0.5).unary(OpKind::Floor) * 2).cmp_lt(truncated);
    let rounds_away = match kind {
        OpKind::Floor => fraction.cmp_gt(0) & is_negative(x),
        OpKind::Ceil => fraction.cmp_gt(0) & !is_negative(x),
        OpKind::Round => fraction.cmp_ge(0.5),
        OpKind::RoundEven => fraction.cmp_gt(0.5) | (fraction.cmp_eq(0.5) & is_odd()),
        _ => x.b.bool(false),
    };
    let has_no_fraction = exceeds(x, 2f64.powi(get_format(x).fraction_bits() as i32));
    rounds_away.select(truncated + 1, truncated).copysign(x).replace_if(has_no_fraction, x)
}

/// The exact remainder, by long division of the significands a few bits at a time.
pub fn compute_remainder<'b>(x: ValueRef<'b>, y: ValueRef<'b>) -> ValueRef<'b> {
    let ((dividend, dividend_exponent), (divisor, divisor_exponent)) = (decompose(x), decompose(y));
    let total_shift = dividend_exponent - divisor_exponent;
    let step = total_shift.const_like(i64::from(x.bits() - get_format(x).fraction_bits() - 1));
    let reduce = |completed_shift: ValueRef<'b>, partial: &[ValueRef<'b>]| -> ValueRefs<'b> {
        ((partial[0] << (total_shift - completed_shift).min_signed(step)) % divisor).into_list()
    };
    let significand = x.b.for_loop([step.const_like(0), total_shift, step], false, &[dividend % divisor], reduce)[0];
    scale_by_power_of_two(significand.convert(OpKind::UIToFP, &x.ty()), divisor_exponent)
        .copysign(x)
        .replace_if(get_magnitude(x).cmp_ult(get_magnitude(y)), x)
        .replace_if(is_zero(y) | is_infinite(x), f64::NAN)
}

impl Expander {
    /// The square root of a positive, finite number.
    fn compute_square_root(self, x: ValueRef<'_>) -> ValueRef<'_> {
        if x.ty() == Type::F32 || self.is_emulated {
            return x.unary(OpKind::Sqrt);
        }
        // Vulkan guarantees only single precision for f64. Scaling keeps the Newton residuals finite and normal.
        let is_large = exceeds(x, 1.0);
        let scaled = x * is_large.select(x.const_like(2f64.powi(-128)), 2f64.powi(128));
        let half_reciprocal = scaled.unary(OpKind::Rsqrt) * 0.5;
        let root = (0..2).fold(scaled.unary(OpKind::Sqrt), |root, _| (scaled - root * root).fma(half_reciprocal, root));
        root * is_large.select(x.const_like(2f64.powi(64)), 2f64.powi(-64))
    }

    pub fn sqrt(self, x: ValueRef<'_>) -> ValueRef<'_> {
        self.compute_square_root(x)
            .replace_if(is_negative(x), f64::NAN)
            .replace_if(is_zero(x) | x.to_bits().cmp_eq(encode_like(x, f64::INFINITY)), x)
    }

    pub fn rsqrt(self, x: ValueRef<'_>) -> ValueRef<'_> {
        let if_finite =
            if x.ty() == Type::F32 { x.unary(OpKind::Rsqrt) } else { x.const_like(1) / self.compute_square_root(x) };
        if_finite
            .replace_if(is_infinite(x), 0)
            .replace_if(is_negative(x), f64::NAN)
            .replace_if(is_zero(x), x.const_like(f64::INFINITY).copysign(x))
    }
}
