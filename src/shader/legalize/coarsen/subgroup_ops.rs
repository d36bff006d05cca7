//! Lowers shuffles and reductions to the hardware's subgroup ops.
//!
//! The lanes of one of the kernel's subgroups are spread over a *group* of invocations, each of which may run several.
//! A hardware subgroup contains one group or more; how many may be known only when the shader runs.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::thread_ids::InvocationPosition;
use crate::ir::keywords::{Combiner, ShuffleMode};
use crate::ir::views::{ReadLaneOp, ReduceLanesOp};
use crate::ir::{Builder, OpKind, Type, Value, ValueRef, ValueRefs, attr};
use crate::passes::to_core::arithmetic::identity;
use crate::passes::to_core::subgroups::source_lane;
use crate::shader::Builtin;
use crate::shader::words::by_words;
use crate::target::Target;

/// A hardware subgroup with several groups needs one hardware reduction for each. Shuffles are used for more groups
/// than this, and for groups smaller than [`MIN_MASKED_GROUP_SIZE`].
const MAX_MASKED_GROUPS: i64 = 4;
const MIN_MASKED_GROUP_SIZE: i64 = 8;

/// Builds one shuffle or reduction for all of an invocation's threads.
pub struct SubgroupOps<'b> {
    pub b: &'b Builder,
    pub position: InvocationPosition<'b>,
    /// The range of hardware subgroup sizes that the code must be correct for.
    smallest_size: i64,
    pub largest_size: i64,
    /// The hardware shuffles so far, by word and source lane.
    shuffles: RefCell<FxHashMap<[Value; 2], ValueRef<'b>>>,
}

impl<'b> SubgroupOps<'b> {
    pub fn new(position: InvocationPosition<'b>, target: &Target) -> Self {
        let (smallest, largest) = target.planned_subgroup_sizes().expect("subgroups are otherwise emulated");
        Self {
            b: position.lane.b,
            position,
            smallest_size: smallest.into(),
            largest_size: largest.into(),
            shuffles: RefCell::default(),
        }
    }

