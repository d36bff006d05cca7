//! File tests of single passes, and the flags that print and time passes.
//!
//! `tests/pipeline/PASS.mlir` tests the pass of that name, with these directives:
//!
//! | Directive | Meaning |
//! |---|---|
//! | `// RUN: ARGUMENTS` | The command line, without the file |
//! | `// CHECK: TEXT` | The IR after the pass contains the text, after that of the previous `CHECK` |
//! | `// CHECK-NOT: TEXT` | The IR after the pass does not contain the text |
//! | `// SHADER: TEXT` | The emitted shader contains the text. For passes that only make a decision |
//! | `// SHADER-NOT: TEXT` | The emitted shader does not contain the text |
//!
//! The `CHECK` directives must fail on the IR before the pass, which shows that this pass made the change.

use lanemap::debug::list_pass_names;

use crate::command::{decode_text, run_lanemap};

const DUMP_HEADER: &str = "// -----// IR Dump After ";

fn list_directives<'t>(test: &'t str, name: &str) -> Vec<&'t str> {
    let prefix = format!("// {name}: ");
    test.lines().filter_map(|line| line.strip_prefix(&prefix)).collect()
}

/// The name of each pass that ran, with the IR of all functions after it.
fn split_dumps(standard_error: &str) -> Vec<(&str, String)> {
    let mut dumps: Vec<(&str, String)> = Vec::new();
    for dump in standard_error.split(DUMP_HEADER).skip(1) {
        let (header, ir) = dump.split_once('\n').unwrap();
        let pass_name = header.split(' ').next().unwrap();
        match dumps.last_mut() {
            Some((last_name, last_ir)) if *last_name == pass_name => *last_ir += ir,
            _ => dumps.push((pass_name, ir.into())),
        }
    }
    dumps
}

fn match_checks(test: &str, ir: &str) -> Result<(), String> {
    let mut remaining = ir;
    for expected in list_directives(test, "CHECK") {
        (_, remaining) = remaining.split_once(expected).ok_or(format!("`{expected}` is missing from:\n{ir}"))?;
    }
    match list_directives(test, "CHECK-NOT").into_iter().find(|excluded| ir.contains(excluded)) {
        Some(excluded) => Err(format!("`{excluded}` remains in:\n{ir}")),
        None => Ok(()),
    }
}

fn run_file_test(pass_name: &str) -> Result<(), String> {
    let path = format!("tests/pipeline/{pass_name}.mlir");
    let test = std::fs::read_to_string(&path).map_err(|error| format!("{path}: {error}"))?;
    let mut arguments: Vec<&str> = list_directives(&test, "RUN")[0].split(' ').collect();
    arguments.extend([&path, "--print-ir-after=all", "--verify-each"]);
    let output = run_lanemap(&arguments, b"");
    let (shader, standard_error) = (decode_text(&output.stdout), decode_text(&output.stderr));
    if !output.status.success() {
        return Err(standard_error.rsplit(DUMP_HEADER).next().unwrap().into());
    }

    let dumps = split_dumps(&standard_error);
    let index = dumps.iter().position(|&(name, _)| name == pass_name).ok_or("the pass did not run")?;
    match_checks(&test, &dumps[index].1)?;
    let shader_checks = list_directives(&test, "SHADER");
    if let Some(missing) = shader_checks.iter().find(|&expected| !shader.contains(expected)) {
        return Err(format!("`{missing}` is missing from:\n{shader}"));
    }
    if let Some(excluded) = list_directives(&test, "SHADER-NOT").into_iter().find(|excluded| shader.contains(excluded))
    {
        return Err(format!("`{excluded}` remains in:\n{shader}"));
    }
    let source: String = test.lines().filter(|line| !line.starts_with("//")).collect();
    let ir_before = index.checked_sub(1).map_or(&source, |previous| &dumps[previous].1);
    if shader_checks.is_empty() && match_checks(&test, ir_before).is_ok() {
        return Err(format!("the checks hold before the pass too:\n{ir_before}"));
    }
    Ok(())
}

#[test]
fn each_pass_has_a_file_test_that_passes() {
    let describe_failure = |name| run_file_test(name).err().map(|failure| format!("== {name}: {failure}"));
    let failures: Vec<String> = list_pass_names().filter_map(describe_failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn the_architecture_page_lists_each_pass_in_order() {
    let page = std::fs::read_to_string("docs/architecture.md").unwrap();
    let mut remaining = &page[..];
    for pass_name in list_pass_names() {
        let row = format!("| `{pass_name}` |");
        (_, remaining) = remaining.split_once(&row).unwrap_or_else(|| panic!("{row} is missing, or out of order"));
    }
}

#[test]
fn print_ir_after_selects_passes_and_leaves_the_output_unchanged() {
    let plain = run_lanemap(&["compile", "shaders/saxpy.mlir"], b"");
    let printed = run_lanemap(&["compile", "shaders/saxpy.mlir", "--print-ir-after=inline,dce"], b"");
    assert_eq!(plain.stdout, printed.stdout);
    let standard_error = decode_text(&printed.stderr);
    let headers: Vec<&str> = standard_error.lines().filter_map(|line| line.strip_prefix(DUMP_HEADER)).collect();
    assert_eq!(headers, ["inline (source IR of @saxpy) //----- //", "dce (legal IR of @saxpy) //----- //"]);
}

#[test]
fn an_unknown_pass_name_is_an_error_that_lists_the_passes() {
    let output = run_lanemap(&["compile", "shaders/saxpy.mlir", "--print-ir-after=cse"], b"");
    let message = decode_text(&output.stderr);
    assert!(!output.status.success() && message.contains("'cse'") && message.contains("lower-memrefs"), "{message}");
}

#[test]
fn time_passes_counts_the_runs_of_each_pass() {
    let output = run_lanemap(&["run", "examples/masked-sum.mlir", "--device", "gpu", "--time-passes"], b"");
    let report = decode_text(&output.stderr);
    let get_run_count = |pass_name| {
        let row = report.lines().find(|row| row.ends_with(&format!("  {pass_name}")));
        row.and_then(|row| row.split_whitespace().nth(2))
    };
    // The host function and its kernel each become core IR.
    let run_counts = ["parse", "lower-memrefs", "specialize", "codegen"].map(get_run_count);
    assert_eq!(run_counts, ["1", "2", "1", "1"].map(Some), "{report}");
}
