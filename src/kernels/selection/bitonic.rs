//! Selects the first `k` candidates of each row in workgroup memory, with a truncated bitonic network.
//!
//! The network merges sorted runs in pairs. Once a run has `k` elements, only the first half of each merged run is
//! kept, so each level has half the work of the last. All sizes are run-time values.

use super::candidate::{Candidate, Extremum, count_rank_words};
use crate::api::{Buffer, Device, Kernel, Launch};
use crate::build::*;
use crate::diagnostic::Result;
use crate::kernels::cache::get_or_generate;
use crate::kernels::tuning::Tuning;

const MAX_SLOTS: usize = 4096;
/// Short rows share a block until it has this many slots for each thread.
const MIN_SLOTS_PER_THREAD: usize = 8;
/// The loads that a thread has in flight.
const LOADS_PER_ITERATION: usize = 4;

/// The number of candidates that a block can hold. It is a power of two.
pub fn get_slot_capacity<T: Number>(device: &Device) -> usize {
    let slot_bytes = (count_rank_words::<T>() + 1) * size_of::<u32>();
    let capacity = device.target().map_or(MAX_SLOTS, |target| target.workgroup_bytes as usize / slot_bytes);
    1 << capacity.clamp(2, MAX_SLOTS).ilog2()
}

/// Restricts the candidates of each row to some of its whole segments, and the elements after the last whole one.
pub struct Segments {
    /// For each row, the indices of the segments.
    pub indices: Buffer<u32>,
    pub length: usize,
}

/// Writes the first elements of each row of `input` to `values`, and their indices to `indices`. If the candidates
/// exceed [`get_slot_capacity`], the rows of the results must have at most half as many elements.
pub fn select_first<T: Number>(
    input: &Buffer<T>,
    segments: Option<Segments>,
    values: &Buffer<T>,
    indices: &Buffer<u32>,
) -> Result<()> {
    let (device, row_count, length) = (input.device(), input.shape()[0], input.shape()[1]);
    let (threads, capacity) = (Tuning::of(device).rows.threads, get_slot_capacity::<T>(device));
    let candidate_count = segments
        .as_ref()
        .map_or(length, |segments| segments.indices.shape()[1] * segments.length + length % segments.length);
    let row_slots = candidate_count.next_power_of_two().min(capacity);
    let block_slots =
        (threads * MIN_SLOTS_PER_THREAD).min(row_slots * row_count.next_power_of_two()).clamp(row_slots, capacity);
    let kernel = get_or_generate(device, generate_selection::<T>, (threads, capacity, segments.is_some()))?;
    // Without segments, the kernel does not access that argument.
    let Segments { indices: segments, length: segment_length } =
        segments.unwrap_or(Segments { indices: indices.clone(), length: 1 });
    let [segment_bits, run_bits, row_bits, block_bits] =
        [segment_length, values.shape()[1].next_power_of_two(), row_slots, block_slots].map(usize::ilog2);
    let launch = Launch::covering([row_count.div_ceil(block_slots / row_slots) * threads], [threads as u32]);
    let arguments =
        (input, &segments, values, indices, candidate_count as u32, segment_bits, run_bits, row_bits, block_bits);
    device.launch(&kernel, launch, arguments)
}

/// The slots of a block. Each `_bits` field is the base-2 logarithm of a number of slots.
struct Network {
    threads: usize,
    capacity: usize,
    /// One row for each word of a candidate.
    slots: Mem<u32, 2>,
    word_count: usize,
    /// The longest run that is kept.
    run_bits: Val<u32>,
    row_bits: Val<u32>,
    block_bits: Val<u32>,
}

fn get_low_bits(value: Val<u32>, bit_count: Val<u32>) -> Val<u32> {
    value & ((1 << bit_count) - 1)
}

impl Network {
    /// The remainder only shows the compiler that `slot` is in bounds.
    fn locate(&self, word: usize, slot: Val<u32>) -> (usize, Val<usize>) {
        (word, (slot % self.capacity as u32).to())
    }

    fn load(&self, slot: Val<u32>) -> Candidate {
        Candidate { words: (0..self.word_count).map(|word| self.slots.get(self.locate(word, slot))).collect() }
    }

    fn store(&self, slot: Val<u32>, candidate: &Candidate) {
        (0..self.word_count).for_each(|word| self.slots.set(self.locate(word, slot), candidate.words[word]));
    }

    /// Distributes `count` calls over the block's threads, and synchronizes them.
    fn distribute(&self, count: Val<u32>, calls_per_step: usize, visit: impl Fn(Val<u32>)) {
        let indices =
            range(thread_id(X), count.min(self.capacity as u32).to::<usize>()).step(self.threads * calls_per_step);
        indices.for_each(|index| visit(index.to()));
        barrier();
    }

    fn order_pair(&self, first_slot: Val<u32>, second_slot: Val<u32>) {
        let (first, second) = (self.load(first_slot), self.load(second_slot));
        when(second.precedes(&first), || {
            self.store(first_slot, &second);
            self.store(second_slot, &first);
        });
    }

