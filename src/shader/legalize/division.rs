//! Rounds float division correctly, as the interpreter does.
//!
//! A GPU multiplies by an approximate reciprocal: 21 / 7 may be just below 3, and a divisor above 2^126 gives 0.
//! Vulkan guarantees only single precision for f64 too. This pass corrects that estimate with the exact integer
//! remainder of the significands, which needs no fused multiply-add. Where multiply-adds are fused, they correct the
//! estimate for all but extreme operands. `fastmath<arcp>` keeps the estimate.

use super::float_bits::{encode_like, get_magnitude, get_sign, is_zero, round_product};
use super::float_functions::{call_binary_function, format_function_name};
use super::ieee::insert_optimization_barrier;
use crate::diagnostic::Result;
use crate::ir::eval::{decode, encode, mask};
use crate::ir::keywords::FastMath;
use crate::ir::{Body, Float, Op, OpKind, Scalar, ValueRef, ValueRefs};
use crate::passes::rewriter::{self, Pass, Rewriter};
use crate::shader::Context;

struct RoundDivision<'a> {
    context: &'a Context<'a>,
}

pub fn run(body: Body, context: &Context) -> Result<Body> {
    rewriter::run_if(is_exact_division, &RoundDivision { context }, body)
}

fn is_exact_division(op: &Op) -> bool {
    op.kind == OpKind::DivF && !Scalar::of(op).fast.allows_reciprocals()
}

