//! Reductions along an axis, softmax and the norms.

use super::elementwise::{list_main_devices, open_device_with_small_bindings};
use super::*;

#[test]
fn reductions_along_each_axis() {
    for shape in [[3, 67, 5], [2, 0, 3], [130, 1, 2], [2, 3, 2051]] {
        let x = generate_values::<i32>(shape.iter().product());
        for axis in 0..3 {
            let (outer, inner) = (shape[..axis].iter().product::<usize>(), shape[axis + 1..].iter().product::<usize>());
            let sum = |index: usize| {
                (0..shape[axis]).map(|k| x[(index / inner * shape[axis] + k) * inner + index % inner]).sum()
            };
            let expected: Vec<i32> = (0..outer * inner).map(sum).collect();
            assert_result_on_all_devices(&expected, |device| {
                kernels::reduce_axis(&upload(device, &x, &shape)?, axis, Combine::Add)
            });
        }
    }
}

#[test]
fn softmax() -> Result<()> {
    for (rows, length) in [(0, 4), (3, 0), (1, 1), (67, 5), (3, 33), (2, 129), (2, 1024), (2, 2053)] {
        let mut x: Vec<f32> = generate_values::<f32>(rows * length).iter().map(|x| 1000.0 + 3.0 * x).collect();
        x.iter_mut().take(length * 3 / 4).for_each(|x| *x = f32::NEG_INFINITY);
        for device in DEVICES.iter() {
            let actual = kernels::softmax(&upload(device, &x, &[rows, length])?)?.read()?;
            assert_eq!(actual.len(), x.len());
            for (row, actual) in x.chunks(length.max(1)).zip(actual.chunks(length.max(1))) {
                let power = |x: &f32| f64::from(x - 1000.0).exp();
                let sum: f64 = row.iter().map(power).sum();
                let is_close =
                    |(x, &actual): (&f32, &f32)| (f64::from(actual) - power(x) / sum).abs() <= 1e-5 * power(x) / sum;
                assert!(row.iter().zip(actual).all(is_close), "{rows} by {length} on {}: {actual:?}", device.name());
            }
        }
    }
    for (length, others, special_value) in [
        (5, 1.0, f32::NAN),
        (129, 1.0, f32::NAN),
        (129, 1.0, f32::INFINITY),
        (129, f32::NEG_INFINITY, f32::NEG_INFINITY),
    ] {
        let row: Vec<f32> = (0..length).map(|index| if index == 2 { special_value } else { others }).collect();
        assert_result_on_all_devices(&vec![1u32; length], |device| {
            kernels::map(&kernels::softmax(&device.buffer(&row)?)?, |x| x.is_nan().to())
        });
    }
    Ok(())
}

/// Compares the sums along `axis` of the view that `select` takes of a buffer of this `shape`.
#[track_caller]
fn assert_sums(devices: &[Device], shape: &[usize], axis: usize, select: impl Fn(Buffer<i32>) -> Result<Buffer<i32>>) {
    let x = generate_values::<i32>(shape.iter().product());
    let view = select(upload(&Device::interpreter(), &x, shape).unwrap()).unwrap();
    let (length, inner) = (view.shape()[axis], view.shape()[axis + 1..].iter().product::<usize>());
    let mut expected = vec![0; view.len() / length];
    for (index, element) in view.read().unwrap().into_iter().enumerate() {
        expected[index / (length * inner) * inner + index % inner] += element;
    }
    assert_result_on(devices, &expected, |device| {
        kernels::reduce_axis(&select(upload(device, &x, shape)?)?, axis, Combine::Add)
    });
}

#[test]
fn sums_of_short_rows_long_rows_and_few_columns() {
    let devices = list_main_devices();
    assert_sums(&devices, &[301, 128], 1, Ok);
    assert_sums(&devices, &[3, 17_001], 1, Ok);
    assert_sums(&devices, &[9000, 3], 0, Ok);
    assert_sums(&devices, &[150, 136], 0, Ok);
    assert_sums(&devices, &[150, 136], 1, |x| Ok(x.transposed()));
    assert_sums(&devices, &[150, 136], 1, |x| x.slice(1, ..131));
    assert_sums(&devices, &[5, 6, 7], 1, |x| x.step_by(2, 2));
    assert_sums(&devices[1..], &[1 << 17, 10], 1, Ok);
}

#[test]
fn sums_on_each_target() {
    assert_sums(&TARGET_DEVICES, &[9, 132], 1, Ok);
    assert_sums(&TARGET_DEVICES, &[1, 4099], 1, Ok);
    assert_sums(&TARGET_DEVICES, &[130, 8], 0, Ok);
}

#[test]
fn narrow_columns_are_reduced_in_wide_accumulators() {
    let x = generate_values::<i8>(300 * 32);
    let find_minimum = |column: usize| x[column..].iter().step_by(32).copied().min().unwrap();
    assert_result_on(&DEVICES, &(0..32).map(find_minimum).collect::<Vec<_>>(), |device| {
        kernels::reduce_axis(&upload(device, &x, &[300, 32])?, 0, Combine::Min)
    });
    assert_result_on(&list_main_devices(), &[f16::from_f32(3000.0); 8], |device| {
        kernels::reduce_axis(&upload(device, &[f16::ONE; 24_000], &[3000, 8])?, 0, Combine::Add)
    });
}

