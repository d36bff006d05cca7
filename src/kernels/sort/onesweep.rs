//! The sort for GPUs, after Adinets and Merrill's Onesweep. One launch counts all digits of all keys. Then each pass
//! reads and writes the keys once: a block sorts its tile in workgroup memory, and writes a run for each digit.

use std::ops::Range;

use super::Pairs;
use super::keys::{DIGIT_BITS, DIGIT_COUNT, extract_digit, to_ordered_words};
use super::look_back::DigitLookBack;
use super::ranking::{COUNTER_WORDS, GROUP_SIZE, MASK_WORDS, PeerSearch, Ranking, THREADS};
use crate::api::{Buffer, Device, Kernel, Launch};
use crate::build::*;
use crate::diagnostic::Result;
use crate::kernels::autotune::select_fastest;
use crate::kernels::cache::get_or_generate;
use crate::kernels::histogram::add_counts;
use crate::kernels::runs::store_in_window;
use crate::kernels::scan::{LookBackConfig, exclusive_scan};

/// Up to this length, small tiles are needed to fill a GPU.
const MAX_SMALL_LENGTH: usize = 1 << 18;
const MIN_AUTOTUNED_LENGTH: usize = 1 << 22;
const MIN_KEYS_PER_THREAD: usize = 4;
/// The workgroup memory for the block's scan and reductions, also with emulated subgroups.
const SCRATCH_WORDS: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OnesweepConfig {
    pub keys_per_thread: usize,
    pub peer_search: PeerSearch,
    pub look_back: LookBackConfig,
}

impl OnesweepConfig {
    pub const DEFAULT: Self =
        Self { keys_per_thread: 16, peer_search: PeerSearch::Ballots, look_back: LookBackConfig::GPU };

    pub fn list_candidates(self) -> [Self; 4] {
        let resize = |keys_per_thread| Self { keys_per_thread, ..self };
        [self, resize(24), Self { peer_search: PeerSearch::Atomics, ..self }, resize(12)]
    }

    /// Adapts to the device's subgroups and workgroup memory.
    pub fn fit(mut self, device: &Device) -> Self {
        let has_subgroups = device.target().is_none_or(|target| target.subgroup_sizes.is_some());
        if !has_subgroups || device.subgroup_size().is_some_and(|size| size as usize != GROUP_SIZE) {
            self.peer_search = PeerSearch::Atomics;
        }
        let available_words = device.target().map_or(usize::MAX, |target| target.workgroup_bytes as usize / 4);
        while self.tile_length() + COUNTER_WORDS + DIGIT_COUNT + SCRATCH_WORDS > available_words
            && self.keys_per_thread > MIN_KEYS_PER_THREAD
        {
            self.keys_per_thread -= MIN_KEYS_PER_THREAD;
        }
        self
    }

    fn tile_length(self) -> usize {
        THREADS * self.keys_per_thread
    }
}

pub fn select_and_sort<T: Number, V: Number>(
    input: &Pairs<T, V>,
    base: OnesweepConfig,
    pass_count: u32,
) -> Result<Pairs<T, V>> {
    let (device, length) = (input.keys.device(), input.keys.len());
    let config = if length <= MAX_SMALL_LENGTH {
        OnesweepConfig { keys_per_thread: MIN_KEYS_PER_THREAD, ..base }.fit(device)
    } else if length < MIN_AUTOTUNED_LENGTH {
        base.fit(device)
    } else {
        let mut candidates = Vec::new();
        for candidate in base.list_candidates().map(|candidate| candidate.fit(device)) {
            candidates.extend((!candidates.contains(&candidate)).then_some(candidate));
        }
        let shape_class = (size_of::<T>(), input.has_values().then_some(size_of::<V>()), length.ilog2() / 3);
        select_fastest(device, "sort", shape_class, &candidates, |config| sort(input, config, pass_count).map(drop))?
    };
    sort(input, config, pass_count)
}

