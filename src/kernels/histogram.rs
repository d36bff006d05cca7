//! Counts in workgroup memory if the bins fit there, so that few atomics access the output buffer.

use std::hash::Hash;

use super::access::prefetch_ahead;
use super::cache::get_or_generate_by_key;
use super::chunks::{get_launch_capacity, split_into_chunks};
use super::copy::flatten;
use super::runs::{MIN_RUN_LENGTH, Run, get_vector_length};
use super::tuning::Tuning;
use crate::api::{Buffer, Kernel, Launch};
use crate::build::{self, *};
use crate::diagnostic::{Result, ensure};

/// The number of counters that fit in the workgroup memory of every device. Replicas use no more than that.
const PORTABLE_COUNTER_COUNT: usize = 4000;

/// A block counts consecutive tiles, in which adjacent threads load adjacent runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HistogramConfig {
    pub threads: usize,
    /// The runs per thread and tile.
    pub run_count: usize,
    /// A run is otherwise 16 bytes long.
    pub max_run_length: usize,
    pub max_tiles_per_block: usize,
    /// Blocks get fewer tiles in order to be this many.
    pub min_block_count: usize,
    pub uses_prefetch: bool,
}

impl HistogramConfig {
    pub const GPU: Self = Self {
        threads: 256,
        run_count: 2,
        max_run_length: 16,
        max_tiles_per_block: 32,
        min_block_count: 2048,
        uses_prefetch: false,
    };

    pub const SOFTWARE: Self = Self {
        threads: 8,
        run_count: 4,
        max_run_length: MIN_RUN_LENGTH,
        max_tiles_per_block: 128,
        min_block_count: 1,
        uses_prefetch: true,
    };

    fn get_run_length<T>(self) -> usize {
        get_vector_length::<T>().min(self.max_run_length)
    }

    fn get_tile_length<T>(self) -> usize {
        self.threads * self.run_count * self.get_run_length::<T>()
    }
}

/// Counts the elements in each bin. `bin` returns the bin of an element; elements with a bin of `bins` or more are
/// ignored. `bin` has the same restrictions as the closure of [`map`](super::map()).
///
/// ```
/// # use lanemap::{Device, kernels};
/// # let device = Device::new()?;
/// let shades = device.buffer(&[0u8, 100, 130, 255, 3])?;
/// assert_eq!(kernels::histogram(&shades, 2, |shade| shade.to::<usize>() / 128)?.read()?, [3, 2]);
/// # Ok::<(), lanemap::Error>(())
/// ```
pub fn histogram<T: Number>(input: &Buffer<T>, bins: usize, bin: impl Fn(Val<T>) -> Val<usize>) -> Result<Buffer<u32>> {
    let length = input.len();
    ensure!(u32::try_from(length).is_ok(), Limit: "the input has {length} elements, which exceeds the range of a 32-bit count");
    let bin = |element| build::trace_elementwise(|| bin(element));
    let fingerprint = build::fingerprint(|| Mem::<usize, 0>::declare().set((), bin(Val::declare())))?;
    let counts = input.device().zeros(&[bins])?;
    add_counts(&flatten(input)?, &counts, fingerprint, &|element| vec![bin(element)])?;
    Ok(counts)
}

/// Returns the bins in which an element is counted.
type ListBins<'a, T> = &'a dyn Fn(Val<T>) -> Vec<Val<usize>>;

