//! Moves each collective op to a point that every thread of its scope reaches.
//!
//! A branch that contains one, and whose condition may differ within the scope, is if-converted: every thread executes
//! both arms, and only the active threads have side effects. Such a loop runs for as long as any thread is active.

use crate::analysis::uniformity::{Scope, Uniformity, contains_collective, is_speculatable};
use crate::diagnostic::Result;
use crate::ir::keywords::Combiner;
use crate::ir::views::{AccessOp, ForOp, IfOp, ReduceLanesOp, WhileOp};
use crate::ir::{Block, Body, Builder, Op, OpKind, Type, Value, ValueRef, ValueRefs};
use crate::passes::rewriter::{Pass, Rewriter};
use crate::passes::to_core::arithmetic::identity;
use crate::passes::to_core::subgroups::{ALL_LANES, reduce_lanes};
use crate::shader::uniformity::analyze_uniformity;
use crate::shader::{Context, buffer_of};

struct Predication<'a> {
    context: &'a Context<'a>,
    uniformity: Uniformity,
}

pub fn run(body: Body, context: &Context) -> Result<Body> {
    if !body.block.ops.iter().any(|op| !op.regions.is_empty() && contains_collective(op)) {
        return Ok(body);
    }
    let uniformity = analyze_uniformity(&body, context);
    if !body.block.any(&|op| uniformity.has_divergent_collective(op, context.layout.hardware_lanes.is_some())) {
        return Ok(body);
    }
    let b = Builder::replacing(&body);
    let pass = Predication { context, uniformity };
    let r = Rewriter::new(&b, &body.values, &pass);
    b.finish(&pass.predicate_block(&r, &body.block, &r.parameters(&body.block.args), b.bool(true)))
}

/// The unsigned maximum of `value` over the threads of `scope`.
fn reduce_max(scope: Scope, value: ValueRef<'_>) -> ValueRef<'_> {
    match scope {
        Scope::Workgroup => value.b.emit(OpKind::BlockMax, &[value], &[Type::I32], [])[0],
        Scope::Subgroup => reduce_lanes(Combiner::MaxUI, value, ALL_LANES),
    }
}

fn select_each<'b>(condition: ValueRef<'b>, if_true: &[ValueRef<'b>], if_false: &[ValueRef<'b>]) -> ValueRefs<'b> {
    if_true.iter().zip(if_false).map(|(&if_true, &if_false)| condition.select(if_true, if_false)).collect()
}

