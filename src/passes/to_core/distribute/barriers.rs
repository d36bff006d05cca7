//! Inserts implied barriers into a level, wherever two threads of a group may otherwise access one buffer in a race.

use rustc_hash::FxHashMap;

use super::buffers::Buffer;
use super::leader::{get_broadcast_results, is_synchronizing};
use super::levels::{Level, Levels, is_loop};
use crate::diagnostic::Span;
use crate::ir::views::AttrKey;
use crate::ir::{Block, Op, OpKind, attr};
use crate::mapping::Unit;

/// The attribute of a loop over blocks that needs a barrier after it.
const HAS_EXIT_BARRIER: AttrKey<attr::Unit> = AttrKey::new("lanemap.exit_barrier");

const LEADER_READ: u8 = 1;
const LEADER_WRITE: u8 = 2;
const GROUP_READ: u8 = 4;
const GROUP_WRITE: u8 = 8;

/// The kinds of access to each buffer, as a set of the flags above.
#[derive(Clone, Default)]
struct Footprint(FxHashMap<Buffer, u8>);

/// What the code before and after a sequence of ops must be ordered with.
#[derive(Default)]
struct Summary {
    /// The accesses that may happen before the first barrier.
    head: Footprint,
    /// The accesses that may happen after the last barrier.
    tail: Footprint,
    /// Whether every path through the ops has a barrier.
    has_barrier: bool,
}

impl Footprint {
    fn add_access(&mut self, buffer: Buffer, flags: u8) {
        *self.0.entry(buffer).or_default() |= flags;
    }

    fn add_footprint(&mut self, other: &Self) {
        other.0.iter().for_each(|(&buffer, &flags)| self.add_access(buffer, flags));
    }

    fn conflicts_with(&self, other: &Self) -> bool {
        let is_hazard = |a: u8, b: u8| a & GROUP_WRITE != 0 || a & LEADER_WRITE != 0 && b & GROUP_READ != 0;
        other.0.iter().any(|(buffer, &b)| self.0.get(buffer).is_some_and(|&a| is_hazard(a, b) || is_hazard(b, a)))
    }
}

impl Summary {
    fn add_barrier(&mut self) {
        self.tail = Footprint::default();
        self.has_barrier = true;
    }

    fn append_summary(&mut self, next: &Self) {
        if !self.has_barrier {
            self.head.add_footprint(&next.head);
        }
        if next.has_barrier {
            self.add_barrier();
        }
        self.tail.add_footprint(&next.tail);
    }
}

fn create_barrier(span: Span) -> Op {
    Op { attrs: [attr::IMPLIED.flag()].into(), ..Op::new(OpKind::Barrier, span) }
}

/// Whether a barrier follows `mapped_loop`, the loop of `level`.
pub fn has_exit_barrier(mapped_loop: &Op, level: &Level) -> bool {
    !matches!(level.mapping.unit(), Unit::Block | Unit::GridThread) || mapped_loop.has(HAS_EXIT_BARRIER)
}

/// `mapped_loop` is the loop of `level`. The levels inside it must have their barriers already.
pub fn insert_barriers(mapped_loop: &mut Op, levels: &Levels, level: &Level) {
    let summary = Inserter { levels, level }.order_regions(mapped_loop);
    // The code after the loop may access the same buffers from other threads.
    if !summary.tail.0.is_empty() {
        mapped_loop.attrs.insert(HAS_EXIT_BARRIER.flag());
    }
}

struct Inserter<'a> {
    levels: &'a Levels,
    level: &'a Level,
}

impl Inserter<'_> {
    /// Summarizes `op` as if it had no barriers, with these flags for its reads and writes.
    fn summarize_accesses(&self, op: &Op, read_flag: u8, write_flag: u8) -> Summary {
        let mut footprint = Footprint::default();
        op.walk(&mut |inner| {
            for access in self.levels.buffers.list_accesses(inner) {
                if self.levels.is_managed(self.level, access.buffer) {
                    footprint.add_access(access.buffer, if access.is_write { write_flag } else { read_flag });
                }
            }
        });
        Summary { head: footprint.clone(), tail: footprint, has_barrier: false }
    }

    fn summarize_leader_op(&self, op: &Op) -> Summary {
        let mut summary = self.summarize_accesses(op, LEADER_READ, LEADER_WRITE);
        let results = get_broadcast_results(op);
        if !results.is_empty() {
            summary.add_barrier();
        }
        // A broadcast writes a buffer of its own before its barrier, and reads it afterwards.
        for &result in results {
            summary.head.add_access(Buffer::Variable(result), LEADER_WRITE);
            summary.tail.add_access(Buffer::Variable(result), GROUP_READ);
        }
        summary
    }

    fn order_op(&self, op: &mut Op) -> Summary {
        if op.kind == OpKind::LeaderOnly {
            return self.summarize_leader_op(op);
        }
        let inner_level = self.levels.get_level(op);
        let is_divided = || is_synchronizing(op) || op.any(&|inner| inner.kind == OpKind::LeaderOnly);
        if inner_level.is_none() && !op.regions.is_empty() && is_divided() {
            return self.order_regions(op);
        }
        let mut summary = self.summarize_accesses(op, GROUP_READ, GROUP_WRITE);
        let is_full_barrier =
            op.kind == OpKind::Barrier && !op.has(attr::BARRIER_SCOPE) && !op.has(attr::ADDRESS_SPACES);
        if is_full_barrier || inner_level.is_some_and(|level| has_exit_barrier(op, level)) {
            summary.add_barrier();
        }
        summary
    }

    fn order_block(&self, block: &mut Block) -> Summary {
        let mut summary = Summary::default();
        for mut op in std::mem::take(&mut block.ops) {
            let next = self.order_op(&mut op);
            if summary.tail.conflicts_with(&next.head) {
                block.ops.push(create_barrier(op.span));
                summary.add_barrier();
            }
            summary.append_summary(&next);
            block.ops.push(op);
        }
        summary
    }

    /// Orders the ops in each region of `op`, and each iteration of a loop with the next.
    fn order_regions(&self, op: &mut Op) -> Summary {
        let block_summaries: Vec<Summary> = op.blocks_mut().map(|block| self.order_block(block)).collect();
        let mut summary = Summary::default();
        block_summaries.iter().for_each(|block_summary| summary.head.add_footprint(&block_summary.head));
        let (repeats, span) = (is_loop(op), op.span);
        for (block, block_summary) in op.blocks_mut().zip(&block_summaries) {
            if repeats && block_summary.tail.conflicts_with(&summary.head) {
                block.ops.insert(block.ops.len() - 1, create_barrier(span));
            } else {
                summary.tail.add_footprint(&block_summary.tail);
            }
        }
        summary
    }
}
