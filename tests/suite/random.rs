//! Random kernels compute the same bits in the interpreter, on the GPU and on each built-in target.

use lanemap::{Device, DeviceOptions, Launch, SubgroupSize};

use crate::configurations::list_emulated_configurations;
use crate::generator::{OpSet, generate_kernel};
use crate::{devices_with, parse, seeds};

const BLOCK_COUNT: u32 = 3;

/// The interpreter, which is the reference, then the GPU in each profile, then the emulated targets.
fn open_all_devices(subgroup_size: SubgroupSize) -> Vec<Device> {
    // A rerun at another lavapipe vector width would only repeat the work of the emulated targets.
    if std::env::var_os("LP_NATIVE_VECTOR_WIDTH").is_some() {
        return devices_with(subgroup_size).into();
    }
    let open_device = |(_, options)| Device::open(&DeviceOptions { subgroup_size, ..options }).unwrap();
    devices_with(subgroup_size).into_iter().chain(list_emulated_configurations().into_iter().map(open_device)).collect()
}

fn assert_matches_interpreter(devices: &[Device], seed: u64, op_set: OpSet, thread_count: u32, op_count: usize) {
    let text = generate_kernel(seed, op_set, thread_count, op_count);
    let kernel = parse(&text).kernel("kernel").unwrap();
    let mut random = fastrand::Rng::with_seed(seed);
    let inputs: Vec<i64> = (0..BLOCK_COUNT * thread_count).map(|_| random.i64(..) >> random.u32(..64)).collect();
    let run_kernel = |device: &Device| {
        let [input, output] = [(); 2].map(|()| device.buffer(&inputs).unwrap());
        let launch = Launch::new([BLOCK_COUNT, 1, 1], [thread_count, 1, 1]);
        let result = device.launch(&kernel, launch, (&input, &output)).and_then(|()| output.read());
        result.unwrap_or_else(|error| panic!("seed {seed} on {}: {error}", device.name()))
    };
    let expected = run_kernel(&devices[0]);
    for (index, device) in devices.iter().enumerate().skip(1) {
        assert!(run_kernel(device) == expected, "seed {seed} differs on device {index} ({}):\n{text}", device.name());
    }
}

#[test]
fn arithmetic_and_control_flow() {
    let devices = open_all_devices(SubgroupSize::default());
    seeds(40).for_each(|seed| assert_matches_interpreter(&devices, seed, OpSet::Arithmetic, 24, 24));
}

#[test]
fn memory_of_any_type_and_alignment() {
    let devices = open_all_devices(SubgroupSize::default());
    seeds(25).for_each(|seed| assert_matches_interpreter(&devices, seed, OpSet::Memory, 19, 24));
}

#[test]
fn subgroups_of_every_size() {
    for lane_count in [4, 8, 16, 32, 64] {
        let devices = open_all_devices(SubgroupSize::Lanes(lane_count));
        for seed in seeds(5) {
            let thread_count = [128, 77][seed as usize % 2];
            assert_matches_interpreter(&devices, seed * 64 + u64::from(lane_count), OpSet::Subgroups, thread_count, 12);
        }
    }
}

/// A software adapter coarsens a kernel only if it is short.
#[test]
fn short_kernels() {
    for lane_count in [8, 16, 32] {
        let devices = &devices_with(SubgroupSize::Lanes(lane_count))[..2];
        for (seed, op_set) in seeds(16).zip([OpSet::Subgroups, OpSet::Memory].into_iter().cycle()) {
            assert_matches_interpreter(devices, seed * 64 + u64::from(lane_count), op_set, 128, 2);
        }
    }
}

#[test]
fn blocks_larger_than_the_device_limit() {
    let devices = open_all_devices(SubgroupSize::default());
    for seed in seeds(3) {
        assert_matches_interpreter(&devices, seed, OpSet::Memory, 300, 24);
        assert_matches_interpreter(&devices, seed, OpSet::Subgroups, 300, 12);
    }
}

/// lavapipe's subgroups have one lane for every 32 bits of this width, which a process reads once. Other drivers ignore it.
#[test]
fn hardware_of_4_and_16_lanes() {
    let subgroups = "random::subgroups_of_every_size";
    let layouts = "coarsening::shuffles_and_reductions_match_in_adjacent_and_strided_layouts";
    let runs = [
        ("128", subgroups, "5..6"),
        ("512", subgroups, "7..9"),
        ("128", layouts, "0..0"),
        ("512", layouts, "0..0"),
        ("512", "coarsening::adjacent_threads_match_at_any_alignment", "0..0"),
        ("512", "math::f64_ops_are_within_bounds", "0..0"),
    ];
    for (width, name, seeds) in runs {
        let mut test = std::process::Command::new(std::env::current_exe().unwrap());
        test.args(["--exact", name]).envs([
            ("LP_NATIVE_VECTOR_WIDTH", width),
            ("MESA_SHADER_CACHE_DISABLE", "true"),
            ("LANEMAP_SEEDS", seeds),
        ]);
        let report = String::from_utf8(test.output().unwrap().stdout).unwrap();
        assert!(report.contains("ok. 1 passed"), "{report}");
    }
}
