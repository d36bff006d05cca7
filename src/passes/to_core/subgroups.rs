//! Lowers the ids, shuffles, votes and reductions of the gpu dialect to two core ops: `lanemap.read_lane` and
//! `lanemap.reduce_lanes`.
//!
//! Lanes follow the linear thread id, regardless of the hardware's subgroups.

use std::cell::Cell;

use super::arithmetic::identity;
use super::float_order::FloatOrder;
use crate::diagnostic::Result;
use crate::ir::keywords::{Combiner, ShuffleMode};
use crate::ir::table::Class;
use crate::ir::views::{GpuReduceOp, RotateOp, ShuffleOp, SubgroupBroadcastOp};
use crate::ir::{Body, Builder, Op, OpKind, Type, ValueRef, ValueRefs, attr};
use crate::passes::address::Address;
use crate::passes::rewriter::{self, Pass, Rewriter};
use crate::passes::threads::{barrier, id, linear_id, subgroup_size, threads_in_block};

/// Up to this many subgroup results, loading all of them is faster than a second subgroup reduction.
const MAX_SERIAL_RESULTS: i64 = 8;
const MAX_EXCLUSIVE_SCRATCH_COUNT: i64 = 4;
/// The scratch buffer that any number of reductions use in turn.
const SHARED_SCRATCH_ID: i64 = 0;

#[derive(Default)]
struct LowerSubgroupOps {
    is_in_loop: Cell<bool>,
    exclusive_scratch_count: Cell<i64>,
}

impl LowerSubgroupOps {
    /// A reduction that runs once gets its own scratch buffer, and then needs no barrier after its last load.
    fn allocate_scratch_id(&self) -> i64 {
        if self.is_in_loop.get() || self.exclusive_scratch_count.get() == MAX_EXCLUSIVE_SCRATCH_COUNT {
            return SHARED_SCRATCH_ID;
        }
        self.exclusive_scratch_count.set(self.exclusive_scratch_count.get() + 1);
        self.exclusive_scratch_count.get()
    }
}

pub fn run(body: Body) -> Result<Body> {
    use OpKind::*;
    let is_derived_id = |op: &Op| {
        matches!(op.kind, GlobalId | LaneId | SubgroupId | NumSubgroups | ClusterId | ClusterDim | ClusterBlockId)
    };
    rewriter::run_if(
        |op| is_derived_id(op) || op.kind.class() == Class::Collective && op.kind != Barrier,
        &LowerSubgroupOps::default(),
        body,
    )
}

/// The lane that a shuffle reads, before it is taken modulo the subgroup's size.
pub fn source_lane<'b>(mode: ShuffleMode, lane: ValueRef<'b>, offset: ValueRef<'b>) -> ValueRef<'b> {
    mode.op().map_or(offset, |op| lane.apply(op, offset))
}

pub fn read_lane<'b>(
    mode: ShuffleMode,
    value: ValueRef<'b>,
    offset: ValueRef<'b>,
    is_valid: ValueRef<'b>,
) -> ValueRef<'b> {
    value.b.emit(OpKind::ReadLane, &[value, offset, is_valid], &[value.ty()], [attr::SHUFFLE_MODE.with(mode)])[0]
}

/// Combines the values of the active lanes whose ids differ from this one's only in the bits of `lane_mask`.
pub fn reduce_lanes(kind: Combiner, value: ValueRef<'_>, lane_mask: i64) -> ValueRef<'_> {
    let attrs = [attr::COMBINER.with(kind), attr::LANE_MASK.with(lane_mask)];
    value.b.emit(OpKind::ReduceLanes, &[value], &[value.ty()], attrs)[0]
}

/// The `lane_mask` of a whole subgroup.
pub const ALL_LANES: i64 = -1;

/// Calls `reduce` with an equivalent reduction on a type for which hardware has one: float extrema become integer
/// extrema, and narrow types are widened to 32 bits.
fn reduce_in_hardware_type<'b>(
    kind: Combiner,
    value: ValueRef<'b>,
    reduce: &dyn Fn(Combiner, ValueRef<'b>) -> ValueRef<'b>,
) -> ValueRef<'b> {
    let ty = value.ty();
    if let Some(order) = find_float_order(kind, &ty) {
        order.decode(reduce_in_hardware_type(order.get_key_combiner(), order.encode(value), reduce), &ty)
    } else if value.bits() >= 32 {
        reduce(kind, value)
    } else if ty.is_float() {
        reduce(kind, value.to_float(&Type::F32)).to_float(&ty)
    } else {
        reduce(kind, value.resize(&Type::I32, matches!(kind, Combiner::MinSI | Combiner::MaxSI))).zext(&ty)
    }
}

