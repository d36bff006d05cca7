//! Layer normalization and RMS normalization.

use super::normalize::{Normalization, Normalizer, create_float, get_lowest_finite, normalize_rows};
use super::traversal::{Group, Reduction, Tile};
use crate::api::Buffer;
use crate::build::*;
use crate::diagnostic::{Result, ensure};
use crate::kernels::access::{convert_elements, load_elements};
use crate::kernels::copy::contiguous;

/// `(x - mean) / sqrt(variance + epsilon) * weight + bias`, with the mean and the biased variance along the last axis.
///
/// `weight` and `bias` have one axis, as long as a row. The result stays accurate if the mean is much larger than the
/// standard deviation. A row with a NaN or an infinity gives NaN. A row must fit in one binding.
///
/// ```
/// # use lanemap::{Device, kernels};
/// # let device = Device::new()?;
/// let x = device.buffer(&[1000.0f32, 1004.0])?;
/// let y = kernels::layer_norm(&x, &device.buffer(&[2.0, 2.0])?, &device.buffer(&[0.0, 1.0])?, 1e-5)?.read()?;
/// assert!((y[0] + 2.0).abs() < 1e-4 && (y[1] - 3.0).abs() < 1e-4);
/// # Ok::<(), lanemap::Error>(())
/// ```
pub fn layer_norm<T: Float<Wide: Float>>(
    input: &Buffer<T>,
    weight: &Buffer<T>,
    bias: &Buffer<T>,
    epsilon: T::Wide,
) -> Result<Buffer<T>> {
    let (weight, bias) = (prepare_row_parameter(input, weight, "weight")?, prepare_row_parameter(input, bias, "bias")?);
    normalize_rows(input, LayerNorm, &[(&weight).into(), (&bias).into(), epsilon.into()])
}

/// `x / sqrt(mean(x²) + epsilon) * weight`, with the mean along the last axis.
///
/// `weight` has one axis, as long as a row. A row must fit in one binding.
pub fn rms_norm<T: Float<Wide: Float>>(input: &Buffer<T>, weight: &Buffer<T>, epsilon: T::Wide) -> Result<Buffer<T>> {
    let weight = prepare_row_parameter(input, weight, "weight")?;
    normalize_rows(input, RmsNorm, &[(&weight).into(), epsilon.into()])
}

/// Checks that `parameter` has an element for each column of `input`, and makes it contiguous.
fn prepare_row_parameter<T: Number>(input: &Buffer<T>, parameter: &Buffer<T>, name: &str) -> Result<Buffer<T>> {
    ensure!(parameter.device() == input.device(), "the input and the {name} belong to different devices");
    let expected_shape = [input.shape().last().copied().unwrap_or(1)];
    ensure!(
        parameter.shape() == expected_shape,
        "the {name} has shape {:?}, but an input of shape {:?} requires {expected_shape:?}",
        parameter.shape(),
        input.shape()
    );
    contiguous(parameter)
}

fn load_columns<T: Number>(parameter: Mem<T>, first_column: Val<usize>, count: usize) -> Vec<Val<T::Wide>> {
    convert_elements(&load_elements(parameter, first_column, count))
}

/// The device's own reciprocal of an element count. A count of zero gives 1.
fn invert_count<T: Float>(count: Val<T>) -> Val<T> {
    fast_math(|| create_float::<T>(1.0) / count.max(create_float::<T>(1.0)))
}

/// A value near the mean. The maximum keeps the product from being fused into a subtraction, which would then use an
/// unrounded center that differs from the summary's.
fn compute_center<T: Float>(sum: Val<T>, count: Val<T>) -> Val<T> {
    (sum * invert_count(count)).max(get_lowest_finite::<T>())
}

/// Its summary is the element count, a center near the mean, and the sums of the deviations from that center and of
/// their squares. The deviations are exact where the mean is large, and their sum corrects the center's rounding error.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct LayerNorm;

impl<T: Float> Reduction<T> for LayerNorm {
    type Accumulator = [Val<T>; 4];

    fn create_empty(&self) -> [Val<T>; 4] {
        [create_float(0.0); 4]
    }

