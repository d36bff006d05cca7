//! Unrolls counted loops that store adjacent narrow elements, so that `vectorize-memory-access` merges the stores into
//! words, which need no atomics.

use rustc_hash::FxHashMap;

use super::byte_stores::is_partial_word_store;
use crate::analysis::linear::LinearForms;
use crate::analysis::ranges::Ranges;
use crate::diagnostic::Result;
use crate::ir::views::{AccessOp, ForOp};
use crate::ir::{Body, Op, Type, ValueRef, ValueRefs};
use crate::passes::rewriter::{self, Pass, Rewriter};
use crate::shader::Context;
use crate::shader::builtin::analyze_ranges;
use crate::shader::legalize::faults::can_fault;

/// The number of iterations that become one, best first.
const UNROLL_FACTORS: [i64; 3] = [16, 8, 4];
const MAX_UNROLLED_OPS: i64 = 512;

#[derive(Clone, Copy)]
struct Unrolling {
    trip_count: i64,
    factor: i64,
}

struct UnrollLoops {
    loops: FxHashMap<*const Op, Unrolling>,
}

pub fn run(body: Body, context: &Context) -> Result<Body> {
    // Stores with separate bounds checks are not merged.
    let is_mergeable = |op: &&Op| is_partial_word_store(&body.values, op, context) && !can_fault(&body.values, op);
    let mut stores_by_loop = Vec::new();
    body.block.walk(&mut |op| {
        if let Some(for_op) = ForOp::try_new(op).filter(|for_op| body.values[for_op.lower()] == Type::I32)
            && for_op.body().ops.iter().all(|inner| inner.regions.is_empty())
        {
            stores_by_loop.extend(for_op.body().ops.iter().filter(is_mergeable).map(|store| (op, store)));
        }
    });
    if stores_by_loop.is_empty() {
        return Ok(body);
    }
    let (forms, ranges) = (LinearForms::new(&body), analyze_ranges(&body, context));
    let plan_loop = |(op, store): (&Op, &Op)| {
        let for_op = ForOp::new(op);
        let is_adjacent = body.values.constant(for_op.step()) == Some(1)
            && forms.of(AccessOp::new(store).index()).terms.contains(&(for_op.induction_variable(), 1));
        let trip_count = find_trip_count(for_op, &forms, &ranges).filter(|_| is_adjacent)?;
        let op_count = for_op.body().ops.len() as i64;
        let is_suitable = |factor: &i64| trip_count % factor == 0 && factor * op_count <= MAX_UNROLLED_OPS;
        Some((std::ptr::from_ref(op), Unrolling { trip_count, factor: UNROLL_FACTORS.into_iter().find(is_suitable)? }))
    };
    let loops = stores_by_loop.into_iter().filter_map(plan_loop).collect();
    rewriter::run(&UnrollLoops { loops }, &body)
}

/// The difference of the loop's bounds, if it is a positive constant and neither bound wraps.
fn find_trip_count(op: ForOp, forms: &LinearForms, ranges: &Ranges) -> Option<i64> {
    let [lower, upper] = [op.lower(), op.upper()].map(|bound| forms.of(bound));
    let trip_count = i64::from(upper.constant.wrapping_sub(lower.constant));
    let (min_lower, max_lower) = ranges.of(op.lower()).get_bounds();
    let cannot_wrap = min_lower >= 0 && max_lower + trip_count <= i32::MAX.into();
    (lower.terms == upper.terms && trip_count > 0 && cannot_wrap).then_some(trip_count)
}

impl Pass for UnrollLoops {
    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        let Unrolling { trip_count, factor } = *self.loops.get(&std::ptr::from_ref(op))?;
        let op = ForOp::new(op);
        let ([lower, upper, step], inits) = (op.bounds().map(|bound| r.lookup_single(bound)), r.lookup_all(op.inits()));
        let emit_iterations = |first: ValueRef<'b>, carried: &[ValueRef<'b>]| {
            let emit_iteration =
                |carried: ValueRefs<'b>, offset: i64| r.block(op.body(), &[&[first + offset], &carried[..]].concat());
            (0..factor).fold(carried.into(), emit_iteration)
        };
        Some(if trip_count == factor {
            emit_iterations(lower, &inits)
        } else {
            r.b.for_loop([lower, upper, step.const_like(factor)], op.is_unsigned(), &inits, emit_iterations)
        })
    }
}
