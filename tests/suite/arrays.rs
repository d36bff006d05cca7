//! `lanemap run_reverse_kernel --kernel`. NumPy wrote the files in `tests/arrays`; each has the rows 0, 1, 2 and 3, 4, 5.

use std::process::Output;

use crate::command::{decode_text, run_lanemap};

/// Prints each element, and reverses each row.
fn run_reverse_kernel(ty: &str, flags: &[&str]) -> Output {
    let (memref, format) = (format!("memref<?x?x{ty}>"), if ty.starts_with('i') { "%d" } else { "%g" });
    let (conversion, printed_type) =
        if ty.starts_with('c') { ("%shown = complex.re %x : complex<f32>", "f32") } else { ("", ty) };
    let program = format!(
        "gpu.module @m {{ gpu.func @k(%last: index, %m: {memref}) kernel {{
          %column = gpu.thread_id x\n%row = gpu.block_id y\n%x = memref.load %m[%row, %column] : {memref}\n{conversion}
          gpu.printf \"{format} \", {} : {printed_type}\ngpu.barrier\n%mirror = arith.subi %last, %column : index
          memref.store %x, %m[%row, %mirror] : {memref}\ngpu.return }} }}",
        if conversion.is_empty() { "%x" } else { "%shown" }
    );
    run_lanemap(&[&["run", "-", "--kernel", "k", "--grid", "1,2", "--block", "3"], flags].concat(), program.as_bytes())
}

#[test]
fn each_type_order_and_byte_order_is_read_and_written() {
    let directory = tempfile::tempdir().unwrap();
    let (out, result) = (directory.path().to_str().unwrap(), directory.path().join("arg1.npy"));
    let names = "i1 i8 i8-unsigned i16-big i32-big-fortran i64-unsigned index f16 bf16 f32-fortran f64-big complex";
    for name in names.split(' ') {
        let ty = name.split('-').next().unwrap().replace("complex", "complex<f32>");
        let expected = if name == "i1" { ["0 1 1 1 1 1 ", "1 1 0 1 1 1 "] } else { ["0 1 2 3 4 5 ", "2 1 0 5 4 3 "] };
        let first = run_reverse_kernel(&ty, &["--arg", "2", &format!("tests/arrays/{name}.npy"), "--out", out]);
        let second =
            run_reverse_kernel(&ty, &["--device", "interpreter", "--arg", "2", "--arg", result.to_str().unwrap()]);
        assert_eq!(
            [&first, &second].map(|output| decode_text(&output.stdout) + &decode_text(&output.stderr)),
            expected,
            "{name}"
        );
    }
}

#[test]
fn invalid_arguments_are_reported_and_nothing_is_written() {
    let directory = tempfile::tempdir().unwrap();
    let (out, valid_file) = (directory.path().join("out"), std::fs::read("tests/arrays/f32-fortran.npy").unwrap());
    let write_file = |name: &str, bytes: &[u8]| {
        std::fs::write(directory.path().join(name), bytes).unwrap();
        directory.path().join(name).to_str().unwrap().to_owned()
    };
    let header = String::from_utf8_lossy(&valid_file[10..128])
        .replace("(2, 3), }                 ", "(99999999999, 999999999),}");
    let (truncated, huge) = (
        write_file("cut.npy", &valid_file[..valid_file.len() - 1]),
        write_file("huge.npy", &[&valid_file[..10], header.as_bytes(), &valid_file[128..]].concat()),
    );
    let (long, nested) = (
        write_file("long.npy", b"\x93NUMPY\x02\0\xFF\xFF\xFF\xFF"),
        write_file("nested.npy", &[&valid_file[..10], &[b'('; 118]].concat()),
    );
    for (arguments, expected) in [
        (&["2"][..], "the kernel takes (index, memref<?x?xf32>), and --arg gives 1"),
        (&["2.5", "tests/arrays/f32-fortran.npy"], "argument 0 has type index, but '2.5' is given"),
        (&["2", "tests/arrays/f16.npy"], "argument 1 (%m) of @k has type memref<?x?xf32>"),
        (&["2", "tests/arrays/strings.npy"], "strings.npy: no kernel takes"),
        (&["2", "tests/arrays/complex.npy"], "do not suit memref<?x?xf32>"),
        (&["2", "README.md"], "README.md: "),
        (&["2", &truncated], "cut.npy: "),
        (&["2", &huge], "huge.npy: its size does not fit"),
        (&["2", &long], "long.npy: the file ends inside its header"),
        (&["2", &nested], "nested.npy: its header is not"),
        (&["-1", "tests/arrays/f32-fortran.npy"], "out of bounds"),
    ] {
        let output = run_reverse_kernel("f32", &[&["--out", out.to_str().unwrap(), "--arg"], arguments].concat());
        assert!(output.status.code() == Some(1) && decode_text(&output.stderr).contains(expected), "{output:?}");
        assert!(!out.exists());
    }
}

