//! `check --kernel`, and the kernels that a check does not run.

use lanemap::check::{CheckOptions, FindingKind};
use lanemap::{Device, Launch, SubgroupSize};

use crate::command::{decode_text, run_lanemap};
use crate::parse;

/// `@racy` has a race on line 5 and a division on line 6. `@idle` is on line 9 and `@spin` on line 10.
const KERNELS: &str = "gpu.module @m {
  gpu.func @racy(%divisor: i32, %data: memref<?x?xi32>) kernel attributes {known_block_size = array<i32: 2, 1, 1>} {
    %c0 = arith.constant 0 : index %thread = gpu.thread_id x
    %id = arith.index_cast %thread : index to i32
    memref.store %id, %data[%c0, %c0] : memref<?x?xi32>
    %quotient = arith.divui %id, %divisor : i32
    %c1 = arith.constant 1 : index memref.store %quotient, %data[%c1, %thread] : memref<?x?xi32>
    gpu.return }
  gpu.func @idle() kernel { gpu.return }
  gpu.func @spin() kernel { cf.br ^again ^again: gpu.barrier cf.br ^again }
}";

/// A module with `kernels`, whose `@main` launches only `@idle`.
fn add_main(kernels: &str) -> String {
    format!(
        "module attributes {{gpu.container_module}} {{ {kernels}
         func.func @main() {{ %c1 = arith.constant 1 : index
           gpu.launch_func @m::@idle blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
           return }} }}"
    )
}

fn assert_check_output(program: &str, flags: &[&str], expected_status: i32, expected_fragments: &[&str]) {
    let output = run_lanemap(&[&["check", "-"], flags].concat(), program.as_bytes());
    let stderr = decode_text(&output.stderr);
    assert_eq!(output.status.code(), Some(expected_status), "{stderr}");
    assert_eq!(stderr.is_empty(), expected_fragments.is_empty(), "{stderr}");
    assert!(expected_fragments.iter().all(|fragment| stderr.contains(fragment)), "{stderr}");
}

#[test]
fn check_fails_without_main() {
    assert_check_output(KERNELS, &[], 1, &["no @main", "--kernel racy", "<stdin>:2:3", "@spin (line 10)"]);
    assert_check_output("\nfunc.func @other() { return }", &[], 1, &["no @main", "--entry", "<stdin>:2:1"]);
    assert_check_output("", &[], 1, &["no @main"]);
}

#[test]
fn unlaunched_kernels_fail_only_the_default_entry() {
    let note = "note: kernels that did not run: @racy (line 2), @spin (line 10)\n";
    assert_check_output(&add_main(KERNELS), &[], 1, &["@main did not run kernel @racy", "<stdin>:2:3", note]);
    assert_check_output(&add_main(KERNELS), &["--entry", "main"], 0, &[note]);
    assert_check_output(KERNELS, &["--kernel", "idle"], 0, &[note]);
    assert_check_output(&add_main("gpu.module @m { gpu.func @idle() kernel { gpu.return } }"), &[], 0, &[]);
}

#[test]
fn unlaunched_kernels_in_a_binary_are_reported() {
    let flags = ["--pass", "gpu-module-to-binary=offload"];
    assert_check_output(&add_main(KERNELS), &flags, 1, &["did not run: @racy (line 1), @spin (line 1)\n"]);
    assert_check_output(&add_main("gpu.module @m { gpu.func @idle() kernel { gpu.return } }"), &flags, 0, &[]);
}

#[test]
fn launches_with_the_same_name_are_tracked_separately() {
    let launch = "gpu.launch blocks(%a, %b, %c) in (%d = %c1, %e = %c1, %f = %c1) \
                  threads(%g, %h, %i) in (%j = %c1, %k = %c1, %l = %c1) { gpu.terminator }";
    let program = format!(
        "func.func @main() {{ %c1 = arith.constant 1 : index %never = arith.constant false
         {launch}
         scf.if %never {{ {launch} }} return }}"
    );
    assert_check_output(&program, &[], 1, &["did not run: @main_kernel (line 3)\n"]);
}

#[test]
fn check_kernel_reports_all_findings_within_the_step_budget() {
    let flags = ["--kernel", "racy", "--arg", "0", "tests/arrays/i32-big-fortran.npy"];
    assert_check_output(KERNELS, &flags, 1, &["data race", "<stdin>:5:5", "division by zero", "<stdin>:6:"]);
    assert_check_output(KERNELS, &["--kernel", "spin", "--steps", "50"], 1, &["after 50 steps", "<stdin>:10:"]);
    assert_check_output(KERNELS, &["--kernel", "racy"], 1, &["the kernel takes (i32, memref<?x?xi32>)"]);
    assert_check_output(KERNELS, &["--kernel", "racy", "--block", "4"], 1, &["known_block_size"]);
    assert_check_output(KERNELS, &["--kernel", "idle", "--entry", "main"], 2, &["cannot be used with"]);
}

#[test]
fn report_lists_unlaunched_kernels_apart_from_findings() -> lanemap::Result<()> {
    let program = parse(KERNELS);
    let report = program.check(&CheckOptions::default())?;
    assert!(report.findings.is_empty() && report.unlaunched_kernels.len() == 3);
    assert_eq!(report.coverage_error.and_then(|error| error.location()), Some((2, 3)));

    let launch = Launch::new([1; 3], [2, 1, 1]);
    let options = CheckOptions { subgroup_size: SubgroupSize::Lanes(8), ..Default::default() };
    for device in [Device::interpreter(), Device::checker()] {
        let data = device.zeros::<i32>(&[2, 2])?;
        let report = program.check_kernel("racy", &device, launch, (0, &data), &options)?;
        let kinds: Vec<_> = report.findings.iter().map(|finding| finding.kind).collect();
        assert_eq!(kinds, [FindingKind::DivisionByZero, FindingKind::Race]);
        assert_eq!(report.launches[0].1.subgroup_size, 8);
        let names: Vec<_> = report.unlaunched_kernels.iter().map(|kernel| &*kernel.name).collect();
        assert!(names == ["idle", "spin"] && report.coverage_error.is_none());
        assert!(program.check_kernel("racy", &device, launch, (0,), &options).is_err());
    }
    let error = program.check_kernel("idle", &Device::new()?, launch, (), &options).unwrap_err();
    assert!(error.message().contains("Device::interpreter()"), "{error}");
    Ok(())
}
