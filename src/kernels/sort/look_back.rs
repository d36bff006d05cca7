//! Finds how many keys with each digit the earlier tiles have. Each thread looks back for one digit.
//!
//! A tile publishes its own count, and later the count of all tiles up to it. A thread adds up counts backwards until
//! it finds one of the second kind. If a count is not published in time, the block computes it, so no block depends on
//! another's progress.

use crate::build::*;

/// The flags in the top bits of a status word. The better word is larger, so an atomic maximum publishes it.
const TILE_COUNT_FLAG: u32 = 1 << 30;
const INCLUSIVE_COUNT_FLAG: u32 = 2 << 30;
const COUNT_MASK: u32 = TILE_COUNT_FLAG - 1;
/// A large GPU starts about ten tiles in the time of one load, so a thread loads several words at once.
const TILES_PER_POLL: u32 = 4;

#[derive(Clone, Copy)]
pub struct DigitLookBack {
    /// A word for each tile and digit. It starts as zeros.
    pub status: Mem<u32, 2>,
    pub poll_limit: u32,
}

/// The number of tiles that are not yet counted, and the sum for the tiles after those.
type Progress = (Val<u32>, Val<u32>);

impl DigitLookBack {
    pub fn publish_count(self, tile: Val<u32>, count: Val<u32>) {
        self.status.atomic(Combine::Max, self.locate_word(tile), count | TILE_COUNT_FLAG);
    }

    /// Returns the count for the tiles before `tile`, whose own is `count`. The whole block calls `compute_count` for a
    /// tile whose count is missing.
    pub fn find_prefix(
        self,
        tile: Val<u32>,
        count: Val<u32>,
        compute_count: impl Fn(Val<usize>) -> Val<u32>,
    ) -> Val<u32> {
        let with_block_maximum = |progress: Progress| (progress, progress.0.reduce_block(Combine::Max));
        let count_missing_tile = |((remaining, sum), most_remaining): (Progress, Val<u32>)| {
            let missing_tile = most_remaining - 1;
            let computed = compute_count(self.locate_word(missing_tile).0);
            self.publish_count(missing_tile, computed);
            let is_needed = remaining.eq(most_remaining);
            let progress = (is_needed.select(missing_tile, remaining), is_needed.select(sum + computed, sum));
            with_block_maximum(self.poll(progress, 1, 1))
        };
        let initial = with_block_maximum(self.poll((tile, val(0)), TILES_PER_POLL, self.poll_limit));
        let ((_, prefix), _) = while_loop(initial, |(_, most_remaining)| most_remaining.gt(0), count_missing_tile);
        self.status.atomic(Combine::Max, self.locate_word(tile), (prefix + count) | INCLUSIVE_COUNT_FLAG);
        prefix
    }

    /// Advances until all tiles are counted, or `poll_limit` polls have made no progress.
    fn poll(self, initial: Progress, tiles_per_poll: u32, poll_limit: u32) -> Progress {
        let poll_once = |((first_remaining, mut sum), failure_count): (Progress, Val<u32>)| {
            let load_word = |distance| self.status.atomic_load(self.locate_word(first_remaining - distance));
            let words: Vec<_> = (1..=tiles_per_poll).map(load_word).collect();
            let (mut remaining, mut is_advancing) = (first_remaining, val(true));
            for word in words {
                is_advancing = is_advancing & remaining.gt(0) & word.ge(TILE_COUNT_FLAG);
                sum += is_advancing.select(word & COUNT_MASK, 0);
                remaining = is_advancing.select(word.lt(INCLUSIVE_COUNT_FLAG).select(remaining - 1, 0), remaining);
            }
            ((remaining, sum), failure_count + remaining.eq(first_remaining).to::<u32>())
        };
        let is_polling =
            |((remaining, _), failure_count): (Progress, Val<u32>)| remaining.gt(0) & failure_count.lt(poll_limit);
        while_loop((initial, val(0)), is_polling, poll_once).0
    }

    /// A `tile` before the first has wrapped around, and gets the last tile's word.
    fn locate_word(self, tile: Val<u32>) -> (Val<usize>, Val<usize>) {
        (tile.min((self.status.dim(0) - 1).to::<u32>()).to(), thread_id(X))
    }
}
