//! A lost device, aborted work and a pipeline cache, injected between the command and the Vulkan loader by `tests/vulkan_shim`.
#![cfg(target_os = "linux")]

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::OnceLock;

use crate::command::decode_text;

/// Increments a counter on the device and prints it, three times.
const PROGRAM: &str = "func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %counter = memref.alloc() : memref<1xi32>
  scf.for %iteration = %c0 to %c3 step %c1 {
    gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
               threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
      %one = arith.constant 1 : i32
      %old = memref.load %counter[%tx] : memref<1xi32>
      %new = arith.addi %old, %one : i32
      memref.store %new, %counter[%tx] : memref<1xi32>
      gpu.terminator
    }
    %value = memref.load %counter[%c0] : memref<1xi32>
    vector.print %value : i32
  }
  return
}";

/// Builds the shim and saves the program, once. Returns their directory.
fn build_shim() -> &'static Path {
    static DIRECTORY: OnceLock<PathBuf> = OnceLock::new();
    DIRECTORY.get_or_init(|| {
        let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("vulkan_shim");
        std::fs::create_dir_all(&directory).unwrap();
        std::fs::write(directory.join("program.mlir"), PROGRAM).unwrap();
        let status = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()))
            .args(["--edition=2024", "--crate-type=cdylib", "tests/vulkan_shim/lib.rs", "-o"])
            .arg(directory.join("libvulkan.so.1"))
            .status();
        assert!(status.unwrap().success());
        directory
    })
}

/// The path of the Vulkan loader that this process uses.
fn find_loader() -> String {
    lanemap::adapters().next().expect("this needs a Vulkan adapter");
    let mappings = std::fs::read_to_string("/proc/self/maps").unwrap();
    let path = mappings.split_whitespace().find(|word| word.contains("/libvulkan.so"));
    path.expect("this needs a Vulkan loader").into()
}

fn create_command(profile: &str, failure: &str, first_dispatch: usize) -> Command {
    let inherited_paths = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let library_paths = std::iter::once(build_shim().to_owned()).chain(std::env::split_paths(&inherited_paths));
    let mut command = Command::new(env!("CARGO_BIN_EXE_lanemap"));
    command
        .env("LD_LIBRARY_PATH", std::env::join_paths(library_paths).unwrap())
        .env("WGPU_BACKEND", "vulkan")
        .env("SHIM_LOADER", find_loader())
        .env("SHIM_FAILURE", failure)
        .env("SHIM_FIRST_DISPATCH", first_dispatch.to_string())
        .args(["run", "--device", "gpu", "--profile", profile])
        .arg(build_shim().join("program.mlir"));
    command
}

fn run_with_failure(profile: &str, failure: &str, first_dispatch: usize) -> Output {
    create_command(profile, failure, first_dispatch).output().unwrap()
}

fn assert_fails(output: &Output, expected_stdout: &str, expected_message: &str) {
    let stderr = decode_text(&output.stderr);
    assert_eq!((output.status.code(), &*decode_text(&output.stdout)), (Some(1), expected_stdout), "{stderr}");
    assert!(stderr.contains(expected_message) && !stderr.contains("panicked"), "{stderr}");
}

#[test]
fn the_shim_forwards_until_its_failure_starts() {
    assert_eq!(decode_text(&run_with_failure("webgpu", "drop-commands", 6).stdout), "1\n2\n3\n");
}

#[test]
fn a_lost_device_is_an_error_and_not_a_panic() {
    for failure in ["lose-at-wait", "lose-at-submit"] {
        assert_fails(&run_with_failure("hardware", failure, 0), "", "the device was lost");
        assert_fails(&run_with_failure("hardware", failure, 2), "1\n2\n", "the device was lost");
    }
}

/// The WebGPU profile counts passes, as Metal and DirectX 12 do. So each launch is followed by a second dispatch.
#[test]
fn aborted_work_that_signals_completion_is_an_error() {
    for failure in ["drop-dispatches", "drop-commands"] {
        for (first_dispatch, expected_stdout) in [(0, ""), (2, "1\n"), (3, "1\n"), (4, "1\n2\n")] {
            assert_fails(&run_with_failure("webgpu", failure, first_dispatch), expected_stdout, "did not complete");
        }
    }
}

#[test]
fn the_next_process_gets_the_drivers_pipeline_cache_unless_it_is_damaged() {
    let cache_directory = tempfile::tempdir().unwrap();
    let assert_initial_bytes = |expected_bytes: usize| {
        let mut command = create_command("hardware", "none", 0);
        command.env("SHIM_PIPELINE_CACHE", "1").env("LANEMAP_CACHE_DIR", cache_directory.path());
        let output = command.output().unwrap();
        let stderr = decode_text(&output.stderr);
        assert_eq!(decode_text(&output.stdout), "1\n2\n3\n", "{stderr}");
        assert!(stderr.contains(&format!("pipeline cache of {expected_bytes} bytes")), "{stderr}");
    };
    assert_initial_bytes(0);
    assert_initial_bytes(1000);
    for entry in std::fs::read_dir(cache_directory.path().join("pipelines")).unwrap() {
        let path = entry.unwrap().path();
        let mut contents = std::fs::read(&path).unwrap();
        *contents.last_mut().unwrap() ^= 1;
        std::fs::write(path, contents).unwrap();
    }
    assert_initial_bytes(0);
    assert_initial_bytes(1000);
}
