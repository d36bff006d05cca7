//! Times lanemap against the same kernels in hand-written WGSL, on one adapter and in one run.
//! Every result is checked. `cargo bench -- WORD` runs the cases whose names contain the word.

mod kernels;
mod matrices;
#[path = "../options.rs"]
mod options;
mod stock;
mod timing;

use std::cell::Cell;

use kernels::Case;
use lanemap::{Argument, Choice, CompileOptions, Device, DeviceOptions, Form, Language, Launch, Program};
use options::{get_filter, get_gpu_options};
use stock::Baseline;
use timing::{format_duration, measure_median_seconds};

fn main() {
    let filter = get_filter();
    let open = |subgroup_size| Device::open(&DeviceOptions { subgroup_size, ..get_gpu_options() }).unwrap();
    let name = open(Default::default()).name().to_owned();
    let stock = Baseline::open(&name);
    println!("{name}\n\n| Kernel | lanemap | WGSL on stock wgpu | Speed-up |\n|---|--:|--:|--:|");
    for (name, case) in kernels::ALL.iter().filter(|(name, _)| name.contains(&filter)) {
        let case = case();
        let [lanemap_time, baseline_time] =
            compare(&case, &open(case.subgroup_size), &stock).map(|seconds| seconds / case.launches as f64);
        println!(
            "| {name} | {} | {} | {:.2}x |",
            format_duration(lanemap_time),
            format_duration(baseline_time),
            baseline_time / lanemap_time
        );
    }
    matrices::report(&filter);
    println!("\n| Work on the host | Time |\n|---|--:|");
    for (name, work) in HOST_WORKLOADS.iter().filter(|(name, _)| name.contains(&filter)) {
        println!("| {name} | {} |", format_duration(work()));
    }
}

fn compare(case: &Case, device: &Device, stock: &Baseline) -> [f64; 2] {
    let kernel = Program::parse("benchmark", case.mlir).unwrap().kernel(case.kernel).unwrap();
    let buffers: Vec<_> = case
        .buffers
        .iter()
        .map(|(data, shape)| {
            device.buffer(data).unwrap().reshape(shape).and_then(|floats| floats.cast::<[u8; 4]>()).unwrap()
        })
        .collect();
    let memrefs = buffers.iter().map(Argument::from);
    let arguments: Vec<_> = case.scalars.iter().copied().chain(memrefs).collect();
    let shader = stock.create_shader(
        case.wgsl,
        &case.parameters,
        &case.buffers.iter().map(|(data, _)| &data[..]).collect::<Vec<_>>(),
    );

    device.launch(&kernel, case.launch, &arguments[..]).unwrap();
    shader.run(case.launch.grid, 1);
    let is_close = |actual: Vec<f32>, expected: &[f32]| {
        actual.len() == expected.len() && actual.iter().zip(expected).all(|(a, b)| (a - b).abs() <= case.tolerance)
    };
    let actual = buffers[buffers.len() - 1].cast().and_then(|floats| floats.read()).unwrap();
    assert!(is_close(actual, &case.expected), "lanemap's result is wrong");
    assert!(
        is_close(shader.read(), case.expected_of_wgsl.as_ref().unwrap_or(&case.expected)),
        "the WGSL's result is wrong"
    );

    let mut run_lanemap = || {
        (0..case.launches).for_each(|_| device.launch(&kernel, case.launch, &arguments[..]).unwrap());
        device.wait().unwrap();
    };
    measure_median_seconds([&mut run_lanemap, &mut || shader.run(case.launch.grid, case.launches)])
}

const MATMUL: &str = include_str!("../../shaders/matmul.mlir");

type Work = fn() -> f64;

const HOST_WORKLOADS: &[(&str, Work)] = &[
    ("one tiny launch, until the call returns", record_launch),
    ("create, use and free 10,000 buffers", || use_live_buffers(10_000)),
    ("create, use and free 40,000 buffers", || use_live_buffers(40_000)),
    ("compile a tiled matmul, text to SPIR-V", || compile(1)),
    ("compile 1,000 of them", || compile(1000)),
    ("compile a transfer of 1,024 elements", || compile_transfer(32)),
    ("compile a transfer of 16,384 elements", || compile_transfer(128)),
    ("parse, verify and print 10 MB", || {
        let text = repeat_module(10_000_000 / MATMUL.len());
        measure_median_seconds([&mut || {
            assert!(Program::parse("benchmark", &text).unwrap().to_text(Form::Custom).len() > text.len() / 2)
        }])[0]
    }),
    ("interpret 10^8 thread-operations of a tiled matmul", || interpret(false)),
    ("the same with every check on", || interpret(true)),
    ("host loop that fills 2^24 elements", || {
        let program = Program::parse("benchmark", include_str!("fill.mlir")).unwrap();
        let device = Device::open(&DeviceOptions { choice: Choice::Interpreter, ..Default::default() }).unwrap();
        let mut run = || {
            let mut printed = Vec::new();
            program.run("main", &device, &mut printed).unwrap();
            assert_eq!(printed, b"16777215\n");
        };
        measure_median_seconds([&mut run])[0]
    }),
];

