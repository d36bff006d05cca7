//! The kernel for products with few rows on a GPU, which are bound by reading B.
//!
//! The threads of a block divide the columns and the depth, with adjacent threads along the contiguous axis of B. Each
//! element of B is loaded once, directly into a register. The threads then add their sums through workgroup memory.

use super::problem::Layout;
use super::product::{Geometry, Product};
use super::runs::{Patch, Runs, accumulate, create_zero_patch};
use crate::build::*;
use crate::kernels::access::store_elements;
use crate::kernels::tuning::VECTOR_WIDTH;

/// The loads that must be in flight to saturate the memory of a large GPU.
const MIN_BYTES_IN_FLIGHT: usize = 4 << 20;
const CACHE_LINE_BYTES: usize = 128;
/// The workgroup memory for sums, where the device has more.
const MAX_WORKGROUP_BYTES: usize = 32 << 10;
/// The sums of other threads that one iteration adds.
const REDUCTION_UNROLL_FACTOR: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FewRowsConfig {
    /// The rows of a block, which all its threads compute.
    rows: usize,
    column_lanes: usize,
    depth_lanes: usize,
    /// The columns of a thread, and its elements along the depth in one iteration.
    columns: usize,
    depth: usize,
    /// The rows whose sums fit in workgroup memory together.
    rows_per_pass: usize,
}

impl FewRowsConfig {
    /// A short kernel, whose shape depends on no size but `rows`.
    pub fn for_small_problem(rows: usize, b: Layout) -> Self {
        let rows = if rows == 1 { 1 } else { 4 };
        let [column_lanes, depth_lanes] = if b.is_depth_contiguous { [8, 16] } else { [16, 8] };
        Self { rows, column_lanes, depth_lanes, columns: 1, depth: 4, rows_per_pass: rows }
    }

    /// A thread has 8 vectors of B in flight, or 4 if several rows need the registers.
    pub fn new<T: Number>([rows, columns, depth]: [usize; 3], b: Layout, max_workgroup_bytes: usize) -> Self {
        let rows = rows.next_power_of_two();
        let width = if rows > 2 { b.width.min(8) } else { b.width };
        let mut config = match b.is_depth_contiguous {
            true => Self::divide_depth_first([rows, columns, depth], width.max(VECTOR_WIDTH)),
            false => Self::divide_columns_first::<T>([rows, columns, depth], width),
        };
        let max_sum_count = max_workgroup_bytes.min(MAX_WORKGROUP_BYTES) / size_of::<T::Wide>();
        while config.rows_per_pass > 1 && config.get_sums_shape(b).iter().product::<usize>() > max_sum_count {
            config.rows_per_pass /= 2;
        }
        config
    }

    fn divide_depth_first([rows, columns, depth]: [usize; 3], width: usize) -> Self {
        const THREAD_COUNT: usize = 128;
        let vector_count = depth.div_ceil(width);
        let (depth_lanes, columns, vectors) = match (rows, columns) {
            (..=2, ..8) => (THREAD_COUNT, 1, 4),
            (..=2, _) if vector_count >= 256 && width <= 8 => (32, 2, 4),
            _ => (vector_count.next_power_of_two().clamp(8, 32), 4, 1),
        };
        let column_lanes = THREAD_COUNT / depth_lanes;
        Self { rows, column_lanes, depth_lanes, columns, depth: vectors * width, rows_per_pass: rows }
    }

    fn divide_columns_first<T>([rows, columns, depth]: [usize; 3], width: usize) -> Self {
        const THREAD_COUNT: usize = 256;
        // The narrowest tile that reads whole cache lines gives the most blocks. A short depth cannot occupy its lanes.
        let is_wide = width == 1 || depth < 256 && columns >= 32 * width;
        let column_lanes = if is_wide { 32 } else { CACHE_LINE_BYTES / (width * size_of::<T>()) };
        let columns = if width == 1 { VECTOR_WIDTH } else { width };
        let (depth_lanes, depth) = (THREAD_COUNT / column_lanes, if rows <= 2 && depth >= 512 { 8 } else { 4 });
        Self { rows, column_lanes, depth_lanes, columns, depth, rows_per_pass: rows }
    }

