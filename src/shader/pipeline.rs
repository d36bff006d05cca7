//! The tables of passes from core IR to legal IR.

use super::legalize::*;
use super::optimize::*;
use super::software::*;
use super::workarounds::*;
use super::{Context, FaultSite, specialize};
use crate::diagnostic::Result;
use crate::ir::stage::Stage::{Core, Legal};
use crate::ir::stage::{CoreStage, LegalStage};
use crate::ir::{Body, OpKind};
use crate::passes::dce;
use crate::passes::manager::{EntryPass, PassInfo, Pipeline};

/// A row for a pass whose `run` only reads the context, or changes its cells.
macro_rules! pass {
    ($name:literal, $stage:expr, $module:ident) => {
        PassInfo::new($name, $stage, |body, context: &mut Context| $module::run(body, context))
    };
}

/// The same for a pass that also runs on each helper function.
macro_rules! function_pass {
    ($name:literal, $stage:expr, $module:ident) => {
        PassInfo::new($name, $stage, |body, context: &mut Context| context.run_on_functions(body, $module::run))
    };
}

/// Runs once for each specialization key.
pub const SPECIALIZE: EntryPass<CoreStage> = EntryPass::new("specialize");
/// Runs, with the rest of the pipeline, once for each set of facts about a launch.
pub const NARROW_INDICES: EntryPass<CoreStage> = EntryPass::new("narrow-indices");

impl<'a> Context<'a> {
    pub const PIPELINE: Pipeline<'a, Self, CoreStage, LegalStage> = Pipeline::new(&[
        pass!("remove-trailing-barriers", Core, trailing_barriers),
        pass!("prefetch-with-loads", Core, prefetch)
            .enable_if(|context| context.target.cost_model().prefetches_with_loads),
        pass!("remove-prefetches", Core, remove_prefetches),
        pass!("partition-clusters", Core, clusters).enable_if(|context| context.layout.block_count() > 1),
        pass!("lower-matrices", Core, matrices),
        pass!("match-subgroup-reductions", Core, subgroup_reductions),
        pass!("unroll-byte-loops", Core, unroll_byte_loops),
        pass!("vectorize-memory-access", Core, vectorize),
        pass!("simplify-vector-checks", Core, simplify_checks),
        pass!("hoist-bounds-checks", Core, hoist_checks)
            .enable_if(|context| !context.target.cost_model().prefers_coarsening),
        pass!("mark-coherent-buffers", Core, coherence),
        PassInfo::new("lower-faults-and-printf", Core, lower_faults),
        pass!("speculate-loads", Core, speculate_loads).enable_if(|context| !context.target.is_software),
        pass!("coarsen-byte-stores", Core, byte_stores)
            .enable_if(|context| !context.target.cost_model().prefers_coarsening),
        PassInfo::new("choose-coarsening", Core, coarsening::choose_coarsening)
            .enable_if(|context| context.target.cost_model().prefers_coarsening),
        pass!("predicate-divergent-collectives", Core, predicate_collectives),
        pass!("prove-workgroup-initialization", Core, initialization),
        pass!("emulate-subgroups", Core, emulate_subgroups)
            .enable_if(|context| context.layout.hardware_lanes.is_none()),
        PassInfo::new("choose-simd-layout", Core, coarsening::choose_simd_layout)
            .enable_if(|context| context.target.cost_model().simd_width.is_some()),
        // A software adapter runs its scans and ballots one lane at a time.
        pass!("match-subgroup-scans", Core, subgroup_scans)
            .enable_if(|context| context.layout.hardware_lanes.is_some() && !context.target.is_software),
        pass!("coarsen", Core, coarsen).enable_if(|context| context.layout.group_size().is_some()),
        pass!("fold-thread-id-ranges", Core, thread_id_ranges)
            .enable_if(|context| context.layout.coarsening_factor > 1),
        pass!("privatize-atomics", Core, privatize_atomics)
            .enable_if(|context| context.layout.vector_lanes == Some(context.layout.invocations)),
        pass!("vectorize-adjacent-threads", Core, vectorize).enable_if(|context| context.layout.has_adjacent_threads),
        pass!("check-subgroup-layout", Core, lane_check).enable_if(lane_check::is_needed),
        pass!("lower-block-max", Core, block_max),
        pass!("fit-workgroup-memory", Core, workgroup_memory),
        pass!("emulate-atomics", Core, atomics),
        function_pass!("promote-f16", Core, promote_f16),
        function_pass!("expand-math", Core, math),
        function_pass!("emulate-f64", Core, emulate_f64).enable_if(|context| !context.target.f64),
        function_pass!("round-division", Core, division)
            .enable_if(|context| !context.target.quirks().has_exact_division),
        function_pass!("preserve-special-floats", Core, ieee),
        function_pass!("fuse-multiply-add", Core, fuse),
        function_pass!("prevent-reassociation", Core, grouping),
        pass!("legalize-memory-access", Core, memory_access),
        pass!("guard-private-stores", Core, private_stores)
            .enable_if(|context| context.target.quirks().crashes_on_dynamic_private_stores),
        function_pass!("mask-loop-exits", Core, loop_exits)
            .enable_if(|context| context.target.quirks().miscompiles_divergent_loop_exits),
        function_pass!("add-per-lane-induction", Core, per_lane_induction)
            .enable_if(|context| context.target.cost_model().simd_width.is_some()),
        function_pass!("lower-for-to-while", Core, for_to_while),
        function_pass!("legalize-integers", Core, integers),
        function_pass!("emulate-i64", Legal, emulate_i64),
        function_pass!("opaque-i64-constants", Legal, opaque_i64_constants)
            .enable_if(|context| context.target.quirks().crashes_on_constant_i64_masks),
        pass!("clamp-constant-indices", Legal, constant_indices),
        pass!("add-storage-fences", Legal, fences),
        PassInfo::new("dce", Legal, remove_dead_code),
        PassInfo::new("zero-workgroup-memory", Legal, zero_workgroup_memory),
    ]);
}

pub fn list_pass_names() -> impl Iterator<Item = &'static str> {
    [SPECIALIZE.name, NARROW_INDICES.name].into_iter().chain(Context::PIPELINE.list_names())
}

fn lower_faults(mut body: Body, context: &mut Context) -> Result<Body> {
    context.is_finite = !body.block.any(&|op| op.kind == OpKind::While);
    let lane_site = lane_check::get_fault_message(context).map(|message| FaultSite { span: context.span, message });
    (body, context.sites, context.prints) = faults::run(&body, context, lane_site)?;
    Ok(body)
}

/// Also removes the parameters that are unused.
fn remove_dead_code(mut body: Body, context: &mut Context) -> Result<Body> {
    dce::remove_dead(&mut body);
    context.helpers.functions.get_mut().iter_mut().for_each(|function| dce::remove_dead(&mut function.body));
    context.parameters = specialize::drop_unused(&mut body, &context.parameters);
    Ok(body)
}

fn zero_workgroup_memory(mut body: Body, context: &mut Context) -> Result<Body> {
    (body, context.zero_init_ops) = zero_init::run(body, context)?;
    Ok(body)
}
