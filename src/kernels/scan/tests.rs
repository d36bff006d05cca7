//! The configurations that only large inputs select, and the look-back's fallback.

use super::{LookBackConfig, ScanConfig, launch_scan};
use crate::api::Device;
use crate::backend::DeviceOptions;
use crate::build::Combine;
use crate::target::Target;

/// The interpreters run one block at a time, so no earlier tile has published anything when a block looks back.
pub const REVERSED: LookBackConfig = LookBackConfig { poll_limit: 2, reverses_tiles: true };

/// The checker, and targets whose hardware subgroups are the kernel's, larger, smaller and absent.
pub fn list_devices() -> Vec<Device> {
    let open = |(target, hardware_subgroup_size)| {
        Device::open(&DeviceOptions { target: Some(target), hardware_subgroup_size, ..Default::default() }).unwrap()
    };
    let targets = [(Target::NVIDIA, None), (Target::AMD, Some(64)), (Target::INTEL, Some(16)), (Target::WEBGPU, None)];
    std::iter::once(Device::checker()).chain(targets.map(open)).collect()
}

fn assert_sums_are_exact(device: &Device, config: ScanConfig, length: usize) {
    let values: Vec<u32> = (0..length as u32).map(|index| index.wrapping_mul(0x9e37_79b9)).collect();
    let mut expected = values.clone();
    (1..length).for_each(|index| expected[index] = expected[index].wrapping_add(expected[index - 1]));
    let sums = launch_scan(&device.buffer(&values).unwrap(), config, Combine::Add, true).unwrap().read().unwrap();
    assert!(sums == expected, "{config:?} on {}", device.name());
}

#[test]
fn each_candidate_is_correct_in_both_orders() {
    for device in list_devices() {
        for candidate in ScanConfig::GPU.list_candidates().map(|candidate| candidate.fit::<u32>(&device)) {
            for look_back in [LookBackConfig::GPU, REVERSED] {
                let config = ScanConfig { look_back: Some(look_back), ..candidate };
                assert_sums_are_exact(&device, config, config.tile_length() + 1001);
            }
        }
    }
}

#[test]
fn the_fallback_crosses_groups_and_gives_the_same_floats() {
    let small = ScanConfig { threads: 32, thread_elements: 8, ..ScanConfig::GPU };
    let length = small.tile_length() * (2 * small.threads + 3) + 5;
    let mut random = fastrand::Rng::with_seed(1);
    let values: Vec<f32> = (0..length).map(|_| random.f32() - 0.4).collect();
    for device in list_devices() {
        let [ascending, descending] = [LookBackConfig::GPU, REVERSED].map(|look_back| {
            let config = ScanConfig { look_back: Some(look_back), ..small };
            assert_sums_are_exact(&device, config, length);
            launch_scan(&device.buffer(&values).unwrap(), config, Combine::Add, true).unwrap().read().unwrap()
        });
        assert!(ascending == descending, "{}", device.name());
    }
}
