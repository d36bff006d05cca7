//! Lowers shuffles and subgroup reductions to workgroup memory and barriers.
//!
//! It runs if the shader does not use hardware subgroups. Every thread of the workgroup must reach each such op.

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::block_max;
use crate::diagnostic::Result;
use crate::ir::views::{ReadLaneOp, ReduceLanesOp};
use crate::ir::{Body, Op, OpKind, Type, Value, ValueRef, ValueRefs};
use crate::passes::address::Address;
use crate::passes::matrices::has_shuffle_pattern;
use crate::passes::rewriter::{self, Pass, Rewriter};
use crate::passes::threads::barrier;
use crate::passes::to_core::subgroups::source_lane;
use crate::shader::words::{by_words, words};
use crate::shader::{Builtin, Context};

/// The size of a typical matrix fragment in words. A matrix product shuffles a whole fragment at once.
const FRAGMENT_WORDS: u64 = 8;
/// An exchange costs two barriers, so each step of a reduction combines up to `1 << 3` lanes.
const LANE_BITS_PER_STEP: usize = 3;

struct Emulation<'a> {
    subgroup_size: i64,
    /// The workgroup buffer through which lanes exchange values. It has `slot_count` slots.
    scratch: usize,
    slot_count: usize,
    /// The size of a slot, which has one word for each thread.
    slot_words: i64,
    /// The runs of adjacent shuffles that share their barriers, by the result of their first op.
    batches: FxHashMap<Value, &'a [Op]>,
}

/// A value, and the lane to read it from, modulo the subgroup size.
#[derive(Clone, Copy)]
struct LaneRead<'b> {
    value: ValueRef<'b>,
    source: ValueRef<'b>,
}

pub fn run(body: Body, context: &Context) -> Result<Body> {
    if !body.block.any(&|op| matches!(op.kind, OpKind::ReadLane | OpKind::ReduceLanes)) {
        return Ok(body);
    }
    let subgroup_size = context.key.launch_config.subgroup_size;
    let slot_words = context.layout.thread_count().next_multiple_of(subgroup_size);
    let slot_bytes = u64::from(slot_words) * 4;
    let max_slot_count = if body.block.any(&has_shuffle_pattern) { FRAGMENT_WORDS } else { 1 };
    let spare_bytes = context.spare_workgroup_bytes().saturating_sub(block_max::SCRATCH_BYTES);
    let slot_count = (spare_bytes / slot_bytes.max(1)).clamp(1, max_slot_count);
    let pass = Emulation {
        subgroup_size: subgroup_size.into(),
        scratch: context.add_scratch(slot_bytes * slot_count),
        slot_count: slot_count as usize,
        slot_words: slot_words.into(),
        batches: find_batches(&body),
    };
    rewriter::run(&pass, &body)
}

fn find_batches(body: &Body) -> FxHashMap<Value, &[Op]> {
    let mut batches = FxHashMap::default();
    let mut worklist = vec![&body.block];
    while let Some(block) = worklist.pop() {
        worklist.extend(block.ops.iter().flat_map(Op::blocks));
        let runs = block.ops.chunk_by(|first, second| has_shuffle_pattern(first) && has_shuffle_pattern(second));
        batches.extend(runs.filter(|ops| ops[0].kind == OpKind::ReadLane).map(|ops| (ops[0].result(), ops)));
    }
    batches
}

impl Emulation<'_> {
    fn emulate_shuffles(&self, r: &Rewriter, shuffles: &[Op]) {
        let thread_id = Builtin::LocalIndex.read(r.b);
        let to_lane_read = |shuffle: ReadLaneOp| LaneRead {
            value: r.lookup_single(shuffle.value()),
            source: source_lane(shuffle.mode(), thread_id, r.lookup_single(shuffle.offset())),
        };
        let reads: Vec<_> = shuffles.iter().map(ReadLaneOp::new).map(to_lane_read).collect();
        let results: Vec<_> = shuffles.iter().map(Op::result).collect();
        r.bind(&results, &self.exchange(&reads));
    }

    /// All lanes combine their values in the same order, so they get the same float result.
    fn emulate_reduction<'b>(&self, r: &Rewriter<'b>, op: ReduceLanesOp) -> ValueRef<'b> {
        let value = r.lookup_single(op.value());
        let combine = op.combiner().op(value.ty().is_float()).expect("checked by the verifier");
        let thread_id = Builtin::LocalIndex.read(r.b);
        let all_bits = (0..self.subgroup_size.ilog2()).map(|bit| 1 << bit);
        let lane_bits: Vec<i64> = all_bits.filter(|bit| op.lane_mask() & bit != 0).collect();
        lane_bits.chunks(LANE_BITS_PER_STEP).fold(value, |value, step_bits| {
            let step_mask: i64 = step_bits.iter().sum();
            let offsets = (0..=step_mask).filter(|offset| offset & !step_mask == 0);
            let reads: Vec<_> =
                offsets.map(|offset| LaneRead { value, source: (thread_id & !step_mask) | offset }).collect();
            self.exchange(&reads).into_iter().reduce(|lhs, rhs| lhs.apply(combine, rhs)).expect("a lane reads itself")
        })
    }

    /// Returns the result of each of `reads`.
    fn exchange<'b>(&self, reads: &[LaneRead<'b>]) -> ValueRefs<'b> {
        let b = reads[0].value.b;
        let thread_id = Builtin::LocalIndex.read(b);
        let get_address = |slot: usize, thread_id: ValueRef<'b>| {
            Address::in_buffer(self.scratch, thread_id + slot as i64 * self.slot_words)
        };
        let mut sources_by_word = IndexMap::<Value, ValueRefs>::new();
        for read in reads {
            words(read.value).for_each(|word| sources_by_word.entry(word.value).or_default().push(read.source));
        }
        let mut loaded_words = FxHashMap::default();
        for slots in Vec::from_iter(sources_by_word).chunks(self.slot_count) {
            for (slot, &(word, _)) in slots.iter().enumerate() {
                get_address(slot, thread_id).store(b.value_ref(word));
            }
            barrier(b);
            for (slot, (word, sources)) in slots.iter().enumerate() {
                for &source in sources {
                    let source_thread = (thread_id & -self.subgroup_size) | (source % self.subgroup_size);
                    loaded_words.insert((*word, source.value), get_address(slot, source_thread).load(&Type::I32));
                }
            }
            barrier(b);
        }
        reads.iter().map(|read| by_words(read.value, |word| loaded_words[&(word.value, read.source.value)])).collect()
    }
}

impl Pass for Emulation<'_> {
    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        match op.kind {
            OpKind::ReadLane => {
                // The first shuffle of a batch binds the results of all of them.
                if let Some(batch) = self.batches.get(&op.result()) {
                    self.emulate_shuffles(r, batch);
                }
                Some(r.lookup(op.result()))
            }
            OpKind::ReduceLanes => Some(self.emulate_reduction(r, ReduceLanesOp::new(op)).into_list()),
            _ => None,
        }
    }
}
