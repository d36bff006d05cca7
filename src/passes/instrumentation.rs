//! Verifies, prints and times passes.
//!
//! Kernels compile on many threads, and also at their launches, so the settings apply to the whole process.

use std::fmt::Write as _;
use std::io::Write as _;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use indexmap::IndexMap;
use web_time::Instant;

use crate::diagnostic::{Error, ErrorKind, Result};
use crate::ir::stage::Stage;
use crate::ir::verify::verify_body;
use crate::ir::{Body, Module};
use crate::text::{self, Form};

/// The value of [`Instrumentation::print_ir_after`] that selects every pass.
pub const ALL_PASSES: &str = "all";

static SETTINGS: OnceLock<Instrumentation> = OnceLock::new();
/// By pass, in the order of their first runs.
static TIMINGS: Mutex<Option<IndexMap<&str, Timing>>> = Mutex::new(None);

/// What the compiler does around each pass.
#[derive(Clone, Debug)]
pub struct Instrumentation {
    /// The names of the passes whose output is printed to standard error, or `all`.
    pub print_ir_after: Vec<String>,
    /// Whether each pass is timed.
    pub time_passes: bool,
    /// Whether the output of each pass is verified. The default is true in debug builds, and where the environment
    /// variable `LANEMAP_VERIFY_EACH` is 1.
    pub verify_each: bool,
}

#[derive(Clone, Copy, Default)]
struct Timing {
    total: Duration,
    run_count: u64,
}

impl Default for Instrumentation {
    fn default() -> Self {
        let is_requested = std::env::var_os("LANEMAP_VERIFY_EACH").is_some_and(|value| value == "1");
        Self { print_ir_after: Vec::new(), time_passes: false, verify_each: cfg!(debug_assertions) || is_requested }
    }
}

fn get_settings() -> &'static Instrumentation {
    SETTINGS.get_or_init(Instrumentation::default)
}

pub fn set_settings(settings: Instrumentation) -> Result<()> {
    SETTINGS.set(settings).map_err(|_| Error::new("instrumentation must be enabled once, before any program is parsed"))
}

pub fn time_pass<T>(pass_name: &'static str, run: impl FnOnce() -> T) -> T {
    let start = get_settings().time_passes.then(Instant::now);
    let result = run();
    if let Some(start) = start {
        record_duration(pass_name, start.elapsed());
    }
    result
}

fn record_duration(pass_name: &'static str, duration: Duration) {
    let mut timings = TIMINGS.lock().unwrap_or_else(PoisonError::into_inner);
    let timing = timings.get_or_insert_default().entry(pass_name).or_default();
    timing.total += duration;
    timing.run_count += 1;
}

/// A table of the time that each pass has taken so far, summed over all threads.
pub fn format_timing_report() -> String {
    let timings = TIMINGS.lock().unwrap_or_else(PoisonError::into_inner).clone().unwrap_or_default();
    let total: Duration = timings.values().map(|timing| timing.total).sum();
    let mut report = format!("{:>12} {:>8} {:>7}  Pass\n", "Time (ms)", "Share", "Runs");
    for (pass_name, timing) in timings {
        let milliseconds = timing.total.as_secs_f64() * 1e3;
        let percentage = 100.0 * timing.total.div_duration_f64(total);
        _ = writeln!(report, "{milliseconds:12.3} {percentage:7.1}% {:7}  {pass_name}", timing.run_count);
    }
    report + &format!("{:12.3} {:7.1}% {:7}  Total", total.as_secs_f64() * 1e3, 100.0, "")
}

/// Prints and verifies the body that a pass has produced, as far as the settings ask for it.
pub fn inspect_body(pass_name: &str, function_name: &str, body: &Body, stage: Stage) -> Result<()> {
    print_if_selected(pass_name, || (format!("{stage} IR of @{function_name}"), text::print_body(function_name, body)));
    if !get_settings().verify_each {
        return Ok(());
    }
    verify_body(body, stage).map_err(|error| {
        let context = format!("internal error: the pass {pass_name} produced invalid IR for @{function_name}");
        error.map_message(|message| format!("{context}: {message}")).with_kind(ErrorKind::Internal)
    })
}

/// Prints the module that a pass from MLIR to MLIR has produced, if the settings ask for it.
pub fn inspect_module(pass_name: &str, module: &Module) {
    print_if_selected(pass_name, || ("module".into(), text::print(module, Form::Custom)));
}

/// `format` returns a description of the IR, and its text.
fn print_if_selected(pass_name: &str, format: impl FnOnce() -> (String, String)) {
    if get_settings().print_ir_after.iter().any(|name| name == pass_name || name == ALL_PASSES) {
        let (description, ir) = format();
        // One call keeps the dumps of different threads apart.
        let dump = format!("// -----// IR Dump After {pass_name} ({description}) //----- //\n{ir}\n");
        _ = std::io::stderr().write_all(dump.as_bytes());
    }
}
