//! Matrix products of every shape class, layout and element type, with and without an epilogue.

use lanemap::build::{Val, X, global_id};
use lanemap::half::bf16;
use lanemap::{Choice, DeviceOptions, Target};

use super::*;

pub fn multiply(a: &[f32], b: &[f32], [rows, depth, columns]: [usize; 3]) -> Vec<f32> {
    (0..rows * columns)
        .map(|index| (0..depth).map(|k| a[index / columns * depth + k] * b[k * columns + index % columns]).sum())
        .collect()
}

#[test]
fn matmul_of_any_size() {
    for sizes @ [rows, depth, columns] in [[0, 3, 2], [2, 0, 3], [1, 1, 1], [5, 9, 33], [65, 17, 68], [8, 16, 64]] {
        let (a, b) = (generate_values::<f32>(rows * depth), generate_values::<f32>(depth * columns));
        assert_result_on_all_devices(&multiply(&a, &b, sizes), |device| {
            kernels::matmul(&upload(device, &a, &[rows, depth])?, &upload(device, &b, &[depth, columns])?)
        });
    }
}

/// Only large products use the largest patches of the software tuning. A batch makes this one large, and is quick to check.
#[test]
fn matmul_with_full_tiles_and_a_remainder() {
    let (sizes @ [rows, depth, columns], batch) = ([129, 257, 129], 4);
    let (a, b) = (generate_values::<f32>(rows * depth), generate_values::<f32>(depth * columns));
    assert_result_on_all_devices(&multiply(&a, &b, sizes).repeat(batch), |device| {
        let a = upload(device, &a, &[rows, depth])?.broadcast(&[batch, rows, depth])?;
        kernels::matmul(&a, &upload(device, &b, &[depth, columns])?)
    });
}

#[test]
fn matmul_of_batches_and_transposes() {
    let (a, b) = (generate_values::<f32>(2 * 3 * 5), generate_values::<f32>(3 * 5 * 4));
    let expected: Vec<f32> = a.chunks(15).flat_map(|a| b.chunks(20).flat_map(|b| multiply(a, b, [3, 5, 4]))).collect();
    assert_result_on_all_devices(&expected, |device| {
        let transpose = |side: Buffer<f32>| kernels::transpose(&side).map(|copy| copy.transposed());
        kernels::matmul(&transpose(upload(device, &a, &[2, 1, 3, 5])?)?, &transpose(upload(device, &b, &[3, 5, 4])?)?)
    });
    assert_result_on_all_devices(&[f16::from_f32(3000.0)], |device| {
        let ones = upload(device, &[f16::ONE; 3000], &[1, 3000])?;
        kernels::matmul(&ones, &ones.transposed())
    });
}

/// The shape of a batch of products, and whether A and B are stored transposed.
#[derive(Clone, Copy, Debug)]
struct Case {
    batch: usize,
    /// The rows, the depth and the columns.
    sizes: [usize; 3],
    is_transposed: [bool; 2],
}

/// A type of sums, which represents those of the `f32` reference exactly.
trait Sum: PartialEq + Debug {
    fn from_f32(sum: f32) -> Self;
}

macro_rules! impl_sum {
    ($($ty:ty),+) => {$(
        impl Sum for $ty {
            fn from_f32(sum: f32) -> Self {
                sum as Self
            }
        }
    )+};
}
impl_sum!(f32, i32, i64);

const LAYOUTS: [[bool; 2]; 4] = [[false, false], [false, true], [true, false], [true, true]];

impl Case {
    fn new(batch: usize, sizes: [usize; 3], is_transposed: [bool; 2]) -> Self {
        Self { batch, sizes, is_transposed }
    }

    /// The elements of A and B in row-major order.
    fn generate_operands<T: From<i8>>(self) -> [Vec<T>; 2] {
        let [rows, depth, columns] = self.sizes;
        // The counts differ, and so do the seeds.
        [generate_values(self.batch * rows * depth + 1), generate_values(self.batch * depth * columns + 2)]
    }

    fn compute_expected(self) -> Vec<f32> {
        let ([a, b], [rows, depth, columns]) = (self.generate_operands(), self.sizes);
        let pairs = a.chunks(rows * depth).zip(b.chunks(depth * columns)).take(self.batch);
        pairs.flat_map(|(a, b)| multiply(a, b, self.sizes)).collect()
    }

