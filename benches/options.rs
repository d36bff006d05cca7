//! The command line that all benchmarks share: `cargo bench --bench NAME -- [--hardware] [WORD]`.

use lanemap::{Choice, DeviceOptions};

/// The word that a case's name must contain for the case to run.
pub fn get_filter() -> String {
    std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default()
}

/// The best adapter. With `--hardware`, a software adapter gets the code of a real GPU.
pub fn get_gpu_options() -> DeviceOptions {
    let as_hardware = std::env::args().any(|argument| argument == "--hardware");
    DeviceOptions { choice: Choice::Gpu, as_hardware, ..Default::default() }
}