/// Adds the histogram of `input` to `counts`. `key` identifies `list_bins`.
pub(super) fn add_counts<T: Number>(
    input: &Buffer<T>,
    counts: &Buffer<u32>,
    key: impl Eq + Hash + Send + 'static,
    list_bins: ListBins<T>,
) -> Result<()> {
    let (device, config) = (input.device(), Tuning::of(input.device()).histogram);
    let counter_limit =
        device.target().map_or(PORTABLE_COUNTER_COUNT, |target| target.workgroup_bytes as usize / 4 - 64);
    let shared_bin_count = counts.len().checked_next_power_of_two().filter(|&count| count < counter_limit);
    let generate = || {
        Kernel::new("histogram", |input: Mem<T>, counts: Mem<u32>, tiles_per_block: Val<usize>| {
            let histogram = Histogram { config, input, counts, tiles_per_block, list_bins };
            match shared_bin_count {
                Some(bin_count) => histogram.count_in_workgroup_memory(bin_count),
                None => histogram.count_in_output(),
            }
        })
    };
    let kernel = get_or_generate_by_key::<T, _, _>(device, (key, config, shared_bin_count), generate)?;
    let tile_length = config.get_tile_length::<T>();
    for chunk in split_into_chunks(input.len(), get_launch_capacity(device, size_of::<T>()), tile_length) {
        let tile_count = chunk.len().div_ceil(tile_length);
        // A block should count several elements for each counter that it clears and adds to the output.
        let min_tiles_per_block = (4 * shared_bin_count.unwrap_or(1)).div_ceil(tile_length);
        let tiles_per_block =
            (tile_count / config.min_block_count).max(min_tiles_per_block).min(config.max_tiles_per_block);
        let launch = Launch::covering([tile_count.div_ceil(tiles_per_block) * config.threads], [config.threads as u32]);
        device.launch(&kernel, launch, (&input.slice(0, chunk)?, counts, tiles_per_block))?;
    }
    Ok(())
}

struct Histogram<'a, T> {
    config: HistogramConfig,
    input: Mem<T>,
    counts: Mem<u32>,
    tiles_per_block: Val<usize>,
    list_bins: ListBins<'a, T>,
}

impl<T: Number> Histogram<'_, T> {
    fn count_in_output(&self) {
        self.for_each_bin(&|bin| when(bin.lt(self.counts.len()), || _ = self.counts.atomic(Combine::Add, bin, 1)));
    }

    /// One more counter takes the elements that are out of range, so that counting needs no branch.
    fn count_in_workgroup_memory(&self, bin_count: usize) {
        skip_workgroup_zero_init();
        let (threads, counter_count) = (self.config.threads, bin_count + 1);
        // If each thread has its own replica of the counters, counting needs no atomics.
        let replica_count = if counter_count * threads <= PORTABLE_COUNTER_COUNT { threads } else { 1 };
        let counters = Mem::<u32, 2>::shared([counter_count, replica_count]);
        Over::Threads.for_each((counter_count, replica_count), |index| counters.set(index, 0));
        self.for_each_bin(&|bin| {
            let index = (bin.min(bin_count), thread_id(X) % replica_count);
            if replica_count == 1 {
                counters.atomic(Combine::Add, index, 1);
            } else {
                counters.set(index, counters.get(index) + 1);
            }
        });
        barrier();
        // A thread adds up to 16 replicas of a bin.
        let part_count = replica_count.div_ceil(16);
        Over::Threads.for_each((self.counts.len(), part_count), |[bin, part]| {
            let replicas = (0..replica_count).step_by(part_count).map(|first| part + first);
            let count = replicas.fold(val(0), |count, replica| count + counters.get((bin, replica)));
            when(count.gt(0), || _ = self.counts.atomic(Combine::Add, bin, count));
        });
    }

    /// Calls `count` with each bin of each of this thread's elements.
    fn for_each_bin(&self, count: &dyn Fn(Val<usize>)) {
        let Self { config, input, tiles_per_block, .. } = *self;
        let (run_length, tile_length) = (config.get_run_length::<T>(), config.get_tile_length::<T>());
        let count_element = |element| (self.list_bins)(element).into_iter().for_each(count);
        let (first_tile, whole_tile_count) = (block_id(X) * tiles_per_block, input.len() / tile_length);
        range(first_tile, (first_tile + tiles_per_block).min(whole_tile_count)).for_each(|tile| {
            if config.uses_prefetch {
                prefetch_ahead(input, tile * tile_length, tile_length);
            }
            let start = tile * tile_length + thread_id(X) * run_length;
            let starts = (0..config.run_count).map(|run| start + run * config.threads * run_length);
            let runs = starts.map(|start| Run { start, length: run_length, is_clamped: false });
            // All loads come before the first count.
            let elements: Vec<_> = runs.flat_map(|run| run.load(input)).collect();
            elements.into_iter().for_each(count_element);
        });
        when((block_id(X) + 1).eq(grid_dim(X)), || {
            let remainder = range(whole_tile_count * tile_length + thread_id(X), input.len()).step(config.threads);
            remainder.for_each(|index| count_element(input.get(index)));
        });
    }
}
