//! Argmax and top-k match a stable sort.

use std::cmp::Ordering;
use std::fmt::Debug;

use lanemap::build::Number;
use lanemap::half::f16;
use lanemap::{Device, DeviceOptions, Target, kernels};

use super::{DEVICES, TARGET_DEVICES, assert_result_on, upload};

trait Element: Number + PartialOrd + Debug {}

impl<T: Number + PartialOrd + Debug> Element for T {}

/// Many ties, also among the largest values.
fn generate_values<T: From<i16>>(count: usize) -> Vec<T> {
    let (mut random, limit) = (fastrand::Rng::with_seed(count as u64), (count / 8).clamp(2, 3000) as i16);
    (0..count).map(|_| random.i16(-limit..=limit).into()).collect()
}

/// The indices of `row` with NaNs first, and then in `order` of the elements' comparison.
fn sort_indices<T: Element>(row: &[T], order: fn(Ordering) -> Ordering) -> Vec<u32> {
    let is_number = |element: T| element.partial_cmp(&element).is_some();
    let compare = |a: T, b: T| a.partial_cmp(&b).map_or_else(|| is_number(a).cmp(&is_number(b)), order);
    let mut indices: Vec<u32> = (0..row.len() as u32).collect();
    indices.sort_by(|&a, &b| compare(row[a as usize], row[b as usize]));
    indices
}

fn find_first_indices<T: Element>(
    data: &[T],
    shape: &[usize],
    axis: usize,
    order: fn(Ordering) -> Ordering,
) -> Vec<u32> {
    let inner: usize = shape[axis + 1..].iter().product();
    let find_first = |slab: &[T], column: usize| {
        sort_indices(&slab[column..].iter().step_by(inner).copied().collect::<Vec<_>>(), order)[0]
    };
    data.chunks(shape[axis] * inner).flat_map(|slab| (0..inner).map(move |column| find_first(slab, column))).collect()
}

#[track_caller]
fn check_argmax<T: Element>(devices: &[Device], data: &[T], shape: &[usize], axis: usize) {
    let expected = find_first_indices(data, shape, axis, Ordering::reverse);
    assert_result_on(devices, &expected, |device| kernels::argmax(&upload(device, data, shape)?, axis));
}

#[track_caller]
fn check_top_k<T: Element>(devices: &[Device], data: &[T], length: usize, k: usize) {
    let (mut expected_indices, mut expected_values) = (Vec::new(), Vec::new());
    for row in data.chunks(length) {
        let indices = &sort_indices(row, Ordering::reverse)[..k];
        expected_indices.extend_from_slice(indices);
        expected_values.extend(indices.iter().map(|&index| row[index as usize]));
    }
    for device in devices {
        let (values, indices) =
            kernels::top_k(&upload(device, data, &[data.len() / length, length]).unwrap(), k).unwrap();
        assert_eq!(indices.read().unwrap(), expected_indices, "{device:?}, {k} of {length}");
        let has_same_bits =
            bytemuck::cast_slice::<T, u8>(&values.read().unwrap()) == bytemuck::cast_slice::<T, u8>(&expected_values);
        assert!(has_same_bits, "{device:?}, {k} of {length}");
    }
}

fn open_target(target: Target) -> [Device; 1] {
    [Device::open(&DeviceOptions { target: Some(target), ..Default::default() }).unwrap()]
}

#[test]
fn argmax_of_rows_and_columns() {
    let cases: [(&[usize], usize); 7] = [
        (&[1], 0),
        (&[70, 5], 1),
        (&[3, 1021], 1),
        (&[40_009], 0),
        (&[2, 20_000], 1),
        (&[2, 150, 33], 1),
        (&[300, 3], 0),
    ];
    for (shape, axis) in cases {
        check_argmax(&DEVICES, &generate_values::<f32>(shape.iter().product()), shape, axis);
    }
    let ascending: Vec<i32> = (0..16_387).collect();
    check_argmax(&DEVICES, &ascending, &[ascending.len()], 0);
    assert_result_on(&DEVICES, &[], |device| kernels::argmax(&device.zeros::<f32>(&[0, 3])?, 1));
}