    fn count_threads(self) -> usize {
        self.column_lanes * self.depth_lanes
    }

    fn count_tile_columns(self) -> usize {
        self.column_lanes * self.columns
    }

    /// A line for each depth lane. If adjacent threads write different lines, an odd length avoids bank conflicts.
    fn get_sums_shape(self, b: Layout) -> [usize; 2] {
        [self.depth_lanes, self.rows_per_pass * self.count_tile_columns() + usize::from(b.is_depth_contiguous)]
    }

    pub fn get_geometry<T>(self) -> Geometry {
        let depth_step = self.depth_lanes * self.depth;
        Geometry {
            threads: [self.count_threads(), 1, 1],
            tile: [self.rows, self.count_tile_columns()],
            depth_step,
            may_exceed_depth: true,
            output_width: 1,
            min_block_count: MIN_BYTES_IN_FLIGHT / (depth_step * self.count_tile_columns() * size_of::<T>()),
            groups_blocks: false,
        }
    }

    pub fn emit<T: Number>(self, product: &Product<T>) {
        let (thread, Layout { is_depth_contiguous, width }) = (thread_id(X), product.b.layout);
        let (column_lane, depth_lane, column_run_length, depth_run_length) = match is_depth_contiguous {
            true => (thread / self.depth_lanes, thread % self.depth_lanes, 1, width),
            false => (thread % self.column_lanes, thread / self.column_lanes, width, VECTOR_WIDTH),
        };
        let rows = Runs::single(product.top, self.rows);
        let columns = Runs::interleave(column_lane, self.column_lanes, self.columns, column_run_length);
        let depth = Runs::interleave(depth_lane, self.depth_lanes, self.depth, depth_run_length);
        let accumulate_step = |sums, step: Val<usize>| {
            let depth = depth.offset_by(step * product.depth_step);
            let b = product.b.load_unmasked(&columns.offset_by(product.left), &depth);
            accumulate(sums, &product.a.load(&rows, &depth), &product.b.mask(&b, &depth))
        };
        let zeros = create_zero_patch(self.rows, self.columns);
        let sums = range(product.first_step, product.end_step).fold(zeros, accumulate_step);
        self.reduce_and_store(product, &sums, &columns, depth_lane);
    }

    /// Adds the `sums` of all depth lanes, and stores the results.
    fn reduce_and_store<T: Number>(
        self,
        product: &Product<T>,
        sums: &Patch<T::Wide>,
        columns: &Runs,
        depth_lane: Val<usize>,
    ) {
        let (lane_sums, tile_columns) = (Mem::shared(self.get_sums_shape(product.b.layout)), self.count_tile_columns());
        let width = columns.length.min(VECTOR_WIDTH);
        for (pass, pass_sums) in sums.chunks(self.rows_per_pass).enumerate() {
            if pass > 0 {
                workgroup_memory_barrier();
            }
            for (row, row_sums) in pass_sums.iter().enumerate() {
                for (column, vector) in columns.list_vector_starts(width).into_iter().zip(row_sums.chunks(width)) {
                    store_elements(lane_sums, [depth_lane, column + row * tile_columns], vector);
                }
            }
            workgroup_memory_barrier();
            range(thread_id(X), self.rows_per_pass * tile_columns).step(self.count_threads()).for_each(|index| {
                let (row, column) = (index / tile_columns + pass * self.rows_per_pass, index % tile_columns);
                let total = self.sum_depth_lanes(lane_sums, index);
                product.store(&Runs::single(row, 1), &Runs::single(column, 1), &vec![vec![total]]);
            });
        }
    }

    fn sum_depth_lanes<W: Number>(self, lane_sums: Mem<W, 2>, index: Val<usize>) -> Val<W> {
        range(0, self.depth_lanes).step(REDUCTION_UNROLL_FACTOR).fold(val(W::zeroed()), |mut total, first_lane| {
            for lane in 0..REDUCTION_UNROLL_FACTOR {
                total += lane_sums.get((first_lane + lane, index));
            }
            total
        })
    }
}