fn find_float_order(kind: Combiner, ty: &Type) -> Option<FloatOrder> {
    FloatOrder::new(kind.op(true)?, ty.as_float()?)
}

/// [`reduce_lanes`], with the same result, on a type that is faster.
pub fn reduce_lanes_exactly(kind: Combiner, value: ValueRef<'_>, lane_mask: i64) -> ValueRef<'_> {
    let rounds = value.ty().is_float() && matches!(kind, Combiner::Add | Combiner::Mul);
    // For one or two shuffles, the conversions cost more than they save.
    if rounds || lane_mask.count_ones() <= 2 {
        return reduce_lanes(kind, value, lane_mask);
    }
    reduce_in_hardware_type(kind, value, &|kind, value| reduce_lanes(kind, value, lane_mask))
}

/// A thread's position in its block and subgroup, as `i32` values.
#[derive(Clone, Copy)]
struct ThreadPosition<'b> {
    thread: ValueRef<'b>,
    thread_count: ValueRef<'b>,
    lane: ValueRef<'b>,
    subgroup_size: ValueRef<'b>,
}

impl<'b> ThreadPosition<'b> {
    fn new(b: &'b Builder) -> Self {
        let [thread, subgroup_size, thread_count] =
            [linear_id(b), subgroup_size(b), threads_in_block(b)].map(|index| index.zext(&Type::I32));
        Self { thread, thread_count, lane: thread % subgroup_size, subgroup_size }
    }

