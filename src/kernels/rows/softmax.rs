//! Softmax, whose summary of a row is its maximum and the sum of `exp(x - maximum)`.

use super::normalize::{Normalization, Normalizer, create_float, get_lowest_finite, normalize_rows};
use super::traversal::{Group, Reduction, Tile};
use crate::api::Buffer;
use crate::build::*;
use crate::diagnostic::Result;

/// `exp(x)` over the sum of `exp` along the last axis. Large inputs do not overflow, and minus infinity gives zero. A
/// row with a NaN, with plus infinity, or with no finite element gives NaN. A row must fit in one binding.
///
/// In `f32` it uses the device's native `exp`, whose error is up to 3 + 2*d* units in the last place for an element
/// that is *d* less than its row's maximum.
pub fn softmax<T: Float<Wide: Float>>(input: &Buffer<T>) -> Result<Buffer<T>> {
    let has_float_controls = input.device().target().is_none_or(|target| !target.lacks_float_controls);
    let keeps_special_values = has_float_controls && T::Wide::BITS == 32;
    normalize_rows(input, Softmax { keeps_special_values }, &[])
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Softmax {
    /// Whether the native `exp` and division are known to treat NaN and infinities as IEEE 754 does.
    keeps_special_values: bool,
}

impl Softmax {
    /// `exp(x)` for `x <= 0`.
    fn compute_exp<T: Float>(self, x: Val<T>) -> Val<T> {
        fast_math(|| if self.keeps_special_values { x } else { x.max(create_float::<T>(-1000.0)) }.exp())
    }
}

impl<T: Float> Reduction<T> for Softmax {
    type Accumulator = [Val<T>; 2];

    fn create_empty(&self) -> [Val<T>; 2] {
        [get_lowest_finite(), create_float(0.0)]
    }

    fn summarize(&self, tile: &Tile<T>, _: Val<usize>, group: Group) -> [Val<T>; 2] {
        // A NaN may or may not become the maximum. It reaches the sum either way.
        let mut maximum = fast_math(|| group.reduce(Combine::Max, tile.reduce(Combine::Max, |x| x)));
        if matches!(group, Group::Lanes(1)) {
            // One thread's elements may all be minus infinity in a row that has finite ones.
            maximum = fast_math(|| maximum.max(get_lowest_finite::<T>()));
        }
        let mut sum = tile.reduce(Combine::Add, |x| self.compute_exp(x - maximum));
        if !self.keeps_special_values {
            let has_nan = tile.reduce(Combine::Add, |x| x - maximum).is_nan();
            sum = has_nan.select(create_float(f32::NAN), sum);
        }
        [maximum, group.reduce(Combine::Add, sum)]
    }

    fn merge(&self, parts: &[[Val<T>; 2]], group: Group) -> [Val<T>; 2] {
        let maximum = fast_math(|| group.reduce_parts(Combine::Max, parts, |&[maximum, _]| maximum));
        let rescale = |&[part_maximum, sum]: &[Val<T>; 2]| sum * self.compute_exp(part_maximum - maximum);
        [maximum, group.reduce_parts(Combine::Add, parts, rescale)]
    }
}

impl<T: Float<Wide: Float>> Normalization<T, 2> for Softmax {
    const NAME: &'static str = "softmax";
    type Parameters = ();

    fn declare_parameters() {}

    fn create_normalizer(self, (): &(), [maximum, sum]: [Val<T::Wide>; 2], _: Val<usize>) -> impl Normalizer<T::Wide> {
        let reciprocal = fast_math(|| create_float::<T::Wide>(1.0) / sum);
        let scale = match self.keeps_special_values {
            true => reciprocal,
            false => sum.gt(create_float::<T::Wide>(0.0)).select(reciprocal, create_float::<T::Wide>(f32::NAN)),
        };
        move |_, elements| elements.iter().map(|&x| self.compute_exp(x - maximum) * scale).collect()
    }
}
