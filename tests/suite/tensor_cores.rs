//! The library's `f16` products on cooperative matrices.

use lanemap::half::f16;
use lanemap::{Buffer, Device, DeviceOptions, Result, Target, kernels};

use crate::configurations::list_emulated_configurations;

/// The batch size, rows, columns and depth; and whether A and B are transposed views.
type Case = ([usize; 4], [bool; 2]);

/// Each has just enough multiplications for tensor cores.
const CASES: [Case; 5] = [
    ([1, 128, 128, 128], [false, false]),
    ([3, 72, 88, 120], [true, true]),
    ([1, 131, 127, 129], [false, true]),
    ([1, 17, 120, 1040], [false, false]),
    ([1, 264, 24, 336], [true, false]),
];

/// Integers, so that sums are exact in `f32` in any order. They exceed 2,048, where `f16` would lose bits.
fn generate_values(count: usize, seed: u64) -> Vec<f16> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| random.i8(-30..=30).into()).collect()
}

/// Returns a view of `values`, which are `batch_size` matrices of `shape`.
fn upload_matrices(device: &Device, values: &[f16], shape: [usize; 3], is_transposed: bool) -> Result<Buffer<f16>> {
    let [batch_size, rows, columns] = shape;
    if !is_transposed {
        return device.buffer(values)?.reshape(&shape);
    }
    let transpose = |matrix: &[f16]| -> Vec<f16> {
        (0..rows * columns).map(|index| matrix[index % rows * columns + index / rows]).collect()
    };
    let transposed: Vec<f16> = values.chunks(rows * columns).flat_map(transpose).collect();
    Ok(device.buffer(&transposed)?.reshape(&[batch_size, columns, rows])?.transposed())
}

/// Checks the product into `f32`, or with `is_rounded` the one into `f16`.
fn assert_product(devices: &[Device], ([batch_size, rows, columns, depth], is_transposed): Case, is_rounded: bool) {
    let (a, b) = (generate_values(batch_size * rows * depth, 1), generate_values(batch_size * depth * columns, 2));
    let [a_values, b_values] = [&a, &b].map(|values| values.iter().map(|value| value.to_f32()).collect::<Vec<_>>());
    let compute_sum = |index: usize| -> f32 {
        let (row, b_start) = (index / columns, index / (rows * columns) * depth * columns + index % columns);
        (0..depth).map(|k| a_values[row * depth + k] * b_values[b_start + k * columns]).sum()
    };
    let sums: Vec<f32> = (0..batch_size * rows * columns).map(compute_sum).collect();
    for device in devices {
        let a = upload_matrices(device, &a, [batch_size, rows, depth], is_transposed[0]).unwrap();
        let b = upload_matrices(device, &b, [batch_size, depth, columns], is_transposed[1]).unwrap();
        let is_equal = if is_rounded {
            kernels::matmul(&a, &b).unwrap().read().unwrap().into_iter().eq(sums.iter().copied().map(f16::from_f32))
        } else {
            kernels::matmul_wide(&a, &b).unwrap().read().unwrap() == sums
        };
        assert!(is_equal, "{a:?} times {b:?} on {device:?}");
    }
}

#[test]
fn products_match_on_each_target_with_tensor_cores() {
    let mut devices: Vec<Device> =
        list_emulated_configurations().iter().map(|(_, options)| Device::open(options).unwrap()).collect();
    devices.retain(|device| device.cooperative_matrix_side().is_some());
    assert!(devices.len() >= 4, "{devices:?}");
    for (index, case) in CASES.into_iter().enumerate() {
        assert_product(&devices, case, index % 2 == 0);
    }
}

#[test]
fn the_epilogue_gets_each_sum_with_its_inputs() {
    let [rows, columns, depth] = [72, 136, 216];
    let device = Device::open(&DeviceOptions { target: Some(Target::NVIDIA), ..Default::default() }).unwrap();
    let (mut a, mut b) = (generate_values(rows * depth, 1), generate_values(depth * columns, 2));
    // The loads past the end of the depth read these again, and must not turn them into NaN.
    (a[depth - 1], b[(depth - 1) * columns + 1]) = (f16::INFINITY, f16::NEG_INFINITY);
    let bias: Vec<f32> = (0..columns).map(|column| column as f32).collect();
    let compute_result = |index: usize| {
        let (row, column) = (index / columns, index % columns);
        let sum: f32 = (0..depth).map(|k| a[row * depth + k].to_f32() * b[k * columns + column].to_f32()).sum();
        (sum + bias[column]).max(-1.0)
    };
    let expected: Vec<f32> = (0..rows * columns).map(compute_result).collect();
    let a = upload_matrices(&device, &a, [1, rows, depth], false).unwrap();
    let b = upload_matrices(&device, &b, [1, depth, columns], false).unwrap();
    let bias = device.buffer(&bias).unwrap();
    let actual = kernels::matmul_zip(&a, &b, (&bias,), |sum, (bias,)| (sum + bias).max(-1.0)).unwrap();
    assert!(actual.read().unwrap() == expected);
}