#[derive(Clone, Copy, Debug)]
enum Normalization {
    Softmax,
    LayerNorm,
    RmsNorm,
}

const NORMALIZATIONS: [Normalization; 3] = [Normalization::Softmax, Normalization::LayerNorm, Normalization::RmsNorm];
const EPSILON: f32 = 1e-5;

fn get_weight(column: usize) -> f32 {
    0.5 + (column % 7) as f32 / 4.0
}

fn get_bias(column: usize) -> f32 {
    (column % 5) as f32 - 2.0
}

impl Normalization {
    fn compute_expected(self, row: &[f64]) -> Vec<f64> {
        let average = |f: &dyn Fn(f64) -> f64| row.iter().map(|&x| f(x)).sum::<f64>() / row.len() as f64;
        let center = match self {
            Self::Softmax => row.iter().copied().fold(f64::MIN, f64::max),
            Self::LayerNorm => average(&|x| x),
            Self::RmsNorm => 0.0,
        };
        let exp_sum = average(&|x| (x - center).exp()) * row.len() as f64;
        let deviation = (average(&|x| (x - center).powi(2)) + f64::from(EPSILON)).sqrt();
        let normalize = |(column, x): (usize, &f64)| match self {
            Self::Softmax => (x - center).exp() / exp_sum,
            Self::LayerNorm => (x - center) / deviation * f64::from(get_weight(column)) + f64::from(get_bias(column)),
            Self::RmsNorm => x / deviation * f64::from(get_weight(column)),
        };
        row.iter().enumerate().map(normalize).collect()
    }

    fn run<T: TestFloat>(self, input: &Buffer<T>) -> Result<Buffer<T>> {
        let upload_columns = |get_value: fn(usize) -> f32| {
            input.device().buffer(&(0..input.shape()[1]).map(get_value).map(T::round_from).collect::<Vec<_>>())
        };
        match self {
            Self::Softmax => kernels::softmax(input),
            Self::LayerNorm => {
                kernels::layer_norm(input, &upload_columns(get_weight)?, &upload_columns(get_bias)?, EPSILON.into())
            }
            Self::RmsNorm => kernels::rms_norm(input, &upload_columns(get_weight)?, EPSILON.into()),
        }
    }

    /// Normalizes the first `length` columns of a matrix with elements from `mean - 4` to `mean + 4`.
    #[track_caller]
    fn assert_accurate<T: TestFloat>(self, devices: &[Device], shape: [usize; 2], length: usize, mean: f32) {
        let mut random = fastrand::Rng::with_seed(3);
        let x: Vec<T> = (0..shape[0] * shape[1]).map(|_| T::round_from(mean + 8.0 * random.f32() - 4.0)).collect();
        let widen = |row: &[T]| row[..length].iter().map(|&x| x.into()).collect::<Vec<f64>>();
        let expected: Vec<f64> = x.chunks(shape[1]).flat_map(|row| self.compute_expected(&widen(row))).collect();
        let floor = if matches!(self, Self::Softmax) { T::MIN_NORMAL } else { 1.0 };
        for device in devices {
            let input = upload(device, &x, &shape).and_then(|matrix| matrix.slice(1, ..length)).unwrap();
            let actual = self.run(&input).and_then(|output| output.read()).unwrap();
            assert_eq!(actual.len(), expected.len());
            for (index, (&actual, expected)) in actual.iter().zip(&expected).enumerate() {
                let actual: f64 = actual.into();
                assert!(
                    (actual - expected).abs() <= T::TOLERANCE * expected.abs().max(floor),
                    "{self:?} of {shape:?} on {device:?}: element {index} is {actual}, expected {expected}"
                );
            }
        }
    }
}

trait TestFloat: lanemap::build::Float<Wide: lanemap::build::Float + From<f32>> + Into<f64> {
    const TOLERANCE: f64;
    const MIN_NORMAL: f64;

    fn round_from(value: f32) -> Self;
}

macro_rules! test_floats {
    ($($ty:ty: $tolerance:literal, $min_normal:literal, $round:expr;)+) => {$(
        impl TestFloat for $ty {
            const TOLERANCE: f64 = $tolerance;
            const MIN_NORMAL: f64 = $min_normal;

            fn round_from(value: f32) -> Self {
                $round(value)
            }
        }
    )+};
}

test_floats! {
    f16: 1e-3, 6.2e-5, f16::from_f32;
    f32: 4e-6, 1e-37, f32::from;
    f64: 1e-12, 1e-307, f64::from;
}

/// The mean is 400,000 times the standard deviation.
const LARGE_MEAN: f32 = 1e6;

