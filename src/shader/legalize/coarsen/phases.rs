//! Splits a body at its barriers, so that each part can run in a loop over the threads.

use crate::analysis::uniformity::{is_speculatable, synchronizes_workgroup};
use crate::ir::{Body, Op, OpKind};

/// Each phase repeats the arithmetic of all earlier ones until dead code is removed, so the cost is quadratic.
const MAX_PHASES: usize = 8;

/// The ops between two barriers.
pub struct Phase<'a> {
    /// Earlier ops that depend only on ids and parameters. Recomputing them avoids state that outlives a phase.
    pub recomputed_ops: Vec<&'a Op>,
    pub ops: &'a [Op],
}

/// Returns `None` if a barrier is inside a branch or loop, or if a value that cannot be recomputed is live across one.
pub fn split_at_barriers(body: &Body) -> Option<Vec<Phase<'_>>> {
    let (mut phases, mut recomputed_ops) = (Vec::new(), Vec::new());
    let mut is_unavailable = vec![false; body.values.len()];
    let uses_any = |op: &Op, is_member: &[bool]| op.operands.iter().any(|operand| is_member[operand.index()]);
    for ops in body.block.body().split(|op| op.kind == OpKind::Barrier) {
        let prevents_split = |op: &Op| synchronizes_workgroup(op) || uses_any(op, &is_unavailable);
        if phases.len() == MAX_PHASES || ops.iter().any(|op| op.any(&prevents_split)) {
            return None;
        }
        phases.push(Phase { recomputed_ops: recomputed_ops.clone(), ops });
        for op in ops {
            let is_pure = is_speculatable(op) || matches!(op.kind, OpKind::Constant | OpKind::Poison);
            if is_pure && !uses_any(op, &is_unavailable) {
                recomputed_ops.push(op);
            } else {
                op.results.iter().for_each(|result| is_unavailable[result.index()] = true);
            }
        }
    }
    Some(phases)
}
