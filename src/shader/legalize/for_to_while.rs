//! Lowers each `scf.for` to an `scf.while` whose induction variable cannot overflow, so that it always terminates.

use std::cell::OnceCell;

use crate::analysis::ranges::Ranges;
use crate::diagnostic::Result;
use crate::ir::eval::mask;
use crate::ir::views::ForOp;
use crate::ir::{Body, Op, ValueRef, ValueRefs};
use crate::passes::rewriter::{self, Pass, Rewriter};
use crate::shader::Context;
use crate::shader::builtin::analyze_ranges;

struct ForToWhile<'a> {
    body: &'a Body,
    context: &'a Context<'a>,
    ranges: OnceCell<Ranges<'a>>,
}

pub fn run(body: Body, context: &Context) -> Result<Body> {
    if !body.block.any(&ForOp::matches) {
        return Ok(body);
    }
    rewriter::run(&ForToWhile { body: &body, context, ranges: OnceCell::new() }, &body)
}

impl Pass for ForToWhile<'_> {
    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        let op = ForOp::try_new(op)?;
        if op.is_unsigned() || !may_overflow(r, op) {
            return Some(lower_loop(r, op, None));
        }
        let ranges = self.ranges.get_or_init(|| analyze_ranges(self.body, self.context));
        let [min_lower, min_upper, min_step] = op.bounds().map(|bound| ranges.of(bound).get_bounds().0);
        if min_lower < 0 || min_step <= 0 {
            return Some(lower_loop(r, op, None));
        }
        // The sum of two non-negative signed integers does not overflow as an unsigned one.
        let [_, upper, step] = op.bounds().map(|bound| r.lookup_single(bound));
        let end = if min_upper < 0 { upper.max_signed(0) } else { upper };
        Some(build_while(r, op, None, &|index| index.cmp_ult(end), &|index| index + step))
    }
}

/// Whether adding the step to an index below the upper bound may overflow.
fn may_overflow(r: &Rewriter, op: ForOp) -> bool {
    let [lower, upper, step] = op.bounds().map(|bound| r.lookup_single(bound));
    match (upper.as_constant(), step.as_constant()) {
        (_, Some(1)) => false,
        (Some(upper), Some(step)) => upper.checked_add(step).is_none_or(|end| end > mask(lower.bits()) >> 1),
        _ => true,
    }
}

/// If `exit_test_start` is given, the exit test uses a second induction variable with that initial value,
/// which must equal the lower bound.
pub fn lower_loop<'b>(r: &Rewriter<'b>, op: ForOp, exit_test_start: Option<ValueRef<'b>>) -> ValueRefs<'b> {
    let ([_, upper, step], is_clamped) = (op.bounds().map(|bound| r.lookup_single(bound)), may_overflow(r, op));
    let is_in_range = |index: ValueRef<'b>| if op.is_unsigned() { index.cmp_ult(upper) } else { index.cmp_lt(upper) };
    let increment = |index: ValueRef<'b>| index + if is_clamped { (upper - index).min_unsigned(step) } else { step };
    build_while(r, op, exit_test_start, &is_in_range, &increment)
}

fn build_while<'b>(
    r: &Rewriter<'b>,
    op: ForOp,
    exit_test_start: Option<ValueRef<'b>>,
    is_in_range: &dyn Fn(ValueRef<'b>) -> ValueRef<'b>,
    increment: &dyn Fn(ValueRef<'b>) -> ValueRef<'b>,
) -> ValueRefs<'b> {
    // The state is the induction variables, then the loop-carried values.
    let mut inits: ValueRefs = exit_test_start.into_iter().chain([r.lookup_single(op.lower())]).collect();
    let index_count = inits.len();
    inits.extend(r.lookup_all(op.inits()));
    let build_before = |state: &[ValueRef<'b>]| (is_in_range(state[0]), state.into());
    let build_after = |state: &[ValueRef<'b>]| {
        let carried = r.block(op.body(), &state[index_count - 1..]);
        state[..index_count].iter().map(|&index| increment(index)).chain(carried).collect()
    };
    r.b.while_loop(&inits, build_before, build_after)[index_count..].into()
}