    /// The number of lanes in this thread's subgroup. The last subgroup of a block may be partial.
    fn count_lanes(self) -> ValueRef<'b> {
        (self.thread_count % self.subgroup_size).cmp_eq(0).select(
            self.subgroup_size,
            (self.thread_count - (self.thread - self.lane)).min_unsigned(self.subgroup_size),
        )
    }

    /// Returns the result of a shuffle among the first `width` lanes, and whether it is valid. An invalid shuffle
    /// returns `value`.
    fn shuffle(
        self,
        mode: ShuffleMode,
        value: ValueRef<'b>,
        offset: ValueRef<'b>,
        width: ValueRef<'b>,
    ) -> [ValueRef<'b>; 2] {
        let (source, width) = (source_lane(mode, self.lane, offset), width.min_unsigned(self.subgroup_size));
        let is_valid = self.lane.cmp_ult(width) & source.cmp_ult(width);
        [
            (is_valid & source.cmp_ult(self.count_lanes())).select(read_lane(mode, value, offset, is_valid), value),
            is_valid,
        ]
    }

    /// Each subgroup writes its result to workgroup memory. After a barrier, each combines all of those results.
    fn all_reduce(self, kind: Combiner, value: ValueRef<'b>, scratch_id: i64) -> ValueRef<'b> {
        let (b, subgroup_result) = (value.b, reduce_lanes(kind, value, ALL_LANES));
        let across_subgroups = || {
            let scratch = Scratch::new(value, false, scratch_id);
            b.when(self.lane.cmp_eq(0), || scratch.store(self.thread / self.subgroup_size, subgroup_result));
            barrier(b);
            let result = self.combine_subgroup_results(kind, &scratch);
            // The next reduction overwrites the results.
            if scratch_id == SHARED_SCRATCH_ID {
                barrier(b);
            }
            result.into_list()
        };
        b.if_else(self.thread_count.cmp_ugt(self.subgroup_size), across_subgroups, || subgroup_result.into_list())[0]
    }

    /// Every thread combines the results in the same order, and so gets the same float.
    fn combine_subgroup_results(self, kind: Combiner, scratch: &Scratch<'b>) -> ValueRef<'b> {
        let (b, subgroup_count) = (self.thread.b, self.thread_count.apply(OpKind::CeilDivUI, self.subgroup_size));
        let combiner = kind.op(scratch.ty.is_float()).expect("checked by the verifier");
        let combine_serially = || {
            let add_result = |index, sum: &[ValueRef<'b>]| sum[0].apply(combiner, scratch.load(index)).into_list();
            b.for_loop([b.i32(1), subgroup_count, b.i32(1)], true, &[scratch.load(b.i32(0))], add_result)
        };
        let combine_in_lanes = || {
            let result = scratch.load(self.lane.min_unsigned(subgroup_count - 1));
            let contribution = self.lane.cmp_ult(subgroup_count).select(result, identity(kind, result));
            reduce_lanes(kind, contribution, ALL_LANES).into_list()
        };
        let has_lane_for_each =
            (self.thread_count % self.subgroup_size).cmp_eq(0) & !subgroup_count.cmp_ugt(self.subgroup_size);
        let uses_lanes = has_lane_for_each & subgroup_count.cmp_ugt(MAX_SERIAL_RESULTS);
        b.if_else(uses_lanes, combine_in_lanes, combine_serially)[0]
    }

    /// A tree reduction in workgroup memory. It preserves the order of the threads and needs no identity element.
    fn all_reduce_with_region(
        self,
        value: ValueRef<'b>,
        combine: impl FnOnce(&[ValueRef<'b>]) -> ValueRefs<'b>,
    ) -> ValueRef<'b> {
        let (b, scratch) = (value.b, Scratch::new(value, true, SHARED_SCRATCH_ID));
        scratch.store(self.thread, value);
        barrier(b);
        b.for_loop(
            [b.i32(0), b.i32(32) - (self.thread_count - 1).unary(OpKind::Ctlz), b.i32(1)],
            true,
            &[],
            |level, _| {
                let distance = b.i32(1) << level;
                let is_combining =
                    (self.thread & (distance * 2 - 1)).cmp_eq(0) & (self.thread + distance).cmp_ult(self.thread_count);
                b.when(is_combining, || {
                    scratch.store(
                        self.thread,
                        combine(&[scratch.load(self.thread), scratch.load(self.thread + distance)])[0],
                    )
                });
                barrier(b);
                ValueRefs::new()
            },
        );
        let result = scratch.load(b.i32(0));
        barrier(b);
        result
    }
}

/// A workgroup buffer with one slot for each thread or for each subgroup, and one extra slot.
struct Scratch<'b> {
    buffer: ValueRef<'b>,
    ty: Type,
    storage_type: Type,
}

impl<'b> Scratch<'b> {
    fn new(like: ValueRef<'b>, per_thread: bool, id: i64) -> Self {
        let bits = like.bits().next_multiple_of(32);
        let attrs = [
            attr::SCRATCH_BYTES.with(i64::from(bits) / 8),
            attr::SCRATCH_ID.with(id),
            attr::PER_THREAD.with(per_thread),
        ];
        Self {
            buffer: like.b.emit(OpKind::Scratch, &[], &[Type::I64], attrs)[0],
            ty: like.ty(),
            storage_type: Type::int(bits),
        }
    }

    fn get_address(&self, index: ValueRef<'b>) -> Address<'b> {
        Address { buffer: self.buffer, ..Address::in_buffer(0, index) }
    }

    fn store(&self, index: ValueRef<'b>, value: ValueRef<'b>) {
        self.get_address(index)
            .store(if value.ty().is_float() { value.to_bits() } else { value }.zext(&self.storage_type));
    }

    fn load(&self, index: ValueRef<'b>) -> ValueRef<'b> {
        let bits = self.get_address(index).load(&self.storage_type);
        self.ty
            .as_float()
            .map_or_else(|| bits.zext(&self.ty), |float| bits.zext(&Type::int(float.bits())).bitcast(&self.ty))
    }
}

fn lower_collective<'b>(r: &Rewriter<'b>, op: &Op, pass: &LowerSubgroupOps) -> Option<ValueRefs<'b>> {
    let (b, value, position) = (r.b, r.lookup_single(*op.operands.first()?), ThreadPosition::new(r.b));

    let result = match op.kind {
        OpKind::Shuffle => {
            let shuffle = ShuffleOp::new(op);
            let [offset, width] = [shuffle.offset(), shuffle.width()].map(|operand| r.lookup_single(operand));
            return Some(position.shuffle(shuffle.mode(), value, offset, width)[..].into());
        }
        OpKind::Rotate => {
            let rotate = RotateOp::new(op);
            let width = b.i32(rotate.width());
            b.assert(!width.cmp_ugt(position.subgroup_size), "the width is greater than the subgroup's size");
            return Some(
                position.shuffle(ShuffleMode::Idx, value, (position.lane + rotate.offset()) % width, width)[..].into(),
            );
        }
        OpKind::Ballot => {
            let ty = &r.old[op.result()];
            reduce_lanes(
                Combiner::Or,
                (value & position.lane.cmp_ult(i64::from(ty.bits()?))).zext(ty)
                    << (position.lane % i64::from(ty.bits()?)).zext(ty),
                ALL_LANES,
            )
        }
        OpKind::SubgroupBroadcast => {
            let lane = SubgroupBroadcastOp::new(op)
                .lane()
                .map_or_else(|| reduce_lanes(Combiner::MinUI, position.lane, ALL_LANES), |lane| r.lookup_single(lane));
            position.shuffle(ShuffleMode::Idx, value, lane, position.subgroup_size)[0]
        }
        OpKind::SubgroupReduce => {
            let reduce = GpuReduceOp::new(op);
            let lane_mask = reduce.cluster_size().map(|size| (size - 1) * reduce.cluster_stride().unwrap_or(1));
            b.assert(
                b.i32(lane_mask.unwrap_or(0).min(64)).cmp_ult(position.subgroup_size),
                "the cluster is wider than the subgroup",
            );
            match lane_mask {
                Some(lane_mask) => reduce_lanes_exactly(reduce.combiner()?, value, lane_mask),
                None => reduce_in_hardware_type(reduce.combiner()?, value, &|kind, value| {
                    reduce_lanes(kind, value, ALL_LANES)
                }),
            }
        }
        OpKind::MmaLoad | OpKind::MmaStore | OpKind::MmaCompute => {
            b.assert(
                position.count_lanes().cmp_eq(position.subgroup_size),
                "a matrix needs a whole subgroup, and the block ends inside this one",
            );
            return None;
        }
        OpKind::AllReduce => GpuReduceOp::new(op).combiner().map_or_else(
            || position.all_reduce_with_region(value, |pair| r.block(op.block(0), pair)),
            |kind| {
                reduce_in_hardware_type(kind, value, &|kind, value| {
                    position.all_reduce(kind, value, pass.allocate_scratch_id())
                })
            },
        ),
        _ => return None,
    };
    Some(result.into_list())
}

impl Pass for LowerSubgroupOps {
    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        use OpKind::*;
        let (b, emit_id) = (r.b, |kind| id(r.b, kind, op.get(attr::DIMENSION).map_or(0, |dim| dim as usize)));
        let result = match op.kind {
            GlobalId => emit_id(BlockId) * emit_id(BlockDim) + emit_id(ThreadId),
            ClusterId => emit_id(BlockId) / emit_id(ClusterDimBlocks),
            ClusterBlockId => emit_id(BlockId) % emit_id(ClusterDimBlocks),
            ClusterDim => emit_id(GridDim) / emit_id(ClusterDimBlocks),
            LaneId => linear_id(b) % subgroup_size(b),
            SubgroupId => linear_id(b) / subgroup_size(b),
            NumSubgroups => threads_in_block(b).apply(CeilDivUI, subgroup_size(b)),
            For | While => {
                let was_in_loop = self.is_in_loop.replace(true);
                let results = r.copy(op);
                self.is_in_loop.set(was_in_loop);
                return Some(results);
            }
            kind if kind.class() == Class::Collective => return lower_collective(r, op, self),
            _ => return None,
        };
        Some(result.into_list())
    }
}
