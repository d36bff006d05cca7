//! Finds a tile's prefix from the results that earlier tiles of the same scan publish.
//!
//! The tiles form *groups*, with one tile for each thread of a block. Each tile publishes its total. A block finds the
//! latest group whose prefix is published, and reduces the totals from there to its own tile, one group at a time. On
//! the way it publishes the prefixes of the groups that it reaches. The order of the operations thus depends only on
//! the tile, and every run gives the same floats.
//!
//! A block computes a total itself if it is not published in time, so no block depends on another's progress.

use std::marker::PhantomData;

use super::config::LookBackConfig;
use crate::build::*;

/// Atomics are relaxed, so each word of a slot has its own flag, beside half a word of the value.
const READY_FLAG: u32 = 1 << 16;
const HALF_WORD_MASK: u32 = READY_FLAG - 1;

pub struct LookBack<S> {
    /// For each group: a slot for its prefix, then one for the total of each tile. It starts as zeros. A slot may be
    /// written several times, but only with the same value.
    status: Mem<u32>,
    combine: Combine,
    config: LookBackConfig,
    threads: usize,
    sum: PhantomData<S>,
}

impl<S: Number> LookBack<S> {
    const SLOT_WORDS: usize = 2 * Val::<S>::WORD_COUNT;

    pub fn new(status: Mem<u32>, combine: Combine, config: LookBackConfig, threads: usize) -> Self {
        Self { status, combine, config, threads, sum: PhantomData }
    }

    pub fn count_status_words(tile_count: usize, threads: usize) -> usize {
        tile_count.div_ceil(threads) * (threads + 1) * Self::SLOT_WORDS
    }

    pub fn publish_total(&self, tile: Val<usize>, total: Val<S>) {
        when(thread_id(X).eq(0), || self.store_slot(self.get_total_slot(tile), total));
    }

    /// Combines all tiles before `tile`. The whole block calls `compute_total` for a tile whose total is missing.
    pub fn find_prefix(&self, tile: Val<usize>, compute_total: &dyn Fn(Val<usize>) -> Val<S>) -> Val<S> {
        let own_group = tile / self.threads;
        let missing_tiles = MissingTiles::new(self.threads);
        let (first_group, first_prefix) = self.find_published_prefix(own_group);
        let add_group = |(prefix, missing_count): (Val<S>, Val<u32>), group: Val<usize>| {
            let other_tile = group * self.threads + thread_id(X);
            let skip = || (self.combine.identity(), val(true));
            let (total, is_ready) = if_else(other_tile.lt(tile), || self.poll_total(other_tile), skip);
            let next_missing_count = missing_tiles.append(other_tile, !is_ready);
            let total = missing_tiles.fold(missing_count, next_missing_count, total, |total, missing_tile| {
                let computed = compute_total(missing_tile);
                self.publish_total(missing_tile, computed);
                missing_tile.eq(other_tile).select(computed, total)
            });
            let prefix = self.combine.apply(prefix, total.reduce_block(self.combine));
            when(group.lt(own_group) & thread_id(X).eq(0), || self.store_slot(self.get_prefix_slot(group + 1), prefix));
            (prefix, next_missing_count)
        };
        range(first_group.min(own_group), own_group + 1).fold((first_prefix, val(0)), add_group).0
    }

    /// The last group up to `own_group` whose prefix is known, and that prefix. It ends with a barrier.
    fn find_published_prefix(&self, own_group: Val<usize>) -> (Val<usize>, Val<S>) {
        let (found_group, found_prefix) = (Mem::<u32>::shared([1]), Mem::<S>::shared([1]));
        let try_previous_group = |(group, ..): (Val<u32>, Val<S>, Val<bool>)| {
            let (prefix, is_ready) = self.load_slot(self.get_prefix_slot((group - 1).to()));
            (group - 1, is_ready.select(prefix, self.combine.identity()), is_ready)
        };
        when(thread_id(X).eq(0), || {
            let initial = (own_group.to::<u32>() + 1, self.combine.identity(), val(false));
            let (group, prefix, _) =
                while_loop(initial, |(group, _, is_ready)| group.gt(0) & !is_ready, try_previous_group);
            found_group.set(0, group);
            found_prefix.set(0, prefix);
        });
        barrier();
        (self.limit_index(found_group.get(0)), found_prefix.get(0))
    }

