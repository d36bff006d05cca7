//! The kernel for large products on a GPU. A block stages tiles of both operands in workgroup memory, and each thread
//! accumulates outer products in registers.

use super::product::{Geometry, Product};
use super::runs::{Patch, Runs, accumulate, create_zero_patch};
use super::staging::{StagedOperand, TileShape, fold_staged_tiles};
use crate::build::*;
use crate::kernels::access::load_elements;

/// A thread's results are squares of this side, so that one vector load provides each square's rows or columns.
const SQUARE_SIDE: usize = 4;
/// About one block for each multiprocessor of a large GPU.
const MIN_BLOCK_COUNT: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TiledConfig {
    /// The rows and columns of results of a block.
    pub tile: [usize; 2],
    /// The rows and columns of results of a thread.
    pub patch: [usize; 2],
    pub depth: usize,
    pub buffer_count: usize,
}

impl TiledConfig {
    pub const fn new(tile: [usize; 2], depth: usize, patch: [usize; 2]) -> Self {
        Self { tile, patch, depth, buffer_count: 2 }
    }

    /// Gives up the second buffer, and then depth, until the tiles need at most `max_bytes`.
    pub fn fit_workgroup_memory(mut self, element_bytes: usize, max_bytes: usize) -> Self {
        let count_bytes =
            |config: Self| config.get_tile_shapes().iter().map(|shape| shape.count_bytes(element_bytes)).sum::<usize>();
        if count_bytes(self) > max_bytes {
            self.buffer_count = 1;
        }
        // Each thread must still have an element to copy.
        let min_depth = self.count_threads().div_ceil(self.tile[0].min(self.tile[1]));
        while count_bytes(self) > max_bytes && self.depth > min_depth {
            self.depth /= 2;
        }
        self
    }

    fn get_tile_shapes(self) -> [TileShape; 2] {
        let Self { depth, buffer_count, .. } = self;
        self.tile.map(|outer| TileShape { outer, depth, is_depth_contiguous: false, buffer_count })
    }

    /// The threads along the rows and along the columns.
    fn get_thread_grid(self) -> [usize; 2] {
        [0, 1].map(|axis| self.tile[axis] / self.patch[axis])
    }

    fn count_threads(self) -> usize {
        self.get_thread_grid().iter().product()
    }

    pub fn get_geometry(self) -> Geometry {
        Geometry {
            threads: [self.count_threads(), 1, 1],
            tile: self.tile,
            depth_step: self.depth,
            may_exceed_depth: true,
            output_width: SQUARE_SIDE,
            min_block_count: MIN_BLOCK_COUNT,
            groups_blocks: true,
        }
    }

    /// This thread's rows and columns in the block's tile.
    ///
    /// Lanes that differ in bit 0 share their columns, and those that differ in bit 1 their rows. NVIDIA GPUs serve a
    /// 16-byte load from workgroup memory in half as many cycles for these two patterns.
    fn get_thread_indices(self) -> [Runs; 2] {
        let thread_grid = self.get_thread_grid();
        let pair = thread_id(X) / 2;
        let position = [pair / thread_grid[1] * 2 + thread_id(X) % 2, pair % thread_grid[1]];
        [0, 1].map(|axis| Runs::interleave(position[axis], thread_grid[axis], self.patch[axis], SQUARE_SIDE))
    }

    pub fn emit<T: Number>(self, product: &Product<T>) {
        let [a_shape, b_shape] = self.get_tile_shapes();
        let a = StagedOperand::<T, T::Wide>::new(product.a, product.top, a_shape, self.count_threads());
        let b = StagedOperand::<T, T::Wide>::new(product.b, product.left, b_shape, self.count_threads());
        let [rows, columns] = self.get_thread_indices();
        let multiply_tiles = |mut sums, buffer| {
            for k in 0..self.depth {
                sums =
                    accumulate(sums, &load_line(a.memory, buffer, k, &rows), &load_line(b.memory, buffer, k, &columns));
            }
            sums
        };
        let zeros = create_zero_patch(self.patch[0], self.patch[1]);
        product.store(&rows, &columns, &fold_staged_tiles(product, [&a, &b], zeros, multiply_tiles));
    }
}

/// The elements of a staged tile at the depth `k`, as a patch of depth 1.
fn load_line<T: Number>(tile: Mem<T, 3>, buffer: Val<usize>, k: usize, outer: &Runs) -> Patch<T> {
    let elements = outer.starts.iter().flat_map(|&start| load_elements(tile, [buffer, val(k), start], outer.length));
    elements.map(|element| vec![element]).collect()
}