impl Predication<'_> {
    /// Rewrites a block that every thread executes, so that it has side effects only where `is_active` is true.
    fn predicate_block<'b>(
        &self,
        r: &Rewriter<'b>,
        block: &Block,
        args: &[ValueRef<'b>],
        is_active: ValueRef<'b>,
    ) -> ValueRefs<'b> {
        r.bind(&block.args, args);
        let needs_guard = |op: &Op| !is_speculatable(op) && !contains_collective(op);
        let is_scratch_access =
            |op: &Op| AccessOp::matches(op) && self.context.buffers.borrow()[buffer_of(r.old, op)].is_scratch;
        // `fit-workgroup-memory` may insert a barrier between an access to scratch and any other access.
        let can_share_guard = |first: &Op, second: &Op| {
            needs_guard(first) && needs_guard(second) && first.any(&is_scratch_access) == second.any(&is_scratch_access)
        };
        for ops in block.body().chunk_by(can_share_guard) {
            let first = &ops[0];
            if is_speculatable(first) {
                r.ops(ops);
                continue;
            }
            r.b.span.set(first.span);
            let results: Vec<Value> = ops.iter().flat_map(|op| op.results.iter().copied()).collect();
            let replacements = if contains_collective(first) {
                self.predicate_collective(r, first, is_active)
            } else {
                r.b.only_if(is_active, &r.part_types(&results), || {
                    r.ops(ops);
                    r.lookup_all(&results)
                })
            };
            r.bind(&results, &replacements);
        }
        r.lookup_all(block.yielded())
    }

    fn predicate_collective<'b>(&self, r: &Rewriter<'b>, op: &Op, is_active: ValueRef<'b>) -> ValueRefs<'b> {
        let scope = Scope::of(op, self.context.layout.hardware_lanes.is_some());
        match op.kind {
            OpKind::If => self.predicate_if(r, IfOp::new(op), scope, is_active),
            OpKind::For => self.predicate_for(r, ForOp::new(op), scope, is_active),
            OpKind::While => self.predicate_while(r, WhileOp::new(op), scope, is_active),
            OpKind::LoadMatrix | OpKind::StoreMatrix => {
                r.b.only_if(is_active, &r.part_types(&op.results), || r.copy(op))
            }
            OpKind::ReduceLanes => {
                // Inactive lanes contribute the identity.
                let reduce = ReduceLanesOp::new(op);
                let value = r.lookup_single(reduce.value());
                let contribution = is_active.select(value, identity(reduce.combiner(), value));
                reduce_lanes(reduce.combiner(), contribution, reduce.lane_mask()).into_list()
            }
            OpKind::Barrier if !is_true(is_active) => {
                // If threads can skip a `gpu.all_reduce`, it may read scratch that no thread has written.
                self.context.buffers.borrow_mut().iter_mut().for_each(|buffer| buffer.is_written_before_read = false);
                r.copy(op)
            }
            _ => r.copy(op),
        }
    }

    fn predicate_if<'b>(&self, r: &Rewriter<'b>, op: IfOp, scope: Scope, is_active: ValueRef<'b>) -> ValueRefs<'b> {
        let condition = r.lookup_single(op.condition());
        let build_arm = |block, is_active| self.predicate_block(r, block, &[], is_active);
        if self.uniformity.is_uniform(&op, scope) {
            let build_then = || build_arm(op.then_block(), is_active);
            return r.b.if_else(condition, build_then, || build_arm(op.else_block(), is_active));
        }
        let then_results = build_arm(op.then_block(), is_active & condition);
        let else_results = build_arm(op.else_block(), is_active & !condition);
        select_each(condition, &then_results, &else_results)
    }

    fn predicate_for<'b>(&self, r: &Rewriter<'b>, op: ForOp, scope: Scope, is_active: ValueRef<'b>) -> ValueRefs<'b> {
        let b = r.b;
        let bounds @ [lower, upper, step] = op.bounds().map(|bound| r.lookup_single(bound));
        let inits = r.lookup_all(op.inits());
        let build_body = |induction_variable, carried: &[ValueRef<'b>], is_active| {
            self.predicate_block(r, op.body(), &[&[induction_variable], carried].concat(), is_active)
        };
        // A step that only inactive threads compute could be 0.
        if self.uniformity.is_uniform(&op, scope) && (is_true(is_active) || step.as_constant().is_some()) {
            return b
                .for_loop(bounds, op.is_unsigned(), &inits, |index, carried| build_body(index, carried, is_active));
        }
        let is_entered = is_active & if op.is_unsigned() { lower.cmp_ult(upper) } else { lower.cmp_lt(upper) };
        let mut trip_count = is_entered.select((upper - lower).apply(OpKind::CeilDivUI, step), 0);
        if trip_count.bits() > 32 {
            trip_count = trip_count.min_unsigned(i64::from(u32::MAX));
        }
        let trip_count = trip_count.zext(&Type::I32);
        b.for_loop([b.i32(0), reduce_max(scope, trip_count), b.i32(1)], true, &inits, |iteration, carried| {
            let induction_variable = iteration.zext(&lower.ty()) * step + lower;
            let is_active = iteration.cmp_ult(trip_count);
            select_each(is_active, &build_body(induction_variable, carried, is_active), carried)
        })
    }

    fn predicate_while<'b>(
        &self,
        r: &Rewriter<'b>,
        op: WhileOp,
        scope: Scope,
        is_active: ValueRef<'b>,
    ) -> ValueRefs<'b> {
        let inits = r.lookup_all(op.inits());
        if self.uniformity.is_uniform(&op, scope) && is_true(is_active) {
            let build_before = |carried: &[ValueRef<'b>]| {
                let mut yielded = self.predicate_block(r, op.before(), carried, is_active);
                (yielded.remove(0), yielded)
            };
            return r.b.while_loop(&inits, build_before, |args| self.predicate_block(r, op.after(), args, is_active));
        }
        // The state is whether the thread is still active, its results so far, and the original loop-carried values.
        let build_before = |state: &[ValueRef<'b>]| {
            let was_active = state[0];
            let (results, carried) = state[1..].split_at(op.results.len());
            let yielded = self.predicate_block(r, op.before(), carried, was_active);
            let is_active = was_active & yielded[0];
            let is_any_active = reduce_max(scope, is_active.zext(&Type::I32)).cmp_ne(0);
            let mut forwarded = select_each(was_active, &yielded[1..], results);
            forwarded.insert(0, is_active);
            (is_any_active, forwarded)
        };
        let build_after = |forwarded: &[ValueRef<'b>]| {
            let carried = self.predicate_block(r, op.after(), &forwarded[1..], forwarded[0]);
            [forwarded, &carried].concat().into()
        };
        let initial_state = [&[is_active], &r.poison(&op.results)[..], &inits].concat();
        r.b.while_loop(&initial_state, build_before, build_after)[1..].into()
    }
}

fn is_true(condition: ValueRef) -> bool {
    condition.as_constant() == Some(1)
}

/// `predicate_block` handles the ops that change, so the rewriter only copies.
impl Pass for Predication<'_> {
    fn rewrite<'b>(&'b self, _: &Rewriter<'b>, _: &Op) -> Option<ValueRefs<'b>> {
        None
    }
}
