//! Radix sorts.

use std::fmt::Debug;

use lanemap::build::Number;
use lanemap::half::f16;
use lanemap::{Result, SubgroupSize, kernels};

use super::scan::list_devices_with_small_bindings;
use super::{assert_result_on, assert_result_on_all_devices, assert_result_on_all_targets};
use crate::devices_with;

/// The indices of `keys` in a stable ascending order.
fn argsort<T: Ord>(keys: &[T]) -> Vec<u32> {
    let mut order: Vec<u32> = (0..keys.len() as u32).collect();
    order.sort_by_key(|&index| &keys[index as usize]);
    order
}

fn argsort_on_device<T: Number>(device: &lanemap::Device, keys: &[T]) -> Result<lanemap::Buffer<u32>> {
    let indices: Vec<u32> = (0..keys.len() as u32).collect();
    Ok(kernels::sort_by_key(&device.buffer(keys)?, &device.buffer(&indices)?)?.1)
}

#[test]
fn sorting_is_stable() {
    let mut random = fastrand::Rng::with_seed(2);
    for length in [0, 1, 5, 513, 8193, 16_007] {
        let keys: Vec<i32> = (0..length).map(|_| random.i32(..) & 0x8f01_0f03u32 as i32).collect();
        let mut order: Vec<u32> = (0..length).collect();
        let positions = order.clone();
        order.sort_by_key(|&index| keys[index as usize]);
        assert_result_on_all_devices(&order, |device| {
            Ok(kernels::sort_by_key(&device.buffer(&keys)?, &device.buffer(&positions)?)?.1)
        });
    }
}

#[test]
fn sorting_orders_each_kind_of_key() {
    fn assert_sorts<T: Number + PartialEq + Debug>(sorted: &[T]) {
        let reversed: Vec<T> = sorted.iter().rev().copied().collect();
        assert_result_on_all_devices(sorted, |device| kernels::sort(&device.buffer(&reversed)?));
    }
    assert_sorts(&[f32::NEG_INFINITY, -2.5, -1.0, 0.0, 1e-3, 7.0, f32::INFINITY]);
    assert_sorts(&[i64::MIN, -(1 << 32), -1, 0, 1 << 31, 1 << 32]);
    assert_sorts(&[0u8, 127, 128, 255]);
    assert_sorts(&[-3.0, -0.5, 0.25, 9.0].map(f16::from_f32));
}

#[test]
fn sorting_is_stable_on_each_target() {
    let mut random = fastrand::Rng::with_seed(3);
    let keys: Vec<i16> = (0..2100).map(|_| random.i16(..) & !0x0ff0).collect();
    assert_result_on_all_targets(&argsort(&keys), |device| argsort_on_device(device, &keys));
}

#[test]
fn nans_and_zeros_keep_their_bits_and_their_total_order() {
    let keys = [0.0, f64::NAN, -0.0, -f64::NAN, f64::from_bits(0x7ff0_0000_0000_0001), -1e-310, f64::INFINITY, -2.0];
    let mut sorted = keys;
    sorted.sort_by(f64::total_cmp);
    assert_result_on_all_targets(&sorted.map(f64::to_bits), |device| {
        let keys = device.buffer(&keys)?;
        kernels::sort_by_key(&keys, &keys)?.1.cast()
    });
}

#[test]
fn sorting_does_not_depend_on_the_subgroup_size() {
    let keys: Vec<u8> = (0..1500u32).map(|index| (index * index % 253) as u8).collect();
    for lanes in [4, 64] {
        let [interpreter, ..] = devices_with(SubgroupSize::Lanes(lanes));
        kernels::Tuning::GPU.apply(&interpreter);
        assert_result_on(&[interpreter], &argsort(&keys), |device| argsort_on_device(device, &keys));
    }
}

#[test]
fn data_larger_than_a_binding_is_sorted() {
    let mut random = fastrand::Rng::with_seed(4);
    let keys: Vec<u16> = (0..7001).map(|_| random.u16(..) & 0xf0ff).collect();
    assert_result_on(&list_devices_with_small_bindings(), &argsort(&keys), |device| argsort_on_device(device, &keys));
}
