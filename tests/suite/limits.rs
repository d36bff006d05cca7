//! Inputs that exceed each limit of `docs/limits.md`, run by a command with capped memory and CPU time.
#![cfg(target_os = "linux")]

use std::path::Path;
use std::process::Command;

use crate::command::decode_text;

/// Runs the command on `file` with `kibibytes` of address space. Returns its exit status and stderr.
pub fn under_cap(kibibytes: u32, arguments: &str, file: &Path) -> (Option<i32>, String) {
    let script = format!("ulimit -t 60 -v {kibibytes}; exec \"$0\" {arguments} \"$1\" >/dev/null");
    let output = Command::new("bash").args(["-c", &script, env!("CARGO_BIN_EXE_lanemap")]).arg(file).output().unwrap();
    (output.status.code(), decode_text(&output.stderr))
}

/// Runs in the interpreter, since a GPU's driver maps more memory than the cap.
fn run_expecting_failure(file: &str, mebibytes: u32) -> String {
    let (status, message) = under_cap(mebibytes << 10, "run --device interpreter", file.as_ref());
    assert_eq!(status, Some(1), "{message}");
    message
}

#[track_caller]
fn assert_rejected(program: &str, expected: &str) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, program).unwrap();
    let message = run_expecting_failure(file.path().to_str().unwrap(), 768);
    assert!(message.contains(expected) && message.contains("-->"), "{message}");
}

fn format_main(body: &str) -> String {
    format!("func.func @main() {{ %one = arith.constant 1 : index %x = arith.constant 0.0 : f32\n{body}\nreturn }}\n")
}

fn format_launch(clusters: &str, threads: u32, body: &str) -> String {
    format_main(&format!(
        "%many = arith.constant {threads} : index
        gpu.launch {clusters} blocks(%a, %b, %c) in (%d = %many, %e = %one, %f = %one)
          threads(%g, %h, %i) in (%j = %many, %k = %one, %l = %one) {{ {body}\ngpu.terminator }}"
    ))
}

/// Appends `length` lines to `first`. `link` receives a line's number and that of the previous line.
fn format_chain(first: &str, length: usize, link: impl Fn(usize, usize) -> String) -> String {
    (1..=length).fold(first.to_owned(), |text, number| text + "\n" + &link(number, number - 1))
}

#[test]
fn text_is_limited() {
    assert!(run_expecting_failure("/dev/zero", 3 << 10).contains("limit of 1073741824 bytes"));
    assert_rejected(&format_chain("#a0 = 1", 64, |n, m| format!("#a{n} = [#a{m}, #a{m}]")), "aliases expanded");
    let through_memrefs = |n, m| format!("!b{n} = memref<(!a{m}, !a{m}) -> ()>\n!a{n} = memref<(!a{m}, !a{m}) -> ()>");
    assert_rejected(&format_chain("!a0 = i1", 60, through_memrefs), "aliases expanded");
    let elements = "vector.to_elements %v : vector<65536xf32>\n".repeat(10_000);
    assert_rejected(&format_main(&format!("%v = ub.poison : vector<65536xf32>\n{elements}")), "one for each byte");
}

#[test]
fn nesting_is_limited() {
    assert_rejected(&"module {".repeat(100_000), "limit of 128");
    assert_rejected(&format!("#a = {}", "[".repeat(100_000)), "limit of 128");
    assert_rejected(&format_chain("#a0 = 1", 5000, |n, m| format!("#a{n} = [#a{m}]")), "limit of 128");
    assert_rejected(&format!("#a = affine_map<(d0) -> (d0{})>", " + d0".repeat(100_000)), "1024 operators");
    let calls = format_chain("func.func @f0() { return }", 1000, |n, m| {
        format!("func.func @f{n}() {{ call @f{m}() : () -> () return }}")
    });
    assert_rejected(&(format_launch("", 1, "func.call @f1000() : () -> ()") + &calls), "limit of 192");
}

#[test]
fn types_are_limited() {
    let offsets = "{offsets = dense<0> : tensor<100000000000xi64>, sizes = [1], strides = [1]}";
    let slice = format!("vector.extract_strided_slice %v {offsets} : vector<2xf32> to vector<1xf32>");
    assert_rejected(
        &format_main(&format!("%v = ub.poison : vector<2xf32> {slice}")),
        "'offsets' must be a list of integers",
    );
    assert_rejected("!v = vector<1000x1000xf32>", "65536 elements");
    assert_rejected(&format!("!m = memref<{}f32>", "1x".repeat(100_000)), "64 dimensions");
    let ty = format!("memref<{}f32>", "1x".repeat(13));
    assert_rejected(
        &format_main(&format!("%m = memref.alloc() : {ty} %u = memref.cast %m : {ty} to memref<*xf32>")),
        "limit of 12",
    );
}