/// The host time of one launch, in lanemap and in wgpu, before its batch is submitted to the driver.
fn record_launch() -> f64 {
    const LAUNCHES: u32 = 200;
    let device = Device::open(&get_gpu_options()).unwrap();
    let program = Program::parse("benchmark", include_str!("../../shaders/saxpy.mlir")).unwrap();
    let (kernel, [x, y]) =
        (program.kernel("saxpy").unwrap(), [1f32, 0.0].map(|all| device.buffer(&[all; 256]).unwrap()));
    let launches = Cell::new(0);
    let mut record = || {
        (0..LAUNCHES).for_each(|_| device.launch(&kernel, Launch::threads(256), (1.0, &x, &y)).unwrap());
        launches.set(launches.get() + LAUNCHES);
    };
    let [seconds, _] = measure_median_seconds([&mut record, &mut || device.wait().unwrap()]);
    assert_eq!(y.read().unwrap(), [launches.get() as f32; 256]);
    seconds / f64::from(LAUNCHES)
}

/// Counts only the ops inside the loops: 8 for each tile and 4 for each product, barriers included and yields not.
fn interpret(is_checked: bool) -> f64 {
    const OPERATIONS: f64 = 128.0 * 128.0 * (8.0 * 8.0 + 128.0 * 4.0);
    let host = include_str!("../programs/tiled.mlir").replace("$SIZE", "128");
    let program = Program::parse("benchmark", &format!("{MATMUL}{host}")).unwrap();
    let device = Device::open(&DeviceOptions { choice: Choice::Interpreter, ..Default::default() }).unwrap();
    let mut run = || {
        if is_checked {
            assert!(program.check(&Default::default()).unwrap().findings.is_empty())
        } else {
            program.run("main", &device, &mut Vec::new()).unwrap()
        }
    };
    measure_median_seconds([&mut run])[0] * 1e8 / OPERATIONS
}

/// The matmul's module, repeated `count` times.
fn repeat_module(count: usize) -> String {
    let (aliases, module) = MATMUL.split_at(MATMUL.find("gpu.module").unwrap());
    (0..count).fold(aliases.to_owned(), |text, number| text + &module.replace("@kernels", &format!("@kernels{number}")))
}

fn compile(kernels: usize) -> f64 {
    compile_text(&repeat_module(kernels), kernels)
}

fn compile_transfer(side: usize) -> f64 {
    compile_text(&include_str!("../../shaders/tile_copy.mlir").replace("4x4", &format!("{side}x{side}")), 1)
}

fn compile_text(text: &str, kernels: usize) -> f64 {
    let options = CompileOptions { language: Language::Spirv, ..Default::default() };
    measure_median_seconds([&mut || {
        assert_eq!(Program::parse("benchmark", text).unwrap().compile(&options).unwrap().shaders.len(), kernels)
    }])[0]
}

/// All buffers are alive at once, so the time shows whether freeing one depends on their number.
fn use_live_buffers(buffer_count: usize) -> f64 {
    let device = Device::open(&get_gpu_options()).unwrap();
    let program = Program::parse("benchmark", include_str!("../../shaders/saxpy.mlir")).unwrap();
    let (kernel, x) = (program.kernel("saxpy").unwrap(), device.buffer(&[1f32]).unwrap());
    let mut run = || {
        let buffers: Vec<_> = (0..buffer_count).map(|_| device.zeros::<f32>(&[1]).unwrap()).collect();
        buffers.iter().for_each(|y| device.launch(&kernel, Launch::threads(1), (1.0, &x, y)).unwrap());
        assert_eq!(buffers[buffer_count - 1].read().unwrap(), [1.0]);
    };
    measure_median_seconds([&mut run])[0]
}
