//! The files that an interrupted command leaves.
#![cfg(target_os = "linux")]

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus};

use rustix::process::{Pid, Signal, kill_process};

type Files = BTreeMap<String, Vec<u8>>;

const KERNEL_COUNT: usize = 300;
/// A command may finish before its signal arrives, so a test repeats it up to this many times.
const MAX_ATTEMPTS: usize = 20;

fn read_files(directory: &Path) -> Files {
    let entries = fs::read_dir(directory).unwrap().map(Result::unwrap);
    entries.map(|entry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap())).collect()
}

fn reset_directory(directory: &Path, files: &Files) {
    fs::remove_dir_all(directory).unwrap();
    fs::create_dir(directory).unwrap();
    files.iter().for_each(|(name, contents)| fs::write(directory.join(name), contents).unwrap());
}

/// Runs `command`, and sends it `signal` as soon as `should_interrupt` is true for its process id.
fn interrupt_command(command: &mut Command, signal: Signal, should_interrupt: impl Fn(u32) -> bool) -> ExitStatus {
    let mut child = command.spawn().unwrap();
    while child.try_wait().unwrap().is_none() {
        if should_interrupt(child.id()) {
            kill_process(Pid::from_child(&child), signal).unwrap();
            break;
        }
    }
    child.wait().unwrap()
}

fn has_open_file_in(process_id: u32, directory: &Path) -> bool {
    let descriptors = fs::read_dir(format!("/proc/{process_id}/fd")).into_iter().flatten().flatten();
    descriptors.filter_map(|entry| fs::read_link(entry.path()).ok()).any(|target| target.starts_with(directory))
}

fn create_compile_command(workspace: &Path, output_directory: &Path, block_size: &str) -> Command {
    let kernels: String =
        (0..KERNEL_COUNT).map(|index| format!("gpu.func @k{index}() kernel {{ gpu.return }}\n")).collect();
    let source = workspace.join("kernels.mlir");
    fs::write(&source, format!("gpu.module @m {{ {kernels} }}")).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_lanemap"));
    command.arg("compile").arg(source).args(["--block", block_size, "-o"]).arg(output_directory);
    command
}

#[test]
fn interrupted_compile_leaves_no_stale_manifest_and_no_temporary_file() {
    let workspace = tempfile::tempdir().unwrap();
    let directory = workspace.path().join("output");
    let [old_files, new_files] = ["1", "2"].map(|block_size| {
        assert!(create_compile_command(workspace.path(), &directory, block_size).status().unwrap().success());
        read_files(&directory)
    });
    assert!(old_files.len() == KERNEL_COUNT + 1 && old_files["k0.wgsl"] != new_files["k0.wgsl"]);
    let has_new_shader = |_| fs::read(directory.join("k0.wgsl")).is_ok_and(|code| code == new_files["k0.wgsl"]);
    for signal in [Signal::INT, Signal::TERM, Signal::KILL] {
        let was_interrupted = (0..MAX_ATTEMPTS).any(|_| {
            reset_directory(&directory, &old_files);
            let mut command = create_compile_command(workspace.path(), &directory, "2");
            let status = interrupt_command(&mut command, signal, has_new_shader);
            let files = read_files(&directory);
            for (name, contents) in &files {
                assert!([&old_files, &new_files].iter().any(|expected| expected.get(name) == Some(contents)), "{name}");
            }
            let is_complete = files == new_files;
            assert!(is_complete || signal == Signal::KILL && !files.contains_key("manifest.json"), "{signal:?}");
            status.signal() == Some(signal.as_raw()) && (signal != Signal::KILL || !is_complete)
        });
        assert!(was_interrupted, "{signal:?} never arrived during the writes");
    }
}

#[test]
fn failed_compile_leaves_no_stale_manifest() {
    let workspace = tempfile::tempdir().unwrap();
    let directory = workspace.path().join("output");
    fs::create_dir_all(directory.join("k7.wgsl")).unwrap();
    fs::write(directory.join("manifest.json"), "old").unwrap();
    let output = create_compile_command(workspace.path(), &directory, "1").output().unwrap();
    assert!(output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains("k7.wgsl"));
    assert!(!directory.join("manifest.json").exists());
}

#[test]
fn interrupted_run_leaves_a_complete_array_or_none() {
    const ELEMENT_COUNT: usize = 8 << 20;
    let workspace = tempfile::tempdir().unwrap();
    let [source, input, directory] = ["k.mlir", "input.npy", "output"].map(|name| workspace.path().join(name));
    fs::write(&source, "gpu.module @m { gpu.func @k(%data: memref<?xf32>) kernel { gpu.return } }").unwrap();
    let header =
        format!("{:117}\n", format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({ELEMENT_COUNT},), }}"));
    let array = [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), &vec![1; ELEMENT_COUNT * 4]].concat();
    fs::write(&input, &array).unwrap();
    fs::create_dir(&directory).unwrap();
    let expected = Files::from([("arg0.npy".into(), array)]);
    let mut command = Command::new(env!("CARGO_BIN_EXE_lanemap"));
    command.arg("run").arg(source).args(["--device", "interpreter", "--kernel", "k", "--arg"]).arg(input);
    command.arg("--out").arg(&directory);
    for signal in [Signal::INT, Signal::TERM, Signal::KILL] {
        let was_interrupted = (0..MAX_ATTEMPTS).any(|_| {
            reset_directory(&directory, &Files::new());
            let status = interrupt_command(&mut command, signal, |process_id| has_open_file_in(process_id, &directory));
            let files = read_files(&directory);
            assert!(files == expected || signal == Signal::KILL && files.is_empty(), "{signal:?}: {:?}", files.keys());
            status.signal() == Some(signal.as_raw())
        });
        assert!(was_interrupted, "{signal:?} never arrived during the write");
    }
}
