//! Polynomials in fixed point, for the `math` expansions. A step is several times shorter than an emulated
//! multiply-add. `expand-math` calls these functions, so their floats still have the type `f64`.

use super::arithmetic::DoubleWord;
use super::unpacked::{FRACTION_BITS, SPARE_BITS, Unpacked, to_shift_amount};
use crate::ir::{Builder, Float, Type, ValueRef};
use crate::shader::legalize::float_bits::is_negative;

/// Coefficients and partial sums are signed `i64`s with this many fraction bits.
const SUM_FRACTION_BITS: i64 = 60;

/// The variable of a polynomial.
#[derive(Clone, Copy)]
pub struct Variable<'b> {
    /// Its absolute value, with 63 fraction bits.
    magnitude: ValueRef<'b>,
    is_negative: ValueRef<'b>,
}

impl<'b> Variable<'b> {
    /// The value is unspecified unless the absolute value of `x` is below 2.
    pub fn new(x: ValueRef<'b>) -> Self {
        let Unpacked { significand, exponent } = Unpacked::new(x);
        let shift = (exponent.const_like(-FRACTION_BITS) - exponent).min_unsigned(63);
        Self { magnitude: significand << SPARE_BITS >> to_shift_amount(shift), is_negative: is_negative(x) }
    }

    /// Splits `x * factor / 2^62` into the nearest integer, an `i32`, and a fraction from -0.5 to 0.5. The product must
    /// fit in an `i32`.
    pub fn split_product(x: ValueRef<'b>, factor: i64) -> (ValueRef<'b>, Self) {
        let Unpacked { significand, exponent } = Unpacked::new(x);
        let product = DoubleWord::multiply(significand << SPARE_BITS, x.b.i64(factor));
        // This puts the binary point between the two words.
        let shift = (exponent.const_like(SPARE_BITS + 62 - 64) - exponent).min_unsigned(127);
        let DoubleWord { low, high } = product.shift_right_sticky(shift).negate_if(is_negative(x));
        let rounds_up = is_negative(low);
        let fraction = Self { magnitude: rounds_up.select(-low, low) >> 1, is_negative: rounds_up };
        (high.zext(&Type::I32) + rounds_up.zext(&Type::I32), fraction)
    }

    /// `sum * self + coefficient`, one step of Horner's method.
    pub fn multiply_add(self, sum: ValueRef<'b>, coefficient: ValueRef<'b>) -> ValueRef<'b> {
        // The subtraction corrects the unsigned product for a negative sum.
        let product = (sum.mul_high(self.magnitude) - (sum.shr_signed(63) & self.magnitude)) << 1;
        coefficient + self.is_negative.select(-product, product)
    }
}

pub fn encode_coefficient(b: &Builder, coefficient: f64) -> ValueRef<'_> {
    b.i64((coefficient * (1i64 << SUM_FRACTION_BITS) as f64) as i64)
}

/// The `f64` nearest to `sum * 2^exponent`, for a positive `sum` and an `i32` exponent.
pub fn decode_sum<'b>(sum: ValueRef<'b>, exponent: ValueRef<'b>) -> ValueRef<'b> {
    Unpacked { significand: sum, exponent: exponent - SUM_FRACTION_BITS }.round(Float::F64).bitcast(&Type::F64)
}
