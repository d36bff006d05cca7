//! The configurations that only large inputs select, and the look-back's fallback.

use super::Pairs;
use super::onesweep::{self, OnesweepConfig};
use super::ranking::THREADS;
use crate::api::Device;
use crate::kernels::scan::tests::{REVERSED, list_devices};

fn assert_sort_is_stable(device: &Device, config: OnesweepConfig, tile_count: usize) {
    let length = (tile_count - 1) * THREADS * config.keys_per_thread + 77;
    let mut random = fastrand::Rng::with_seed(1);
    let keys: Vec<u8> = (0..length).map(|_| random.u8(..) | random.u8(..)).collect();
    let mut order: Vec<u32> = (0..length as u32).collect();
    let input = Pairs { keys: device.buffer(&keys).unwrap(), values: device.buffer(&order).unwrap() };
    order.sort_by_key(|&index| keys[index as usize]);
    let expected_keys: Vec<u8> = order.iter().map(|&index| keys[index as usize]).collect();
    let sorted = onesweep::sort(&input, config, 1).unwrap();
    assert!(sorted.keys.read().unwrap() == expected_keys, "{config:?} on {}", device.name());
    assert!(sorted.values.read().unwrap() == order, "{config:?} on {}", device.name());
}

#[test]
fn each_candidate_is_stable() {
    for device in list_devices() {
        for candidate in OnesweepConfig::DEFAULT.list_candidates() {
            assert_sort_is_stable(&device, candidate.fit(&device), 2);
        }
    }
}

#[test]
fn a_block_counts_the_tiles_that_have_not_run() {
    let config = OnesweepConfig { keys_per_thread: 4, look_back: REVERSED, ..OnesweepConfig::DEFAULT };
    for device in list_devices() {
        assert_sort_is_stable(&device, config.fit(&device), 7);
    }
}
