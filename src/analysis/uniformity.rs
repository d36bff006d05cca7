//! Finds the values that are equal in all threads of a workgroup, or of a subgroup.
//!
//! At workgroup scope it must be no more precise than WGSL's uniformity analysis, which decides where a barrier is
//! valid. It describes the body as `predicate-divergent-collectives` leaves it.

use super::flow::{get_control_operands, mark_reachable, visit_flows};
use crate::ir::keywords::ShuffleMode;
use crate::ir::table::Class;
use crate::ir::views::{ForOp, ReadLaneOp, ReduceLanesOp};
use crate::ir::{Block, Body, Op, OpKind, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Workgroup,
    Subgroup,
}

impl Scope {
    /// The threads that must all reach `op`, which is or contains a collective op.
    /// Without hardware subgroups, subgroup ops are emulated with workgroup barriers.
    pub fn of(op: &Op, has_hardware_subgroups: bool) -> Self {
        if has_hardware_subgroups && !op.any(&synchronizes_workgroup) { Self::Subgroup } else { Self::Workgroup }
    }
}

pub fn synchronizes_workgroup(op: &Op) -> bool {
    matches!(op.kind, OpKind::Barrier | OpKind::BlockMax)
}

/// Whether `op` is a collective op, or has one in a region.
pub fn contains_collective(op: &Op) -> bool {
    op.any(&|op| op.kind.class() == Class::Collective)
}

/// Whether inactive threads may execute `op` too.
pub fn is_speculatable(op: &Op) -> bool {
    op.kind.class() == Class::Elementwise || op.kind == OpKind::Builtin
}

/// The facts about a body's inputs that the analysis starts from.
pub struct UniformityInputs<'a> {
    pub subgroup_size: u32,
    /// The values that are the thread's linear index in its workgroup.
    pub thread_ids: &'a [Value],
    /// Whether a load returns the same value in all threads that pass it the same address.
    pub reads_constant_memory: &'a dyn Fn(&Op) -> bool,
}

/// For each scope, indexed by value: whether the value may differ between the threads of that scope.
pub struct Uniformity([Vec<bool>; 2]);

impl Uniformity {
    pub fn new(body: &Body, inputs: &UniformityInputs) -> Self {
        Self([Scope::Workgroup, Scope::Subgroup].map(|scope| find_divergent_values(body, inputs, scope)))
    }

    /// Whether all threads of `scope` take the same path through the regions of `op`.
    pub fn is_uniform(&self, op: &Op, scope: Scope) -> bool {
        get_control_operands(op).iter().all(|operand| !self.0[scope as usize][operand.index()])
    }

    /// Whether `op` is a branch or loop with a collective op that some threads of its scope may not reach.
    pub fn has_divergent_collective(&self, op: &Op, has_hardware_subgroups: bool) -> bool {
        !op.regions.is_empty() && contains_collective(op) && !self.is_uniform(op, Scope::of(op, has_hardware_subgroups))
    }
}

fn find_divergent_values(body: &Body, inputs: &UniformityInputs, scope: Scope) -> Vec<bool> {
    // An edge leads from a value to one that is divergent if it is.
    let (mut edges, mut sources) = (Vec::new(), Vec::new());
    // Each block, with the control operands of the ops around it.
    let mut worklist: Vec<(&Block, Vec<Value>)> = vec![(&body.block, Vec::new())];
    while let Some((block, guards)) = worklist.pop() {
        for op in block.body() {
            let list_defined = || op.results.iter().chain(op.blocks().flat_map(|block| &block.args)).copied();
            if let Some(operands) = get_divergence_operands(body, inputs, op, scope) {
                let guards = if is_executed_unconditionally(body, op) { &[][..] } else { &guards };
                for &cause in operands.iter().chain(guards) {
                    edges.extend(list_defined().map(|value| (cause, value)));
                }
            } else {
                sources.extend(list_defined());
            }
            visit_flows(op, |to, from| edges.push((from, to)));
            worklist.extend(op.blocks().map(|block| (block, [&guards, get_control_operands(op)].concat())));
        }
    }
    mark_reachable(body.values.len(), &edges, sources)
}

/// Whether inactive threads execute `op` in a predicated branch. A loop with a constant step keeps its bounds there.
fn is_executed_unconditionally(body: &Body, op: &Op) -> bool {
    let has_constant_step = ForOp::try_new(op).is_some_and(|for_op| body.values.constant(for_op.step()).is_some());
    is_speculatable(op) || has_constant_step && contains_collective(op)
}

/// The operands whose divergence makes the results of `op` divergent; `None` if they always are.
fn get_divergence_operands<'a>(
    body: &Body,
    inputs: &UniformityInputs,
    op: &'a Op,
    scope: Scope,
) -> Option<&'a [Value]> {
    match op.kind {
        _ if scope == Scope::Subgroup && is_subgroup_uniform(body, inputs, op) => Some(&[]),
        OpKind::ReadLane if scope == Scope::Subgroup && ReadLaneOp::new(op).mode() == ShuffleMode::Idx => {
            let offset = ReadLaneOp::new(op).offset();
            op.operands.iter().find(|&&operand| operand == offset).map(std::slice::from_ref)
        }
        OpKind::Atomic | OpKind::CompareExchange | OpKind::ReadLane | OpKind::ReduceLanes => None,
        OpKind::Builtin if inputs.thread_ids.contains(&op.result()) => None,
        OpKind::Load if !(inputs.reads_constant_memory)(op) => None,
        _ => Some(get_control_operands(op)),
    }
}

/// Whether `op` is a reduction over a whole subgroup, or divides the thread id by a multiple of the subgroup size.
fn is_subgroup_uniform(body: &Body, inputs: &UniformityInputs, op: &Op) -> bool {
    let subgroup_size = u64::from(inputs.subgroup_size);
    let get_thread_id_divisor = || match op.operands[..] {
        [lhs, rhs] if inputs.thread_ids.contains(&lhs) => body.values.constant(rhs),
        _ => None,
    };
    match op.kind {
        OpKind::ShrUI => {
            get_thread_id_divisor().is_some_and(|shift| (subgroup_size.ilog2().into()..32).contains(&shift))
        }
        OpKind::DivUI => {
            get_thread_id_divisor().is_some_and(|divisor| divisor > 0 && divisor.is_multiple_of(subgroup_size))
        }
        OpKind::ReduceLanes => !ReduceLanesOp::new(op).lane_mask() as u64 & (subgroup_size - 1) == 0,
        _ => false,
    }
}
