//! Distributes the iterations of each mapped loop in a kernel over its units, as [`crate::mapping`] defines.
//!
//! Where a unit has several threads, all of them run an iteration's control flow, so that they reach the mapped loops
//! inside it. One of them, the *leader*, performs the iteration's other shared writes, and barriers order the two.

mod barriers;
mod buffers;
mod dependence;
mod leader;
mod levels;

use std::cell::Cell;

use levels::Level;
pub use levels::Levels;

use super::loops::{emit_loop_nest, lookup_ranges};
use super::memrefs::{emit_load, emit_store, make_memref_type};
use crate::diagnostic::Result;
use crate::ir::keywords::AtomicKind;
use crate::ir::views::{AllocationOp, ParallelLoopOp};
use crate::ir::{Block, Body, Builder, Op, OpKind, Space, Type, Value, ValueRef, ValueRefs, Values, attr};
use crate::mapping::{Ids, Mapping, trips};
use crate::passes::partition::Partition;
use crate::passes::rewriter::{self, Pass, Rewriter};
use crate::passes::threads::{id, implied_barrier, linear_id, subgroup_size};

struct Distribute {
    levels: Levels,
    /// The groups of the current level, and the value that is true in their leaders.
    leaders: Cell<Option<(Partition, Value)>>,
}

/// `is_launch` is false if `body` is a mapped loop of host code.
pub fn run(mut body: Body, is_launch: bool) -> Result<Body> {
    if !body.block.any(&Mapping::is_mapped) {
        return Ok(body);
    }
    let levels = Levels::new(&mut body, is_launch)?;
    schedule_levels(&mut body.block, &body.values, &levels)?;
    rewriter::run(&Distribute { levels, leaders: Cell::default() }, &body)
}

/// Adds leader-only regions and barriers to each level in `block`, innermost first.
fn schedule_levels(block: &mut Block, values: &Values, levels: &Levels) -> Result<()> {
    for op in &mut block.ops {
        op.blocks_mut().try_for_each(|block| schedule_levels(block, values, levels))?;
        if let Some(level) = levels.get_level(op).filter(|level| level.groups.is_some() && !level.is_perfect_nest) {
            leader::wrap_shared_writes(op, values, levels, level)?;
            barriers::insert_barriers(op, levels, level);
        }
    }
    Ok(())
}

/// Whether the thread has the lowest id among the threads of its group that reach this point.
fn elect_leader(b: &Builder, groups: Partition) -> ValueRef<'_> {
    let lowest_id = groups.emit_allocation(b, make_memref_type(&[], &Type::I32), &[]);
    let thread_id = linear_id(b).zext(&Type::I32);
    // An earlier election may still be reading `lowest_id`.
    implied_barrier(b);
    emit_store(b.i32(-1), lowest_id, &[]);
    implied_barrier(b);
    b.emit(OpKind::AtomicRmw, &[thread_id, lowest_id], &[Type::I32], [attr::ATOMIC_KIND.with(AtomicKind::MinU)]);
    implied_barrier(b);
    emit_load(lowest_id, &[]).cmp_eq(thread_id)
}

/// Returns the groups of `level` and the value that is true in their leaders, if its loop `op` needs a leader.
fn select_leaders(b: &Builder, op: &Op, level: &Level) -> Option<(Partition, Value)> {
    let mut needs_leader = false;
    dependence::walk_level(ParallelLoopOp::new(op).body(), &mut |inner| {
        needs_leader |= inner.kind == OpKind::LeaderOnly
    });
    let groups = level.groups.filter(|_| needs_leader)?;
    let is_leader = if level.needs_election { elect_leader(b, groups) } else { groups.emit_is_first_thread(b) };
    Some((groups, is_leader.value))
}

impl Distribute {
    fn rewrite_loop<'b>(&self, r: &Rewriter<'b>, op: &Op, level: &Level) -> ValueRefs<'b> {
        let (b, mapping) = (r.b, &level.mapping);
        if !level.scope.admits(mapping) {
            return r.refuse(
                op,
                "a loop around this one is already mapped to these ids; only linear ids can divide a unit further",
            );
        }
        if !op.results.is_empty() {
            return r.refuse(op, "a mapped loop can reduce only in host code");
        }
        let six = |kinds: [OpKind; 2]| std::array::from_fn(|axis| id(b, kinds[axis / 3], axis % 3));
        let ids = Ids {
            ids: six([OpKind::BlockId, OpKind::ThreadId]),
            sizes: six([OpKind::GridDim, OpKind::BlockDim]),
            linear_thread: linear_id(b),
            subgroup_size: subgroup_size(b),
        };
        let ranges = lookup_ranges(r, op);
        let trips = trips(&ranges);
        let share = mapping.share(&ids, level.scope, &trips, level.usage);
        b.when(share.is_active, || {
            let outer_leaders = self.leaders.replace(select_leaders(b, op, level));
            emit_loop_nest(&share.ranges, &[], &|induction_variables, _| {
                let (numbers, exists) = mapping.iteration(induction_variables, &trips, b.bool(true));
                let induction_variables: Vec<ValueRef> =
                    ranges.iter().zip(numbers).map(|(&[lower, _, step], number)| number * step + lower).collect();
                b.when(exists, || _ = r.block(ParallelLoopOp::new(op).body(), &induction_variables));
                ValueRefs::new()
            });
            self.leaders.set(outer_leaders);
        });
        if barriers::has_exit_barrier(op, level) {
            implied_barrier(b);
        }
        ValueRefs::new()
    }

    fn rewrite_leader_only<'b>(&self, r: &Rewriter<'b>, op: &Op) -> ValueRefs<'b> {
        let (groups, is_leader) = self.leaders.get().expect("selected by the enclosing mapped loop");
        let allocate_slot = |&result: &Value| groups.emit_allocation(r.b, make_memref_type(&[], &r.old[result]), &[]);
        let slots: ValueRefs = leader::get_broadcast_results(op).iter().map(allocate_slot).collect();
        let mut results = r.b.only_if(r.b.value_ref(is_leader), &r.part_types(&op.results), || {
            let results = r.inline_region(op, 0);
            results.iter().zip(&slots).for_each(|(&result, &slot)| emit_store(result, slot, &[]));
            results
        });
        if !slots.is_empty() {
            implied_barrier(r.b);
        }
        results.iter_mut().zip(slots).for_each(|(result, slot)| *result = emit_load(slot, &[]));
        results
    }

    fn rewrite_allocation<'b>(&self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        let ty = r.old[op.result()].clone();
        if let Some(groups) = self.levels.get_placement(op.result())? {
            return Some(
                groups.emit_allocation(r.b, ty, &r.lookup_all(AllocationOp::new(op).dynamic_sizes())).into_list(),
            );
        }
        let mut attrs = op.attrs.clone();
        attrs.insert(attr::SPACE.with(Space::Private));
        Some(r.b.emit(op.kind, &r.lookup_all(&op.operands), &[ty], attrs))
    }
}

impl Pass for Distribute {
    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        match op.kind {
            OpKind::LeaderOnly => Some(self.rewrite_leader_only(r, op)),
            OpKind::Alloc | OpKind::Alloca => self.rewrite_allocation(r, op),
            _ => Some(self.rewrite_loop(r, op, self.levels.get_level(op)?)),
        }
    }
}
