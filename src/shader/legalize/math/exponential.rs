//! Exponentials, logarithms, and the functions that are built from them.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, LN_2, LOG2_E, PI};

use super::{Expander, abs, choose_by_precision, factorial, get_alternating_sign, scale_by_power_of_two};
use crate::ir::{OpKind, Type, ValueRef};
use crate::shader::legalize::emulate_f64::fixed_point;
use crate::shader::legalize::float_bits::*;

/// ln 2 as a sum. The first term has so few digits that its products with exponents are exact.
pub const LN_2_TERMS: [f64; 2] = [2839.0 / 4096.0, 3.194_618_494_530_941_7e-5];
/// 1 and log2(e), with 62 fraction bits.
const FIXED_POINT_ONE: i64 = 1 << 62;
const FIXED_POINT_LOG2_E: i64 = 0x5C55_1D94_AE0B_F85E;
/// Above this, `exp(-x)` is negligible compared with `exp(x)`.
const LARGE_EXPONENT: f64 = 20.0;
/// Above this, 1 is negligible compared with `x * x`.
const LARGE_MAGNITUDE: f64 = 1e9;

type BinaryFunction<'b> = fn(ValueRef<'b>, ValueRef<'b>) -> ValueRef<'b>;

impl Expander {
    /// `exp(x) - 1`, for an absolute value of at most 0.5.
    fn expm1_near_zero(self, x: ValueRef<'_>) -> ValueRef<'_> {
        x * self.evaluate_polynomial(x, choose_by_precision(x, 8, 15), |n| 1.0 / factorial(n + 1))
    }

    /// `2^(x * log2_base)`, where `fixed_point_log2_base` has 62 fraction bits. For an integer `n`, `reduce(x, n)` is the
    /// natural logarithm of the result divided by `2^n`.
    fn compute_exponential<'b>(
        self,
        x: ValueRef<'b>,
        fixed_point_log2_base: i64,
        reduce: BinaryFunction<'b>,
    ) -> ValueRef<'b> {
        let (format, log2_base) = (get_format(x), fixed_point_log2_base as f64 / FIXED_POINT_ONE as f64);
        // Beyond this limit the result is zero or infinite.
        let limit = (format.exponent_bias() + i64::from(format.fraction_bits()) + 3) as f64 / log2_base;
        let x = x.replace_if(exceeds(x, limit), x.const_like(limit).copysign(x));
        if self.is_emulated {
            let (exponent, fraction) = fixed_point::Variable::split_product(x, fixed_point_log2_base);
            return self.evaluate_in_fixed_point(fraction, exponent, 15, |n| LN_2.powi(n) / factorial(n));
        }
        let exponent = x.fma(log2_base, 0.5).unary(OpKind::Floor);
        let offset = get_rounding_offset(x);
        let significand = self.expm1_near_zero(reduce(x, exponent)) + 1;
        scale_by_power_of_two(significand, (exponent + offset).to_bits() - offset.to_bits())
    }

    pub fn exp(self, x: ValueRef<'_>) -> ValueRef<'_> {
        self.compute_exponential(x, FIXED_POINT_LOG2_E, |x, n| n.fma(-LN_2_TERMS[1], n.fma(-LN_2_TERMS[0], x)))
    }

    pub fn exp2(self, x: ValueRef<'_>) -> ValueRef<'_> {
        self.compute_exponential(x, FIXED_POINT_ONE, |x, n| (x - n) * LN_2)
    }

    pub fn expm1(self, x: ValueRef<'_>) -> ValueRef<'_> {
        exceeds(x, 0.5).select(self.exp(x) - 1, self.expm1_near_zero(x)).copysign(x)
    }

    /// `log(1 + x)`, for an absolute value of at most 0.42.
    fn log1p_near_zero(self, x: ValueRef<'_>) -> ValueRef<'_> {
        let ratio = x / (x + 2);
        ratio * self.evaluate_polynomial(ratio * ratio, choose_by_precision(x, 7, 14), |n| 2.0 / f64::from(2 * n + 1))
    }

    /// A logarithm of `x`, which `combine` computes from its exponent and the natural logarithm of its significand.
    fn compute_logarithm<'b>(self, x: ValueRef<'b>, combine: BinaryFunction<'b>) -> ValueRef<'b> {
        let format = get_format(x);
        let (magnitude, fraction_bits) = (get_magnitude(x), i64::from(format.fraction_bits()));
        let is_subnormal = magnitude.cmp_ult(1i64 << fraction_bits);
        let normalized = magnitude.replace_if(is_subnormal, magnitude.convert(OpKind::UIToFP, &x.ty()).to_bits());
        let exponent = (normalized - encode_like(x, FRAC_1_SQRT_2)).shr_signed(fraction_bits);
        let significand = (normalized - (exponent << fraction_bits)).bitcast(&x.ty());
        let exponent = exponent.replace_if(is_subnormal, exponent - (format.exponent_bias() + fraction_bits - 1));
        combine(exponent.zext(&Type::I32).convert(OpKind::SIToFP, &x.ty()), self.log1p_near_zero(significand - 1))
            .replace_if(is_infinite(x), x)
            .replace_if(is_negative(x), f64::NAN)
            .replace_if(is_zero(x), f64::NEG_INFINITY)
    }

    pub fn log(self, x: ValueRef<'_>) -> ValueRef<'_> {
        self.compute_logarithm(x, |exponent, log_significand| exponent.fma(LN_2, log_significand))
    }

    pub fn log2(self, x: ValueRef<'_>) -> ValueRef<'_> {
        self.compute_logarithm(x, |exponent, log_significand| log_significand.fma(LOG2_E, exponent))
    }

    pub fn log1p(self, x: ValueRef<'_>) -> ValueRef<'_> {
        exceeds(x, 0.4).select(self.log(x + 1), self.log1p_near_zero(x).copysign(x))
    }

    pub fn pow<'b>(self, x: ValueRef<'b>, y: ValueRef<'b>) -> ValueRef<'b> {
        let is_integer = |y: ValueRef<'b>| y.unary(OpKind::Floor).cmp_eq(y) | is_infinite(y);
        let is_odd = is_integer(y) & !is_integer(y * 0.5);
        // Small integer powers use repeated squaring, so that 3 squared is exactly 9.
        let integer_exponent = abs(y).convert(OpKind::FPToUI, &Type::I32);
        let (product, _) = (0..4).fold((x.const_like(1), abs(x)), |(product, square), bit| {
            ((integer_exponent & (1 << bit)).cmp_ne(0).select(product * square, product), square * square)
        });
        let magnitude = self
            .exp2(y * self.log2(abs(x)))
            .replace_if(is_integer(y) & !is_negative(y) & !exceeds(y, 15.0), product)
            .replace_if(has_magnitude(x, 1.0), 1);
        let is_complex = is_negative(x) & !is_integer(y) & !is_zero(x) & !is_infinite(x);
        let is_one = is_zero(y) | x.to_bits().cmp_eq(encode_like(x, 1.0));
        is_odd
            .select(magnitude.copysign(x), magnitude)
            .replace_if(is_complex | is_nan(x) | is_nan(y), f64::NAN)
            .replace_if(is_one, 1)
    }

    pub fn cbrt(self, x: ValueRef<'_>) -> ValueRef<'_> {
        let estimate = self.exp2(self.log2(abs(x)) * (1.0 / 3.0));
        let root = estimate + (abs(x) / estimate / estimate - estimate) * (1.0 / 3.0);
        root.copysign(x).replace_if(is_zero(x) | is_infinite(x), x)
    }

    /// `exp(|x|) / 2`, which is finite for some `x` whose `exp` overflows.
    fn compute_half_exp(self, x: ValueRef<'_>) -> ValueRef<'_> {
        let root = self.exp(abs(x) * 0.5);
        scale_by_power_of_two(root, root.to_bits().const_like(-1)) * root
    }

    pub fn sinh(self, x: ValueRef<'_>) -> ValueRef<'_> {
        let expm1 = self.expm1(abs(x));
        exceeds(x, LARGE_EXPONENT).select(self.compute_half_exp(x), (expm1 + expm1 / (expm1 + 1)) * 0.5).copysign(x)
    }

    pub fn cosh(self, x: ValueRef<'_>) -> ValueRef<'_> {
        let exp = self.exp(abs(x));
        exceeds(x, LARGE_EXPONENT).select(self.compute_half_exp(x), (exp + x.const_like(1) / exp) * 0.5)
    }

    pub fn tanh(self, x: ValueRef<'_>) -> ValueRef<'_> {
        let expm1 = self.expm1(abs(x) * 2);
        (expm1 / (expm1 + 2)).replace_if(exceeds(x, LARGE_EXPONENT), 1).copysign(x)
    }

    pub fn asinh(self, x: ValueRef<'_>) -> ValueRef<'_> {
        let if_small = self.log1p(abs(x) + x * x / (self.sqrt(x.fma(x, 1)) + 1));
        exceeds(x, LARGE_MAGNITUDE).select(self.log(abs(x)) + LN_2, if_small).copysign(x)
    }

    pub fn acosh(self, x: ValueRef<'_>) -> ValueRef<'_> {
        let if_small = self.log1p((x - 1) + self.sqrt((x - 1) * (x + 1)));
        exceeds(x, LARGE_MAGNITUDE).select(self.log(x) + LN_2, if_small).replace_if(x.cmp_lt(1), f64::NAN)
    }

    pub fn atanh(self, x: ValueRef<'_>) -> ValueRef<'_> {
        let magnitude = self.log1p(abs(x) * 2 / (x.const_like(1) - abs(x))) * 0.5;
        magnitude.replace_if(has_magnitude(x, 1.0), f64::INFINITY).copysign(x).replace_if(exceeds(x, 1.0), f64::NAN)
    }

    /// `erf(x)`, for an absolute value of at most 1.
    fn erf_near_zero(self, x: ValueRef<'_>) -> ValueRef<'_> {
        x * self.evaluate_polynomial(x * x, choose_by_precision(x, 11, 19), |n| {
            FRAC_2_SQRT_PI * get_alternating_sign(n) / (factorial(n) * f64::from(2 * n + 1))
        })
    }

    /// `erfc(|x|)`, for an absolute value of at least 1: the trapezoid rule on its integral, less the pole's residue.
    fn erfc_tail(self, x: ValueRef<'_>) -> ValueRef<'_> {
        let (step, term_count) = choose_by_precision(x, (0.75, 6), (0.5, 13));
        let magnitude = abs(x).replace_if(exceeds(x, 30.0), 30);
        let square = magnitude * magnitude;
        let nodes = (1..=term_count).map(|n| (f64::from(n) * step).powi(2));
        let rows = nodes.map(|node| [x.const_like(node), x.const_like((-node).exp())]);
        let sum =
            self.fold_table(x.const_like(0.5) / square, rows, |sum, [node, weight]| sum + weight / (square + node));
        let residue = x.const_like(2) / (self.exp(magnitude * (2.0 * PI / step)) - 1);
        self.exp(-square) * (magnitude * sum * (2.0 * step / PI)) - residue.replace_if(exceeds(x, PI / step), 0)
    }

    pub fn erf(self, x: ValueRef<'_>) -> ValueRef<'_> {
        exceeds(x, 1.0).select(x.const_like(1) - self.erfc_tail(x), self.erf_near_zero(x)).copysign(x)
    }

    pub fn erfc(self, x: ValueRef<'_>) -> ValueRef<'_> {
        let tail = self.erfc_tail(x);
        let if_large = is_negative(x).select(x.const_like(2) - tail, tail);
        exceeds(x, 1.0).select(if_large, x.const_like(1) - self.erf_near_zero(x))
    }
}
