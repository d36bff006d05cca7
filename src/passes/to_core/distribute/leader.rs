//! Wraps the ops of a level that must run once for each iteration in `lanemap.leader_only`.
//!
//! Those are the ops with shared writes, and the ops whose results only they use. All threads run the others.

use rustc_hash::FxHashSet;

use super::buffers::{Buffer, is_allocation, is_atomic, is_print};
use super::dependence::walk_level;
use super::levels::{Level, Levels};
use crate::diagnostic::Result;
use crate::ir::table::Class;
use crate::ir::views::ParallelLoopOp;
use crate::ir::{Block, Op, OpKind, Type, Value, Values, attr};
use crate::mapping::Mapping;

/// The writes of an op and its regions, excluding those to buffers that it allocates itself.
#[derive(Default)]
struct Writes {
    /// To memory that the group shares, or to the output.
    has_shared: bool,
    /// To memory of which each thread must update its own copy.
    has_replicated: bool,
}

struct Wrapper<'a> {
    values: &'a Values,
    levels: &'a Levels,
    level: &'a Level,
    /// The operands of the ops after the current one. Blocks are visited backwards.
    used_values: FxHashSet<Value>,
    /// Those that an op uses in all threads.
    replicated_values: FxHashSet<Value>,
}

/// The results of a `lanemap.leader_only` that all threads receive.
pub fn get_broadcast_results(op: &Op) -> &[Value] {
    &op.results[..op.get(attr::BROADCAST_COUNT).unwrap_or(0)]
}

/// Whether all threads of a group must reach `op`.
pub fn is_synchronizing(op: &Op) -> bool {
    op.any(&|inner| inner.kind == OpKind::Barrier || Mapping::is_mapped(inner))
}

/// `mapped_loop` is the loop of `level`.
pub fn wrap_shared_writes(mapped_loop: &mut Op, values: &Values, levels: &Levels, level: &Level) -> Result<()> {
    let mut wrapper =
        Wrapper { values, levels, level, used_values: FxHashSet::default(), replicated_values: FxHashSet::default() };
    let mut has_shared_writes = false;
    walk_level(ParallelLoopOp::new(mapped_loop).body(), &mut |op| {
        let accesses = levels.buffers.list_accesses(op);
        has_shared_writes |= accesses.iter().any(|access| access.is_write && levels.is_managed(level, access.buffer));
        has_shared_writes |= is_print(op) && level.manages_output();
    });
    if !has_shared_writes {
        return Ok(());
    }
    let has_replicated_writes = wrapper.find_writes(mapped_loop).has_replicated;
    let body = &mut mapped_loop.regions[0].blocks[0];
    if has_replicated_writes || body.ops.iter().any(is_synchronizing) {
        return wrapper.wrap_block(body);
    }
    // The other threads have nothing to do in this body.
    let run = body.ops.drain(..body.ops.len() - 1).collect();
    body.ops.insert(0, wrapper.wrap_run(run));
    Ok(())
}

impl Wrapper<'_> {
    fn find_writes(&self, op: &Op) -> Writes {
        let (mut writes, mut local_buffers) = (Writes::default(), FxHashSet::default());
        op.walk(&mut |inner| {
            local_buffers.extend(is_allocation(inner).then(|| Buffer::Variable(inner.result())));
            let mut record_write = |is_shared: bool| {
                writes.has_shared |= is_shared;
                writes.has_replicated |= !is_shared;
            };
            if is_print(inner) {
                record_write(self.level.manages_output());
            }
            for access in self.levels.buffers.list_accesses(inner).iter().filter(|access| access.is_write) {
                let is_shared = self.levels.is_managed(self.level, access.buffer);
                if is_shared || !local_buffers.contains(&access.buffer) {
                    record_write(is_shared);
                }
            }
        });
        writes
    }

    /// Builds the op that runs `ops` in the leader. Its results have the same numbers as the values that it yields.
    fn wrap_run(&mut self, mut ops: Vec<Op>) -> Op {
        let span = ops[0].span;
        let results = ops.iter().flat_map(|op| &op.results).filter(|result| self.used_values.contains(result));
        let (broadcast, retained): (Vec<Value>, Vec<Value>) =
            results.partition(|result| self.replicated_values.contains(result));
        ops.iter().for_each(|op| op.walk(&mut |inner| self.used_values.extend(&inner.operands)));
        let attrs = [attr::BROADCAST_COUNT.with(broadcast.len())].into();
        let results = [broadcast, retained].concat();
        ops.push(Op { operands: results[..].into(), ..Op::new(OpKind::Yield, span) });
        Op {
            results: results.into(),
            attrs,
            ..Op::with_block(OpKind::LeaderOnly, span, Block { args: Vec::new(), ops })
        }
    }

    fn is_leader_op(&self, op: &Op, writes: &Writes) -> bool {
        let is_storable = |&result: &Value| {
            matches!(self.values[result].scalar_type(), Type::Int(..) | Type::Index | Type::Float(_) | Type::Complex(_))
        };
        let is_needed_by_all = op.results.iter().any(|result| self.replicated_values.contains(result));
        (writes.has_shared || !is_needed_by_all)
            && !writes.has_replicated
            && op.kind.class() != Class::Terminator
            && op.results.iter().all(is_storable)
            && !is_synchronizing(op)
    }

    fn mark_operands_replicated(&mut self, op: &Op) {
        self.used_values.extend(&op.operands);
        self.replicated_values.extend(&op.operands);
    }

    /// Handles an op that all threads run, though they may not run all ops in its regions.
    fn replicate_op(&mut self, op: &mut Op, writes: &Writes) -> Result<()> {
        if is_atomic(op) && writes.has_shared {
            return Err(op.span.error(
                "this atomic must run once for each iteration of the mapped loop, \
                 but its memref may refer to either thread-private or shared memory",
            ));
        }
        let is_control_flow = op.kind != OpKind::Mask && !Mapping::is_mapped(op);
        if is_control_flow && (writes.has_shared || is_synchronizing(op)) {
            self.mark_operands_replicated(op);
            return op.blocks_mut().try_for_each(|block| self.wrap_block(block));
        }
        op.walk(&mut |inner| self.mark_operands_replicated(inner));
        Ok(())
    }

    /// Moves `run`, which is in reverse order, to the end of `reversed_ops` as one op.
    fn flush_run(&mut self, run: &mut Vec<Op>, reversed_ops: &mut Vec<Op>) {
        if !run.is_empty() {
            reversed_ops.push(self.wrap_run(run.drain(..).rev().collect()));
        }
    }

    fn wrap_block(&mut self, block: &mut Block) -> Result<()> {
        let (mut reversed_ops, mut run) = (Vec::new(), Vec::new());
        while let Some(mut op) = block.ops.pop() {
            let writes = self.find_writes(&op);
            if self.is_leader_op(&op, &writes) {
                run.push(op);
                continue;
            }
            self.flush_run(&mut run, &mut reversed_ops);
            self.replicate_op(&mut op, &writes)?;
            reversed_ops.push(op);
        }
        self.flush_run(&mut run, &mut reversed_ops);
        block.ops.extend(reversed_ops.into_iter().rev());
        Ok(())
    }
}
