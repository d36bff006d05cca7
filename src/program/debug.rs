//! Shows what the compiler's passes do, as `--print-ir-after`, `--time-passes` and `--verify-each` do for the command.

use super::transform::Transform;
use crate::diagnostic::{Result, commas, ensure};
use crate::passes::instrumentation::{self, ALL_PASSES};
pub use crate::passes::instrumentation::{Instrumentation, format_timing_report};
use crate::{passes, shader};

/// The names of all passes, in the order in which they run.
pub fn list_pass_names() -> impl Iterator<Item = &'static str> {
    let transforms = Transform::list_defaults().map(|transform| transform.get_name());
    transforms.into_iter().chain(passes::pipeline::list_pass_names()).chain(shader::list_pass_names())
}

/// Applies `settings` to all compilation in this process. It can be called once, before any program is parsed.
pub fn enable_instrumentation(settings: Instrumentation) -> Result<()> {
    for name in &settings.print_ir_after {
        ensure!(
            name == ALL_PASSES || list_pass_names().any(|pass_name| pass_name == name),
            "no pass is named '{name}'; expected {ALL_PASSES} or one of: {}",
            commas(list_pass_names())
        );
    }
    instrumentation::set_settings(settings)
}
