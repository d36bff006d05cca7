//! The built-in targets, and the interpreter as an emulator of them.

use std::process::Command;

use lanemap::build::Combine;
use lanemap::{Choice, Device, DeviceOptions, ErrorKind, Launch, SubgroupSize, Target, kernels};

use crate::configurations::list_emulated_configurations;
use crate::parse;

const EXAMPLE: &str = "examples/masked-sum.mlir";

fn open_emulator(target: Target, hardware_subgroup_size: Option<u32>) -> lanemap::Result<Device> {
    Device::open(&DeviceOptions { target: Some(target), hardware_subgroup_size, ..Default::default() })
}

/// Returns the standard output on success, and the standard error on failure.
fn run_command(arguments: &str) -> Result<String, String> {
    let output = Command::new(env!("CARGO_BIN_EXE_lanemap")).args(arguments.split(' ')).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    if output.status.success() { Ok(stdout) } else { Err(stderr) }
}

#[test]
fn the_hardware_subgroup_size_must_be_in_the_target_range() {
    let get_name = |target, size| open_emulator(target, size).map(|device| device.name().to_owned());
    assert_eq!(get_name(Target::APPLE, None).unwrap(), "interpreter for apple, hardware subgroups of 32");
    assert_eq!(get_name(Target::AMD, Some(64)).unwrap(), "interpreter for amd, hardware subgroups of 64");
    assert_eq!(get_name(Target::WEBGPU, None).unwrap(), "interpreter for webgpu");
    for (target, size) in [(Target::NVIDIA, 64), (Target::INTEL, 4), (Target::INTEL, 12), (Target::WEBGPU, 32)] {
        assert_eq!(get_name(target, Some(size)).unwrap_err().kind(), ErrorKind::InvalidArgument, "size {size}");
    }
}

#[test]
fn only_the_interpreter_accepts_a_target() {
    for options in [
        DeviceOptions { choice: Choice::Gpu, target: Some(Target::AMD), ..Default::default() },
        DeviceOptions { choice: Choice::Checker, target: Some(Target::AMD), ..Default::default() },
        DeviceOptions { choice: Choice::Interpreter, hardware_subgroup_size: Some(32), ..Default::default() },
    ] {
        assert_eq!(Device::open(&options).err().map(|error| error.kind()), Some(ErrorKind::InvalidArgument));
    }
}

#[test]
fn library_kernels_run_on_each_target() {
    let values: Vec<i32> = (0..1500).map(|index| index * 7919 % 1009 - 500).collect();
    let sums: Vec<i32> = (1..=values.len()).map(|count| values[..count].iter().sum()).collect();
    let mut sorted = values.clone();
    sorted.sort_unstable();
    let compute_product =
        |index: usize| (0..30).map(|k| values[index / 30 * 30 + k] * values[k * 30 + index % 30]).sum();
    let product: Vec<i32> = (0..900).map(compute_product).collect();
    for (name, options) in list_emulated_configurations() {
        let device = Device::open(&options).unwrap();
        let vector = device.buffer(&values).unwrap();
        let matrix = device.buffer(&values[..900]).unwrap().reshape(&[30, 30]).unwrap();
        for (result, expected) in [
            (kernels::reduce(&vector, Combine::Add), &sums[sums.len() - 1..]),
            (kernels::scan(&vector, Combine::Add), &sums),
            (kernels::sort(&vector), &sorted),
            (kernels::matmul(&matrix, &matrix), &product),
        ] {
            assert_eq!(result.and_then(|buffer| buffer.read()).unwrap(), expected, "{name}");
        }
    }
}

/// Each thread adds the sum of its subgroup's elements of `%a` and `%b` to its element of `%out`.
const SUBGROUP_SUM: &str = "gpu.module @m {
    gpu.func @sum(%a: memref<?xi32>, %b: memref<?xi32>, %out: memref<?xi32>) kernel {
    %id = gpu.global_id x
    %x = memref.load %a[%id] : memref<?xi32>
    %y = memref.load %b[%id] : memref<?xi32>
    %pair = arith.addi %x, %y : i32
    %sum = gpu.subgroup_reduce add %pair : (i32) -> i32
    %old = memref.atomic_rmw addi %sum, %out[%id] : (i32, memref<?xi32>) -> i32
    gpu.return } }";

#[test]
fn a_custom_target_tiles_the_grid_and_packs_buffers_at_each_hardware_size() {
    let kernel = parse(SUBGROUP_SUM).kernel("sum").unwrap();
    let values: Vec<i32> = (0..7 * 192).collect();
    let expected: Vec<i32> = values.iter().map(|value| value + 2 * (value / 16 * 16..).take(16).sum::<i32>()).collect();
    let mut target = Target::WEBGPU;
    target.subgroup_sizes = Some((4, 128));
    target.dispatch_blocks = 2;
    target.storage_buffers = 2;
    assert_eq!(target.list_subgroup_sizes(), [4, 8, 16, 32, 64, 128]);
    for size in target.list_subgroup_sizes() {
        let options = DeviceOptions {
            target: Some(target.clone()),
            hardware_subgroup_size: Some(size),
            subgroup_size: SubgroupSize::Lanes(16),
            ..Default::default()
        };
        let device = Device::open(&options).unwrap();
        let [a, b, out] = [(); 3].map(|()| device.buffer(&values).unwrap());
        device.launch(&kernel, Launch::new([7, 1, 1], [192, 1, 1]), (&a, &b, &out)).unwrap();
        assert_eq!(out.read().unwrap(), expected, "size {size}");
    }
}

#[test]
fn a_fault_invalidates_only_the_written_buffers() {
    let device = open_emulator(Target::NVIDIA, None).unwrap();
    let [a, b, out] = [(); 3].map(|()| device.buffer(&[1i32; 40]).unwrap());
    let kernel = parse(SUBGROUP_SUM).kernel("sum").unwrap();
    let error = device.launch(&kernel, Launch::new([1, 1, 1], [64, 1, 1]), (&a, &b, &out)).unwrap_err();
    assert_eq!((error.kind(), error.location().map(|(line, _)| line)), (ErrorKind::KernelFault, Some(4)));
    assert_eq!(out.read().unwrap_err().kind(), ErrorKind::InvalidatedBuffer);
    assert_eq!(a.read().unwrap(), [1; 40]);
}

#[test]
fn the_command_takes_a_target_by_name_or_file() {
    let expected = std::fs::read_to_string("examples/masked-sum.out").unwrap();
    for flags in [
        "--device interpreter --target intel",
        "--target amd --hardware-subgroup-size 64",
        "--target examples/targets/browser-subgroups.mlir --hardware-subgroup-size 128",
    ] {
        assert_eq!(run_command(&format!("run {EXAMPLE} {flags}")).as_ref(), Ok(&expected), "{flags}");
    }
    let compile_scan = |name| run_command(&format!("compile shaders/scan.mlir --target {name}")).unwrap();
    assert_eq!(["nvidia", "webgpu"].map(|name| compile_scan(name).contains("subgroupShuffle")), [true, false]);
    for (command, flags, expected_message) in [
        ("compile", "--target nvida", "nor a built-in target (nvidia, amd, intel, apple, webgpu)"),
        ("compile", "--target amd --device radeon", "--device selects a GPU in a file"),
        ("run", "--target amd --hardware-subgroup-size 16", "[32, 64]"),
        ("run", "--target amd --device gpu", "only the interpreter"),
    ] {
        let message = run_command(&format!("{command} {EXAMPLE} {flags}")).unwrap_err();
        assert!(message.contains(expected_message), "{message}");
    }
}
