//! The sort for software adapters, in which each thread counts and then moves a contiguous range of keys.
//!
//! An exclusive scan of all counts, ordered by digit and then by thread, gives the output index of each thread's keys.

use std::ops::Range;

use super::Pairs;
use super::keys::{DIGIT_BITS, DIGIT_COUNT, extract_digit};
use crate::api::{Buffer, Kernel, Launch};
use crate::build::*;
use crate::diagnostic::Result;
use crate::kernels::cache::get_or_generate;
use crate::kernels::chunks::get_launch_capacity;
use crate::kernels::runs::MIN_RUN_LENGTH;
use crate::kernels::scan::exclusive_scan;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SerialConfig {
    pub threads: usize,
    pub keys_per_thread: usize,
}

pub fn sort<T: Number, V: Number>(input: &Pairs<T, V>, config: SerialConfig, pass_count: u32) -> Result<Pairs<T, V>> {
    let (device, length, threads) = (input.keys.device(), input.keys.len(), config.threads);
    // The counts of all threads must fit in one binding.
    let max_block_count = get_launch_capacity(device, DIGIT_COUNT * threads * size_of::<u32>()).max(1);
    let keys_per_thread = config.keys_per_thread.max(length.div_ceil(max_block_count * threads));
    let longest_chunk = input.list_chunks(threads * MIN_RUN_LENGTH)[0].len();
    let run_count = longest_chunk.div_ceil(threads).min(keys_per_thread).div_ceil(MIN_RUN_LENGTH);
    let block_length = run_count * MIN_RUN_LENGTH * threads;
    let chunks = input.list_chunks(block_length);
    let get_threads =
        |chunk: &Range<usize>| chunk.start / block_length * threads..chunk.end.div_ceil(block_length) * threads;
    let create_launch = |chunk| Launch::covering([get_threads(chunk).len()], [threads as u32]);
    let count_kernel = get_or_generate(device, generate_count::<T>, threads)?;
    let scatter_kernel =
        get_or_generate(device, generate_scatter::<T, V>, (threads, input.has_values(), chunks.len() > 1))?;
    let counts: Buffer<u32> = device.allocate_uninitialized(&[DIGIT_COUNT, get_threads(&(0..length)).len()])?;

    (0..pass_count).map(|pass| pass * DIGIT_BITS).try_fold(input.slice(&(0..length))?, |pairs, shift| {
        for chunk in &chunks {
            let (keys, counts) = (pairs.keys.slice(0, chunk.clone())?, counts.slice(1, get_threads(chunk))?);
            device.launch(&count_kernel, create_launch(chunk), (&keys, &counts, run_count, shift))?;
        }
        let (starts, sorted) = (exclusive_scan(&counts, Combine::Add)?, pairs.allocate_like()?);
        for chunk in &chunks {
            let (source, starts) = (pairs.slice(chunk)?, starts.slice(1, get_threads(chunk))?);
            for window in &chunks {
                let (Pairs { keys, values }, window_start) = (sorted.slice(window)?, window.start as u32);
                let arguments = (&source.keys, &source.values, &starts, &keys, &values, window_start, run_count, shift);
                device.launch(&scatter_kernel, create_launch(chunk), arguments)?;
            }
        }
        Ok(sorted)
    })
}

/// A counter for each digit and each thread of a block.
#[derive(Clone, Copy)]
struct Counters(Mem<u32, 2>);

impl Counters {
    fn new(threads: usize, initial_count: impl Fn(Val<usize>) -> Val<u32>) -> Self {
        skip_workgroup_zero_init();
        let table = Mem::shared([DIGIT_COUNT, threads]);
        range(0, DIGIT_COUNT).for_each(|digit| table.set((digit, thread_id(X)), initial_count(digit)));
        Self(table)
    }

    /// Counts this thread's keys. Calls `visit` with each key, its index and the previous value of its counter.
    fn count_keys<T: Number>(
        self,
        keys: Mem<T>,
        run_count: Val<usize>,
        shift: Val<u32>,
        visit: impl Fn(Val<T>, Val<usize>, Val<u32>),
    ) {
        let count_key = |key: Val<T>, index: Val<usize>| {
            let counter = (extract_digit::<T>(&key.to_words(), shift), thread_id(X));
            let previous_count = self.0.get(counter);
            self.0.set(counter, previous_count + 1);
            visit(key, index, previous_count);
        };
        let first = global_id(X) * run_count * MIN_RUN_LENGTH;
        range(0, run_count).for_each(|run| {
            let start = first + run * MIN_RUN_LENGTH;
            for (offset, key) in
                keys.read_or::<T, MIN_RUN_LENGTH>(start, T::zeroed()).to_array().into_iter().enumerate()
            {
                when((start + offset).lt(keys.len()), || count_key(key, start + offset));
            }
        });
    }
}

type CountKernel<T> = Kernel<(Mem<T>, Mem<u32, 2>, Val<usize>, Val<u32>)>;

fn generate_count<T: Number>(threads: usize) -> Result<CountKernel<T>> {
    Kernel::new("count_digits", |keys: Mem<T>, counts: Mem<u32, 2>, run_count: Val<usize>, shift: Val<u32>| {
        let counters = Counters::new(threads, |_| val(0));
        counters.count_keys(keys, run_count, shift, |_, _, _| {});
        range(0, DIGIT_COUNT)
            .for_each(|digit| counts.set((digit, global_id(X)), counters.0.get((digit, thread_id(X)))));
    })
}

type ScatterKernel<T, V> = Kernel<(Mem<T>, Mem<V>, Mem<u32, 2>, Mem<T>, Mem<V>, Val<u32>, Val<usize>, Val<u32>)>;

fn generate_scatter<T: Number, V: Number>(
    (threads, has_values, has_windows): (usize, bool, bool),
) -> Result<ScatterKernel<T, V>> {
    let body = |keys,
                values: Mem<V>,
                starts: Mem<u32, 2>,
                sorted_keys: Mem<T>,
                sorted_values: Mem<V>,
                window_start: Val<u32>,
                run_count,
                shift| {
        let move_pair = |key, source_index: Val<usize>, output_index: Val<u32>| {
            let output_index = output_index.to::<usize>();
            when(if has_windows { output_index.lt(sorted_keys.len()) } else { val(true) }, || {
                sorted_keys.set(output_index, key);
                if has_values {
                    sorted_values.set(output_index, values.get(source_index));
                }
            });
        };
        let counters = Counters::new(threads, |digit| starts.get((digit, global_id(X))) - window_start);
        counters.count_keys(keys, run_count, shift, move_pair);
    };
    Kernel::new("scatter_digits", body)
}
