//! The `ErrorKind` of errors from the public API. `faults.rs` covers `DeviceLost`, and `interop.rs` covers
//! exhausted device memory.

use std::fmt::Debug;

use lanemap::build::{Mem, X, assert, global_id, val};
use lanemap::check::CheckOptions;
use lanemap::{Binary, Choice, Device, DeviceOptions, ErrorKind, Kernel, Launch, Program, Result, kernels};

use crate::{devices, output, parse};

#[track_caller]
fn assert_kind<T: Debug>(result: Result<T>, expected: ErrorKind) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), expected, "{error}");
}

fn format_main(body: &str) -> String {
    format!(
        "func.func @main() {{
          %c1 = arith.constant 1 : index %zero = arith.constant 0 : i32 %false = arith.constant false
          %data = memref.alloc(%c1) : memref<?xi32>
          {body}
          return
        }}"
    )
}

fn format_launch(thread_count: u32, body: &str) -> String {
    format!(
        "%threads = arith.constant {thread_count} : index
        gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
            threads(%tx, %ty, %tz) in (%sx = %threads, %sy = %c1, %sz = %c1) {{ {body}\ngpu.terminator }}"
    )
}

/// Asserts that each body of `@main` fails with the kind `expected` on every device.
#[track_caller]
fn assert_runs_fail(bodies: &[String], expected: ErrorKind) {
    for device in devices() {
        for body in bodies {
            assert_kind(output(&parse(&format_main(body)), &device), expected);
        }
    }
}

#[test]
fn syntax_errors_and_corrupt_binaries_are_parse_errors() {
    for text in ["func.func @main(", "!t = memref<4xq>", &format_main("%x = arith.addi %undefined, %zero : i32")] {
        assert_kind(Program::parse("test.mlir", text), ErrorKind::Parse);
    }
    let binary = include_bytes!("../binaries/v1.offload");
    for bytes in [&binary[..100], b"not a binary"] {
        assert_kind(Binary::load(bytes), ErrorKind::Parse);
    }
}

#[test]
fn violated_rules_are_verify_errors() {
    for body in ["%x = arith.addf %zero, %zero : i32", "%x = memref.load %data[] : memref<?xi32>"] {
        assert_kind(Program::parse("test.mlir", &format_main(body)), ErrorKind::Verify);
    }
    let repeated_dimension = "scf.forall (%i, %j) in (2, 2) { } {mapping = [#gpu.thread<x>, #gpu.thread<x>]}";
    assert_runs_fail(&[repeated_dimension.into()], ErrorKind::Verify);
    assert_kind(Kernel::new("missing_axis", |data: Mem<i32>| _ = data.dim(1)), ErrorKind::Verify);
}