/// Runs `@k` of a module with one kernel on the interpreter. Returns the exit status, and stdout followed by stderr.
fn run_kernel(signature: &str, body: &str, flags: &[&str]) -> (Option<i32>, String) {
    let program = format!("gpu.module @m {{\ngpu.func @k{signature} {{\n{body}\ngpu.return }} }}");
    let arguments = [&["run", "-", "--device", "interpreter", "--kernel", "k"], flags].concat();
    let output = run_lanemap(&arguments, program.as_bytes());
    (output.status.code(), decode_text(&output.stdout) + &decode_text(&output.stderr))
}

#[test]
fn known_sizes_are_defaults_and_contradicting_flags_are_rejected() {
    let body = r#"%grid = gpu.grid_dim x %block = gpu.block_dim y %cluster = gpu.cluster_dim_blocks x
        gpu.printf "%d%d%d ", %grid, %block, %cluster : index, index, index"#;
    let run_with = |attributes: &str, flags| run_kernel(&format!("() kernel attributes {{{attributes}}}"), body, flags);
    let cluster = "known_cluster_size = array<i32: 2, 1, 1>";
    let all = format!("known_grid_size = array<i32: 4, 1, 1>, known_block_size = array<i32: 1, 3, 1>, {cluster}");
    assert_eq!(run_with(&all, &[]), (Some(0), "432 ".repeat(12)));
    assert_eq!(run_with(&all, &["--grid", "4", "--block", "1,3", "--cluster", "2"]), (Some(0), "432 ".repeat(12)));
    assert_eq!(run_with(cluster, &[]), (Some(0), "212 ".repeat(2)));
    assert_eq!(run_with("", &[]), (Some(0), "111 ".into()));
    for (attributes, flags, expected) in [
        (&*all, &["--grid", "2"][..], "known_grid_size = [4, 1, 1], but the requested grid size is [2, 1, 1]"),
        (&all, &["--block", "3"], "known_block_size = [1, 3, 1], but the requested block size is [3, 1, 1]"),
        (&all, &["--cluster", "4"], "known_cluster_size = [2, 1, 1], but the requested cluster size is [4, 1, 1]"),
        ("known_block_size = array<i32: 0, 1, 1>", &[], "every size must be positive"),
    ] {
        let (status, message) = run_with(attributes, flags);
        assert!(status == Some(1) && message.contains(expected) && message.contains("<stdin>:2:1"), "{message}");
    }
}

#[test]
fn float_arguments_that_overflow_their_type_are_rejected() {
    let print_argument = |ty: &str, literal: &str| {
        let body = format!(r#"gpu.printf "%.9g", %x : {ty}"#);
        run_kernel(&format!("(%x: {ty}) kernel"), &body, &[&format!("--arg={literal}")])
    };
    for (ty, literal) in [("f32", "1e99"), ("f32", "-3.5e38"), ("f16", "65520"), ("bf16", "3.4e38"), ("f64", "1e999")] {
        let expected = format!("error: argument 0 has type {ty}, but '{literal}' is out of its range\n");
        assert_eq!(print_argument(ty, literal), (Some(1), expected));
    }
    for (ty, literal, expected) in [
        ("f32", "3.4028235e38", "3.40282347e+38"),
        ("f32", "-inf", "-inf"),
        ("f32", "16777217.0000000001", "16777218"),
        ("f16", "65519", "65504"),
        ("f64", "1e99", "1e+99"),
    ] {
        assert_eq!(print_argument(ty, literal), (Some(0), expected.into()));
    }
}