    fn upload_operands<T: Number + From<i8>>(self, device: &Device) -> Result<[Buffer<T>; 2]> {
        let ([a, b], [rows, depth, columns]) = (self.generate_operands(), self.sizes);
        Ok([
            upload_matrices(device, &a, [self.batch, rows, depth], self.is_transposed[0])?,
            upload_matrices(device, &b, [self.batch, depth, columns], self.is_transposed[1])?,
        ])
    }

    #[track_caller]
    fn assert_product<T: Number<Wide: Sum> + From<i8>>(self, devices: &[Device]) {
        println!("{self:?}");
        let expected: Vec<T::Wide> = self.compute_expected().into_iter().map(Sum::from_f32).collect();
        assert_result_on(devices, &expected, |device| {
            let [a, b] = self.upload_operands::<T>(device)?;
            kernels::matmul_wide(&a, &b)
        });
    }

    /// Applies a scale, a bias for each column, a bias for each row, a residual and a ReLU.
    #[track_caller]
    fn assert_fused_product(self, devices: &[Device]) {
        println!("{self:?}");
        let ([rows, _, columns], sums) = (self.sizes, self.compute_expected());
        let (column_bias, row_bias) = (generate_values::<f16>(columns), generate_values::<i8>(rows));
        let residual = generate_values::<f32>(sums.len());
        let compute_result = |index: usize| {
            let bias = column_bias[index % columns].to_f32() + f32::from(row_bias[index / columns % rows]);
            f16::from_f32((0.5 * sums[index] + bias + residual[index]).max(0.0))
        };
        assert_result_on(devices, &(0..sums.len()).map(compute_result).collect::<Vec<_>>(), |device| {
            let [a, b] = self.upload_operands::<f32>(device)?;
            let (column_bias, row_bias) = (device.buffer(&column_bias)?, upload(device, &row_bias, &[rows, 1])?);
            let inputs = (&column_bias, 0.5f32, &row_bias, &upload(device, &residual, &[self.batch, rows, columns])?);
            kernels::matmul_zip(&a, &b, inputs, |sum, (column_bias, scale, row_bias, residual)| {
                (scale * sum + column_bias.to::<f32>() + row_bias.to::<f32>() + residual).max(0.0).to::<f16>()
            })
        });
    }
}

/// `data` is in row-major order. With `is_transposed`, the result is a view of column-major matrices.
fn upload_matrices<T: Number>(
    device: &Device,
    data: &[T],
    shape: [usize; 3],
    is_transposed: bool,
) -> Result<Buffer<T>> {
    let ([batch, rows, columns], count) = (shape, shape.iter().product());
    if !is_transposed {
        return upload(device, &data[..count], &shape);
    }
    let get_element = |index: usize| {
        data[index / (rows * columns) * rows * columns + index % rows * columns + index / rows % columns]
    };
    Ok(upload(device, &(0..count).map(get_element).collect::<Vec<_>>(), &[batch, columns, rows])?.transposed())
}

/// The shared devices that are not interpreters, for products that would take an interpreter long.
fn list_gpu_devices() -> Vec<Device> {
    DEVICES.iter().filter(|device| device.target().is_some()).cloned().collect()
}

/// One shared device for each tuning: the GPU in the matching profile.
fn list_one_gpu_per_tuning() -> Vec<Device> {
    let devices = list_gpu_devices();
    let gpu = devices.iter().find(|device| Tuning::of(device) == Tuning::GPU);
    let software = devices.iter().find(|device| Tuning::of(device) == Tuning::SOFTWARE);
    gpu.into_iter().chain(software).cloned().collect()
}

#[test]
fn tiled_products_in_every_layout() {
    for is_transposed in LAYOUTS {
        Case::new(1, [132, 128, 136], is_transposed).assert_product::<f32>(&list_one_gpu_per_tuning());
    }
    for sizes in [[131, 133, 135], [16, 520, 260], [3100, 40, 24], [640, 20, 644], [68, 1100, 72]] {
        Case::new(1, sizes, LAYOUTS[0]).assert_product::<f32>(&list_one_gpu_per_tuning());
    }
    Case::new(224, [128, 16, 128], LAYOUTS[0]).assert_product::<f32>(&list_gpu_devices());
}