    /// Returns the total of `tile`, and whether it was published within the poll limit.
    fn poll_total(&self, tile: Val<usize>) -> (Val<S>, Val<bool>) {
        let slot = self.get_total_slot(tile);
        let (total, is_ready, _) = while_loop(
            (self.combine.identity(), val(false), val(0u32)),
            |(_, is_ready, poll_count)| !is_ready & poll_count.lt(self.config.poll_limit),
            |(.., poll_count)| {
                let (total, is_ready) = self.load_slot(slot);
                (total, is_ready, poll_count + 1)
            },
        );
        (total, is_ready)
    }

    fn get_prefix_slot(&self, group: Val<usize>) -> Val<u32> {
        group.to::<u32>() * (self.threads as u32 + 1)
    }

    fn get_total_slot(&self, tile: Val<usize>) -> Val<u32> {
        tile.to::<u32>() + tile.to::<u32>() / self.threads as u32 + 1
    }

    /// Tells range analysis that `index` is less than the number of slots, which removes the bounds checks.
    fn limit_index(&self, index: Val<u32>) -> Val<usize> {
        index.min((self.status.len() / Self::SLOT_WORDS - 1).to::<u32>()).to()
    }

    fn store_slot(&self, slot: Val<u32>, value: Val<S>) {
        let start = self.limit_index(slot) * Self::SLOT_WORDS;
        let halves = value.to_words().into_iter().flat_map(|word| [word & HALF_WORD_MASK, word >> 16]);
        halves.enumerate().for_each(|(offset, half)| self.status.atomic_store(start + offset, half | READY_FLAG));
    }

    /// Returns the value, and whether it is complete.
    fn load_slot(&self, slot: Val<u32>) -> (Val<S>, Val<bool>) {
        let start = self.limit_index(slot) * Self::SLOT_WORDS;
        let halves: Vec<_> = (0..Self::SLOT_WORDS).map(|offset| self.status.atomic_load(start + offset)).collect();
        let words: Vec<_> = halves.chunks(2).map(|pair| (pair[0] & HALF_WORD_MASK) | (pair[1] << 16)).collect();
        let flag = halves.into_iter().fold(val(READY_FLAG), |flag, half| flag & half);
        (Val::from_words(&words), flag.ne(0))
    }
}

/// A ring buffer in workgroup memory, with the tiles whose totals the block must compute.
struct MissingTiles {
    tiles: Mem<u32>,
    count: Mem<u32>,
    capacity: usize,
}

impl MissingTiles {
    /// A barrier must follow.
    fn new(capacity: usize) -> Self {
        let list = Self { tiles: Mem::shared([capacity]), count: Mem::shared([1]), capacity };
        when(thread_id(X).eq(0), || list.count.set(0, 0));
        list
    }

    /// Appends `tile` in each thread where `is_missing` is true. Returns the number of tiles so far.
    fn append(&self, tile: Val<usize>, is_missing: Val<bool>) -> Val<u32> {
        when(is_missing, || {
            let position = self.count.atomic(Combine::Add, 0, 1);
            self.tiles.set(position.to::<usize>() % self.capacity, tile.to::<u32>());
        });
        barrier();
        self.count.get(0)
    }

    /// Visits the tiles at the positions from `start` to `end`.
    fn fold<S: State>(&self, start: Val<u32>, end: Val<u32>, initial: S, visit: impl Fn(S, Val<usize>) -> S) -> S {
        let result = range(0, (end - start).min(self.capacity as u32).to::<usize>()).fold(initial, |state, offset| {
            let position = (start + offset.to::<u32>()) % self.capacity as u32;
            // The mask keeps the index arithmetic in 32 bits.
            visit(state, (self.tiles.get(position.to::<usize>()) & (u32::MAX >> 2)).to())
        });
        barrier();
        result
    }
}
