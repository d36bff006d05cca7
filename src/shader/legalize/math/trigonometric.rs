//! Sine, cosine, tangent and their inverses.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI, SQRT_2};

use super::{Expander, abs, choose_by_precision, factorial, get_alternating_sign};
use crate::ir::{OpKind, ValueRef};
use crate::shader::legalize::float_bits::{decompose, exceeds, get_magnitude, is_infinite, is_negative, is_zero};

/// The binary digits of 2/π, as far as the largest f64 needs them.
const TWO_OVER_PI: [u64; 19] = [
    0xA2F9836E4E441529,
    0xFC2757D1F534DDC0,
    0xDB6295993C439041,
    0xFE5163ABDEBBC561,
    0xB7246E3A424DD2E0,
    0x06492EEA09D1921C,
    0xFE1DEB1CB129A73E,
    0xE88235F52EBB4484,
    0xE99C7026B45F7E41,
    0x3991D639835339F4,
    0x9C845F8BBDF9283B,
    0x1FF897FFDE05980F,
    0xEF2F118B5A0A6D1F,
    0x6D367ECF27CB09B7,
    0x4F463F669E5FEA2D,
    0x7527BAC7EBE5F17B,
    0x3D0739F78A5292EA,
    0x6BFB5FB11F8D5D08,
    0x56033046FC7B6BAB,
];

/// The word at `index` of the digits of 2/π, in words of `width` bits. Word 0 is zero, and precedes the binary point.
fn get_two_over_pi_word(index: i64, width: i64) -> i64 {
    if index == 0 {
        return 0;
    }
    let bit_offset = (index - 1) * width;
    (TWO_OVER_PI[(bit_offset / 64) as usize] >> (64 - width - bit_offset % 64)) as i64
}

/// Splits the absolute value of `x` into a multiple of π/2, the quadrant, and an angle from -π/4 to π/4.
///
/// This is Payne-Hanek reduction: the significand is multiplied by only those digits of 2/π that affect the bits near
/// the binary point. It is exact for any exponent, and no driver can reassociate its integer arithmetic.
fn reduce_angle(x: ValueRef<'_>) -> (ValueRef<'_>, ValueRef<'_>) {
    let (width, (significand, exponent)) = (i64::from(x.bits()), decompose(x));
    let first_bit = exponent + (width - 2);
    let look_up_word = |offset: i64| {
        (1..=choose_by_precision(x, 4, 16)).fold(
            first_bit.const_like(get_two_over_pi_word(offset, width)),
            |word, index| {
                word.replace_if((first_bit / width).cmp_eq(index), get_two_over_pi_word(index + offset, width))
            },
        )
    };
    let shift = first_bit % width;
    let [first, second, third] = [0, 1, 2]
        .map(|offset| (look_up_word(offset) << shift) | (look_up_word(offset + 1) >> 1 >> (shift ^ (width - 1))));

    let low = significand * second + significand.mul_high(third);
    let high = significand * first + significand.mul_high(second) + low.cmp_ult(significand * second).zext(&low.ty());
    let quadrant = (high + (1i64 << (width - 3))) >> (width - 2);
    // Treating the low word as signed prevents cancellation in a tiny negative angle.
    let high = high - (quadrant << (width - 2)) + (low >> (width - 1));
    let [high, low] = [high, low].map(|word| word.convert(OpKind::SIToFP, &x.ty()));
    let angle = low.fma(2f64.powi(-width as i32), high) * (FRAC_PI_2 * 2f64.powi(2 - width as i32));
    let needs_reduction = exceeds(x, FRAC_PI_4);
    (needs_reduction.select(quadrant, 0), needs_reduction.select(angle, abs(x)))
}

impl Expander {
    pub fn sin_cos<'b>(self, x: ValueRef<'b>) -> (ValueRef<'b>, ValueRef<'b>) {
        let (quadrant, angle) = reduce_angle(x);
        let sin = angle
            * self.evaluate_polynomial(angle * angle, choose_by_precision(x, 5, 9), |n| {
                get_alternating_sign(n) / factorial(2 * n + 1)
            });
        let cos = self.evaluate_polynomial(angle * angle, choose_by_precision(x, 6, 10), |n| {
            get_alternating_sign(n) / factorial(2 * n)
        });
        let select_sine = |quadrant: ValueRef<'b>| {
            let value = (quadrant & 1).cmp_eq(0).select(sin, cos);
            (quadrant & 2).cmp_eq(0).select(value, -value).replace_if(is_infinite(x), f64::NAN)
        };
        (is_negative(x).select(-select_sine(quadrant), select_sine(quadrant)), select_sine(quadrant + 1))
    }

    pub fn tan(self, x: ValueRef<'_>) -> ValueRef<'_> {
        let (sin, cos) = self.sin_cos(x);
        (sin / cos).replace_if(is_zero(x), x).replace_if(is_infinite(x), f64::NAN)
    }

    /// `sqrt(1 - x^2)`, the cosine of the angle whose sine is `x`.
    fn compute_cofunction(self, x: ValueRef<'_>) -> ValueRef<'_> {
        self.sqrt((x.const_like(1) - x) * (x + 1))
    }

    pub fn asin(self, x: ValueRef<'_>) -> ValueRef<'_> {
        self.atan2(x, self.compute_cofunction(x)).replace_if(exceeds(x, 1.0), f64::NAN)
    }

    pub fn acos(self, x: ValueRef<'_>) -> ValueRef<'_> {
        self.atan2(self.compute_cofunction(x), x).replace_if(exceeds(x, 1.0), f64::NAN)
    }

    pub fn atan2<'b>(self, y: ValueRef<'b>, x: ValueRef<'b>) -> ValueRef<'b> {
        let (y_magnitude, x_magnitude) = (get_magnitude(y), get_magnitude(x));
        let smaller = y_magnitude.min_unsigned(x_magnitude).bitcast(&x.ty());
        let larger = y_magnitude.max_unsigned(x_magnitude).bitcast(&x.ty());
        // The reciprocal of the largest numbers is subnormal, and devices flush it.
        let scale = exceeds(larger, 2f64.powi(100)).select(x.const_like(0.25), 1);
        let slope = ((smaller * scale) / (larger * scale))
            .replace_if(is_infinite(larger), 0)
            .replace_if(y_magnitude.cmp_eq(x_magnitude), 1)
            .replace_if(is_zero(smaller), 0);
        // Above tan(π/8), the angle is measured from the diagonal.
        let is_steep = slope.cmp_gt(SQRT_2 - 1.0);
        let slope = is_steep.select((slope - 1) / (slope + 1), slope);
        let angle = slope
            * self.evaluate_polynomial(slope * slope, choose_by_precision(x, 10, 21), |n| {
                get_alternating_sign(n) / f64::from(2 * n + 1)
            });
        let angle = is_steep.select(angle + FRAC_PI_4, angle);
        let angle = y_magnitude.cmp_ugt(x_magnitude).select(x.const_like(FRAC_PI_2) - angle, angle);
        is_negative(x).select(x.const_like(PI) - angle, angle).copysign(y)
    }
}
