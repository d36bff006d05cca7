//! The `lanemap` command. Results go to standard output, and everything else to standard error.

mod arguments;
mod arrays;
mod check;
mod console;
mod files;
mod output;
mod target;

use std::io::Write;
use std::mem::ManuallyDrop;
use std::path::Path;
use std::process::ExitCode;

use arguments::{Arguments, Command, Input, ModelFlags, Profile};
use clap::{CommandFactory, Parser};
use console::Console;
use files::{CliResult, describe_io_error, load, to_cli_error};
use lanemap::check::CheckOptions;
use lanemap::{Choice, CompileOptions, Device, DeviceOptions, Experimental, Form, Program, Target};

fn main() -> ExitCode {
    let Arguments { command, instrumentation } = Arguments::parse();
    let console = Console::new();
    let mut out = console.create_output();
    let result = instrumentation.enable().map_err(to_cli_error).and_then(|()| execute(command, &console, &mut out));
    let result = result.and(out.flush().map_err(describe_io_error("the output")));
    if instrumentation.time_passes {
        console.print_diagnostic(lanemap::debug::format_timing_report());
    }
    result.map_or_else(
        |error| {
            console.print_diagnostic(error);
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// Reads a program and runs its passes, before the `work` that the command does on it.
///
/// It is never freed: that takes a tenth as long as reading it, and the process is about to end.
fn load_and_transform(input: &Input, console: &Console, work: &str) -> CliResult<ManuallyDrop<Program>> {
    let begin = |stage: &str| console.start_activity(format!("{stage} {}", input.file.display()));
    // A progress line would interfere with interactive input.
    if input.file != Path::new("-") {
        begin("reading");
    }
    let mut program = load(&input.file)?;
    for (number, pass) in (1..).zip(&input.passes) {
        begin(&format!("running pass {number} of {} on", input.passes.len()));
        program.apply(pass).map_err(to_cli_error)?;
    }
    begin(work);
    Ok(ManuallyDrop::new(program))
}

fn apply_bounds_flag(program: ManuallyDrop<Program>, flags: &ModelFlags) -> ManuallyDrop<Program> {
    // SAFETY: the flag is the user's promise that no access is out of bounds.
    if flags.unsafe_no_bounds_checks { ManuallyDrop::new(unsafe { program.without_bounds_checks() }) } else { program }
}

fn execute(command: Command, console: &Console, out: &mut dyn Write) -> CliResult {
    let text = match command {
        Command::Run {
            input,
            entry,
            kernel,
            device,
            cooperative_matrices,
            no_cooperative_matrices,
            target,
            hardware_subgroup_size,
            model,
        } => {
            let program = apply_bounds_flag(load_and_transform(&input, console, "running")?, &model);
            let options = DeviceOptions {
                choice: device.unwrap_or_default(),
                core_webgpu: model.profile == Some(Profile::Webgpu),
                as_hardware: model.profile == Some(Profile::Hardware),
                subgroup_size: model.lanes.get_size(),
                target: target.map(|target| target::load_target(&target, None)).transpose()?,
                hardware_subgroup_size,
                cooperative_matrices: if cooperative_matrices {
                    // SAFETY: the flag is the user's consent.
                    unsafe { Experimental::allowed() }
                } else if no_cooperative_matrices {
                    Experimental::disabled()
                } else {
                    Experimental::default()
                },
            };
            let device = Device::open(&options).map_err(to_cli_error)?;
            if options.choice == Choice::Best && device.target().is_none() {
                console.print_diagnostic("no GPU adapter was found, so kernels run in the interpreter");
            }
            let Some(name) = &kernel.kernel else { return program.run(&entry, &device, out).map_err(to_cli_error) };
            return arrays::run_kernel(&device, &program.kernel(name).map_err(to_cli_error)?, &kernel, out);
        }
        Command::Compile { input, emit, out: output_directory, target, device, block, model } => {
            let target = match (target, model.profile) {
                (Some(target), _) => target::load_target(&target, device.as_deref())?,
                (_, Some(Profile::Webgpu)) => Target::WEBGPU,
                _ => Target::DESKTOP,
            };
            let compiled = apply_bounds_flag(load_and_transform(&input, console, "compiling")?, &model)
                .compile(&CompileOptions { language: emit, target, block, subgroup_size: model.lanes.get_size() })
                .map_err(to_cli_error)?;
            match output_directory {
                Some(path) => return output::write_shaders(&compiled, &path),
                None => compiled
                    .shaders
                    .iter()
                    .map(|shader| format!("// {}\n{}", shader.file, String::from_utf8_lossy(&shader.code)))
                    .collect::<Vec<_>>()
                    .join("\n"),
            }
        }
        Command::Opt { input, generic } => {
            let form = if generic { Form::Generic } else { Form::Custom };
            return load_and_transform(&input, console, "printing")?
                .write_text(form, out)
                .map_err(describe_io_error("the output"));
        }
        Command::Check { input, entry, kernel, steps, lanes } => {
            let program = load_and_transform(&input, console, "checking")?;
            let options = CheckOptions { entry, subgroup_size: lanes.get_size(), steps, ..Default::default() };
            return check::check_program(&program, &kernel, &options, console);
        }
        Command::Map { input, json, svg, lanes } => {
            match load_and_transform(&input, console, "mapping")?.loop_maps(lanes.get_size()).map_err(to_cli_error)? {
                maps if json => serde_json::to_string(&maps).expect("maps hold only strings and numbers") + "\n",
                maps if svg => lanemap::mapping::to_svg(&maps),
                maps if maps.is_empty() => "no loop is mapped\n".into(),
                maps => maps.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"),
            }
        }
        Command::Devices { dlti: true } => {
            let devices = lanemap::adapters()
                .enumerate()
                .map(|(number, adapter)| (format!("{number}: {}", adapter.name()), adapter.target()));
            Target::system_spec(&devices.collect::<Vec<_>>()).map_err(to_cli_error)?
        }
        Command::Devices { dlti: false } => {
            lanemap::adapters().map(|adapter| describe_adapter(&adapter)).collect::<String>() + "interpreter\n"
        }
        Command::Ops => lanemap::op_reference(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "lanemap", &mut script);
            String::from_utf8_lossy(&script).into()
        }
    };
    out.write_all(text.as_bytes()).map_err(describe_io_error("the output"))
}

fn describe_adapter(adapter: &lanemap::Adapter) -> String {
    let target = adapter.target();
    let features = [
        (target.i16, "i16"),
        (target.i64, "i64"),
        (target.f16, "f16"),
        (target.f64, "f64"),
        (target.i64_atomics, "i64 atomics"),
        (target.f32_atomics, "f32 atomics"),
    ];
    let native: Vec<&str> =
        ["i32", "f32"].into_iter().chain(features.into_iter().filter_map(|(has, name)| has.then_some(name))).collect();
    let subgroups =
        target.subgroup_sizes.map_or("none".into(), |(smallest, largest)| format!("{smallest} to {largest} lanes"));
    format!(
        "{}{}\n  native: {}\n  subgroups: {subgroups}\n  block: {} threads, {} bytes of workgroup memory\n  buffers: {} of {} bytes\n{}",
        adapter.name(),
        if target.is_software { ", software" } else { "" },
        native.join(", "),
        target.block_threads,
        target.workgroup_bytes,
        target.storage_buffers,
        target.buffer_bytes,
        if target.cuts_loops { "  a thread that loops over 65,535 times may fail the run\n" } else { "" },
    )
}
