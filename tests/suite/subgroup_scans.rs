//! The builder's scans, ballots and atomic accesses, with the hardware's ops and without.

use lanemap::build::*;
use lanemap::{Device, DeviceOptions, Kernel, Launch, Result, SubgroupSize};

use crate::configurations::list_emulated_configurations;
use crate::devices_with;

/// The last subgroup is partial for most sizes.
const THREAD_COUNTS: [usize; 2] = [128, 100];

fn list_devices(lanes: usize) -> Vec<Device> {
    let subgroup_size = SubgroupSize::Lanes(lanes as u32);
    let open = |(_, options)| Device::open(&DeviceOptions { subgroup_size, ..options }).unwrap();
    list_emulated_configurations().into_iter().map(open).chain(devices_with(subgroup_size)).collect()
}

/// Runs `compute` on `values` with one thread for each. `model` gets the values of a subgroup, and a lane.
fn assert_matches_model(compute: fn(Val<u32>) -> Val<u64>, model: fn(&[u32], usize) -> u64) -> Result<()> {
    let kernel = Kernel::new("collective", |input: Mem<u32>, output: Mem<u64>| {
        output.set(thread_id(X), compute(input.get(thread_id(X))));
    })?;
    for (lanes, thread_count) in [8, 32, 64].into_iter().flat_map(|lanes| THREAD_COUNTS.map(|count| (lanes, count))) {
        let values: Vec<u32> = (0..thread_count as u32).map(|index| index * 7919 % 1009).collect();
        let expected: Vec<u64> =
            values.chunks(lanes).flat_map(|subgroup| (0..subgroup.len()).map(|lane| model(subgroup, lane))).collect();
        for device in list_devices(lanes) {
            let (input, output) = (device.buffer(&values)?, device.zeros(&[thread_count])?);
            device.launch(&kernel, Launch::new([1, 1, 1], [thread_count as u32, 1, 1]), (&input, &output))?;
            assert_eq!(output.read()?, expected, "{thread_count} threads, {lanes} lanes, {device:?}");
        }
    }
    Ok(())
}

#[test]
fn scans_combine_the_lower_lanes() -> Result<()> {
    assert_matches_model(
        |value| {
            let float_sum = fast_math(|| value.to::<f32>().scan_subgroup(Combine::Add)).to::<u32>();
            let terms = [value.scan_subgroup(Combine::Add), float_sum, value.exclusive_scan_subgroup(Combine::Max)];
            terms.into_iter().fold(val(0), |packed, term| (packed << 20) | term.to::<u64>())
        },
        |values, lane| {
            let sum: u32 = values[..=lane].iter().sum();
            let terms = [sum, sum, values[..lane].iter().copied().max().unwrap_or(0)];
            terms.into_iter().fold(0, |packed, term| (packed << 20) | u64::from(term))
        },
    )
}

#[test]
fn a_ballot_has_a_bit_for_each_active_lane() -> Result<()> {
    assert_matches_model(
        |value| if_else((value % 3).ne(0), || (value % 2).eq(1).ballot::<u64>(), || val(0)),
        |values, lane| {
            let is_set = |other: &usize| !values[*other].is_multiple_of(3) && values[*other] % 2 == 1;
            let bits = (0..values.len()).filter(is_set).map(|other| 1 << other).sum();
            if values[lane].is_multiple_of(3) { 0 } else { bits }
        },
    )
}

#[test]
fn atomic_accesses_do_not_race() -> Result<()> {
    let kernel = Kernel::new("exchange", |cells: Mem<u32>, previous: Mem<u32>, seen: Mem<u32>| {
        let thread = global_id(X);
        previous.set(thread, cells.atomic_exchange(0, thread.to::<u32>() + 1));
        cells.atomic_store(1, 7);
        seen.set(thread, cells.atomic_load(1));
    })?;
    for device in devices_with(SubgroupSize::default()).into_iter().chain([Device::checker()]) {
        let (cells, previous, seen) = (device.zeros(&[2])?, device.zeros(&[128])?, device.zeros(&[128])?);
        device.launch(&kernel, Launch::new([2, 1, 1], [64, 1, 1]), (&cells, &previous, &seen))?;
        let mut exchanged = [previous.read()?, vec![cells.read()?[0]]].concat();
        exchanged.sort_unstable();
        assert!(exchanged.into_iter().eq(0..=128));
        assert_eq!(seen.read()?, [7; 128]);
    }
    Ok(())
}
