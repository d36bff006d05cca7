//! Finds the position of each key in a tile that is stably sorted by one digit.
//!
//! The block has one thread for each digit, in *groups* of 32. A group has a contiguous part of the tile, and ranks 32
//! consecutive keys at a time. The lanes whose keys have the same digit are *peers*.

use super::keys::{DIGIT_BITS, DIGIT_COUNT};
use crate::build::*;
use crate::kernels::scan::tile::scan_block;

pub const THREADS: usize = DIGIT_COUNT;
pub const GROUP_SIZE: usize = 32;
const GROUP_COUNT: usize = THREADS / GROUP_SIZE;
/// The workgroup memory that [`PeerSearch::Atomics`] needs.
pub const MASK_WORDS: usize = GROUP_COUNT * DIGIT_COUNT;
pub const COUNTER_WORDS: usize = GROUP_COUNT / 2 * DIGIT_COUNT;
const COUNTER_BITS: u32 = 16;
const COUNTER_MASK: u32 = (1 << COUNTER_BITS) - 1;

/// How a lane finds its peers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PeerSearch {
    /// One ballot for each bit of the digit. A group must be a subgroup.
    Ballots,
    /// Each lane flips its bit in a word of workgroup memory that the digit selects.
    Atomics,
}

/// A counter for each group and digit. Two groups share a word.
pub struct Ranking {
    counters: Mem<u32, 2>,
    /// The row of this thread's group, and the first bit of its counter in a word.
    row: Val<usize>,
    shift: Val<u32>,
    lane: Val<u32>,
}

impl Ranking {
    pub fn new() -> Self {
        let (counters, group) = (Mem::shared([GROUP_COUNT / 2, DIGIT_COUNT]), thread_id(X) / GROUP_SIZE);
        (0..GROUP_COUNT / 2).for_each(|row| counters.set((row, thread_id(X)), 0));
        let shift = (group % 2).to::<u32>() * COUNTER_BITS;
        Self { counters, row: group / 2, shift, lane: (thread_id(X) % GROUP_SIZE).to() }
    }

    /// For each of this thread's keys, the number of earlier keys in its group with the same digit.
    /// `scratch` has at least [`MASK_WORDS`] words.
    pub fn rank_keys(&self, search: PeerSearch, digits: &[Val<usize>], scratch: Mem<u32>) -> Vec<Val<u32>> {
        if search == PeerSearch::Atomics {
            (0..GROUP_COUNT).for_each(|group| scratch.set(thread_id(X) + group * DIGIT_COUNT, 0));
        }
        barrier();
        let rank_key = |&digit| match search {
            PeerSearch::Ballots => self.rank_by_ballots(digit),
            PeerSearch::Atomics => self.rank_by_atomics(digit, scratch),
        };
        let ranks = digits.iter().map(rank_key).collect();
        barrier();
        ranks
    }

    /// The last peer updates the counter. The shuffle waits for that, so the updates happen in the order of the keys.
    fn rank_by_ballots(&self, digit: Val<usize>) -> Val<u32> {
        let peers = !(0..DIGIT_BITS).fold(val(0u32), |other_lanes, bit| {
            let is_set = (digit.to::<u32>() & (1 << bit)).ne(0);
            other_lanes | (is_set.ballot::<u32>() ^ is_set.select(val(u32::MAX), 0))
        });
        let (rank, last_peer) = (self.count_lower_lanes(peers), (31 - peers.leading_zeros()) % GROUP_SIZE as u32);
        let add_peers = || self.counters.atomic(Combine::Add, (self.row, digit), (rank + 1) << self.shift);
        let (word, _) =
            if_else(self.lane.eq(last_peer), add_peers, || val(0)).shuffle(Shuffle::Index, last_peer.to::<usize>());
        self.extract_counter(word) + rank
    }

    /// The bits that change are the peers, so the masks are never cleared.
    fn rank_by_atomics(&self, digit: Val<usize>, masks: Mem<u32>) -> Val<u32> {
        let mask_index = thread_id(X) / GROUP_SIZE * DIGIT_COUNT + digit;
        let (previous_mask, word) = (masks.get(mask_index), self.counters.get((self.row, digit)));
        barrier();
        masks.atomic(Combine::Xor, mask_index, 1 << self.lane);
        self.counters.atomic(Combine::Add, (self.row, digit), 1 << self.shift);
        barrier();
        self.extract_counter(word) + self.count_lower_lanes(masks.get(mask_index) ^ previous_mask)
    }

    fn count_lower_lanes(&self, lanes: Val<u32>) -> Val<u32> {
        (lanes & ((1 << self.lane) - 1u32)).count_ones()
    }

    fn extract_counter(&self, word: Val<u32>) -> Val<u32> {
        (word >> self.shift) & COUNTER_MASK
    }

    /// After [`rank_keys`](Self::rank_keys): for this thread's digit, the number of keys in each group.
    pub fn load_group_counts(&self) -> Vec<Val<u32>> {
        let words = (0..GROUP_COUNT / 2).map(|row| self.counters.get((row, thread_id(X))));
        words.flat_map(|word| [word & COUNTER_MASK, word >> COUNTER_BITS]).collect()
    }

    /// Replaces each count with the position of the first of its keys. `digit_count` is the sum of `group_counts`.
    /// Returns the position of the first key with this thread's digit.
    pub fn scan_counts(&self, group_counts: &[Val<u32>], digit_count: Val<u32>) -> Val<u32> {
        let digit_start = scan_block(Combine::Add, digit_count, THREADS);
        let mut position = digit_start;
        for (row, counts) in group_counts.chunks(2).enumerate() {
            let odd_position = position + counts[0];
            self.counters.set((row, thread_id(X)), position | (odd_position << COUNTER_BITS));
            position = odd_position + counts[1];
        }
        barrier();
        digit_start
    }

    /// After [`scan_counts`](Self::scan_counts): the position of a key in the sorted tile.
    pub fn get_position(&self, digit: Val<usize>, rank: Val<u32>) -> Val<u32> {
        self.extract_counter(self.counters.get((self.row, digit))) + rank
    }
}
