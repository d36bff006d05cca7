//! Folds what the ranges of the invocation's ids prove after `coarsen`.
//!
//! For example, `thread_id == 0` is false for all but the first of an invocation's threads.

use crate::analysis::ranges::Ranges;
use crate::diagnostic::Result;
use crate::ir::Body;
use crate::passes::apply_facts;
use crate::shader::builtin::builtin_ranges;
use crate::shader::{Builtin, Context};

pub fn run(body: Body, context: &Context) -> Result<Body> {
    let input_ranges = builtin_ranges(&body, |builtin| match builtin {
        Builtin::LocalIndex => (0, i64::from(context.layout.invocations) - 1),
        Builtin::HardwareSubgroup => (0, i64::from(context.layout.group_count()) - 1),
        Builtin::Workgroups(_) | Builtin::HardwareSubgroupSize => (1, i32::MAX.into()),
        Builtin::Workgroup(_) | Builtin::HardwareLane => (0, i32::MAX.into()),
    });
    apply_facts::assume(&body, &Ranges::new(&body, &|value| input_ranges.get(&value).copied()).facts)
}
