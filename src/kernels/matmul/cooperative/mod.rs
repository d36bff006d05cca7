//! The kernel for `f16` products on tensor cores. A block stages tiles of both operands in workgroup memory, and each
//! subgroup accumulates a grid of matrices in registers.

mod padding;
#[cfg(test)]
mod tests;

use half::f16;
pub use padding::{pad_operands, should_pad};

use super::problem::{A, B, Problem};
use super::product::{Geometry, Product};
use super::runs::Runs;
use super::staging::{StagedOperand, TileShape, fold_staged_tiles};
use crate::build::*;
use crate::kernels::access::load_elements;

const LANE_COUNT: usize = 32;
/// The side of the kernel's matrices. The compiler splits them if the hardware's are smaller.
const SIDE: usize = 16;
const MATRIX_SHAPE: [usize; 2] = [SIDE; 2];
/// The adjacent results of a lane. Four lanes then store at least a whole 32-byte sector.
const OUTPUT_WIDTH: usize = 4;
/// With fewer blocks, the idle multiprocessors cost more than a pass over partial sums.
const MIN_BLOCK_COUNT: usize = 64;
/// About one block for each multiprocessor of a large GPU.
const MIN_BLOCKS_FOR_LARGE_TILES: usize = 120;

/// For NVIDIA GPUs, where the bandwidth of workgroup memory is the limit, so each loaded matrix must be used often.
const LARGE_TILES: [CooperativeConfig; 5] = [
    CooperativeConfig::new([128, 128], 32, [64, 64]),
    CooperativeConfig::new([128, 256], 32, [64, 64]),
    CooperativeConfig::new([128, 128], 32, [64, 32]),
    CooperativeConfig::new([256, 128], 32, [64, 64]),
    CooperativeConfig::new([128, 128], 64, [64, 32]),
];
/// For fewer blocks, and for GPUs that lack the registers for 64x64 sums in a subgroup.
const MEDIUM_TILES: [CooperativeConfig; 4] = [
    CooperativeConfig::new([64, 64], 32, [32, 32]),
    CooperativeConfig::new([128, 64], 32, [64, 32]),
    CooperativeConfig::new([64, 64], 64, [32, 32]),
    CooperativeConfig::new([128, 128], 32, [64, 32]),
];
/// For products that are bound by reading one operand.
const SHORT_TILES: CooperativeConfig = CooperativeConfig::new([32, 64], 64, [32, 16]);
const NARROW_TILES: CooperativeConfig = CooperativeConfig::new([64, 32], 64, [16, 32]);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CooperativeConfig {
    /// The rows and columns of results of a block.
    tile: [usize; 2],
    /// The rows and columns of results of a subgroup.
    subgroup_tile: [usize; 2],
    depth: usize,
    buffer_count: usize,
}

/// The side of the hardware's matrices, if the kernel can use them for operands of type `T`.
fn find_matrix_side<T: Number>(problem: &Problem) -> Option<usize> {
    let device = problem.device();
    let is_applicable = T::ty() == f16::ty() && device.subgroup_size().is_none_or(|lanes| lanes as usize == LANE_COUNT);
    is_applicable.then(|| device.cooperative_matrix_side()).flatten()
}

/// The candidates for `problem`, with the best guess first. There are none unless its device has tensor cores for `T`.
pub fn list_configs<T: Number>(problem: &Problem, workgroup_bytes: usize) -> Vec<CooperativeConfig> {
    let (device, [batch_size, rows, columns, _]) = (problem.device(), problem.get_sizes());
    let Some(side) = find_matrix_side::<T>(problem) else { return Vec::new() };
    let has_fixed_lanes = device.target().and_then(|target| target.subgroup_sizes) == Some((32, 32));
    let layouts = [A, B].map(|operand| problem.get_layout(operand));
    // Each element that is loaded on its own needs a register.
    let allows_large_tiles = side == SIDE && has_fixed_lanes && layouts.iter().all(|layout| layout.width > 1);
    let large_block_count = batch_size * rows.div_ceil(128) * columns.div_ceil(128);
    let configs: &[CooperativeConfig] = match (rows, columns) {
        (..=32, _) => &[SHORT_TILES],
        (_, ..=32) => &[NARROW_TILES],
        (65.., 65..) if allows_large_tiles && large_block_count >= MIN_BLOCKS_FOR_LARGE_TILES => &LARGE_TILES,
        _ => &MEDIUM_TILES,
    };
    let is_depth_contiguous = layouts.map(|layout| layout.is_depth_contiguous);
    configs.iter().filter_map(|config| config.fit_workgroup_memory(is_depth_contiguous, workgroup_bytes)).collect()
}

