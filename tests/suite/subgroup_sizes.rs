//! Devices that report a range of hardware subgroup sizes get the right result at every size in it.

use lanemap::build::*;
use lanemap::{
    Binary, BinaryFormat, BinaryOptions, Choice, CompileOptions, Device, DeviceOptions, ErrorKind, Kernel, Launch,
    Program, SubgroupSize, Target,
};

use crate::{devices, parse};

const BLOCK: [u32; 3] = [96, 1, 1];
const THREAD_COUNT: usize = 96;

/// Has reductions over a subgroup and a block, and a shuffle. Subgroups diverge, and so do the lanes of one.
fn create_kernel() -> Kernel<(Mem<i32>, Mem<f32>)> {
    let body = |integers: Mem<i32>, floats: Mem<f32>| {
        let index = thread_id(X);
        let value = integers.get(index);
        let iterated = range(0, subgroup_id()).fold(value, |sum, _| sum.reduce_subgroup(Combine::Add) ^ value);
        let rotated = value.shuffle(Shuffle::Down, 9).0;
        integers
            .set(index, iterated + rotated * value.reduce_subgroup(Combine::Min) + value.reduce_block(Combine::Xor));
        when((index % 3).lt(2), || floats.set(index, floats.get(index).reduce_subgroup(Combine::Add)));
    };
    Kernel::new("mixed", body).unwrap()
}

/// `launch` runs the kernel. The floats are small integers, so their sum is the same in any order.
fn run_kernel(
    device: &Device,
    launch: impl FnOnce(Launch, &lanemap::Buffer<i32>, &lanemap::Buffer<f32>) -> lanemap::Result<()>,
) -> lanemap::Result<(Vec<i32>, Vec<f32>)> {
    let mut random = fastrand::Rng::with_seed(1);
    let integers = device.buffer(&[(); THREAD_COUNT].map(|()| random.i32(..)))?;
    let floats = device.buffer(&[(); THREAD_COUNT].map(|()| f32::from(random.i8(..))))?;
    launch(Launch::new([1; 3], BLOCK), &integers, &floats)?;
    Ok((integers.read()?, floats.read()?))
}

fn run_jit(device: &Device) -> (Vec<i32>, Vec<f32>) {
    run_kernel(device, |launch, integers, floats| device.launch(&create_kernel(), launch, (integers, floats))).unwrap()
}

fn run_binary(device: &Device, binary: &[u8]) -> lanemap::Result<(Vec<i32>, Vec<f32>)> {
    let kernel = Binary::load(binary)?.kernel("mixed")?;
    run_kernel(device, |launch, integers, floats| device.launch(&kernel, launch, (integers, floats)))
}

/// The binary has no IR to fall back on.
fn compile_binary(target: Target) -> Vec<u8> {
    let options = BinaryOptions {
        format: BinaryFormat::Assembly,
        targets: vec![target],
        block: Some(BLOCK),
        ..Default::default()
    };
    Program::from(&create_kernel()).to_binary("kernels", &options).unwrap()
}

fn open_interpreter(subgroup_size: SubgroupSize, target: Option<(Target, u32)>) -> Device {
    let (target, hardware_subgroup_size) = target.unzip();
    let choice = Choice::Interpreter;
    Device::open(&DeviceOptions { choice, subgroup_size, target, hardware_subgroup_size, ..Default::default() })
        .unwrap()
}

fn create_target(sizes: (u32, u32), expected_size: u32) -> Target {
    let mut target = Target::WEBGPU;
    (target.subgroup_sizes, target.expected_subgroup_size) = (Some(sizes), expected_size);
    target
}

