//! A batch of matrix products inside a kernel: its parameters, and the part of it that a block computes.

use super::epilogue::{Destination, Epilogue, InputWidths};
use super::operand::Operand;
use super::problem::Layout;
use super::runs::{Patch, Runs};
use crate::build::*;

/// How a kernel divides a problem among its blocks.
#[derive(Clone, Copy)]
pub struct Geometry {
    /// The threads of a block along x, y and z. Each z has a product of its own.
    pub threads: [usize; 3],
    /// The rows and columns of results that a block computes.
    pub tile: [usize; 2],
    /// The depth of one iteration.
    pub depth_step: usize,
    /// Whether the last iteration may load past the end of the depth.
    pub may_exceed_depth: bool,
    /// The most adjacent results that a thread stores at once.
    pub output_width: usize,
    /// With fewer blocks than this, the depth is split among more of them.
    pub min_block_count: usize,
    /// Whether consecutive blocks advance along the rows first, in groups, so that they share more of the L2 cache.
    pub groups_blocks: bool,
}

/// The properties of a problem that a kernel is generated for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Variant {
    pub layouts: [Layout; 2],
    /// The widest access to the output.
    pub output_width: usize,
    pub input_widths: InputWidths,
    pub is_sum: bool,
    pub has_outer_batch: bool,
    pub masks_depth: bool,
    /// Whether the output's outer batch axis is the parts of the depth. The operands then have no outer batch.
    pub splits_depth: bool,
}

/// The parameters of a kernel.
pub struct Batch<'a, T: Number> {
    geometry: Geometry,
    variant: &'a Variant,
    operands: [Mem<T, 4>; 2],
    /// The base-2 logarithm of the rows of blocks in a group.
    group_shift: Val<u32>,
    steps_per_part: Val<usize>,
    destination: Destination<'a, T::Wide>,
}

/// One product of a batch, as a block sees it.
pub struct Product<'a, T: Number> {
    pub a: Operand<T>,
    pub b: Operand<T>,
    /// The first row and the first column of the block's tile.
    pub top: Val<usize>,
    pub left: Val<usize>,
    pub depth: Val<usize>,
    /// The block sums over the depth steps `first_step..end_step`. There is at least one.
    pub first_step: Val<usize>,
    pub end_step: Val<usize>,
    pub depth_step: usize,
    destination: &'a Destination<'a, T::Wide>,
    output_batch: [Val<usize>; 2],
    output_width: usize,
}

impl<'a, T: Number> Batch<'a, T> {
    pub fn declare(geometry: Geometry, variant: &'a Variant, epilogue: &'a dyn Epilogue<T::Wide>) -> Self {
        skip_workgroup_zero_init();
        let operands = [Mem::declare(), Mem::declare()];
        let (group_shift, steps_per_part) = (Val::declare(), Val::declare());
        let destination = epilogue.declare(&variant.input_widths);
        Self { geometry, variant, operands, group_shift, steps_per_part, destination }
    }

    /// Calls `emit` with the product of this thread.
    pub fn emit_product(&self, emit: impl Fn(&Product<T>)) {
        if self.geometry.threads[2] == 1 {
            return emit(&self.select_product(block_id(Z)));
        }
        let [outer_batch_size, batch_size, ..] = self.destination.shape;
        let product_count = if self.variant.has_outer_batch { outer_batch_size * batch_size } else { batch_size };
        let index = global_id(Z);
        when(index.lt(product_count), || emit(&self.select_product(index)));
    }

    fn select_product(&self, index: Val<usize>) -> Product<'_, T> {
        let &Variant { layouts, is_sum, has_outer_batch, masks_depth, splits_depth, .. } = self.variant;
        let (Geometry { tile, depth_step, .. }, batch_size) = (self.geometry, self.destination.shape[1]);
        let output_batch =
            if has_outer_batch || splits_depth { [index / batch_size, index % batch_size] } else { [val(0), index] };
        let batch = if splits_depth { [val(0), output_batch[1]] } else { output_batch };

        let depth = self.operands[1].dim(if layouts[1].is_depth_contiguous { 3 } else { 2 });
        let step_count = (depth + (depth_step - 1)) / depth_step;
        let first_step = if splits_depth { output_batch[0] * self.steps_per_part } else { val(0) };
        let end_step = if splits_depth { (first_step + self.steps_per_part).min(step_count) } else { step_count };

        let depth_limit = masks_depth.then_some(depth);
        let [block_row, block_column] = self.get_block_position();
        Product {
            a: Operand { memory: (!is_sum).then_some(self.operands[0]), layout: layouts[0], batch, depth_limit },
            b: Operand { memory: Some(self.operands[1]), layout: layouts[1], batch, depth_limit },
            top: block_row * tile[0],
            left: block_column * tile[1],
            depth,
            first_step,
            end_step,
            depth_step,
            destination: &self.destination,
            output_batch,
            output_width: self.variant.output_width,
        }
    }

    fn get_block_position(&self) -> [Val<usize>; 2] {
        if !self.geometry.groups_blocks {
            return [block_id(Y), block_id(X)];
        }
        let [x, y] = [X, Y].map(|axis| block_id(axis).to::<u32>());
        let row_in_group = x & ((val(1u32) << self.group_shift) - 1);
        [(y << self.group_shift) + row_in_group, x >> self.group_shift].map(Val::to)
    }
}

impl<T: Number> Product<'_, T> {
    /// Applies the epilogue to `sums`, and stores the results that are inside the output. `rows` and `columns` are
    /// relative to the block's tile.
    pub fn store(&self, rows: &Runs, columns: &Runs, sums: &Patch<T::Wide>) {
        let width = self.output_width.min(columns.length);
        let column_starts = columns.offset_by(self.left).list_vector_starts(width);
        for (row, sums) in rows.offset_by(self.top).list_vector_starts(1).into_iter().zip(sums) {
            when(row.lt(self.destination.shape[2]), || {
                for (&column, sums) in column_starts.iter().zip(sums.chunks(width)) {
                    self.store_vector(row, column, sums);
                }
            });
        }
    }

    fn store_vector(&self, row: Val<usize>, column: Val<usize>, sums: &[Val<T::Wide>]) {
        let (Destination { shape, store_vector }, [outer_batch, batch]) = (self.destination, self.output_batch);
        when(column.lt(shape[3]), || store_vector([outer_batch, batch, row, column], sums));
    }
}