    fn summarize(&self, tile: &Tile<T>, element_count: Val<usize>, group: Group) -> [Val<T>; 4] {
        let compute_sum = |f: &dyn Fn(Val<T>) -> Val<T>| group.reduce(Combine::Add, tile.reduce(Combine::Add, f));
        let count = element_count.to::<u32>().to::<T>();
        let center = compute_center(compute_sum(&|x| x), count);
        [count, center, compute_sum(&|x| x - center), compute_sum(&|x| (x - center) * (x - center))]
    }

    fn merge(&self, parts: &[[Val<T>; 4]], group: Group) -> [Val<T>; 4] {
        let count = group.reduce_parts(Combine::Add, parts, |&[count, ..]| count);
        let total = group.reduce_parts(Combine::Add, parts, |&[count, center, sum, _]| count.mul_add(center, sum));
        let center = compute_center(total, count);
        let recenter = |&[count, old_center, sum, squares]: &[Val<T>; 4]| {
            let shift = old_center - center;
            let new_sum = count.mul_add(shift, sum);
            [new_sum, shift.mul_add(sum + new_sum, squares)]
        };
        let recentered: Vec<_> = parts.iter().map(recenter).collect();
        let [sum, squares] = [0, 1].map(|field| group.reduce_parts(Combine::Add, &recentered, |part| part[field]));
        [count, center, sum, squares]
    }
}

impl<T: Float<Wide: Float>> Normalization<T, 4> for LayerNorm {
    const NAME: &'static str = "layer_norm";
    type Parameters = (Mem<T>, Mem<T>, Val<T::Wide>);

    fn declare_parameters() -> Self::Parameters {
        (Mem::declare(), Mem::declare(), Val::declare())
    }

    fn create_normalizer(
        self,
        &(weight, bias, epsilon): &Self::Parameters,
        [count, center, sum, squares]: [Val<T::Wide>; 4],
        _: Val<usize>,
    ) -> impl Normalizer<T::Wide> {
        let correction = sum * invert_count(count);
        let variance = (-correction).mul_add(correction, squares * invert_count(count));
        // Rounding may make the variance of equal elements negative.
        let scale = (variance.abs() + epsilon).rsqrt();
        let offset = -correction * scale;
        move |first_column, elements| {
            let [weights, biases] = [weight, bias].map(|memory| load_columns(memory, first_column, elements.len()));
            let normalize = |lane: usize| (elements[lane] - center).mul_add(scale, offset);
            (0..elements.len()).map(|lane| normalize(lane).mul_add(weights[lane], biases[lane])).collect()
        }
    }
}

/// Its summary is the sum of squares.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct RmsNorm;

impl<T: Float> Reduction<T> for RmsNorm {
    type Accumulator = [Val<T>; 1];

    fn create_empty(&self) -> [Val<T>; 1] {
        [create_float(0.0)]
    }

    fn summarize(&self, tile: &Tile<T>, _: Val<usize>, group: Group) -> [Val<T>; 1] {
        [group.reduce(Combine::Add, tile.reduce(Combine::Add, |x| x * x))]
    }

    fn merge(&self, parts: &[[Val<T>; 1]], group: Group) -> [Val<T>; 1] {
        [group.reduce_parts(Combine::Add, parts, |&[squares]| squares)]
    }
}

impl<T: Float<Wide: Float>> Normalization<T, 1> for RmsNorm {
    const NAME: &'static str = "rms_norm";
    type Parameters = (Mem<T>, Val<T::Wide>);

    fn declare_parameters() -> Self::Parameters {
        (Mem::declare(), Val::declare())
    }

    fn create_normalizer(
        self,
        &(weight, epsilon): &Self::Parameters,
        [squares]: [Val<T::Wide>; 1],
        row_length: Val<usize>,
    ) -> impl Normalizer<T::Wide> {
        let scale = squares.mul_add(invert_count(row_length.to::<u32>().to::<T::Wide>()), epsilon).rsqrt();
        move |first_column, elements| {
            let weights = load_columns(weight, first_column, elements.len());
            elements.iter().zip(weights).map(|(&x, weight)| x * scale * weight).collect()
        }
    }
}