#[test]
fn block_sum_uses_hardware_reduction_on_every_vendor() {
    let program = parse(include_str!("../../shaders/block_sum.mlir"));
    for (target, invocations, sizes) in [
        (Target::NVIDIA, 256, [32, 32]),
        (Target::APPLE, 256, [32, 32]),
        (Target::AMD, 256, [32, 64]),
        (Target::INTEL, 64, [8, 32]),
    ] {
        let compiled = program.compile(&CompileOptions { target, ..Default::default() }).unwrap();
        let wgsl = String::from_utf8_lossy(&compiled.shaders[0].code);
        assert!(wgsl.contains("subgroupAdd") && !wgsl.contains("subgroupShuffle"), "{wgsl}");
        let manifest: serde_json::Value = serde_json::from_str(&compiled.manifest()).unwrap();
        assert_eq!(manifest["kernels"][0]["invocations"], invocations);
        assert_eq!(manifest["kernels"][0]["hardware_subgroup_sizes"], serde_json::json!(sizes));
    }
}

/// On `APPLE`, every size but 32 differs from the expected one, and is right only if the kernel is recompiled.
#[test]
fn results_match_at_every_hardware_size() {
    for lanes in [8, 32, 64].map(SubgroupSize::Lanes) {
        let expected = run_jit(&open_interpreter(lanes, None));
        for target in [Target::AMD, Target::INTEL, Target::APPLE, create_target((8, 128), 0)] {
            for size in target.list_subgroup_sizes() {
                let device = open_interpreter(lanes, Some((target.clone(), size)));
                assert_eq!(run_jit(&device), expected, "{lanes:?} on {}", device.name());
            }
        }
    }
}

#[test]
fn native_size_is_the_expected_size_or_else_the_smallest() {
    let kernel = Kernel::new("size", |sizes: Mem<i32>| sizes.set(0, subgroup_size().to::<i32>())).unwrap();
    for (target, expected) in [(Target::APPLE, 32), (Target::AMD, 32), (Target::INTEL, 8)] {
        let device = open_interpreter(SubgroupSize::Native, Some((target, 32)));
        let sizes = device.zeros::<i32>(&[1]).unwrap();
        device.launch(&kernel, Launch::new([1; 3], [1; 3]), (&sizes,)).unwrap();
        assert_eq!(sizes.read().unwrap(), [expected]);
    }
}

#[test]
fn shader_for_a_range_of_sizes_matches_on_the_gpu() {
    let [interpreter, gpu, _, _] = devices();
    let (smallest, _) = gpu.target().unwrap().subgroup_sizes.expect("the adapter has subgroups");
    // With these lower bounds, a hardware subgroup contains one, two or four groups of invocations.
    for lower_bound in [smallest, smallest / 2, smallest / 4].into_iter().filter(|&size| size >= 4) {
        let binary = compile_binary(create_target((lower_bound, 128), 0));
        assert_eq!(run_binary(&gpu, &binary).unwrap(), run_jit(&interpreter), "sizes from {lower_bound}");
    }
}

#[test]
fn default_fatbin_has_a_shader_for_each_range() {
    let options = BinaryOptions { block: Some(BLOCK), ..Default::default() };
    let fatbin = Program::from(&create_kernel()).to_binary("kernels", &options).unwrap();
    for sizes in ["[32,32]", "[32,64]", "[8,128]", "null"] {
        assert!(String::from_utf8_lossy(&fatbin).contains(&format!("\"hardware_subgroup_sizes\":{sizes}")), "{sizes}");
    }
}

#[test]
fn binary_for_another_expected_size_is_rejected() {
    let [_, gpu, _, _] = devices();
    let error = run_binary(&gpu, &compile_binary(create_target((4, 128), 128))).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.message().contains("hardware subgroups of 128 to 128 lanes"), "{error}");
}

#[test]
fn expected_size_outside_the_range_is_rejected() {
    let spec = Target::system_spec(&[("GPU".into(), create_target((8, 32), 64))]).unwrap();
    let error = parse(&spec).target("").unwrap_err();
    assert!(error.message().contains("\"expected_subgroup_size\" must be 0 or a power of two within"), "{error}");
}