#[test]
fn nan_comes_first_and_zeros_are_equal() {
    let rows = [
        [1.0, f32::INFINITY, -f32::NAN, f32::NAN, f32::NEG_INFINITY],
        [-1.0, -0.0, 0.0, -0.0, -1.0],
        [1.0, 0.0, -0.0, 0.0, 1.0],
        [f32::NEG_INFINITY; 5],
    ];
    let data = rows.as_flattened();
    assert_result_on(&DEVICES, &[2, 1, 0, 0], |device| kernels::argmax(&upload(device, data, &[4, 5])?, 1));
    assert_result_on(&DEVICES, &[2, 0, 1, 0], |device| kernels::argmin(&upload(device, data, &[4, 5])?, 1));
    check_top_k(&DEVICES, data, 5, 5);
    let webgpu = open_target(Target::WEBGPU);
    let (halves, doubles): (Vec<_>, Vec<_>) =
        data.repeat(110).into_iter().map(|x| (f16::from_f32(x), f64::from(x))).unzip();
    for (length, k) in [(5, 4), (2200, 2000)] {
        check_top_k(&webgpu, &halves, length, k);
        check_top_k(&webgpu, &doubles, length, k);
    }
}

#[test]
fn top_k_of_short_and_long_rows() {
    for (row_count, length, k) in [(1, 1, 1), (70, 9, 3), (3, 300, 300), (2, 4097, 1), (1, 40_009, 50), (2, 5000, 2500)]
    {
        check_top_k(&DEVICES, &generate_values::<f32>(row_count * length), length, k);
    }
    check_top_k(&DEVICES, &generate_values::<f32>(6), 3, 0);
    // The largest elements are after the last whole segment, and the candidates take several passes.
    check_top_k(&DEVICES, &(0..9001).map(|index| index as f32).collect::<Vec<_>>(), 9001, 700);
    check_top_k(&DEVICES, &[f32::NEG_INFINITY; 5001], 5001, 20);
}

#[test]
fn element_types_on_all_targets() {
    let data = generate_values::<i16>(2 * 4200);
    let halves: Vec<f16> = data.iter().map(|&x| f16::from_f32(x.into())).collect();
    let bytes: Vec<i8> = data.iter().map(|&x| x as i8).collect();
    let longs: Vec<i64> = data.iter().map(|&x| i64::from(x) << 29).collect();
    check_argmax(&TARGET_DEVICES, &halves, &[2, 4200], 1);
    check_argmax(&TARGET_DEVICES, &bytes, &[175, 48], 1);
    check_argmax(&TARGET_DEVICES, &longs, &[175, 48], 0);
    check_top_k(&TARGET_DEVICES, &halves, 4200, 5);
    check_top_k(&TARGET_DEVICES, &bytes[..90], 30, 7);
    check_top_k(&TARGET_DEVICES, &longs[..90], 30, 7);
    let expected = find_first_indices(&bytes, &[175, 48], 1, |order| order);
    assert_result_on(&TARGET_DEVICES, &expected, |device| kernels::argmin(&upload(device, &bytes, &[175, 48])?, 1));
}

#[test]
fn strided_views() {
    let (device, data) = ([Device::checker()], generate_values::<i32>(4 * 6 * 20));
    let cube = upload(&device[0], &data, &[4, 6, 20]).unwrap();
    for view in [cube.permute(&[2, 0, 1]), cube.step_by(2, 3), cube.slice(1, 1..4), cube.broadcast(&[2, 4, 6, 20])] {
        let view = view.unwrap();
        let (elements, shape) = (view.read().unwrap(), view.shape());
        for axis in 0..shape.len() {
            assert_result_on(&device, &find_first_indices(&elements, shape, axis, Ordering::reverse), |_| {
                kernels::argmax(&view, axis)
            });
        }
        let rows = elements.chunks(shape[shape.len() - 1]);
        let expected: Vec<u32> =
            rows.flat_map(|row| sort_indices(row, Ordering::reverse).into_iter().take(2)).collect();
        assert_result_on(&device, &expected, |_| Ok(kernels::top_k(&view, 2)?.1));
    }
}

#[test]
fn inputs_larger_than_a_binding() {
    let mut target = Target::WEBGPU;
    target.buffer_bytes = 32 << 10;
    let (device, data) = (open_target(target), generate_values::<f32>(30_000));
    for (shape, axis) in [([1, 30_000], 1), ([300, 100], 1), ([300, 100], 0)] {
        check_argmax(&device, &data, &shape, axis);
    }
    check_top_k(&device, &data, 5000, 3);
}

#[test]
fn wrong_arguments_are_errors() {
    let table = Device::interpreter().zeros::<f32>(&[2, 0]).unwrap();
    let errors = [
        (kernels::argmax(&table, 2).unwrap_err(), "has no axis 2"),
        (kernels::argmin(&table, 1).unwrap_err(), "is empty"),
        (kernels::top_k(&table, 1).unwrap_err(), "k is 1"),
        (kernels::top_k(&table.device().zeros::<f32>(&[]).unwrap(), 0).unwrap_err(), "at least 1 axis"),
    ];
    for (error, expected) in errors {
        assert!(error.to_string().contains(expected), "{error}");
    }
}
