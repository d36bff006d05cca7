//! File tests. Each `.mlir` file runs in the interpreter, on the GPU in each profile, and on each built-in target.
//!
//! A file in `examples/` or `tests/programs/` must print its `.out` file, also after a round trip through each text
//! form. Each case of a file in `tests/faults/` must fail at the line marked `// FAULT: part of the message`.

use std::path::{Path, PathBuf};

use lanemap::{Choice, Device, DeviceOptions, Form, Program};
use libtest_mimic::{Arguments, Failed, Trial};

mod configurations;

fn main() {
    let real_devices = configurations::list_configurations().map(|(name, options)| (name.to_owned(), options));
    let mut trials = Vec::new();
    for (name, options) in real_devices.into_iter().chain(configurations::list_emulated_configurations()) {
        for path in list_mlir_files("examples").chain(list_mlir_files("tests/programs")) {
            let options = options.clone();
            trials.push(Trial::test(format!("{} [{name}]", path.display()), move || check_output(&path, &options)));
        }
        for path in list_mlir_files("tests/faults") {
            let text = std::fs::read_to_string(&path).unwrap();
            for (index, case) in text.split("// -----").map(String::from).enumerate() {
                let options = options.clone();
                let trial_name = format!("{} #{index} [{name}]", path.display());
                trials.push(Trial::test(trial_name, move || check_fault(&case, &options)));
            }
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn list_mlir_files(directory: &str) -> impl Iterator<Item = PathBuf> {
    let mut paths: Vec<_> = std::fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.into_iter().filter(|path| path.extension().is_some_and(|extension| extension == "mlir"))
}

fn run_main(text: &str, device: &Device) -> lanemap::Result<String> {
    let mut printed = Vec::new();
    Program::parse("test.mlir", text)?.run("main", device, &mut printed)?;
    Ok(String::from_utf8_lossy(&printed).into())
}

fn check_output(path: &Path, options: &DeviceOptions) -> Result<(), Failed> {
    let device = Device::open(options)?;
    let expected = std::fs::read_to_string(path.with_extension("out"))?;
    let check_text = |text: &str| -> Result<(), Failed> {
        let printed = run_main(text, &device)?;
        if !printed.split_whitespace().eq(expected.split_whitespace()) {
            return Err(format!("the output is\n{printed}\nand the expected output is\n{expected}").into());
        }
        Ok(())
    };
    let mut text = std::fs::read_to_string(path)?;
    check_text(&text)?;
    if options.choice == Choice::Interpreter && options.target.is_none() {
        for form in [Form::Custom, Form::Generic] {
            text = Program::parse("test.mlir", &text)?.to_text(form);
            check_text(&text)?;
        }
    }
    Ok(())
}

fn check_fault(text: &str, options: &DeviceOptions) -> Result<(), Failed> {
    let (expected_line, expected_message) = (1..)
        .zip(text.lines())
        .find_map(|(number, line)| Some((number, line.split_once("// FAULT: ")?.1)))
        .ok_or("no line has a FAULT comment")?;
    let is_expected = |error: &lanemap::Error| {
        error.location().is_some_and(|(line, _)| line == expected_line) && error.message().contains(expected_message)
    };
    match run_main(text, &Device::open(options)?) {
        Err(error) if is_expected(&error) => Ok(()),
        result => Err(format!("expected '{expected_message}' at line {expected_line}, and got {result:?}").into()),
    }
}
