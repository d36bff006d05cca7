//! The `lanemap` command.

use std::io::{Read, Write};
use std::process::{Child, Command, Output, Stdio};

const EXAMPLE: &str = "examples/masked-sum.mlir";

fn spawn_lanemap(arguments: &[&str], input: &[u8]) -> Child {
    let mut child = Command::new(env!("CARGO_BIN_EXE_lanemap"))
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    child
}

pub fn run_lanemap(arguments: &[&str], input: &[u8]) -> Output {
    spawn_lanemap(arguments, input).wait_with_output().unwrap()
}

pub fn decode_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

#[test]
fn the_first_example_runs_however_it_was_saved() {
    let (clean, expected) = (std::fs::read_to_string(EXAMPLE).unwrap(), include_str!("../../examples/masked-sum.out"));
    assert_eq!(decode_text(&run_lanemap(&["run", EXAMPLE], b"").stdout), expected);
    let latin1 = [b"// caf\xE9\n", clean.as_bytes()].concat();
    for saved in [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes(),
        clean.replace('\n', "\r").replace("  ", "\t").into_bytes(),
        latin1,
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        assert_eq!(decode_text(&run_lanemap(&["run", "-", "--device", "interpreter"], &saved).stdout), expected);
    }
}

#[test]
fn without_an_adapter_only_the_default_falls_back() {
    let run = |more: &[&str]| {
        Command::new(env!("CARGO_BIN_EXE_lanemap"))
            .env("WGPU_BACKEND", "noop")
            .args(["run", EXAMPLE])
            .args(more)
            .output()
            .unwrap()
    };
    let (default, gpu) = (run(&[]), run(&["--device", "gpu"]));
    assert!(default.status.success() && decode_text(&default.stderr).contains("interpreter"));
    assert!(gpu.status.code() == Some(1) && gpu.stdout.is_empty());
}

#[test]
fn exit_codes_tell_faults_from_wrong_command_lines() {
    let fault = run_lanemap(&["check", "-"], b"func.func @main() {\n  %x = arith.adi %a, %b : i32\n}");
    assert_eq!(fault.status.code(), Some(1));
    assert!(
        ["<stdin>:2:8", "%x = arith.adi", "did you mean arith.addi"]
            .iter()
            .all(|words| decode_text(&fault.stderr).contains(words))
    );
    assert_eq!(run_lanemap(&["run", "missing.mlir"], b"").status.code(), Some(1));
    assert_eq!(run_lanemap(&["run", EXAMPLE, "--subgroup-size", "5"], b"").status.code(), Some(2));
    assert_eq!(run_lanemap(&["compile", EXAMPLE, "--emit", "spirv"], b"").status.code(), Some(2));
    assert_eq!(run_lanemap(&["check", EXAMPLE], b"").status.code(), Some(0));
}

#[test]
fn compile_writes_each_language_under_a_safe_name() {
    let source = std::fs::read_to_string("shaders/saxpy.mlir").unwrap().replace("@saxpy", "@\"../x\"");
    for (language, file, mark) in [
        ("wgsl", "___x.wgsl", &b"@compute"[..]),
        ("spirv", "___x.spv", &[3, 2, 0x23, 7]),
        ("msl", "___x.metal", b"kernel void main_"),
        ("hlsl", "___x.hlsl", b"numthreads(256"),
        ("naga", "___x.naga", b"Compute"),
    ] {
        let directory = tempfile::tempdir().unwrap();
        let output = run_lanemap(
            &["compile", "-", "--emit", language, "-o", directory.path().to_str().unwrap()],
            source.as_bytes(),
        );
        assert!(output.status.success(), "{}", decode_text(&output.stderr));
        assert!(
            std::fs::read(directory.path().join(file)).unwrap().windows(mark.len()).any(|window| window == mark),
            "{file}"
        );
        let manifest: serde_json::Value =
            serde_json::from_slice(&std::fs::read(directory.path().join("manifest.json")).unwrap()).unwrap();
        assert_eq!((&manifest["kernels"][0]["name"], &manifest["kernels"][0]["file"]), (&"../x".into(), &file.into()));
    }
}

#[test]
fn devices_lists_an_adapter_and_the_interpreter() {
    let listed = decode_text(&run_lanemap(&["devices"], b"").stdout);
    assert!(listed.contains("bytes of workgroup memory") && listed.ends_with("interpreter\n"), "{listed}");
}

