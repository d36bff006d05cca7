//! Chooses the tiling for a shape.

use super::layout::RowLayout;
use super::traversal::Tiling;
use crate::api::View;

/// Rows up to this length share one kernel if there are few of them.
const MAX_TINY_ROW_LENGTH: usize = 128;
const MAX_TINY_ELEMENTS: usize = 1 << 15;
/// Up to this size, latency matters more than bandwidth, and shapes share fewer kernels.
pub const MAX_SMALL_ELEMENTS: usize = 1 << 20;
/// Without cooperation, one thread processes a row of up to this length, in a block of as many threads.
pub const SERIAL_LENGTH: usize = 64;
/// The elements per thread and tile of a tiny launch, or of a row or column that one thread processes.
pub const SHORT_UNROLL_FACTOR: usize = 4;
const MAX_ROWS_PER_GROUP: usize = 4;
/// The units in which a GPU's memory and its caches transfer data.
const SECTOR_BYTES: usize = 32;
const CACHE_LINE_BYTES: usize = 128;
pub const DEFAULT_SUBGROUP_SIZE: usize = 32;
/// Rows are split into segments until there are this many blocks, which fill the largest GPUs several times.
const TARGET_BLOCK_COUNT: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RowConfig {
    /// The block size, unless a row needs more threads to stay in registers.
    pub threads: usize,
    /// The elements per thread and tile.
    pub elements: usize,
    /// The most 32-bit registers that a thread uses for its part of a row. Longer rows are read twice.
    pub max_row_registers: usize,
    /// The fewest tiles in a segment.
    pub segment_tiles: usize,
    /// Whether several threads share a short row or a column.
    pub is_cooperative: bool,
    /// Whether the block prefetches the tiles of later iterations.
    pub uses_prefetch: bool,
}

impl RowConfig {
    /// A block of 1,024 threads has 64 registers for each on NVIDIA's GPUs.
    pub const GPU: Self = Self {
        threads: 256,
        elements: 16,
        max_row_registers: 56,
        segment_tiles: 4,
        is_cooperative: true,
        uses_prefetch: false,
    };
    pub const SOFTWARE: Self = Self {
        threads: 8,
        elements: 16,
        max_row_registers: 0,
        segment_tiles: 128,
        is_cooperative: false,
        uses_prefetch: true,
    };

    /// The vectors per thread and tile.
    pub fn count_vectors(self, width: usize) -> usize {
        (self.elements / width).max(2)
    }

    /// The tiling that covers a row of `matrix` with one tile. If that takes more than `max_threads` threads, each gets
    /// more vectors instead.
    pub fn cover_row(self, matrix: &View, layout: RowLayout, max_threads: usize) -> Tiling {
        let (length, is_small) = (matrix.shape[1], matrix.len() <= MAX_SMALL_ELEMENTS);
        let is_tiny = length <= MAX_TINY_ROW_LENGTH && matrix.len() <= MAX_TINY_ELEMENTS;
        let layout = if is_tiny { RowLayout::SCALAR } else { layout };
        let (width, vector_count) = (layout.width, layout.count_vectors(length).max(1));
        let (threads, vectors) = match self.is_cooperative {
            true if is_tiny => (MAX_TINY_ROW_LENGTH / SHORT_UNROLL_FACTOR, SHORT_UNROLL_FACTOR),
            true => {
                let threads = self.count_row_threads(vector_count, width, matrix.element_bytes).min(max_threads);
                (threads, round_vector_count(vector_count.div_ceil(threads), width, is_small))
            }
            false if is_tiny => (1, 1),
            false if length <= SERIAL_LENGTH => (1, SHORT_UNROLL_FACTOR.div_ceil(width)),
            false => (self.threads, vector_count.div_ceil(self.threads).next_power_of_two()),
        };
        let subgroup_size = matrix.storage.device.subgroup_size().map_or(DEFAULT_SUBGROUP_SIZE, |size| size as usize);
        let groups = match threads {
            1 if !self.is_cooperative => SERIAL_LENGTH,
            _ if threads <= subgroup_size => self.threads / threads,
            _ => 1,
        };
        // A short row alone would leave too few bytes in flight.
        let rows = match self.is_cooperative && !is_small && groups > 1 {
            true => (self.count_vectors(width) / 2 / vectors).clamp(1, MAX_ROWS_PER_GROUP),
            false => 1,
        };
        Tiling { threads, groups, rows, vectors, layout, uses_prefetch: self.uses_prefetch && groups == 1 }
    }

    /// The tiling for a loop over the tiles of each row of `matrix`.
    pub fn stream_row(self, matrix: &View, layout: RowLayout) -> Tiling {
        let tiling = self.cover_row(matrix, layout, self.threads);
        Tiling { vectors: tiling.vectors.min(self.count_vectors(tiling.layout.width)), ..tiling }
    }

    /// Few threads need few steps to combine their results, but adjacent ones should use whole cache lines.
    fn count_row_threads(self, vector_count: usize, width: usize, element_bytes: usize) -> usize {
        let padded_count = vector_count.next_power_of_two();
        let sector_threads = SECTOR_BYTES / (width * element_bytes).max(4);
        let line_threads = CACHE_LINE_BYTES / (width * element_bytes).max(4);
        let min_threads = (padded_count / 2).clamp(sector_threads, line_threads).min(padded_count);
        vector_count.div_ceil(self.count_vectors(width)).next_power_of_two().max(min_threads)
    }

    /// The length of a segment, if `block_count` blocks each traverse `length` items in tiles of `tile_length`.
    pub fn choose_segment_length(self, block_count: usize, length: usize, tile_length: usize) -> usize {
        let segment_count = TARGET_BLOCK_COUNT.div_ceil(block_count.max(1));
        length.div_ceil(segment_count).next_multiple_of(tile_length).max(self.segment_tiles * tile_length)
    }
}

/// Rounds up, so that similar lengths share a kernel. Only large problems pay for a close fit with more kernels.
fn round_vector_count(count: usize, width: usize, is_small: bool) -> usize {
    match count.next_power_of_two() {
        padded_count if is_small => padded_count,
        padded_count if padded_count * width <= 32 => count.next_multiple_of(padded_count.div_ceil(4)),
        // Such rows nearly fill the registers.
        _ => count.next_multiple_of(4usize.div_ceil(width)),
    }
}
