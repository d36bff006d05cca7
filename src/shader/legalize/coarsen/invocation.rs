//! Replicates the body for each of an invocation's threads, op by op.
//!
//! The threads share a branch or loop if their control operands are the same values. They also share one that contains
//! a collective op, which `predicate-divergent-collectives` has made uniform.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::subgroup_ops::SubgroupOps;
use super::thread_ids::{Division, InvocationPosition, ThreadId, add_reassociated};
use crate::analysis::flow::get_control_operands;
use crate::analysis::uniformity::{Scope, contains_collective};
use crate::ir::views::{
    AccessOp, BallotLanesOp, BlockMaxOp, ForOp, IfOp, ReadLaneOp, ReduceLanesOp, ScanLanesOp, WhileOp,
};
use crate::ir::{Block, Builder, Op, OpKind, Type, Value, ValueRef, ValueRefs};
use crate::passes::address::Address;
use crate::passes::descriptor::all;
use crate::passes::rewriter::{Pass, Rewriter};
use crate::shader::builtin::is_thread_id;
use crate::shader::optimize::byte_stores::is_partial_word_store;
use crate::shader::{BufferLocation, Context, buffer_of};

/// Maps the index of each private buffer to that of one thread's copy.
type PrivateBuffers = RefCell<FxHashMap<usize, usize>>;

/// Rewrites ops for one of an invocation's threads.
pub struct Thread<'a> {
    context: &'a Context<'a>,
    id: ThreadId<'a>,
    id_value: ValueRef<'a>,
    /// `None` for the first thread, which uses the original buffers.
    private_buffers: Option<&'a PrivateBuffers>,
}

/// Builds ops for all of an invocation's threads. A list of values for all of them is ordered by thread.
pub struct Invocation<'i, 'b> {
    pub b: &'b Builder,
    pub context: &'b Context<'b>,
    pub position: InvocationPosition<'b>,
    pub threads: &'i [Rewriter<'b>],
}

impl<'a> Thread<'a> {
    pub fn new(context: &'a Context<'a>, id: ThreadId<'a>, private_buffers: Option<&'a PrivateBuffers>) -> Self {
        Self { context, id, id_value: id.to_value(), private_buffers }
    }

    fn redirect_private_access<'b>(&self, r: &Rewriter<'b>, access: AccessOp) -> Option<ValueRefs<'b>> {
        let mut private_buffers = self.private_buffers?.borrow_mut();
        let buffer = buffer_of(r.old, &access);
        let BufferLocation::Private { .. } = self.context.get_location(buffer) else { return None };
        let copy = *private_buffers.entry(buffer).or_insert_with(|| self.context.duplicate_buffer(buffer));
        Some(Address { buffer: r.b.i64(copy as i64), ..Address::of(r, &access) }.copy_access(r, &access))
    }
}

impl Pass for Thread<'_> {
    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        if is_thread_id(op) {
            return Some(self.id_value.into_list());
        }
        if op.kind == OpKind::AddI && self.context.layout.has_adjacent_threads {
            return Some(add_reassociated(r.operands(op)).into_list());
        }
        if let [lhs, rhs] = op.operands[..]
            && let Some(rhs) = r.old.constant(rhs)
            && r.lookup_single(lhs) == self.id_value
        {
            return self.id.divide(Division::recognize(op.kind, rhs as i64)?).map(ValueRef::into_list);
        }
        self.redirect_private_access(r, AccessOp::try_new(op)?)
    }
}

