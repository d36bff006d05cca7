//! Gives each long loop a second, per-lane induction variable for its exit test.
//!
//! lavapipe reads a uniform value from the first active lane. If the exit test depends on one, each iteration waits
//! about 45 cycles for the previous iteration's execution mask.

use crate::analysis::uniformity::contains_collective;
use crate::diagnostic::Result;
use crate::ir::eval::sign_extend;
use crate::ir::views::ForOp;
use crate::ir::{Body, Op, ValueRefs, Values};
use crate::passes::matrices::has_matrices;
use crate::passes::rewriter::{self, Pass, Rewriter};
use crate::shader::legalize::for_to_while::lower_loop;
use crate::shader::{Builtin, Context, opaque_zero};

/// Drivers unroll a loop with a constant trip count up to this.
const MAX_UNROLLED_TRIP_COUNT: i64 = 32;

struct PerLaneInduction;

pub fn run(body: Body, _: &Context) -> Result<Body> {
    if !body.block.any(&|op| is_candidate(&body.values, op)) || has_matrices(&body) {
        return Ok(body);
    }
    rewriter::run(&PerLaneInduction, &body)
}

/// A loop with a collective op must stay uniform.
fn is_candidate(values: &Values, op: &Op) -> bool {
    ForOp::try_new(op).is_some_and(|for_op| !is_unrolled(values, for_op) && !contains_collective(op))
}

fn is_unrolled(values: &Values, op: ForOp) -> bool {
    let get_constant = |bound| Some(sign_extend(values.constant(bound)?, values[bound].bits()?));
    let [Some(lower), Some(upper), Some(step)] = op.bounds().map(get_constant) else { return false };
    upper.saturating_sub(lower) / step.max(1) <= MAX_UNROLLED_TRIP_COUNT
}

impl Pass for PerLaneInduction {
    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        let for_op = is_candidate(r.old, op).then(|| ForOp::new(op))?;
        let lower = r.lookup_single(for_op.lower());
        let divergent_zero = Builtin::LocalIndex.read(r.b) & opaque_zero(r.b);
        Some(lower_loop(r, for_op, Some(lower + divergent_zero.zext(&lower.ty()))))
    }
}
