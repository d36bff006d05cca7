//! Chooses the [`WorkgroupLayout`] for a software adapter.
//!
//! Such an adapter has a fixed cost for each SIMD vector of invocations that it starts or resumes after a barrier, and
//! for each loop iteration. Running more threads in each invocation amortizes it. These passes only set the layout,
//! which `coarsen` then applies.

use super::privatize_atomics::has_privatizable_buffer;
use crate::analysis::uniformity::Scope;
use crate::diagnostic::Result;
use crate::ir::views::AccessOp;
use crate::ir::{Body, Op, OpKind};
use crate::passes::matrices::{has_matrices, has_shuffle_pattern};
use crate::shader::builtin::is_thread_id;
use crate::shader::layout::WorkgroupLayout;
use crate::shader::legalize::coarsen::phases::split_at_barriers;
use crate::shader::legalize::coarsen::thread_ids::Division;
use crate::shader::uniformity::analyze_uniformity;
use crate::shader::{BufferLocation, Context, buffer_of, element_of};

const PREFERRED_COARSENING_FACTOR: u32 = 4;
/// A larger body is not replicated.
const MAX_BODY_VALUES: usize = 256;
/// A body with more storage accesses is replicated only if its threads can share a loop.
const MAX_STORAGE_ACCESSES: usize = 4;
/// The SIMD width that is assumed if the adapter reports no subgroup size.
const DEFAULT_SIMD_WIDTH: u32 = 8;

/// Raises the coarsening factor of a short kernel.
pub fn choose_coarsening(body: Body, context: &mut Context) -> Result<Body> {
    let multiplier = PREFERRED_COARSENING_FACTOR / context.layout.coarsening_factor;
    let simd_width = context.target.subgroup_sizes.map_or(DEFAULT_SIMD_WIDTH, |(_, largest)| largest);
    if multiplier >= 2
        && context.layout.invocations.is_multiple_of(multiplier * simd_width)
        && is_coarsening_profitable(&body, context)
    {
        context.layout.invocations /= multiplier;
        context.layout.coarsening_factor *= multiplier;
    }
    Ok(body)
}

fn is_coarsening_profitable(body: &Body, context: &Context) -> bool {
    if body.values.len() > MAX_BODY_VALUES || has_matrices(body) {
        return false;
    }
    let uniformity = analyze_uniformity(body, context);
    let has_hardware_subgroups = context.layout.hardware_lanes.is_some();
    let is_shared_loop = |op: &Op| op.kind == OpKind::For && uniformity.is_uniform(op, Scope::Workgroup);
    !body.block.any(&|op| uniformity.has_divergent_collective(op, has_hardware_subgroups))
        && (count_storage_accesses(body, context) <= MAX_STORAGE_ACCESSES || body.block.ops.iter().any(is_shared_loop))
}

fn count_storage_accesses(body: &Body, context: &Context) -> usize {
    let is_storage = |op: &Op| matches!(context.get_location(buffer_of(&body.values, op)), BufferLocation::Storage(_));
    let max_access_bytes = if context.target.cost_model().prefers_i64_pairs { 8 } else { 16 };
    let mut count = 0;
    body.block.walk(&mut |op| {
        if let Some(access) = AccessOp::try_new(op).filter(|_| is_storage(op)) {
            let element_bytes = element_of(body, op).bytes().unwrap_or(1) as usize;
            count += (element_bytes * access.element_count()).div_ceil(max_access_bytes);
        }
    });
    count
}

/// If the invocations fill whole SIMD vectors, chooses whether one vector runs them all in a loop, and whether each
/// invocation runs adjacent threads.
pub fn choose_simd_layout(body: Body, context: &mut Context) -> Result<Body> {
    let layout = context.layout;
    let simd_width = context.target.cost_model().simd_width;
    let Some(simd_width) = simd_width.filter(|&width| layout.invocations.is_multiple_of(width)) else {
        return Ok(body);
    };
    let invocations = if should_serialize(&body, context) { simd_width } else { layout.invocations };
    let threads_per_subgroup = layout.threads_per_subgroup(context.key.launch_config.subgroup_size);
    let alignment = threads_per_subgroup * layout.hardware_lanes.unwrap_or(simd_width);
    context.layout = WorkgroupLayout {
        invocations,
        serial_trip_count: layout.invocations / invocations,
        vector_lanes: Some(simd_width),
        has_adjacent_threads: threads_per_subgroup > 1 && allows_adjacent_threads(&body, alignment.into()),
        ..layout
    };
    Ok(body)
}

/// A loop for each phase between barriers is no faster than the adapter's own scheduling. It is chosen only if it
/// enables `privatize-atomics`.
fn should_serialize(body: &Body, context: &Context) -> bool {
    // Private memory would carry over from one iteration to the next. One such buffer holds only the first fault.
    let buffers = context.buffers.borrow();
    let private_count =
        buffers.iter().filter(|buffer| matches!(buffer.location, BufferLocation::Private { .. })).count();
    private_count == 1
        && !has_matrices(body)
        && split_at_barriers(body).is_some_and(|phases| phases.len() == 1 || has_privatizable_buffer(body, context))
}

/// With adjacent threads, a row index is uniform in a SIMD vector only if the row length is a multiple of `alignment`.
/// Matrix fragments require the strided order.
fn allows_adjacent_threads(body: &Body, alignment: i64) -> bool {
    let mut is_id = vec![false; body.values.len()];
    body.block.walk(&mut |op| op.results.iter().for_each(|result| is_id[result.index()] = is_thread_id(op)));
    !body.block.any(&|op| match op.operands[..] {
        [lhs, rhs] if is_id[lhs.index()] => {
            let division = body.values.constant(rhs).and_then(|rhs| Division::recognize(op.kind, rhs as i64));
            division.is_some_and(|division| division.divisor % alignment != 0)
        }
        _ => has_shuffle_pattern(op),
    })
}