impl CooperativeConfig {
    const fn new(tile: [usize; 2], depth: usize, subgroup_tile: [usize; 2]) -> Self {
        Self { tile, subgroup_tile, depth, buffer_count: 2 }
    }

    /// Gives up the second buffer if that is needed to stay within `max_bytes`.
    fn fit_workgroup_memory(self, is_depth_contiguous: [bool; 2], max_bytes: usize) -> Option<Self> {
        let count_bytes = |config: &Self| {
            let tile_bytes =
                config.get_tile_shapes(is_depth_contiguous).map(|shape| shape.count_bytes(size_of::<f16>()));
            tile_bytes[0] + tile_bytes[1] + config.count_subgroups() * SIDE * SIDE * size_of::<f32>()
        };
        [self, Self { buffer_count: 1, ..self }].into_iter().find(|config| count_bytes(config) <= max_bytes)
    }

    /// Each tile keeps its operand's order, since a matrix can be loaded by rows or by columns.
    fn get_tile_shapes(self, is_depth_contiguous: [bool; 2]) -> [TileShape; 2] {
        let Self { tile, depth, buffer_count, .. } = self;
        [A, B].map(|operand| TileShape {
            outer: tile[operand],
            depth,
            is_depth_contiguous: is_depth_contiguous[operand],
            buffer_count,
        })
    }

    fn count_subgroups(self) -> usize {
        self.tile[0] / self.subgroup_tile[0] * (self.tile[1] / self.subgroup_tile[1])
    }

    pub fn get_geometry(self) -> Geometry {
        Geometry {
            threads: [self.count_subgroups() * LANE_COUNT, 1, 1],
            tile: self.tile,
            depth_step: self.depth,
            may_exceed_depth: true,
            output_width: OUTPUT_WIDTH,
            min_block_count: MIN_BLOCK_COUNT,
            groups_blocks: true,
        }
    }

    /// The first row and the first column of this subgroup in the block's tile.
    fn get_subgroup_origin(self) -> [Val<usize>; 2] {
        let (subgroup, subgroups_per_row) = (get_subgroup_index(), self.tile[1] / self.subgroup_tile[1]);
        [subgroup / subgroups_per_row * self.subgroup_tile[0], subgroup % subgroups_per_row * self.subgroup_tile[1]]
    }

    pub fn emit<T: Number>(self, product: &Product<T>) {
        skip_workgroup_zero_init();
        let thread_count = self.count_subgroups() * LANE_COUNT;
        let shapes = self.get_tile_shapes([product.a, product.b].map(|operand| operand.layout.is_depth_contiguous));
        let a = StagedOperand::<T, f16>::new(product.a, product.top, shapes[A], thread_count);
        let b = StagedOperand::<T, f16>::new(product.b, product.left, shapes[B], thread_count);
        let zeros =
            vec![MatrixC::<f32>::splat(MATRIX_SHAPE, 0.0); self.subgroup_tile.iter().product::<usize>() / SIDE.pow(2)];
        let multiply = |sums, buffer| self.multiply_tiles(sums, [a.memory, b.memory], shapes, buffer);
        self.store_sums(product, &fold_staged_tiles(product, [&a, &b], zeros, multiply));
    }