#[test]
fn valid_programs_that_cannot_run_are_unsupported() {
    let recursion = format_launch(1, "func.call @main() : () -> ()");
    let wide_integer = format_launch(1, "%x = arith.extui %zero : i32 to i128 vector.print %x : i128");
    assert_runs_fail(&[recursion, wide_integer, r#""other.op"() : () -> ()"#.into()], ErrorKind::Unsupported);
    assert_kind(Binary::load(b"lanemap-binary 2 00000000\n"), ErrorKind::Unsupported);
}

#[test]
fn exceeded_limits_are_limit_errors() {
    for text in [&"module {".repeat(1000), "!v = vector<1000x1000xf32>"] {
        assert_kind(Program::parse("test.mlir", text), ErrorKind::Limit);
    }
    let allocate = |ty: &str| format!("%m = memref.alloc() : {ty} memref.store %zero, %m[%c1] : {ty}");
    let bodies = [
        format_launch(2000, ""),
        format_launch(1, &(allocate("memref<100000000xi32, 3>") + " gpu.barrier")),
        allocate("memref<100000000000xi32>"),
        "func.call @main() : () -> ()".into(),
    ];
    assert_runs_fail(&bodies, ErrorKind::Limit);
}

#[test]
fn run_time_faults_are_kernel_faults() {
    let faults = ["memref.store %zero, %data[%c1] : memref<?xi32>", r#"cf.assert %false, "expected failure""#];
    assert_runs_fail(&faults.map(|fault| format_launch(1, fault)), ErrorKind::KernelFault);
    assert_runs_fail(&faults.map(String::from), ErrorKind::KernelFault);
    assert_runs_fail(&["memref.dealloc %data : memref<?xi32>\n".repeat(2)], ErrorKind::KernelFault);
}

#[test]
fn a_fault_invalidates_a_buffer_until_it_is_overwritten() -> Result<()> {
    let kernel = Kernel::new("fail", |data: Mem<i32>| {
        data.set(0, 1);
        assert(global_id(X).eq(val(0)), "expected failure");
    })?;
    for device in devices() {
        let data = device.zeros::<i32>(&[1])?;
        let result = device.launch(&kernel, Launch::threads(2), (&data,)).and_then(|()| device.wait());
        assert_kind(result, ErrorKind::KernelFault);
        assert_kind(data.read(), ErrorKind::InvalidatedBuffer);
        data.write(&[5])?;
        assert_eq!(data.read()?, [5]);
    }
    Ok(())
}

#[test]
fn misuse_of_the_api_is_an_invalid_argument() -> Result<()> {
    let program = parse("gpu.module @m { gpu.func @k(%data: memref<4xf32>) kernel { gpu.return } }");
    assert_kind(program.kernel("missing"), ErrorKind::InvalidArgument);
    for device in devices() {
        let data = device.zeros::<f32>(&[3])?;
        assert_kind(device.launch(&program.kernel("k")?, Launch::threads(1), (&data,)), ErrorKind::InvalidArgument);
        assert_kind(data.reshape(&[2, 2]), ErrorKind::InvalidArgument);
        assert_kind(kernels::matmul(&data, &data), ErrorKind::InvalidArgument);
        assert_kind(output(&program, &device), ErrorKind::InvalidArgument);
    }
    Ok(())
}

#[test]
fn a_missing_adapter_is_an_unavailable_device() {
    let options = DeviceOptions { choice: Choice::Named("no such adapter".into()), ..Default::default() };
    assert_kind(Device::open(&options), ErrorKind::DeviceUnavailable);
}

#[test]
fn failed_reads_and_writes_are_io_errors() {
    let (program, directory) = (parse(&format_main("vector.print %zero : i32")), tempfile::tempdir().unwrap());
    for device in devices() {
        let mut full_output: &mut [u8] = &mut [];
        assert_kind(program.run("main", &device, &mut full_output), ErrorKind::Io);
        assert_kind(kernels::autotune(&device, directory.path()), ErrorKind::Io);
    }
}

#[test]
fn a_cancelled_check_is_cancelled() {
    let options = CheckOptions::default();
    options.cancel.cancel();
    assert_kind(parse(&format_main("")).check(&options), ErrorKind::Cancelled);
}

/// Reruns itself in a process with 2 GiB of address space, so that the result does not depend on the machine's memory.
#[test]
#[cfg(target_os = "linux")]
fn exhausted_host_memory_is_out_of_memory() {
    const CHILD_VARIABLE: &str = "LANEMAP_TEST_MEMORY_IS_LIMITED";
    if std::env::var_os(CHILD_VARIABLE).is_some() {
        let body = "%m = memref.alloc() : memref<1000000000xi32> memref.store %zero, %m[%c1] : memref<1000000000xi32>";
        return assert_kind(output(&parse(&format_main(body)), &Device::interpreter()), ErrorKind::OutOfMemory);
    }
    let script = r#"ulimit -v 2097152; exec "$0" --exact error_kinds::exhausted_host_memory_is_out_of_memory"#;
    let mut command = std::process::Command::new("bash");
    command.args(["-c", script]).arg(std::env::current_exe().unwrap()).env(CHILD_VARIABLE, "1");
    let stdout = String::from_utf8(command.output().unwrap().stdout).unwrap();
    assert!(stdout.contains("ok. 1 passed"), "{stdout}");
}