impl<'b> Invocation<'_, 'b> {
    fn lookup_all(&self, values: &[Value]) -> ValueRefs<'b> {
        self.threads.iter().flat_map(|thread| thread.lookup_all(values)).collect()
    }

    pub fn bind(&self, values: &[Value], replacements: &[ValueRef<'b>]) {
        for (thread, replacements) in self.threads.iter().zip(replacements.chunks(values.len().max(1))) {
            thread.bind(values, replacements);
        }
    }

    pub fn build_op(&self, op: &Op) {
        let is_shared = self.can_share(op);
        if !is_shared && !self.b.has_failed() && self.has_mergeable_stores(op) {
            self.b.span.set(op.span);
            self.bind(&op.results, &self.build_versioned_branch(IfOp::new(op)));
        } else if self.b.has_failed() || !is_shared && !contains_collective(op) {
            self.threads.iter().for_each(|thread| thread.ops(std::slice::from_ref(op)));
        } else if !is_shared && self.may_diverge_between_subgroups(op) {
            for threads in self.threads.chunks(self.position.threads_per_subgroup as usize) {
                Invocation { threads, ..*self }.build_op(op);
            }
        } else {
            self.b.span.set(op.span);
            self.bind(&op.results, &self.build_shared_op(op));
        }
    }

    /// Whether `op` is a branch whose stores need no atomics if adjacent threads perform them together.
    fn has_mergeable_stores(&self, op: &Op) -> bool {
        let is_mergeable = |op: &Op| is_partial_word_store(self.threads[0].old, op, self.context);
        self.context.layout.has_adjacent_threads
            && IfOp::try_new(op).is_some_and(|if_op| if_op.then_block().any(&is_mergeable))
            && !contains_collective(op)
    }

    /// The threads share the first branch if they all take it. Otherwise each gets its own copy of `op`.
    fn build_versioned_branch(&self, op: IfOp) -> ValueRefs<'b> {
        let is_taken_by_all = all(self.b, self.lookup_all(&[op.condition()]));
        let build_copies = || {
            self.threads.iter().for_each(|thread| thread.ops(std::slice::from_ref::<Op>(&op)));
            self.lookup_all(&op.results)
        };
        self.b.if_else(is_taken_by_all, || self.build_block(op.then_block(), op.then_block().yielded()), build_copies)
    }

    /// Whether the invocation's threads are in several subgroups, which may take different paths through `op`.
    fn may_diverge_between_subgroups(&self, op: &Op) -> bool {
        !op.regions.is_empty()
            && Scope::of(op, self.context.layout.hardware_lanes.is_some()) == Scope::Subgroup
            && self.threads.len() > self.position.threads_per_subgroup as usize
    }

    /// Whether one branch, loop, load or builtin can serve all threads.
    fn can_share(&self, op: &Op) -> bool {
        let (first_thread, other_threads) = (&self.threads[0], &self.threads[1..]);
        let is_shareable = match op.kind {
            OpKind::If | OpKind::For => true,
            OpKind::Builtin => !is_thread_id(op),
            OpKind::Load => {
                !matches!(self.context.get_location(buffer_of(first_thread.old, op)), BufferLocation::Private { .. })
            }
            _ => false,
        };
        let lookup_controls = |thread: &Rewriter<'b>| thread.lookup_all(get_control_operands(op));
        is_shareable && other_threads.iter().all(|thread| lookup_controls(thread) == lookup_controls(first_thread))
    }

    /// Builds the ops of `block`, whose arguments must be bound, and returns the replacements of `yielded`.
    fn build_block(&self, block: &Block, yielded: &[Value]) -> ValueRefs<'b> {
        block.body().iter().for_each(|op| self.build_op(op));
        self.lookup_all(yielded)
    }

    /// Builds `op` once for all threads.
    fn build_shared_op(&self, op: &Op) -> ValueRefs<'b> {
        let first_thread = &self.threads[0];
        match op.kind {
            OpKind::If => {
                let if_op = IfOp::new(op);
                let build_arm = |block: &Block| self.build_block(block, block.yielded());
                let condition = first_thread.lookup_single(if_op.condition());
                self.b.if_else(condition, || build_arm(if_op.then_block()), || build_arm(if_op.else_block()))
            }
            OpKind::For => self.build_for(ForOp::new(op)),
            OpKind::While => self.build_while(WhileOp::new(op)),
            OpKind::BlockMax => {
                let values = self.lookup_all(&[BlockMaxOp::new(op).value()]);
                let maximum = values.into_iter().reduce(ValueRef::max_unsigned).expect("an invocation has a thread");
                self.b.emit(op.kind, &[maximum], &[Type::I32], []).repeat(self.threads.len()).into()
            }
            OpKind::ReadLane => {
                let shuffle = ReadLaneOp::new(op);
                let [values, offsets] = [shuffle.value(), shuffle.offset()].map(|operand| self.lookup_all(&[operand]));
                SubgroupOps::new(self.position, self.context.target).build_shuffle(shuffle, &values, &offsets)
            }
            OpKind::ReduceLanes => {
                let reduction = ReduceLanesOp::new(op);
                let values = self.lookup_all(&[reduction.value()]);
                SubgroupOps::new(self.position, self.context.target).build_reduction(reduction, &values)
            }
            OpKind::ScanLanes => {
                let values = self.lookup_all(&[ScanLanesOp::new(op).value()]);
                SubgroupOps::new(self.position, self.context.target).build_scan(&values)
            }
            OpKind::BallotLanes => {
                let predicates = self.lookup_all(&[BallotLanesOp::new(op).predicate()]);
                let ty = &first_thread.old[op.result()];
                SubgroupOps::new(self.position, self.context.target).build_ballot(&predicates, ty)
            }
            _ => first_thread.copy(op).repeat(self.threads.len()).into(),
        }
    }

    fn build_for(&self, op: ForOp) -> ValueRefs<'b> {
        let bounds = op.bounds().map(|bound| self.threads[0].lookup_single(bound));
        self.b.for_loop(bounds, op.is_unsigned(), &self.lookup_all(op.inits()), |index, carried| {
            self.threads.iter().for_each(|thread| thread.bind(&[op.induction_variable()], &[index]));
            self.bind(op.carried(), carried);
            self.build_block(op.body(), op.body().yielded())
        })
    }

    fn build_while(&self, op: WhileOp) -> ValueRefs<'b> {
        let build_before = |carried: &[ValueRef<'b>]| {
            self.bind(op.carried(), carried);
            let forwarded = self.build_block(op.before(), op.forwarded());
            (self.threads[0].lookup_single(op.condition()), forwarded)
        };
        let build_after = |forwarded: &[ValueRef<'b>]| {
            self.bind(&op.after().args, forwarded);
            self.build_block(op.after(), op.after().yielded())
        };
        self.b.while_loop(&self.lookup_all(op.inits()), build_before, build_after)
    }
}