    /// Adds the product of the staged tiles to `sums`, which are the subgroup's matrices in row-major order.
    fn multiply_tiles(
        self,
        mut sums: Vec<MatrixC<f32>>,
        tiles: [Mem<f16, 3>; 2],
        shapes: [TileShape; 2],
        buffer: Val<usize>,
    ) -> Vec<MatrixC<f32>> {
        let origin = self.get_subgroup_origin();
        let list_starts =
            |operand: usize| (0..self.subgroup_tile[operand]).step_by(SIDE).map(move |offset| origin[operand] + offset);
        for k in (0..self.depth).step_by(SIDE) {
            let a_matrices: Vec<MatrixA<f16>> =
                list_starts(A).map(|row| load_matrix(tiles[A], shapes[A], A, [buffer, row, val(k)])).collect();
            let b_matrices: Vec<MatrixB<f16>> =
                list_starts(B).map(|column| load_matrix(tiles[B], shapes[B], B, [buffer, column, val(k)])).collect();
            for (index, sum) in sums.iter_mut().enumerate() {
                *sum = a_matrices[index / b_matrices.len()].mul_add(b_matrices[index % b_matrices.len()], *sum);
            }
        }
        sums
    }

    /// Passes each matrix through workgroup memory to the epilogue, since the lanes' shares of it are unknown.
    /// With a loop, the kernel has only one copy of the epilogue.
    fn store_sums<T: Number>(self, product: &Product<T>, sums: &[MatrixC<f32>]) {
        let exchange = Mem::<f32, 3>::shared([self.count_subgroups(), SIDE, SIDE]);
        let (subgroup, lane, [top, left]) =
            (get_subgroup_index(), thread_id(X) % LANE_COUNT, self.get_subgroup_origin());
        let lanes_per_row = SIDE / OUTPUT_WIDTH;
        let rows_per_access = LANE_COUNT / lanes_per_row;
        let rows = Runs::interleave(lane / lanes_per_row, rows_per_access, SIDE / rows_per_access, 1);
        let column = lane % lanes_per_row * OUTPUT_WIDTH;
        let read_row = |&row: &Val<usize>| -> Vec<Val<T::Wide>> {
            load_elements(exchange, [subgroup, row, column], OUTPUT_WIDTH).into_iter().map(Val::to).collect()
        };
        let matrices_per_row = self.subgroup_tile[1] / SIDE;
        range(0, sums.len()).for_each(|current| {
            for (index, sum) in sums.iter().enumerate() {
                when(current.eq(index), || sum.store(exchange, (subgroup, 0, 0), MatrixLayout::RowMajor(SIDE)));
            }
            workgroup_memory_barrier();
            let patch = rows.starts.iter().map(read_row).collect();
            workgroup_memory_barrier();
            let columns = Runs::single(left + current % matrices_per_row * SIDE + column, OUTPUT_WIDTH);
            product.store(&rows.offset_by(top + current / matrices_per_row * SIDE), &columns, &patch);
        });
    }
}

fn get_subgroup_index() -> Val<usize> {
    thread_id(X) / LANE_COUNT
}

/// Loads a matrix of `operand`, which is [`A`] or [`B`], from its staged tile.
fn load_matrix<R: MatrixRole>(
    tile: Mem<f16, 3>,
    shape: TileShape,
    operand: usize,
    [buffer, outer, k]: [Val<usize>; 3],
) -> SubgroupMatrix<f16, R> {
    let [.., stride] = shape.get_memory_shape(size_of::<f16>());
    let start = if shape.is_depth_contiguous { [buffer, outer, k] } else { [buffer, k, outer] };
    // The depth is along the rows of A, and along the columns of B.
    let is_row_major = shape.is_depth_contiguous == (operand == A);
    let layout = if is_row_major { MatrixLayout::RowMajor(stride) } else { MatrixLayout::ColumnMajor(stride) };
    SubgroupMatrix::load(MATRIX_SHAPE, tile, start, layout)
}
