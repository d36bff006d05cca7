//! `lanemap check`: runs a host function or one kernel under the checker, and formats the report.

use lanemap::check::{CheckOptions, Report, UnlaunchedKernel};
use lanemap::{Device, Program};

use crate::arguments::KernelFlags;
use crate::arrays::KernelArguments;
use crate::console::Console;
use crate::files::{CliResult, to_cli_error};

/// The maximum number of kernel names in the note about unlaunched kernels.
const MAX_LISTED_KERNELS: usize = 20;

pub fn check_program(program: &Program, flags: &KernelFlags, options: &CheckOptions, console: &Console) -> CliResult {
    let Some(name) = &flags.kernel else {
        return print_report(&program.check(options).map_err(to_cli_error)?, console);
    };
    let device = Device::interpreter();
    let kernel = program.kernel(name).map_err(to_cli_error)?;
    let launch = flags.resolve_launch(&kernel).map_err(to_cli_error)?;
    let arguments = KernelArguments::load(&device, &kernel, &flags.values)?;
    let report =
        program.check_kernel(name, &device, launch, &arguments.to_list()[..], options).map_err(to_cli_error)?;
    print_report(&report, console)?;
    flags.out.as_deref().map_or(Ok(()), |output_directory| arguments.save(output_directory))
}

/// Returns the findings as an error, or else the coverage error. Without either, prints only the note.
fn print_report(report: &Report, console: &Console) -> CliResult {
    let mut messages: Vec<String> = report.findings.iter().map(ToString::to_string).collect();
    // A finding may have ended the run before the remaining launches.
    if messages.is_empty() {
        messages.extend(report.coverage_error.iter().map(ToString::to_string));
    }
    let note = format_note(&report.unlaunched_kernels);
    if messages.is_empty() {
        note.into_iter().for_each(|note| console.print_diagnostic(note));
        return Ok(());
    }
    messages.extend(note);
    Err(Box::new(messages.join("\n\n")))
}

fn format_note(kernels: &[UnlaunchedKernel]) -> Option<String> {
    let listed = kernels.iter().take(MAX_LISTED_KERNELS);
    let mut names: Vec<String> = listed.map(|kernel| format!("@{} (line {})", kernel.name, kernel.line)).collect();
    if kernels.len() > MAX_LISTED_KERNELS {
        names.push(format!("and {} more", kernels.len() - MAX_LISTED_KERNELS));
    }
    (!names.is_empty()).then(|| format!("note: kernels that did not run: {}", names.join(", ")))
}
