//! The kernel without workgroup memory, in which each thread loads its operands from the buffers. It computes tiny and
//! shallow products on a GPU, and all products on a software adapter.

use super::product::{Geometry, Product};
use super::runs::{Patch, Runs, accumulate, accumulate_row, create_zero_patch};
use crate::build::*;
use crate::kernels::tuning::VECTOR_WIDTH;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DirectConfig {
    /// The threads of a block along the columns, the rows and the batch.
    pub threads: [usize; 3],
    /// The rows and columns of results of a thread.
    pub patch: [usize; 2],
    /// The products per result and iteration.
    pub depth: usize,
    /// Whether the block is one subgroup along x, whose lanes load different rows of A and exchange them by shuffles.
    pub shuffles_rows: bool,
}

impl DirectConfig {
    pub fn get_geometry(self) -> Geometry {
        Geometry {
            threads: self.threads,
            tile: [self.threads[1] * self.patch[0], self.threads[0] * self.patch[1]],
            depth_step: self.depth,
            may_exceed_depth: false,
            output_width: self.patch[1].min(VECTOR_WIDTH),
            min_block_count: 0,
            groups_blocks: false,
        }
    }

    fn get_rows(self) -> Runs {
        Runs::single(thread_id(Y) * self.patch[0], self.patch[0])
    }

    fn get_columns(self) -> Runs {
        Runs::interleave(thread_id(X), self.threads[0], self.patch[1], VECTOR_WIDTH)
    }

    pub fn emit<T: Number>(self, product: &Product<T>) {
        let accumulate_range = |sums, start, end, step: usize| {
            range(start, end).step(step).fold(sums, |sums, k| self.accumulate_at(product, sums, &Runs::single(k, step)))
        };
        let unrolled_depth = product.depth / self.depth * self.depth;
        let zeros = create_zero_patch(self.patch[0], self.patch[1]);
        let mut sums = accumulate_range(zeros, val(0), unrolled_depth, self.depth);
        if self.depth > 1 {
            let accumulate_remainder = || accumulate_range(sums.clone(), unrolled_depth, product.depth, 1);
            sums = if_else(unrolled_depth.lt(product.depth), accumulate_remainder, || sums.clone());
        }
        product.store(&self.get_rows(), &self.get_columns(), &sums);
    }

    /// Adds the products at the indices `depth` to `sums`.
    fn accumulate_at<T: Number>(self, product: &Product<T>, mut sums: Patch<T::Wide>, depth: &Runs) -> Patch<T::Wide> {
        let b = product.b.load(&self.get_columns().offset_by(product.left), depth);
        if !self.shuffles_rows {
            return accumulate(sums, &product.a.load(&self.get_rows().offset_by(product.top), depth), &b);
        }
        let lane_count = self.threads[0];
        prefer_subgroup_size(lane_count as u32);
        let max_run_length = if product.a.layout.is_depth_contiguous { 1 } else { VECTOR_WIDTH };
        let lane_rows = Runs::interleave(thread_id(X), lane_count, self.patch[0] / lane_count, max_run_length);
        let lane_patch = product.a.load(&lane_rows.offset_by(product.top), depth);
        for (row, sums) in sums.iter_mut().enumerate() {
            let (run, row_in_run) = (row / lane_rows.length, row % lane_rows.length);
            let lane_row = &lane_patch[run / lane_count * lane_rows.length + row_in_run];
            let a_row: Vec<_> =
                lane_row.iter().map(|value| value.shuffle(Shuffle::Index, run % lane_count).0).collect();
            accumulate_row(sums, &a_row, &b);
        }
        sums
    }
}
