//! Compiles one library kernel for a Vulkan device with 32 lanes, at a size that fills a GPU, for `scripts/test-budgets`.
//!
//! usage: LANEMAP_DUMP_SHADERS=DIRECTORY library_shader softmax|matmul

use std::time::Duration;

use lanemap::{Choice, Device, DeviceOptions, Result, Target, kernels};

fn launch_kernel(name: &str) -> Result<()> {
    let device = Device::open(&DeviceOptions {
        choice: Choice::Interpreter,
        target: Some(Target::NVIDIA),
        ..Default::default()
    })?;
    let matrix = device.zeros::<f32>(&[4096, 4096])?;
    match name {
        "softmax" => kernels::softmax(&matrix).map(drop),
        "matmul" => kernels::matmul(&matrix, &matrix).map(drop),
        _ => panic!("{name} has no budget"),
    }
}

fn main() -> Result<()> {
    let name = std::env::args().nth(1).expect("a kernel's name");
    let output_directory = std::env::var_os("LANEMAP_DUMP_SHADERS").expect("an empty directory for the shader");
    let has_shader = || std::fs::read_dir(&output_directory).unwrap().next().is_some();
    // The interpreter would run for hours, so the process ends once the shader is written.
    let launch = std::thread::spawn(move || launch_kernel(&name));
    while !has_shader() && !launch.is_finished() {
        std::thread::sleep(Duration::from_millis(10));
    }
    if launch.is_finished() { launch.join().unwrap() } else { Ok(()) }
}
