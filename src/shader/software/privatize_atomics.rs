//! Replaces the atomics that a loop applies to a workgroup buffer with updates of one copy for each invocation.
//!
//! A load then combines the copies of its element. This is faster on a software adapter, where a serialized workgroup
//! has few invocations and an atomic is a locked instruction for each lane.

use rustc_hash::FxHashSet;

use crate::diagnostic::Result;
use crate::ir::keywords::{Combiner, Keyword};
use crate::ir::views::{AccessOp, AtomicOp};
use crate::ir::{Block, Body, Op, OpKind, Type, ValueRefs};
use crate::passes::address::Address;
use crate::passes::rewriter::{self, Pass, Rewriter};
use crate::passes::to_core::arithmetic::identity;
use crate::shader::{BufferLocation, Builtin, Context, accesses_by_buffer, buffer_of, element_of};

struct PrivatizeAtomics {
    /// For each buffer, how its copies are combined; `None` if it is not privatized.
    combiners: Vec<Option<Combiner>>,
    copy_count: i64,
}

/// Whether the pass would change `body`, which is not yet coarsened, if its layout were serialized.
pub fn has_privatizable_buffer(body: &Body, context: &Context) -> bool {
    choose_buffers(body, [&body.block], context).iter().any(Option::is_some)
}

pub fn run(body: Body, context: &Context) -> Result<Body> {
    let combiners = match context.layout.serial_trip_count {
        1 => choose_buffers(&body, [&body.block], context),
        // The top-level loops iterate over the threads.
        _ => choose_buffers(&body, body.block.ops.iter().flat_map(Op::blocks), context),
    };
    if combiners.iter().all(Option::is_none) {
        return Ok(body);
    }
    let copy_count = context.layout.invocations;
    for (buffer, combiner) in context.buffers.borrow_mut().iter_mut().zip(&combiners) {
        if let (BufferLocation::Workgroup { bytes }, Some(_)) = (&mut buffer.location, combiner) {
            *bytes = get_privatized_bytes(*bytes, copy_count);
        }
    }
    rewriter::run(&PrivatizeAtomics { combiners, copy_count: copy_count.into() }, &body)
}

fn get_privatized_bytes(bytes: u64, copy_count: u32) -> u64 {
    bytes.next_multiple_of(16) * u64::from(copy_count)
}

/// Returns the combiner of each buffer to privatize. A thread runs each of `thread_blocks` once.
fn choose_buffers<'a>(
    body: &Body,
    thread_blocks: impl IntoIterator<Item = &'a Block>,
    context: &Context,
) -> Vec<Option<Combiner>> {
    let candidates = find_buffers_with_atomics_in_loops(body, thread_blocks);
    if candidates.is_empty() {
        return Vec::new();
    }
    let is_used = body.used_values();
    let mut spare_bytes = context.spare_workgroup_bytes();
    let choose_buffer = |(buffer, accesses): (usize, Vec<&Op>)| {
        let BufferLocation::Workgroup { bytes } = context.get_location(*candidates.get(&buffer)?) else { return None };
        let combiner = accesses.iter().find_map(|op| get_combiner(op))?;
        let can_rewrite = |op: &&Op| {
            let access = AccessOp::new(op);
            let is_supported = match op.kind {
                OpKind::Atomic => get_combiner(op) == Some(combiner) && !is_used[op.result().index()],
                OpKind::Load | OpKind::Store => access.element_count() == 1,
                _ => false,
            };
            is_supported && *element_of(body, op) == Type::I32 && body.values.constant(access.base()) == Some(0)
        };
        let required_bytes = get_privatized_bytes(bytes, context.target.cost_model().simd_width?);
        spare_bytes = spare_bytes.checked_sub(required_bytes).filter(|_| accesses.iter().all(can_rewrite))?;
        Some(combiner)
    };
    accesses_by_buffer(body, context.buffers.borrow().len()).into_iter().enumerate().map(choose_buffer).collect()
}

/// The integer reduction that an atomic performs.
fn get_combiner(op: &Op) -> Option<Combiner> {
    let kind = AtomicOp::try_new(op)?.atomic_kind().op()?;
    Combiner::ALL.iter().copied().find(|combiner| combiner.op(false) == Some(kind))
}

fn find_buffers_with_atomics_in_loops<'a>(
    body: &Body,
    blocks: impl IntoIterator<Item = &'a Block>,
) -> FxHashSet<usize> {
    let mut buffers = FxHashSet::default();
    let mut add_buffer = |op: &Op| buffers.extend(AtomicOp::matches(op).then(|| buffer_of(&body.values, op)));
    let mut worklist: Vec<&Op> = blocks.into_iter().flat_map(|block| &block.ops).collect();
    while let Some(op) = worklist.pop() {
        match op.kind {
            OpKind::For | OpKind::While => op.walk(&mut add_buffer),
            _ => worklist.extend(op.blocks().flat_map(|block| &block.ops)),
        }
    }
    buffers
}

impl Pass for PrivatizeAtomics {
    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        let access = AccessOp::try_new(op)?;
        let combiner = self.combiners[buffer_of(r.old, op)]?;
        let combine = combiner.op(false)?;
        let address = Address::of(r, op);
        let get_copy = |copy_index| Address { index: address.index * self.copy_count + copy_index, ..address };
        let copies = (0..self.copy_count).map(|copy_index| get_copy(address.index.const_like(copy_index)));
        if op.kind == OpKind::Load {
            let values = copies.map(|copy| copy.load(&Type::I32));
            return Some(values.reduce(|lhs, rhs| lhs.apply(combine, rhs))?.into_list());
        }
        let value = r.lookup_single(access.accessed_value());
        if op.kind == OpKind::Store {
            let values = std::iter::once(value).chain(std::iter::repeat(identity(combiner, value)));
            copies.zip(values).for_each(|(copy, value)| copy.store(value));
        } else {
            let copy = get_copy(Builtin::LocalIndex.read(r.b).zext(&address.index.ty()));
            copy.store(copy.load(&Type::I32).apply(combine, value));
        }
        Some(r.poison(&op.results))
    }
}