#[test]
fn narrow_types_are_summed_in_32_bits() {
    let devices = list_one_gpu_per_tuning();
    Case::new(1, [144, 112, 144], LAYOUTS[0]).assert_product::<i8>(&devices);
    Case::new(1, [136, 120, 136], LAYOUTS[1]).assert_product::<f16>(&devices);
    Case::new(1, [1, 512, 512], LAYOUTS[0]).assert_product::<i8>(&devices);
    Case::new(1, [2, 520, 512], LAYOUTS[1]).assert_product::<bf16>(&devices);
    let upload_row = |device: &Device| upload(device, &[100i8, -100, 3], &[1, 3]);
    assert_result_on_all_devices(&[20_009], |device| {
        kernels::matmul_wide(&upload_row(device)?, &upload_row(device)?.transposed())
    });
    assert_result_on_all_devices(&[20_009i32 as i8], |device| {
        kernels::matmul(&upload_row(device)?, &upload_row(device)?.transposed())
    });
}

#[test]
fn products_of_64_bit_types() {
    Case::new(1, [132, 128, 136], LAYOUTS[0]).assert_product::<i64>(&list_one_gpu_per_tuning());
    Case::new(1, [8, 512, 512], LAYOUTS[0]).assert_product::<i64>(&list_one_gpu_per_tuning());
}

#[test]
fn products_with_few_rows_or_columns() {
    for is_transposed in [LAYOUTS[0], LAYOUTS[1]] {
        for sizes in [[1, 1100, 260], [7, 260, 1028], [3, 517, 519], [1028, 256, 1]] {
            Case::new(1, sizes, is_transposed).assert_product::<f32>(&list_one_gpu_per_tuning());
        }
    }
    Case::new(1, [1, 300_000, 1], LAYOUTS[0]).assert_product::<f32>(&list_one_gpu_per_tuning());
}

#[test]
fn large_batches_of_tiny_products() {
    for (batch, sizes) in [(17_001, [4, 4, 4]), (601, [16, 16, 16]), (30_001, [3, 3, 1])] {
        Case::new(batch, sizes, LAYOUTS[0]).assert_product::<f32>(&list_one_gpu_per_tuning());
    }
}

#[test]
fn products_on_each_target_and_in_the_checker() {
    let checker = Device::checker();
    Tuning::GPU.apply(&checker);
    let devices = [&TARGET_DEVICES[..], &[checker]].concat();
    Case::new(2, [33, 9, 35], LAYOUTS[3]).assert_fused_product(&devices);
    Case::new(1, [128, 132, 128], LAYOUTS[0]).assert_product::<f16>(&devices);
    Case::new(1, [1, 1024, 256], LAYOUTS[0]).assert_product::<i8>(&devices);
    Case::new(1, [256, 1028, 1], LAYOUTS[0]).assert_product::<f32>(&devices);
    Case::new(16_385, [4, 4, 4], LAYOUTS[0]).assert_product::<f32>(&devices);
}

#[test]
fn epilogues_read_broadcast_inputs() {
    Case::new(2, [5, 9, 33], LAYOUTS[0]).assert_fused_product(&DEVICES);
    for (batch, sizes) in [(1, [132, 128, 136]), (2, [300, 1030, 2])] {
        Case::new(batch, sizes, LAYOUTS[0]).assert_fused_product(&list_one_gpu_per_tuning());
    }
}

#[test]
fn epilogues_are_applied_to_empty_sums_and_cached_by_their_code() {
    for offset in [1, 2] {
        assert_result_on_all_devices(&[offset; 6], |device| {
            kernels::matmul_map(&device.zeros::<i32>(&[2, 0])?, &device.zeros(&[0, 3])?, |sum| sum + offset)
        });
    }
}

