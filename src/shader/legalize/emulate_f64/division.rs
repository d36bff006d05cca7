//! Division, square root and remainder.
//!
//! The first two estimate about 18 bits at a time in `f32`, and track the exact remainder as an integer. The remainder
//! is small, so it is correct although its terms overflow 64 bits. Its final sign decides the rounding. The result
//! therefore does not depend on the device's `f32` errors, which may be several units in the last place.

use super::unpacked::*;
use crate::ir::keywords::FastMath;
use crate::ir::{Float, OpKind, Type, ValueRef};
use crate::shader::legalize::float_bits::{
    get_magnitude, get_sign, is_finite, is_infinite, is_nan, is_negative, is_zero, round_product,
};

/// `value / 2^shift` as an `f32`. The quotient must fit in a signed `i32`.
fn approximate(value: ValueRef<'_>, shift: i64) -> ValueRef<'_> {
    (value >> shift).zext(&Type::I32).convert(OpKind::SIToFP, &Type::F32)
}

/// Appends a sticky bit to `estimate`, which differs from the exact result by less than 1, in the direction of the
/// sign of `remainder`.
fn append_sticky_bit<'b>(estimate: ValueRef<'b>, remainder: ValueRef<'b>) -> ValueRef<'b> {
    set_sticky_bit((estimate + remainder.shr_signed(63)) << 1, remainder.cmp_ne(0))
}

pub fn divide<'b>(x: ValueRef<'b>, y: ValueRef<'b>) -> ValueRef<'b> {
    const DIGIT_BITS: i64 = 18;
    const DIGIT_COUNT: i64 = 3;
    x.b.fast.set(FastMath::REASSOCIATION | FastMath::RECIPROCALS);
    let [dividend, divisor] = [x, y].map(|operand| Unpacked::new(operand).normalize(FRACTION_BITS));
    let reciprocal = x.b.number(&Type::F32, 1 << DIGIT_BITS) / approximate(divisor.significand, 24);
    let (mut quotient, mut remainder) = (x.const_like(0), dividend.significand);
    for _ in 0..DIGIT_COUNT {
        let digit = round_product(approximate(remainder, 24), reciprocal).sext(&Type::I64);
        quotient = (quotient << DIGIT_BITS) + digit;
        remainder = (remainder << DIGIT_BITS) - digit * divisor.significand;
    }
    let exponent = dividend.exponent - divisor.exponent - (DIGIT_COUNT * DIGIT_BITS + 1);
    let magnitude = Unpacked { significand: append_sticky_bit(quotient, remainder), exponent }.round(Float::F64);

    let is_quotient_zero = is_zero(x) | is_infinite(y);
    let is_quotient_infinite = is_infinite(x) | is_zero(y);
    let is_invalid = is_nan(x) | is_nan(y) | (is_quotient_zero & is_quotient_infinite);
    let magnitude = magnitude.replace_if(is_quotient_zero, 0).replace_if(is_quotient_infinite, INFINITY);
    (magnitude | get_sign(x ^ y)).replace_if(is_invalid, QUIET_NAN)
}

pub fn compute_square_root(x: ValueRef<'_>) -> ValueRef<'_> {
    /// The fraction bits of the root before and after each of the two Newton steps.
    const PRECISIONS: [i64; 3] = [26, 37, 53];
    const REMAINDER_SHIFT: i64 = 12;
    x.b.fast.set(FastMath::REASSOCIATION);
    // With an even exponent, `square / 2^52` is from 1 to 4, and its root is from 1 to 2.
    let Unpacked { significand, exponent } = Unpacked::new(x).normalize(FRACTION_BITS);
    let square = (exponent & 1).cmp_eq(0).select(significand, significand << 1);
    let get_remainder = |root, precision: i64| (square << (2 * precision - FRACTION_BITS)) - root * root;

    let approximate_square = approximate(square, 24) * 2f64.powi(24 - FRACTION_BITS as i32);
    let reciprocal_root = approximate_square.unary(OpKind::Rsqrt);
    let first_estimate = round_product(approximate_square, reciprocal_root * 2f64.powi(20));
    let mut root: ValueRef = (first_estimate << (PRECISIONS[0] - 20)).zext(&Type::I64);
    for [old, new] in [[PRECISIONS[0], PRECISIONS[1]], [PRECISIONS[1], PRECISIONS[2]]] {
        // The Newton correction is `remainder / (2 * root)`.
        let factor = reciprocal_root * 2f64.powi((REMAINDER_SHIFT + new - 2 * old - 1) as i32);
        let correction = round_product(approximate(get_remainder(root, old), REMAINDER_SHIFT), factor);
        root = (root << (new - old)) + correction.sext(&Type::I64);
    }
    let magnitude = Unpacked {
        significand: append_sticky_bit(root, get_remainder(root, PRECISIONS[2])),
        exponent: exponent.shr_signed(1) + (FRACTION_BITS / 2 - PRECISIONS[2] - 1),
    }
    .round(Float::F64);
    magnitude.replace_if(is_negative(x) | is_nan(x), QUIET_NAN).replace_if(is_zero(x) | x.cmp_eq(INFINITY), x)
}

/// The exact remainder of `x / y`, with the sign of `x`, by long division one bit at a time.
pub fn compute_remainder<'b>(x: ValueRef<'b>, y: ValueRef<'b>) -> ValueRef<'b> {
    let b = x.b;
    let [dividend, divisor] = [x, y].map(|operand| Unpacked::new(operand).normalize(FRACTION_BITS));
    let reduce = |value: ValueRef<'b>| value.cmp_ult(divisor.significand).select(value, value - divisor.significand);
    let bounds = [b.i32(0), dividend.exponent - divisor.exponent, b.i32(1)];
    let significand =
        b.for_loop(bounds, false, &[reduce(dividend.significand)], |_, partial| reduce(partial[0] << 1).into_list())[0];
    let magnitude = Unpacked { significand, exponent: divisor.exponent }.round(Float::F64);
    (magnitude | get_sign(x))
        .replace_if(get_magnitude(x).cmp_ult(get_magnitude(y)), x)
        .replace_if(!is_finite(x) | is_zero(y) | is_nan(y), QUIET_NAN)
}