#[test]
fn inlining_and_unrolling_are_limited() {
    let doubling = format_chain("func.func @f0() { return }", 60, |n, m| {
        format!("func.func @f{n}() {{ call @f{m}() : () -> () call @f{m}() : () -> () return }}")
    });
    assert_rejected(&(format_launch("", 1, "func.call @f60() : () -> ()") + &doubling), "2097152 values");
    let transfer = "%m = memref.alloc(%one, %one) : memref<?x?xf32>
        %v = vector.transfer_read %m[%one, %one], %x : memref<?x?xf32>, vector<256x256xf32>";
    assert_rejected(&format_main(transfer), "2097152 values");
    let powers = "%v = vector.broadcast %x : f32 to vector<65536xf32> %p = math.powf %v, %v : vector<65536xf32>";
    assert_rejected(&format_launch("", 1, powers), "2097152 values");
    assert_rejected(&format_main(&"vector.broadcast %x : f32 to vector<65536xf32>\n".repeat(10_000)), "2097152 values");
}

#[test]
fn recursion_and_memory_are_limited() {
    assert_rejected(&format_main("call @main() : () -> ()"), "100000 calls");
    let wide = "%m = memref.alloca() : memref<1024xf32> %v = vector.load %m[%zero] : memref<1024xf32>, vector<1024xf32>
        call @main() : () -> () vector.print %v : vector<1024xf32>";
    assert_rejected(&format_main(&format!("%zero = arith.constant 0 : index {wide}")), "33554432 values");
    let touch = |op: &str, count: u64| {
        format!("%m = memref.{op}() : memref<{count}xf32> memref.store %x, %m[%one] : memref<{count}xf32>")
    };
    assert_rejected(&format_main(&touch("alloc", 1 << 35)), "for one allocation");
    assert_rejected(&format_main(&touch("alloc", 1 << 30)), "not enough memory");
    assert_rejected(
        &format_main("cf.br ^again ^again: %m = memref.alloc() : memref<1xf32> cf.br ^again ^never:"),
        "4194304 buffers",
    );
    assert_rejected(&format_launch("", 1, &touch("alloca", 1 << 20)), "private memory");
}

#[test]
fn exhausted_memory_is_a_located_error() {
    let allocations = format_main("cf.br ^again ^again: %m = memref.alloc() : memref<1000xf32> cf.br ^again ^never:");
    // Every thread holds a vector while it waits at the barrier.
    let frames = "%m = memref.get_global @row : !row %v = vector.load %m[%h] : !row, vector<32768xf32>
        gpu.barrier vector.store %v, %m[%h] : !row, vector<32768xf32>";
    let frames = format!("!row = memref<32768xf32> memref.global @row : !row {}", format_launch("", 1024, frames));
    // Only the checker runs out here: its access history is much larger than the elements that are touched.
    let history = "%m = memref.get_global @large : memref<100000x64xf32> %end = arith.constant 100000 : index
        scf.for %row = %g to %end step %one { memref.store %x, %m[%row, %g] : memref<100000x64xf32> }";
    let history = format_launch("", 1, history) + "memref.global @large : memref<100000x64xf32>";
    let run = "run --device interpreter";
    for (command, program) in [(run, &allocations), ("check", &allocations), (run, &frames), ("check", &history)] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, program).unwrap();
        let (status, message) = under_cap(400 << 10, command, file.path());
        assert_eq!(status, Some(1), "{command}: {message}");
        assert!(message.contains("not enough memory") && message.contains("-->"), "{command}: {message}");
    }
}

#[test]
fn launches_are_limited() {
    let workgroup =
        "%m = memref.alloc() : memref<1000000000xf32, 3> memref.store %x, %m[%g] : memref<1000000000xf32, 3>";
    assert_rejected(
        &format_launch("", 1, workgroup),
        "4000000000 bytes of workgroup memory, and the device's limit is 16777216",
    );
    assert_rejected(&format_launch("", 2000, ""), "the limit is 1024");
    assert_rejected(
        &format_launch("clusters(%p, %q, %r) in (%s = %many, %t = %one, %u = %one)", 32, ""),
        "the limit is 16",
    );
    assert_rejected(&format_launch("", 1, "gpu.printf \"%2000000000d\", %g : index"), "limit of 4096");
}
