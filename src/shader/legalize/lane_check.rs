//! Reports a fault if the hardware's subgroups differ from those that the shader was compiled for.
//!
//! No API guarantees that lanes follow the invocation index, some drivers report a wrong range of sizes, and
//! a shader that was compiled ahead of time cannot be recompiled if a target's expected size is wrong.

use super::faults::report_fault;
use crate::diagnostic::Result;
use crate::ir::{Body, Builder};
use crate::passes::rewriter;
use crate::shader::{Builtin, Context};

/// The lowest fault number takes priority, and wrong lanes can cause any other fault.
const FAULT_NUMBER: i64 = 0;

/// Vulkan drivers with one subgroup size fill each subgroup of a one-dimensional workgroup with consecutive
/// invocations. Only lanemap's own SPIR-V is certain to run on Vulkan.
fn is_layout_known(context: &Context) -> bool {
    let has_full_subgroups =
        |(smallest, largest)| smallest == largest && context.layout.invocations.is_multiple_of(largest);
    context.key.has_no_contraction
        && !context.target.quirks().misreports_subgroups
        && context.target.subgroup_sizes.is_some_and(has_full_subgroups)
}

pub fn is_needed(context: &Context) -> bool {
    context.layout.hardware_lanes.is_some() && !is_layout_known(context)
}

/// The expected range of hardware subgroup sizes, if the shader has the check.
fn get_expected_sizes(context: &Context) -> Option<(u32, u32)> {
    context.target.planned_subgroup_sizes().filter(|_| is_needed(context))
}

/// The message of fault number 0, if the shader has the check.
pub fn get_fault_message(context: &Context) -> Option<String> {
    let (smallest, largest) = get_expected_sizes(context)?;
    Some(format!(
        "the shader requires hardware subgroups of {smallest} to {largest} lanes whose ids follow the invocation index, \
         and the driver used another layout; the webgpu profile does not use hardware subgroups"
    ))
}

pub fn run(body: Body, context: &Context) -> Result<Body> {
    let ((smallest, largest), lanes) =
        get_expected_sizes(context).zip(context.layout.hardware_lanes).expect("the pass runs only with hardware lanes");
    let b = Builder::replacing(&body);
    rewriter::copy_body(&b, &body);
    let size = Builtin::HardwareSubgroupSize.read(&b);
    let is_wrong_size = (size - i64::from(smallest)).cmp_ugt(i64::from(largest - smallest));
    let lane_difference = Builtin::HardwareLane.read(&b) ^ Builtin::LocalIndex.read(&b);
    let is_wrong_lane = (lane_difference % i64::from(lanes)).cmp_ne(0);
    b.when(is_wrong_size | is_wrong_lane, || report_fault(b.i32(!FAULT_NUMBER)));
    b.finish(&[])
}
