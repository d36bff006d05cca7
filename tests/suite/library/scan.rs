//! Scans and stream compaction.

use lanemap::build::Combine;
use lanemap::half::f16;
use lanemap::kernels::{self, Tuning};
use lanemap::{Device, DeviceOptions, Result, SubgroupSize, Target};

use super::{
    DEVICES, assert_result_on, assert_result_on_all_devices, assert_result_on_all_targets, compute_scan,
    generate_values,
};
use crate::devices_with;

/// With each tuning, the interpreter for a target whose bindings have little more than 16 KiB.
pub fn list_devices_with_small_bindings() -> [Device; 2] {
    let mut target = Target::NVIDIA;
    target.buffer_bytes = 17 << 10;
    [Tuning::GPU, Tuning::SOFTWARE].map(|tuning| {
        let device = Device::open(&DeviceOptions { target: Some(target.clone()), ..Default::default() }).unwrap();
        tuning.apply(&device);
        device
    })
}

#[test]
fn scan_does_not_depend_on_the_subgroup_size() -> Result<()> {
    let x = generate_values::<i32>(5003);
    for (lanes, tuning) in [(4, Tuning::GPU), (4, Tuning::SOFTWARE), (64, Tuning::GPU), (64, Tuning::SOFTWARE)] {
        for device in &devices_with(SubgroupSize::Lanes(lanes))[..2] {
            tuning.apply(device);
            assert_eq!(kernels::scan(&device.buffer(&x)?, Combine::Add)?.read()?, compute_scan(&x, |a, b| a + b));
        }
    }
    Ok(())
}

#[test]
fn scans_of_each_width_run_on_each_target() {
    let bytes = generate_values::<i8>(2100);
    let minima = compute_scan(&[&[i8::MAX], &bytes[..2099]].concat(), i8::min);
    assert_result_on_all_targets(&minima, |device| kernels::exclusive_scan(&device.buffer(&bytes)?, Combine::Min));
    let longs: Vec<i64> = bytes.iter().map(|&byte| i64::from(byte) * 0x1_2345_6789).collect();
    assert_result_on_all_targets(&compute_scan(&longs, |a, b| a + b), |device| {
        kernels::scan(&device.buffer(&longs)?, Combine::Add)
    });
    let floats = generate_values::<f32>(2100);
    let halves: Vec<f16> = floats.iter().copied().map(f16::from_f32).collect();
    let sums: Vec<f16> = compute_scan(&floats, |a, b| a + b).into_iter().map(f16::from_f32).collect();
    assert_result_on_all_targets(&sums, |device| kernels::scan(&device.buffer(&halves)?, Combine::Add));
}

#[test]
fn a_nan_crosses_tiles_only_where_the_operation_keeps_it() {
    let mut floats = generate_values::<f32>(1100);
    floats[700] = f32::NAN;
    for (combine, expected_count) in [(Combine::Maximum, 400), (Combine::Max, 0)] {
        let device = &DEVICES[0];
        let results = kernels::scan(&device.buffer(&floats).unwrap(), combine).unwrap().read().unwrap();
        assert_eq!(results.iter().filter(|result| result.is_nan()).count(), expected_count);
    }
}

#[test]
fn compaction_keeps_the_order() {
    for length in [0, 1, 1021, 40_009] {
        let values: Vec<i32> = (0..length).collect();
        let mask: Vec<u8> = generate_values::<i8>(values.len()).iter().map(|&value| value.max(0) as u8).collect();
        let expected: Vec<i32> = values.iter().copied().filter(|&value| mask[value as usize] != 0).collect();
        assert_result_on_all_devices(&expected, |device| {
            kernels::compact(&device.buffer(&values)?, &device.buffer(&mask)?)?.into_exact()
        });
    }
}

#[test]
fn compaction_by_a_predicate_runs_on_each_target() {
    let values: Vec<i64> = generate_values::<i64>(2100).iter().map(|value| value * 0x1_0000_0001).collect();
    // All, some and none are kept.
    for threshold in [i64::MIN, 0, i64::MAX] {
        let mut expected: Vec<i64> = values.iter().copied().filter(|&value| value > threshold).collect();
        let expected_count = expected.len() as u32;
        expected.resize(values.len(), 0);
        assert_result_on_all_targets(&expected, |device| {
            let (padded, count) = kernels::compact_by(&device.buffer(&values)?, |x| x.gt(threshold))?.into_padded()?;
            assert_eq!(count.read()?, [expected_count]);
            Ok(padded)
        });
    }
}

#[test]
fn compaction_takes_views_and_rejects_a_mask_of_another_shape() -> Result<()> {
    let device = &DEVICES[0];
    let table = device.buffer(&[1, 0, 3, 4, 5, 0])?.reshape(&[2, 3])?;
    let compacted = kernels::compact(&table.transposed(), &table.transposed())?;
    assert_eq!(compacted.count().read()?, [4]);
    assert_eq!(compacted.into_exact()?.read()?, [1, 4, 5, 3]);
    let error = kernels::compact(&table, &table.transposed()).err().unwrap();
    assert!(error.message().contains("[2, 3], but got [3, 2]"), "{error}");
    Ok(())
}

#[test]
fn data_larger_than_a_binding_is_scanned_and_compacted() {
    let (devices, values) = (list_devices_with_small_bindings(), generate_values::<i32>(10_007));
    assert_result_on(&devices, &compute_scan(&values, |a, b| a + b), |device| {
        kernels::scan(&device.buffer(&values)?, Combine::Add)
    });
    let expected: Vec<i32> = values.iter().copied().filter(|&value| value != 0).collect();
    assert_result_on(&devices, &expected, |device| {
        let values = device.buffer(&values)?;
        kernels::compact(&values, &values)?.into_exact()
    });
}
