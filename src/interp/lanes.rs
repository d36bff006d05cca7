//! Core IR's shuffles and reductions among the lanes of one subgroup.

use super::code::TrapOp;
use crate::ir::OpKind;
use crate::ir::views::ReduceLanesOp;

/// An active lane and its operands.
#[derive(Clone, Copy)]
pub struct Lane {
    pub id: u32,
    pub value: u64,
    /// Unused in a reduction.
    pub offset: u64,
}

/// The lane that a shuffle reads.
fn get_source_lane(trap: &TrapOp, subgroup_size: u32, lane: Lane) -> u32 {
    let source = match trap.function {
        Some((function, format)) => function(lane.id.into(), lane.offset, 0, format, format),
        None => lane.offset,
    };
    source as u32 % subgroup_size
}

/// The active lanes whose values a reduction combines with that of `lane`.
fn list_cluster<'l>(trap: &TrapOp, active: &'l [Lane], lane: Lane) -> impl Iterator<Item = &'l Lane> {
    let lane_mask = ReduceLanesOp::new(&trap.op).lane_mask() as u32;
    active.iter().filter(move |other| (other.id ^ lane.id) & !lane_mask == 0)
}

/// The lane that a shuffle reads, or the first of a reduction's cluster, and whether that lane is active.
pub fn find_source(trap: &TrapOp, subgroup_size: u32, active: &[Lane], lane: Lane) -> (u32, bool) {
    let source = match trap.op.kind {
        OpKind::ReadLane => get_source_lane(trap, subgroup_size, lane),
        _ => list_cluster(trap, active, lane).next().map_or(lane.id, |first| first.id),
    };
    (source, active.iter().any(|other| other.id == source))
}

/// The result of a collective op for `lane`, which is one of the `active` lanes.
pub fn compute_result(trap: &TrapOp, subgroup_size: u32, active: &[Lane], lane: Lane) -> u64 {
    if trap.op.kind != OpKind::ReadLane {
        return reduce_values(trap, list_cluster(trap, active, lane).map(|other| other.value));
    }
    let source = get_source_lane(trap, subgroup_size, lane);
    active.binary_search_by_key(&source, |other| other.id).map_or(lane.value, |index| active[index].value)
}

/// Combines `values`, of which there is at least one, from left to right.
pub fn reduce_values(trap: &TrapOp, values: impl Iterator<Item = u64>) -> u64 {
    let (function, format) = trap.function.expect("a reduction has a combiner");
    values.reduce(|partial, value| function(partial, value, 0, format, format)).expect("one lane is active")
}