    /// `values`, `offsets` and the result have one entry for each of the invocation's threads.
    pub fn build_shuffle(&self, op: ReadLaneOp, values: &[ValueRef<'b>], offsets: &[ValueRef<'b>]) -> ValueRefs<'b> {
        let thread_count = self.position.threads_per_subgroup as usize;
        let mut results = ValueRefs::new();
        for (values, offsets) in values.chunks(thread_count).zip(offsets.chunks(thread_count)) {
            results.extend((0..).zip(offsets).map(|(thread_index, &offset)| match op.pattern() {
                Some(&[and_mask, or_mask]) => self.shuffle_by_pattern(values, thread_index, and_mask, or_mask),
                _ if self.position.layout.has_adjacent_threads => {
                    self.shuffle_adjacent(op.mode(), values, thread_index, offset)
                }
                _ => self.shuffle_strided(op.mode(), values, thread_index, offset),
            }));
        }
        results
    }

    /// `values` and the result have one entry for each of the invocation's threads.
    pub fn build_reduction(&self, op: ReduceLanesOp, values: &[ValueRef<'b>]) -> ValueRefs<'b> {
        let subgroups = values.chunks(self.position.threads_per_subgroup as usize);
        subgroups.flat_map(|values| self.reduce_subgroup(op.combiner(), op.lane_mask(), values.into())).collect()
    }

    pub fn is_group_whole_subgroup(&self) -> bool {
        self.largest_size == self.position.group_size
    }

    /// Reads `value` from the invocation with index `lane` in this group.
    pub fn read_invocation(&self, value: ValueRef<'b>, lane: ValueRef<'b>) -> ValueRef<'b> {
        if lane == self.position.lane {
            return value;
        }
        let hardware_lane = if self.is_group_whole_subgroup() {
            lane
        } else {
            (Builtin::HardwareLane.read(self.b) & -self.position.group_size) | lane
        };
        by_words(value, |word| {
            let emit_shuffle = || self.b.emit(OpKind::HardwareShuffle, &[word, hardware_lane], &[Type::I32], [])[0];
            *self.shuffles.borrow_mut().entry([word.value, lane.value]).or_insert_with(emit_shuffle)
        })
    }

    /// Reads `values[thread_index]` from the invocation with index `lane` in this group.
    fn read_thread(&self, values: &[ValueRef<'b>], thread_index: ValueRef<'b>, lane: ValueRef<'b>) -> ValueRef<'b> {
        let mut result = self.read_invocation(values[0], lane);
        for (index, &value) in (1i64..).zip(&values[1..]) {
            let is_selected = (thread_index % values.len() as i64).cmp_eq(index);
            result = is_selected.select(self.read_invocation(value, lane), result);
        }
        result
    }

    fn wrap_lane(&self, lane: ValueRef<'b>) -> ValueRef<'b> {
        if lane == self.position.lane { lane } else { lane % self.position.group_size }
    }

    /// The low bits of a lane id select the invocation, and the high bits its thread. With a uniform `offset`, all
    /// threads read the same invocation and share their shuffles; with a constant one, the choice of thread folds.
    fn shuffle_strided(
        &self,
        mode: ShuffleMode,
        values: &[ValueRef<'b>],
        thread_index: i64,
        offset: ValueRef<'b>,
    ) -> ValueRef<'b> {
        let InvocationPosition { lane, group_size, .. } = self.position;
        let unwrapped_lane = source_lane(mode, lane, offset % group_size);
        let source_thread = source_lane(mode, self.b.i32(thread_index), offset / group_size);
        let wrapped_lane = self.wrap_lane(unwrapped_lane);
        let read = |thread_index| self.read_thread(values, thread_index, wrapped_lane);
        match mode {
            _ if unwrapped_lane == lane => read(source_thread),
            ShuffleMode::Up => unwrapped_lane.cmp_lt(0).select(read(source_thread - 1), read(source_thread)),
            ShuffleMode::Down => {
                unwrapped_lane.cmp_ult(group_size).select(read(source_thread), read(source_thread + 1))
            }
            _ => read(source_thread),
        }
    }

    /// The low bits of a lane id select the thread, and the high bits its invocation.
    fn shuffle_adjacent(
        &self,
        mode: ShuffleMode,
        values: &[ValueRef<'b>],
        thread_index: i64,
        offset: ValueRef<'b>,
    ) -> ValueRef<'b> {
        let thread_count = values.len() as i64;
        let source_thread = source_lane(mode, self.b.i32(thread_index), offset % thread_count);
        let carry = match mode {
            ShuffleMode::Up | ShuffleMode::Down => source_thread.floor_div(thread_count),
            _ => source_thread.const_like(0),
        };
        let unwrapped_lane = source_lane(mode, self.position.lane, offset / thread_count) + carry;
        self.read_thread(values, source_thread, self.wrap_lane(unwrapped_lane))
    }

    /// Reads from lane `lane_id & and_mask | or_mask`, so that the source thread is a constant.
    fn shuffle_by_pattern(
        &self,
        values: &[ValueRef<'b>],
        thread_index: i64,
        and_mask: i64,
        or_mask: i64,
    ) -> ValueRef<'b> {
        let InvocationPosition { lane, group_size, .. } = self.position;
        let keeps_lane = !and_mask & (group_size - 1) == 0;
        let source_lane = if keeps_lane { lane } else { (lane & (and_mask % group_size)) | (or_mask % group_size) };
        let source_thread = (thread_index & (and_mask / group_size)) | (or_mask / group_size);
        self.read_invocation(values[source_thread as usize], source_lane)
    }

    /// Combines the invocation's own threads first, which leaves fewer values to exchange.
    fn reduce_subgroup(&self, combiner: Combiner, lane_mask: i64, mut values: ValueRefs<'b>) -> ValueRefs<'b> {
        let (thread_count, group_size) = (values.len() as i64, self.position.group_size);
        // The bits of `lane_mask` that select a thread, and those that select an invocation.
        let (thread_mask, invocation_mask) = if self.position.layout.has_adjacent_threads {
            (lane_mask, lane_mask >> thread_count.ilog2())
        } else {
            (lane_mask >> group_size.ilog2(), lane_mask)
        };
        for bit in list_bits(thread_mask & (thread_count - 1)).map(|bit| bit as usize) {
            let combine_pair = |index: usize| combine(combiner, values[index & !bit], values[index | bit]);
            values = (0..values.len()).map(combine_pair).collect();
        }
        let mut results = FxHashMap::default();
        let reduce = |value: ValueRef<'b>| {
            let reduce_group = || self.reduce_group(combiner, invocation_mask & (group_size - 1), value);
            *results.entry(value.value).or_insert_with(reduce_group)
        };
        values.into_iter().map(reduce).collect()
    }

    /// Combines `value` over the invocations whose lanes differ only in the bits of `invocation_mask`.
    fn reduce_group(&self, combiner: Combiner, invocation_mask: i64, value: ValueRef<'b>) -> ValueRef<'b> {
        let group_size = self.position.group_size;
        if invocation_mask != group_size - 1 || !has_hardware_reduction(combiner, &value.ty()) {
            return self.reduce_by_shuffles(combiner, invocation_mask, value);
        }
        if self.is_group_whole_subgroup() {
            return reduce_in_hardware(combiner, value);
        }
        if self.smallest_size != group_size || group_size < MIN_MASKED_GROUP_SIZE {
            return self.reduce_by_shuffles(combiner, invocation_mask, value);
        }
        // Shuffles inside a branch must not be reused after it, so they get a cache of their own.
        let branch_ops = Self { shuffles: RefCell::default(), ..*self };
        self.branch_on_group_count(
            MAX_MASKED_GROUPS,
            || self.reduce_with_masks(combiner, value),
            || branch_ops.reduce_by_shuffles(combiner, invocation_mask, value),
        )
    }

    fn reduce_by_shuffles(&self, combiner: Combiner, invocation_mask: i64, value: ValueRef<'b>) -> ValueRef<'b> {
        list_bits(invocation_mask)
            .fold(value, |value, bit| combine(combiner, value, self.read_invocation(value, self.position.lane ^ bit)))
    }

    /// Runs one hardware reduction for each group in the hardware subgroup. The other groups contribute the identity.
    fn reduce_with_masks(&self, combiner: Combiner, value: ValueRef<'b>) -> ValueRef<'b> {
        let is_in_group = |index: i64| (Builtin::HardwareLane.read(self.b) / self.position.group_size).cmp_eq(index);
        let reduce_masked =
            |is_member: ValueRef<'b>| reduce_in_hardware(combiner, is_member.select(value, identity(combiner, value)));
        let add_group = |result: ValueRef<'b>, index: i64| {
            let is_member = is_in_group(index);
            result.replace_if(is_member, reduce_masked(is_member))
        };
        let reduce_several_groups = || {
            let first_two = add_group(reduce_masked(is_in_group(0)), 1);
            self.branch_on_group_count(2, || first_two, || (2..MAX_MASKED_GROUPS).fold(first_two, add_group))
        };
        self.branch_on_group_count(1, || reduce_in_hardware(combiner, value), reduce_several_groups)
    }

    /// Branches on whether the hardware subgroup has at most `limit` groups. The condition is uniform, and a driver
    /// folds it once it has chosen the subgroup size.
    fn branch_on_group_count(
        &self,
        limit: i64,
        within_limit: impl FnOnce() -> ValueRef<'b>,
        above_limit: impl FnOnce() -> ValueRef<'b>,
    ) -> ValueRef<'b> {
        let size_limit = limit * self.position.group_size;
        if self.largest_size <= size_limit {
            return within_limit();
        }
        let is_above_limit = Builtin::HardwareSubgroupSize.read(self.b).cmp_ugt(size_limit);
        self.b.if_else(is_above_limit, || above_limit().into_list(), || within_limit().into_list())[0]
    }
}

/// The powers of two whose sum is `mask`, in ascending order.
fn list_bits(mask: i64) -> impl Iterator<Item = i64> {
    (0..i64::BITS - mask.leading_zeros()).map(|index| 1 << index).filter(move |bit| mask & bit != 0)
}

fn combine<'b>(combiner: Combiner, lhs: ValueRef<'b>, rhs: ValueRef<'b>) -> ValueRef<'b> {
    lhs.apply(combiner.op(lhs.ty().is_float()).expect("checked by the verifier"), rhs)
}

/// The hardware's float minimum and maximum are not defined for NaN.
fn has_hardware_reduction(combiner: Combiner, ty: &Type) -> bool {
    *ty == Type::I32 || *ty == Type::F32 && matches!(combiner, Combiner::Add | Combiner::Mul)
}

fn reduce_in_hardware(combiner: Combiner, value: ValueRef<'_>) -> ValueRef<'_> {
    value.b.emit(OpKind::HardwareReduce, &[value], &[value.ty()], [attr::COMBINER.with(combiner)])[0]
}