pub fn sort<T: Number, V: Number>(input: &Pairs<T, V>, config: OnesweepConfig, pass_count: u32) -> Result<Pairs<T, V>> {
    let (device, length) = (input.keys.device(), input.keys.len());
    let chunks = input.list_chunks(config.tile_length());
    let kernel = get_or_generate(device, generate_pass::<T, V>, (config, input.has_values()))?;
    let (mut pairs, mut starts) = (input.slice(&(0..length))?, compute_starts(&input.keys, &chunks)?);
    for pass in 0..pass_count {
        // A pass changes which keys a chunk has.
        if pass > 0 && chunks.len() > 1 {
            starts = compute_starts(&pairs.keys, &chunks)?;
        }
        let sorted = pairs.allocate_like()?;
        for (chunk_index, chunk) in chunks.iter().enumerate() {
            let (source, tile_count) = (pairs.slice(chunk)?, chunk.len().div_ceil(config.tile_length()));
            let (status, starts) = (device.zeros(&[tile_count, DIGIT_COUNT])?, starts.index(1, chunk_index)?);
            for window in &chunks {
                let Pairs { keys, values } = sorted.slice(window)?;
                let origin = pass.wrapping_mul(length as u32).wrapping_add(window.start as u32);
                let launch = Launch::covering([tile_count * THREADS], [THREADS as u32]);
                let arguments = (&source.keys, &source.values, &keys, &values, &status, &starts, origin, pass);
                device.launch(&kernel, launch, arguments)?;
            }
        }
        pairs = sorted;
    }
    Ok(pairs)
}

/// The output index of the first key with each digit, in a row for each pass and digit, and a column for each chunk.
/// Each pass's indices continue from the previous pass's.
fn compute_starts<T: Number>(keys: &Buffer<T>, chunks: &[Range<usize>]) -> Result<Buffer<u32>> {
    let pass_count = (T::BITS / DIGIT_BITS) as usize;
    let list_bins = |key: Val<T>| {
        let shifts = || (0..32).step_by(DIGIT_BITS as usize);
        let digits = to_ordered_words(key).into_iter().flat_map(|word| shifts().map(move |shift| word >> shift));
        let to_bin = |(pass, digit): (usize, Val<u32>)| (digit % DIGIT_COUNT as u32).to::<usize>() + pass * DIGIT_COUNT;
        digits.take(pass_count).enumerate().map(to_bin).collect()
    };
    let counts = keys.device().zeros(&[pass_count * DIGIT_COUNT, chunks.len()])?;
    for (chunk_index, chunk) in chunks.iter().enumerate() {
        add_counts(&keys.slice(0, chunk.clone())?, &counts.index(1, chunk_index)?, "digits", &list_bins)?;
    }
    exclusive_scan(&counts, Combine::Add)
}

type Parameters<T, V> = (Mem<T>, Mem<V>, Mem<T>, Mem<V>, Mem<u32, 2>, Mem<u32>, Val<u32>, Val<u32>);

/// `starts` is the chunk's column of [`compute_starts`], in which `origin` is the index of the window's first element.
fn generate_pass<T: Number, V: Number>(
    (config, has_values): (OnesweepConfig, bool),
) -> Result<Kernel<Parameters<T, V>>> {
    let body = |keys: Mem<T>,
                values: Mem<V>,
                sorted_keys: Mem<T>,
                sorted_values: Mem<V>,
                status,
                starts: Mem<u32>,
                origin: Val<u32>,
                pass: Val<u32>| {
        prefer_subgroup_size(GROUP_SIZE as u32);
        skip_workgroup_zero_init();
        let tile = Tile::new(config, keys, pass * DIGIT_BITS);
        let look_back = DigitLookBack { status, poll_limit: config.look_back.poll_limit };
        let digit_start = starts.get(pass.to::<usize>() * DIGIT_COUNT + thread_id(X)) - origin;
        let moves = tile.sort_keys(look_back, digit_start, sorted_keys);
        if has_values {
            tile.store(sorted_values, &moves.output_indices, &tile.permute(&tile.load(values), &moves.positions));
        }
    };
    Kernel::new("sort_pass", body)
}

/// For each of a thread's elements, its words.
type Elements = Vec<Vec<Val<u32>>>;

struct Moves {
    /// For each key that the thread has loaded, its position in the sorted tile.
    positions: Vec<Val<usize>>,
    /// For each key that the thread has after the permutation, its index in the window.
    output_indices: Vec<Val<u32>>,
}

struct Tile<T> {
    config: OnesweepConfig,
    keys: Mem<T>,
    shift: Val<u32>,
    index: Val<usize>,
    /// One word of each element of the tile.
    exchange: Mem<u32>,
    /// A word for each digit.
    digit_table: Mem<u32>,
}

impl<T: Number> Tile<T> {
    fn new(config: OnesweepConfig, keys: Mem<T>, shift: Val<u32>) -> Self {
        let mask_words = if config.peer_search == PeerSearch::Atomics { MASK_WORDS } else { 0 };
        let exchange = Mem::shared([config.tile_length().max(mask_words)]);
        Self {
            config,
            keys,
            shift,
            index: config.look_back.get_tile(),
            exchange,
            digit_table: Mem::shared([DIGIT_COUNT]),
        }
    }