#[test]
fn views_with_arbitrary_strides() -> Result<()> {
    type CreateViews = fn(&Buffer<f32>) -> Result<[Buffer<f32>; 2]>;
    let cases: [CreateViews; 4] = [
        |x| Ok([x.slice(4, 1..)?, x.slice(3, 1..)?]),
        |x| Ok([x.step_by(4, 2)?, x.step_by(3, 2)?.step_by(4, 3)?]),
        // No batch axes can be merged.
        |x| Ok([x.permute(&[2, 1, 0, 3, 4])?, x.index(0, 0)?]),
        // The innermost batch axis shares B.
        |x| Ok([x.slice(3, ..1)?, x.slice(2, ..1)?]),
    ];
    let data = generate_values::<f32>(2 * 3 * 2 * 12 * 12);
    for create_views in cases {
        let upload_views = |device: &Device| create_views(&upload(device, &data, &[2, 3, 2, 12, 12])?);
        let [a, b] = upload_views(&DEVICES[0])?;
        let sizes @ [rows, depth, columns] = [a.shape()[3], a.shape()[4], b.shape()[b.shape().len() - 1]];
        let (a, b) = (a.read()?, b.broadcast(&[2, 3, 2, depth, columns])?.read()?);
        let pairs = a.chunks(rows * depth).zip(b.chunks(depth * columns));
        assert_result_on_all_devices(&pairs.flat_map(|(a, b)| multiply(a, b, sizes)).collect::<Vec<_>>(), |device| {
            let [a, b] = upload_views(device)?;
            kernels::matmul(&a, &b)
        });
    }
    Ok(())
}

/// Loads past the end of the depth are clamped to its last elements, so those must not be multiplied by padding.
#[test]
fn infinities_at_the_end_of_the_depth_do_not_become_nan() {
    for [rows, depth, columns] in [[1, 5, 3], [9, 5, 10]] {
        assert_result_on_all_devices(&vec![f32::INFINITY; rows * columns], |device| {
            let a = upload(device, &vec![f32::INFINITY; rows * depth], &[rows, depth])?;
            kernels::matmul(&a, &upload(device, &vec![f32::INFINITY; depth * columns], &[depth, columns])?)
        });
    }
}

#[test]
fn operands_and_results_larger_than_a_binding() -> Result<()> {
    let mut target = Target::WEBGPU;
    target.buffer_bytes = 4096;
    let options = DeviceOptions { choice: Choice::Interpreter, target: Some(target), ..Default::default() };
    let devices = [Device::open(&options)?];
    for is_transposed in [LAYOUTS[0], LAYOUTS[3]] {
        for (batch, sizes) in [(1, [40, 33, 36]), (1, [1, 2100, 2]), (1, [60, 1, 60]), (70, [4, 4, 4])] {
            Case::new(batch, sizes, is_transposed).assert_fused_product(&devices);
        }
    }
    // Distant parts of one buffer cannot share a binding.
    let data = generate_values::<f32>(48 * 48);
    assert_result_on(&devices, &multiply(&data, &data, [48; 3]), |device| {
        let square = upload(device, &data, &[48, 48])?;
        kernels::matmul(&square, &square)
    });
    Ok(())
}

#[test]
fn invalid_operands_and_epilogues_are_errors() -> Result<()> {
    let (x, other_device_buffer) = (DEVICES[0].zeros::<f32>(&[2, 3, 3])?, DEVICES[1].zeros::<f32>(&[3, 3])?);
    let add = |sum: Val<f32>, (bias,): (Val<f32>,)| sum + bias;
    for (result, expected) in [
        (kernels::matmul(&x, &x.reshape(&[18])?), "cannot be multiplied"),
        (kernels::matmul(&x, &DEVICES[0].zeros(&[4, 3, 3])?), "cannot be broadcast"),
        (kernels::matmul(&x, &other_device_buffer), "different devices"),
        (kernels::matmul_zip(&x, &x, (&other_device_buffer,), add), "different devices"),
        (kernels::matmul_zip(&x, &x, (&x.reshape(&[18])?,), add), "cannot be broadcast"),
        (kernels::matmul_map(&x, &x, |sum| sum + global_id(X).to::<f32>()), "`global_id` cannot be used"),
    ] {
        assert!(result.as_ref().is_err_and(|error| error.message().contains(expected)), "{result:?}");
    }
    Ok(())
}
