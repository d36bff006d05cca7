//! Times whole programs, from their text to their end: through the API on an open device, and through the command.
//! Each checks its own result. `cargo bench --bench programs -- WORD` runs those whose names contain the word.

#[path = "../options.rs"]
mod options;
#[path = "../speed/timing.rs"]
mod timing;

use std::process::Command;

use lanemap::{Device, Program};
use options::{get_filter, get_gpu_options};
use timing::{format_duration, measure_median_seconds};

#[derive(Clone, Copy)]
enum Mode {
    Gpu,
    Interpreter,
    Checker,
}

/// The text of a program for a size.
type ProgramGenerator = fn(usize) -> String;

/// The sizes are a small one, an irregular one, and one with about ten times that work.
const PROGRAMS: [(&str, ProgramGenerator, Mode, [usize; 3]); 7] = [
    ("MMA matmul, side", generate_mma, Mode::Gpu, [128, 640, 1408]),
    ("SpMV, rows", generate_spmv, Mode::Gpu, [1000, 100_003, 1_000_000]),
    ("interpret a tiled matmul, side", generate_tiled_matmul, Mode::Interpreter, [16, 112, 240]),
    ("check a tiled matmul, side", generate_tiled_matmul, Mode::Checker, [16, 112, 240]),
    ("check an MMA matmul, side", generate_mma, Mode::Checker, [128, 256, 384]),
    ("interpret an SpMV, rows", generate_spmv, Mode::Interpreter, [1000, 10_007, 100_000]),
    ("check an SpMV, rows", generate_spmv, Mode::Checker, [1000, 10_007, 100_000]),
];

fn substitute_size(text: &str, size: usize) -> String {
    text.replace("$SIZE", &size.to_string())
}

fn generate_mma(side: usize) -> String {
    let kernel = include_str!("../../shaders/matmul_mma.mlir").replace("1024", "$SIZE");
    substitute_size(&(kernel + include_str!("mma.mlir")), side)
}

fn generate_spmv(rows: usize) -> String {
    substitute_size(include_str!("spmv.mlir"), rows)
}

fn generate_tiled_matmul(side: usize) -> String {
    substitute_size(concat!(include_str!("../../shaders/matmul.mlir"), include_str!("tiled.mlir")), side)
}

fn time_program(text: &str, mode: Mode, gpu: &Device) -> [f64; 2] {
    let mut run_api = || {
        let program = Program::parse("benchmark", text).unwrap();
        match mode {
            Mode::Gpu => program.run("main", gpu, &mut Vec::new()).unwrap(),
            Mode::Interpreter => program.run("main", &Device::interpreter(), &mut Vec::new()).unwrap(),
            Mode::Checker => assert!(program.check(&Default::default()).unwrap().findings.is_empty()),
        }
    };
    let (file, mut command) = (tempfile::NamedTempFile::new().unwrap(), Command::new(env!("CARGO_BIN_EXE_lanemap")));
    std::fs::write(&file, text).unwrap();
    match mode {
        Mode::Gpu => command.args(["run", "--device", "gpu"]),
        Mode::Interpreter => command.args(["run", "--device", "interpreter"]),
        Mode::Checker => command.arg("check"),
    };
    command.arg(file.path());
    measure_median_seconds([&mut run_api, &mut || assert!(command.status().unwrap().success())])
}

fn main() {
    let filter = get_filter();
    let gpu = Device::open(&get_gpu_options()).unwrap();
    println!("{}\n\n| API / command | Small | Awkward | Large |\n|---|--:|--:|--:|", gpu.name());
    for (name, text, mode, sizes) in PROGRAMS.into_iter().filter(|(name, ..)| name.contains(&filter)) {
        let format_cell =
            |size| format!("{size}: {}", time_program(&text(size), mode, &gpu).map(format_duration).join(" / "));
        println!("| {name} | {} |", sizes.map(format_cell).join(" | "));
    }
}
