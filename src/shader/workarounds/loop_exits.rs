//! Works around old versions of llvmpipe, which miscompile values that leave a divergent loop.
//!
//! The driver masks its writes to loop-carried variables only. Any other value is recomputed for all lanes in each
//! iteration, so a lane that exits early reads the result of a later iteration. After this pass, a loop's exit test
//! comes first in its body, and only loop-carried variables are live at the exit.

use crate::analysis::uniformity::contains_collective;
use crate::diagnostic::Result;
use crate::ir::views::WhileOp;
use crate::ir::{Body, Op, OpKind, ValueRef, ValueRefs};
use crate::passes::rewriter::{self, Pass, Rewriter};
use crate::shader::Context;

struct LoopExits;

pub fn run(body: Body, _: &Context) -> Result<Body> {
    rewriter::run_if(may_diverge, &LoopExits, body)
}

/// An `scf.for` already has the safe form, and a loop that contains a collective op is uniform.
fn may_diverge(op: &Op) -> bool {
    op.kind == OpKind::While && !contains_collective(op)
}

impl Pass for LoopExits {
    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        if !may_diverge(op) {
            return None;
        }
        let op = WhileOp::new(op);
        // The new loop carries the last condition, the results, and the old loop's variables.
        let result_range = 1..1 + op.results.len();
        let zeros: ValueRefs = r.part_types(&op.results).iter().map(|ty| r.b.number(ty, 0)).collect();
        let inits = [&[r.b.bool(true)], &zeros[..], &r.lookup_all(op.inits())].concat();
        let run_iteration = |state: &[ValueRef<'b>]| {
            let carried = &state[result_range.end..];
            let mut next_state = r.block(op.before(), carried);
            let next_carried = r.b.if_else(next_state[0], || r.block(op.after(), &next_state[1..]), || carried.into());
            next_state.extend(next_carried);
            next_state
        };
        let final_state = r.b.while_loop(&inits, |state| (state[0], state.into()), run_iteration);
        Some(final_state[result_range].into())
    }
}