#[test]
fn normalizations_of_short_long_odd_and_split_rows() {
    for normalization in NORMALIZATIONS {
        for shape in [[5, 1], [37, 77], [9, 256], [5, 1001], [2, 17_001]] {
            normalization.assert_accurate::<f32>(&list_main_devices(), shape, shape[1], LARGE_MEAN);
        }
    }
}

#[test]
fn normalizations_of_large_inputs() {
    let devices = &list_main_devices()[1..2];
    Normalization::LayerNorm.assert_accurate::<f32>(devices, [110_001, 10], 10, LARGE_MEAN);
    Normalization::RmsNorm.assert_accurate::<f32>(devices, [1400, 768], 768, 0.0);
    Normalization::Softmax.assert_accurate::<f32>(devices, [21, 50_257], 50_257, 0.0);
}

#[test]
fn normalizations_of_other_types_and_strided_rows() {
    let devices = list_main_devices();
    Normalization::RmsNorm.assert_accurate::<f16>(&devices, [3, 1024], 1000, 10.0);
    Normalization::LayerNorm.assert_accurate::<f16>(&devices, [9, 131], 131, 10.0);
    Normalization::Softmax.assert_accurate::<f16>(&devices, [3, 140], 131, 10.0);
    Normalization::Softmax.assert_accurate::<f64>(&devices[..2], [2, 70], 70, 10.0);
    for normalization in NORMALIZATIONS {
        normalization.assert_accurate::<f64>(&devices[..1], [2, 131], 131, 10.0);
    }
}

#[test]
fn normalizations_on_each_target() {
    for normalization in NORMALIZATIONS {
        normalization.assert_accurate::<f32>(&TARGET_DEVICES, [2, 601], 601, LARGE_MEAN);
    }
    Normalization::Softmax.assert_accurate::<f16>(&TARGET_DEVICES, [3, 136], 136, 0.0);
}

#[test]
fn softmax_of_a_growing_row_needs_one_pipeline() {
    let [_, software, _, hardware] = devices();
    for device in if is_hardware_only() { vec![hardware] } else { vec![software, hardware] } {
        for length in 1..=128 {
            Normalization::Softmax.assert_accurate::<f16>(std::slice::from_ref(&device), [8, length], length, 0.0);
        }
        assert_eq!(device.count_pipelines(), 1, "{device:?}");
    }
}

#[test]
fn rows_do_not_depend_on_the_subgroup_size() {
    for lanes in [4, 64] {
        let devices = &devices_with(SubgroupSize::Lanes(lanes))[..1];
        Tuning::GPU.apply(&devices[0]);
        for length in [20, 132, 1024] {
            Normalization::LayerNorm.assert_accurate::<f32>(devices, [5, length], length, 1.0);
            assert_sums(devices, &[5, length], 1, Ok);
        }
    }
}

#[test]
fn rows_larger_than_a_binding_together_are_processed_in_chunks() {
    let devices = [open_device_with_small_bindings()];
    Normalization::RmsNorm.assert_accurate::<f32>(&devices, [20, 513], 513, 0.0);
    Normalization::RmsNorm.assert_accurate::<f32>(&devices, [3, 3001], 3001, 0.0);
    assert_sums(&devices, &[1, 16_385], 1, Ok);
    assert_sums(&devices, &[2, 9001], 1, Ok);
    assert_sums(&devices, &[2, 1100, 8], 1, Ok);
}

#[test]
fn layer_norm_of_equal_elements_is_the_bias_and_a_nan_stays_in_its_row() {
    let mut x = [1234.567f32; 3 * 77];
    (x[80], x[160]) = (f32::NAN, f32::INFINITY);
    for device in list_main_devices() {
        let actual = Normalization::LayerNorm.run(&upload(&device, &x, &[3, 77]).unwrap()).unwrap().read().unwrap();
        assert!((0..77).all(|column| (actual[column] - get_bias(column)).abs() < 1e-5), "{device:?}: {actual:?}");
        assert!(actual[77..].iter().all(|x| x.is_nan()), "{device:?}: {actual:?}");
    }
}

#[test]
fn norms_check_their_parameters_and_accept_empty_inputs() -> Result<()> {
    let device = Device::interpreter();
    let (x, weight) = (device.zeros::<f32>(&[2, 3])?, device.zeros::<f32>(&[3])?);
    let foreign_weight = Device::interpreter().zeros::<f32>(&[3])?;
    for (result, expected) in [
        (kernels::rms_norm(&x, &x, EPSILON), "the weight has shape [2, 3], but an input of shape [2, 3] requires [3]"),
        (kernels::layer_norm(&x, &weight, &weight.slice(0, 1..)?, EPSILON), "the bias has shape [2]"),
        (kernels::rms_norm(&x, &foreign_weight, EPSILON), "different devices"),
    ] {
        assert!(result.as_ref().is_err_and(|error| error.message().contains(expected)), "{result:?}");
    }
    assert_eq!(kernels::layer_norm(&x.slice(0, ..0)?, &weight, &weight, EPSILON)?.shape(), [0, 3]);
    Ok(())
}