    /// Merges the sorted runs at the start of each two groups of `2^level` slots.
    fn merge_runs(&self, level: Val<u32>) {
        let (input_bits, output_bits) = (level.min(self.run_bits), (level + 1).min(self.run_bits));
        let merge_count = 1 << (self.block_bits - level - 1);
        // Comparing one run with the other in reverse leaves the better half in the first, as a bitonic sequence.
        self.distribute(merge_count << input_bits, 1, |pair| {
            let (start, offset) = (pair >> input_bits << (level + 1), get_low_bits(pair, input_bits));
            self.order_pair(start + offset, start + (1 << level) + (1 << input_bits) - 1 - offset);
        });
        range(0, input_bits.to::<usize>()).for_each(|step| {
            let (distance_bits, pair_bits) = (input_bits - 1 - step.to::<u32>(), output_bits - 1);
            self.distribute(merge_count << pair_bits, 1, |pair| {
                let (start, offset) = (pair >> pair_bits << (level + 1), get_low_bits(pair, pair_bits));
                let slot = start + 2 * offset - get_low_bits(offset, distance_bits);
                self.order_pair(slot, slot + (1 << distance_bits));
            });
        });
    }

    /// Sets each row's slots from `first_column` on to `create(row, column)`. Rows count from the block's first.
    fn fill(&self, first_column: Val<u32>, create: impl Fn(Val<u32>, Val<u32>) -> Candidate) {
        let slot_count = 1 << self.block_bits;
        self.distribute(slot_count, LOADS_PER_ITERATION, |first_slot| {
            let slots: [_; LOADS_PER_ITERATION] =
                std::array::from_fn(|index| first_slot + (index * self.threads) as u32);
            let candidates = slots.map(|slot| create(slot >> self.row_bits, get_low_bits(slot, self.row_bits)));
            for (slot, candidate) in slots.into_iter().zip(candidates) {
                let is_free = slot.lt(slot_count) & get_low_bits(slot, self.row_bits).ge(first_column);
                when(is_free, || self.store(slot, &candidate));
            }
        });
    }
}

/// The index in `row` of the candidate with this `number`.
fn locate_candidate(
    segments: Mem<u32, 2>,
    segment_bits: Val<u32>,
    length: Val<u32>,
    row: Val<usize>,
    number: Val<u32>,
) -> Val<u32> {
    let position = (number >> segment_bits).to::<usize>();
    let segment = segments.get((row.min(segments.dim(0) - 1), position.min(segments.dim(1) - 1)));
    let segment = position.lt(segments.dim(1)).select(segment, length >> segment_bits);
    (segment << segment_bits) + get_low_bits(number, segment_bits)
}

type SelectionKernel<T> =
    Kernel<(Mem<T, 2>, Mem<u32, 2>, Mem<T, 2>, Mem<u32, 2>, Val<u32>, Val<u32>, Val<u32>, Val<u32>, Val<u32>)>;

fn generate_selection<T: Number>(
    (threads, capacity, has_segments): (usize, usize, bool),
) -> Result<SelectionKernel<T>> {
    let body = |input: Mem<T, 2>,
                segments: Mem<u32, 2>,
                values: Mem<T, 2>,
                indices: Mem<u32, 2>,
                candidate_count: Val<u32>,
                segment_bits: Val<u32>,
                run_bits: Val<u32>,
                row_bits: Val<u32>,
                block_bits: Val<u32>| {
        skip_workgroup_zero_init();
        let word_count = count_rank_words::<T>() + 1;
        let slots = Mem::shared([word_count, capacity]);
        let network = Network { threads, capacity, slots, word_count, run_bits, row_bits, block_bits };
        let get_row = |offset: Val<u32>| ((block_id(X).to::<u32>() << (block_bits - row_bits)) + offset).to::<usize>();
        let load_element =
            |row: Val<usize>, index: Val<usize>| input.get((row.min(input.dim(0) - 1), index.min(input.dim(1) - 1)));
        let load_candidate = |row: Val<usize>, number: Val<u32>| {
            let index = if has_segments {
                locate_candidate(segments, segment_bits, input.dim(1).to(), row, number)
            } else {
                number
            };
            let candidate = Candidate::new(load_element(row, index.to()), index.to(), Extremum::Maximum);
            candidate.replace_if(number.ge(candidate_count), &Candidate::create_padding::<T>())
        };

        // After the first pass, each row keeps its best run, and fills its other slots with further candidates.
        let (row_slots, run_slots) = (1 << row_bits, 1 << run_bits);
        let pass_count = 1 + (candidate_count.max(row_slots) - row_slots).div_ceil((row_slots - run_slots).max(1));
        range(0, pass_count.to::<usize>()).for_each(|pass| {
            let first_number = pass.to::<u32>() * (row_slots - run_slots);
            network.fill(pass.eq(0).select(val(0), run_slots), |row, column| {
                load_candidate(get_row(row), first_number + column)
            });
            range(0, row_bits.to::<usize>()).for_each(|level| network.merge_runs(level.to()));
        });
        network.distribute(1 << (block_bits - row_bits + run_bits), 1, |result| {
            let (row_offset, column) = (result >> run_bits, get_low_bits(result, run_bits));
            let (row, index) = (get_row(row_offset), network.load((row_offset << row_bits) + column).get_index());
            when(row.lt(values.dim(0)) & column.to::<usize>().lt(values.dim(1)), || {
                values.set((row, column.to::<usize>()), load_element(row, index));
                indices.set((row, column.to::<usize>()), index.to::<u32>());
            });
        });
    };
    Kernel::new("top_k", body)
}
