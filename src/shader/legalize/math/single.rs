//! Shorter expansions for f32, which use the device's `exp` and `exp2` where those are accurate.
//!
//! Every API bounds their error by 3 + 2|x| ULP. The polynomials are weighted least-squares fits at Chebyshev nodes.

use std::f64::consts::LOG2_E;

use super::exponential::LN_2_TERMS;
use super::{Expander, Expansion, abs};
use crate::ir::{OpKind, Type, ValueRef};
use crate::shader::legalize::float_bits::{exceeds, get_rounding_offset};

const EXPONENT_BIAS: i64 = 127;
/// Beyond this, `exp` and `exp2` are zero or infinite.
const MAX_EXPONENT: f64 = 160.0;

/// `(tanh(x) / x - 1) / x²` as a polynomial in `x²`, up to [`TANH_POLYNOMIAL_LIMIT`].
const TANH_NEAR_ZERO: [f64; 5] = [-0.333332807, 0.133314312, -0.0537391566, 0.0206378624, -0.0057040425];
const TANH_POLYNOMIAL_LIMIT: f64 = 0.625;
/// `erf(x) / x` as a polynomial in `x²`, up to 1.
const ERF_NEAR_ZERO: [f64; 6] = [1.1283791065, -0.376123488, 0.112803645, -0.026716385, 0.00492327753, -0.000565410592];
/// `log2(erfc(x))` as a polynomial in `x - 1`, from 1 to 4, where `erf` rounds to 1.
const LOG2_ERFC: [f64; 6] = [-2.66841698, -3.80720782, -1.21656895, -0.0590226352, 0.0128171071, -0.0015779332];

/// With float controls, each of these returns NaN for NaN.
pub fn find_expansion(kind: OpKind) -> Option<Expansion> {
    Some(match kind {
        OpKind::Exp => |math, x, _| math.expf(x),
        OpKind::Exp2 => |math, x, _| math.exp2f(x),
        OpKind::Tanh => |math, x, _| math.tanhf(x),
        OpKind::Erf => |math, x, _| math.erff(x),
        _ => return None,
    })
}

/// Rounds `x * factor` to an integer `n` from -127 to 127. Returns `n`, and `2^n` with subnormals flushed.
fn round_exponent(x: ValueRef<'_>, factor: f64) -> (ValueRef<'_>, ValueRef<'_>) {
    // The low bits of the sum are the biased exponent.
    let lowest = get_rounding_offset(x);
    let offset = lowest + EXPONENT_BIAS;
    let sum = x.fma(factor, offset).apply(OpKind::MaxNumF, lowest).apply(OpKind::MinNumF, offset + EXPONENT_BIAS);
    (sum - offset, (sum.to_bits() << 23).bitcast(&Type::F32))
}

impl Expander {
    /// Limits the absolute value of `x`, unless the device's functions are known to accept any argument.
    fn limit_argument(self, x: ValueRef<'_>, limit: f64) -> ValueRef<'_> {
        if self.has_float_controls { x } else { x.replace_if(exceeds(x, limit), x.const_like(limit).copysign(x)) }
    }

    fn evaluate_coefficients<'b>(self, x: ValueRef<'b>, coefficients: &[f64]) -> ValueRef<'b> {
        self.evaluate_polynomial(x, coefficients.len() as i32, |n| coefficients[n as usize])
    }

    fn expf(self, x: ValueRef<'_>) -> ValueRef<'_> {
        let x = self.limit_argument(x, MAX_EXPONENT);
        let (exponent, power) = round_exponent(x, LOG2_E);
        exponent.fma(-LN_2_TERMS[1], exponent.fma(-LN_2_TERMS[0], x)).unary(OpKind::Exp) * power
    }

    fn exp2f(self, x: ValueRef<'_>) -> ValueRef<'_> {
        let x = self.limit_argument(x, MAX_EXPONENT);
        let (exponent, power) = round_exponent(x, 1.0);
        (x - exponent).unary(OpKind::Exp2) * power
    }

    fn tanhf(self, x: ValueRef<'_>) -> ValueRef<'_> {
        let (magnitude, square) = (abs(x), x * x);
        let if_small = (magnitude * square).fma(self.evaluate_coefficients(square, &TANH_NEAR_ZERO), magnitude);
        // The error of `exp` grows with its argument, but its share of the result shrinks faster.
        let exponential = (self.limit_argument(magnitude, 20.0) * (2.0 * LOG2_E)).unary(OpKind::Exp2);
        let if_large = (x.const_like(1) / (exponential + 1)).fma(-2.0, 1.0);
        magnitude.cmp_gt(TANH_POLYNOMIAL_LIMIT).select(if_large, if_small).copysign(x)
    }

    fn erff(self, x: ValueRef<'_>) -> ValueRef<'_> {
        let magnitude = abs(x);
        let if_small = magnitude * self.evaluate_coefficients(x * x, &ERF_NEAR_ZERO);
        // Beyond 4, the polynomial keeps decreasing.
        let log2_erfc = self.evaluate_coefficients(self.limit_argument(magnitude, 4.0) - 1, &LOG2_ERFC);
        magnitude.cmp_gt(1).select(x.const_like(1) - log2_erfc.unary(OpKind::Exp2), if_small).copysign(x)
    }
}