#[test]
fn names_and_formats_stay_text() {
    let kernel = |name: &str| format!(r#"gpu.func @"{name}"() kernel {{ gpu.printf "*/ \"}}\n MARK %%" gpu.return }}"#);
    let names = ["aux", "NUL", "a b", "A.B", r#"*/\n\"MARK"#, "../../up"];
    let (source, directory) =
        (format!("gpu.module @m {{ {} }}", names.map(kernel).join("\n")), tempfile::tempdir().unwrap());
    let output =
        run_lanemap(&["compile", "-", "--block", "1", "-o", directory.path().to_str().unwrap()], source.as_bytes());
    assert!(output.status.success(), "{}", decode_text(&output.stderr));
    let manifest: serde_json::Value =
        serde_json::from_slice(&std::fs::read(directory.path().join("manifest.json")).unwrap()).unwrap();
    let kernels = manifest["kernels"].as_array().unwrap();
    let files: Vec<&str> = kernels.iter().map(|kernel| kernel["file"].as_str().unwrap()).collect();
    assert_eq!(files, ["aux_1.wgsl", "NUL_2.wgsl", "a_b.wgsl", "A_B_4.wgsl", "____MARK.wgsl", "______up.wgsl"]);
    assert_eq!(
        (&kernels[4]["name"], &kernels[4]["prints"][0]["format"]),
        (&"*/\n\"MARK".into(), &"*/ \"}\n MARK %%".into())
    );
    for file in files {
        let shader = std::fs::read_to_string(directory.path().join(file)).unwrap();
        let mut code_lines = shader.lines().filter(|line| !line.trim_start().starts_with("//"));
        assert!(code_lines.all(|line| !line.contains("MARK")), "{shader}");
    }
}

#[test]
fn bytecode_is_named() {
    let refused = run_lanemap(&["run", "-"], b"ML\xEFR\x0DMLIR");
    assert!(refused.status.code() == Some(1) && decode_text(&refused.stderr).contains("bytecode; `mlir-opt"));
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let endless = b"func.func @main() { cf.br ^again ^again: vector.print str \"more\\n\" cf.br ^again }";
    let mut child = spawn_lanemap(&["run", "-", "--device", "interpreter"], endless);
    child.stdout.take().unwrap().read_exact(&mut [0; 4]).unwrap();
    let ended = child.wait_with_output().unwrap();
    assert!(ended.status.success() && ended.stderr.is_empty(), "{ended:?}");

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let unheard = Command::new(env!("CARGO_BIN_EXE_lanemap")).args(["opt", "missing.mlir"]).stderr(writer).status();
    assert_eq!(unheard.unwrap().code(), Some(1));
}

#[test]
fn each_command_has_examples_completions_and_its_flags_in_the_manual() {
    let printed = |arguments: &[&str]| decode_text(&run_lanemap(arguments, b"").stdout);
    let (overview, completions) = (printed(&["--help"]), printed(&["completions", "bash"]));
    let listed = overview.split("\n\n").find(|part| part.starts_with("Commands:")).unwrap().lines().skip(1);
    let commands: Vec<&str> = listed.filter_map(|line| line.split_whitespace().next()).collect();
    assert!(commands.contains(&"run"));
    let manual = include_str!("../../docs/command.md");
    for command in commands.into_iter().filter(|&command| command != "help") {
        let help = printed(&[command, "--help"]);
        assert!(help.contains(&format!("Examples:\n  lanemap {command}")) && manual.contains(&format!("`{command}")));
        for flag in help.split([' ', '\n', '`']).filter(|word| word.starts_with("--")) {
            assert!(manual.contains(flag) && completions.contains(flag), "{command} {flag}");
        }
    }
}

#[test]
fn the_page_of_ops_is_current() {
    let is_current = decode_text(&run_lanemap(&["ops"], b"").stdout) == include_str!("../../docs/ops.md");
    assert!(is_current, "run `cargo run --release -- ops > docs/ops.md`");
}

#[test]
fn a_thread_prints_nothing_after_its_fault() {
    let program = br#"func.func @main() {
      %one = arith.constant 1 : index
      %data = memref.alloc(%one) : memref<?xi32>
      gpu.launch blocks(%a, %b, %c) in (%d = %one, %e = %one, %f = %one)
          threads(%g, %h, %i) in (%j = %one, %k = %one, %l = %one) {
        gpu.printf "before"
        %outside = memref.load %data[%one] : memref<?xi32>
        gpu.printf "%d", %outside : i32
        gpu.terminator
      }
      return
    }"#;
    for device in ["interpreter", "gpu"] {
        let ended = run_lanemap(&["run", "-", "--device", device], program);
        assert_eq!((ended.status.code(), &*decode_text(&ended.stdout)), (Some(1), "before"), "{device}");
    }
}

#[test]
fn an_endless_cycle_of_blocks_is_blamed_on_its_branch() {
    let ended = run_lanemap(&["check", "-", "--steps", "100"], b"func.func @main() {\ncf.br ^a\n^a:\ncf.br ^a\n}");
    assert!(decode_text(&ended.stderr).contains("<stdin>:4:1"), "{}", decode_text(&ended.stderr));
}

/// `script`, of util-linux, gives the command a terminal. The program never ends, so the test ends it.
#[test]
#[cfg(target_os = "linux")]
fn long_work_shows_progress_on_a_terminal() {
    use std::io::{BufRead, BufReader};

    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "func.func @main() { cf.br ^again ^again: cf.br ^again }").unwrap();
    let mut terminal = Command::new("script")
        .args(["-qfc", r#"exec timeout --foreground 60 "$LANEMAP" run "$FILE" --device interpreter"#, "/dev/null"])
        .envs([("LANEMAP", env!("CARGO_BIN_EXE_lanemap")), ("FILE", file.path().to_str().unwrap()), ("TERM", "xterm")])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(terminal.stdout.take().unwrap()).split(b'\r');
    let is_shown = lines.any(|line| decode_text(&line.unwrap()).contains(" running "));
    let interrupt = terminal.stdin.as_mut().unwrap().write_all(b"\x03");
    lines.for_each(drop);
    terminal.wait().unwrap();
    assert!(is_shown && interrupt.is_ok());
}