/// The reciprocal of a constant power of two, if that is a normal number.
fn find_exact_reciprocal(divisor: ValueRef<'_>, format: Float) -> Option<ValueRef<'_>> {
    let bits = divisor.as_constant().filter(|bits| bits & mask(format.fraction_bits()) == 0)?;
    let exponent = (bits & mask(format.bits() - 1)) >> format.fraction_bits();
    let is_normal = (1..2 * format.exponent_bias() as u64).contains(&exponent);
    is_normal.then(|| divisor.b.constant(&divisor.ty(), encode(1.0 / decode(bits, format), format)))
}

/// The reciprocal of a number from 1 to 2, within a few units in the last place.
fn estimate_reciprocal(divisor: ValueRef<'_>, format: Float) -> ValueRef<'_> {
    let newton_step_count = if format == Float::F64 { 2 } else { 0 };
    (0..newton_step_count).fold(divisor.const_like(1) / divisor, |estimate, _| {
        let error = divisor.const_like(1) - divisor * estimate;
        estimate.fma(error, estimate)
    })
}

/// Divides the significands that have these fractions. Returns the rounded significand of the quotient, and 1 if its
/// exponent is one less than the difference of the operands' exponents, else 0.
fn divide_significands<'b>(
    [dividend, divisor]: [ValueRef<'b>; 2],
    one: ValueRef<'b>,
    format: Float,
) -> [ValueRef<'b>; 2] {
    let (fraction_bits, ty) = (i64::from(format.fraction_bits()), one.ty());
    let implicit_bit = 1i64 << fraction_bits;

    // Doubling a smaller dividend puts the quotient between 1 and 2.
    let doubling = dividend.cmp_ult(divisor).zext(&dividend.ty());
    let reciprocal = estimate_reciprocal((divisor | one.to_bits()).bitcast(&ty), format);
    let quotient = ((dividend | one.to_bits()) + (doubling << fraction_bits)).bitcast(&ty) * reciprocal;
    let estimate = quotient.to_bits() - (one.to_bits() - implicit_bit);

    // The remainder is small, so it is exact although both products wrap. Less half the divisor, it decides rounding.
    let divisor = divisor | implicit_bit;
    let remainder = ((dividend | implicit_bit) << (doubling + fraction_bits)) - estimate * divisor - (divisor >> 1);
    let correction = round_product(remainder.convert(OpKind::SIToFP, &ty), reciprocal * (1.0 / implicit_bit as f64));
    let rounds_up = (remainder - correction * divisor).cmp_gt(0);
    [estimate + correction + rounds_up.zext(&divisor.ty()), doubling]
}

fn divide<'b>(dividend: ValueRef<'b>, divisor: ValueRef<'b>, format: Float) -> ValueRef<'b> {
    // The correction removes whatever error a driver's reassociation adds to the estimate.
    dividend.b.fast.set(FastMath::REASSOCIATION | FastMath::RECIPROCALS);
    let (fraction_bits, bias) = (i64::from(format.fraction_bits()), format.exponent_bias());
    let infinity = encode_like(dividend, f64::INFINITY);
    let magnitudes @ [dividend_magnitude, _] = [dividend, divisor].map(get_magnitude);
    let fractions = magnitudes.map(|bits| bits & (mask(format.fraction_bits()) as i64));
    let [significand, doubling] = divide_significands(fractions, dividend.const_like(1), format);

    // The significand's implicit bit adds the last 1 to the biased exponent.
    let [dividend_exponent, divisor_exponent] = magnitudes.map(|bits| bits >> fraction_bits);
    let exponent = dividend_exponent - divisor_exponent - doubling + (bias - 1);
    let magnitude = ((exponent << fraction_bits) + significand).min_unsigned(infinity);
    let sign = get_sign(dividend.to_bits() ^ divisor.to_bits());

    // The device handles zeros, infinities, NaNs and subnormals, but infinity times a flushed reciprocal would be NaN.
    let [is_dividend_normal, is_divisor_normal] =
        [dividend_exponent, divisor_exponent].map(|exponent| (exponent - 1).cmp_ult(2 * bias));
    let keeps_infinity = dividend_magnitude.cmp_eq(infinity) & is_divisor_normal;
    let is_exact = keeps_infinity | (is_dividend_normal & is_divisor_normal & exponent.cmp_ge(0));
    let exact_quotient = (magnitude.replace_if(keeps_infinity, infinity) | sign).bitcast(&dividend.ty());
    is_exact.select(exact_quotient, dividend / divisor)
}

/// Whether the absolute value is at least 2^-62 and less than 2^62.
fn has_moderate_exponent(value: ValueRef<'_>) -> ValueRef<'_> {
    let [lowest, highest] = [-62, 62].map(|exponent| encode_like(value, 2f64.powi(exponent)));
    (get_magnitude(value) - lowest).cmp_ult(highest - lowest)
}

/// Refines the reciprocal with a Newton step, and the quotient with its remainder. Both are exact unless they underflow.
fn divide_with_fma<'b>(dividend: ValueRef<'b>, divisor: ValueRef<'b>) -> ValueRef<'b> {
    let b = dividend.b;
    b.fast.set(FastMath::RECIPROCALS);
    let estimate = divisor.const_like(1) / divisor;
    let reciprocal = estimate.fma((-divisor).fma(estimate, 1), estimate);
    let quotient = dividend * reciprocal;
    let rounded = (-divisor).fma(quotient, dividend).fma(reciprocal, quotient).copysign(quotient);
    let is_in_range = (has_moderate_exponent(dividend) | is_zero(dividend)) & has_moderate_exponent(divisor);
    b.if_else(is_in_range, || rounded.into_list(), || divide(dividend, divisor, Float::F32).into_list())[0]
}

impl Pass for RoundDivision<'_> {
    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        let format = is_exact_division(op).then(|| r.old[op.result()].as_float())??;
        let [dividend, divisor] = r.operands(op);
        if let Some(reciprocal) = find_exact_reciprocal(divisor, format) {
            return Some((dividend * reciprocal).into_list());
        }
        // After inlining the function, a driver would fold `x / x` to 1.
        let divisor = if divisor == dividend { insert_optimization_barrier(divisor) } else { divisor };
        let name = format_function_name(op.kind, &dividend.ty());
        let uses_fma = format == Float::F32 && self.context.target.fused_fma && self.context.has_float_controls();
        let quotient = call_binary_function(self.context, &name, [dividend, divisor], |x, y| {
            if uses_fma { divide_with_fma(x, y) } else { divide(x, y, format) }
        });
        Some(quotient.into_list())
    }
}