    /// `output_start` is the index in `window` of the chunk's first key with this thread's digit.
    fn sort_keys(&self, look_back: DigitLookBack, output_start: Val<u32>, window: Mem<T>) -> Moves {
        let keys = self.load(self.keys);
        // Keys past the end get the last digit, and so stay at the end of the tile.
        let to_digit = |(key, index): (&Vec<_>, Val<usize>)| {
            index.lt(self.keys.len()).select(extract_digit::<T>(key, self.shift), DIGIT_COUNT - 1)
        };
        let digits: Vec<_> = keys.iter().zip(self.list_input_indices()).map(to_digit).collect();

        let ranking = Ranking::new();
        let ranks = ranking.rank_keys(self.config.peer_search, &digits, self.exchange);
        let group_counts = ranking.load_group_counts();
        let count = group_counts.iter().fold(val(0), |sum, &count| sum + count);
        look_back.publish_count(self.index.to(), count);

        let digit_position = ranking.scan_counts(&group_counts, count);
        let last_position = self.config.tile_length() as u32 - 1;
        let to_position = |(&digit, rank)| ranking.get_position(digit, rank).min(last_position).to();
        let positions: Vec<_> = digits.iter().zip(ranks).map(to_position).collect();
        let keys = self.permute(&keys, &positions);

        let prefix = look_back.find_prefix(self.index.to(), count, |tile| self.count_digits(tile));
        self.digit_table.set(thread_id(X), output_start + prefix - digit_position);
        barrier();
        let to_output_index = |(key, position): (&Vec<_>, Val<usize>)| {
            self.digit_table.get(extract_digit::<T>(key, self.shift)) + position.to::<u32>()
        };
        let output_indices: Vec<_> = keys.iter().zip(self.list_output_positions()).map(to_output_index).collect();
        self.store(window, &output_indices, &keys);
        Moves { positions, output_indices }
    }

    /// The index of each element that this thread loads.
    fn list_input_indices(&self) -> impl Iterator<Item = Val<usize>> {
        let group_start = thread_id(X) / GROUP_SIZE * (GROUP_SIZE * self.config.keys_per_thread);
        let first = self.index * self.config.tile_length() + group_start + thread_id(X) % GROUP_SIZE;
        (0..self.config.keys_per_thread).map(move |key| first + key * GROUP_SIZE)
    }

    /// The position in the sorted tile of each element that this thread stores.
    fn list_output_positions(&self) -> impl Iterator<Item = Val<usize>> {
        (0..self.config.keys_per_thread).map(|key| thread_id(X) + key * THREADS)
    }

    fn load<U: Number>(&self, array: Mem<U>) -> Elements {
        self.list_input_indices().map(|index| array.get(index.min(array.len() - 1)).to_words()).collect()
    }

    /// Moves `elements` to `positions`, and returns the elements at this thread's output positions. A barrier must
    /// separate it from earlier accesses to `exchange`.
    fn permute(&self, elements: &Elements, positions: &[Val<usize>]) -> Elements {
        let mut permuted = vec![Vec::new(); elements.len()];
        for word in 0..elements[0].len() {
            if word > 0 {
                barrier();
            }
            elements.iter().zip(positions).for_each(|(words, &position)| self.exchange.set(position, words[word]));
            barrier();
            for (words, position) in permuted.iter_mut().zip(self.list_output_positions()) {
                words.push(self.exchange.get(position));
            }
        }
        permuted
    }

    fn store<U: Number>(&self, window: Mem<U>, output_indices: &[Val<u32>], elements: &Elements) {
        let remaining_length = self.keys.len() - self.index * self.config.tile_length();
        for ((words, &index), position) in elements.iter().zip(output_indices).zip(self.list_output_positions()) {
            store_in_window(window, index, position.lt(remaining_length), Val::from_words(words));
        }
    }

    /// The number of keys with this thread's digit in another tile, which is whole.
    fn count_digits(&self, tile: Val<usize>) -> Val<u32> {
        let (keys, tile_length) = (self.keys, self.config.tile_length());
        self.digit_table.set(thread_id(X), 0);
        barrier();
        range(0, self.config.keys_per_thread).for_each(|key| {
            let index = (tile * tile_length + key * THREADS + thread_id(X)).min(keys.len() - 1);
            self.digit_table.atomic(Combine::Add, extract_digit::<T>(&keys.get(index).to_words(), self.shift), 1);
        });
        barrier();
        self.digit_table.get(thread_id(X))
    }
}
