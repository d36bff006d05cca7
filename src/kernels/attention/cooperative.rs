//! Attention for many rows of `f16`, with both products on cooperative matrices.
//!
//! A subgroup keeps its queries and results in matrices. Their layout is opaque, so the scores pass through workgroup
//! memory, where one or two lanes compute each row's weights. Scaling a row of the results is expensive for the same
//! reason, so a row keeps its maximum until a score of the subgroup exceeds one by [`MAX_EXPONENT`].

use half::f16;

use super::accumulator::{Accumulator, find_maximum};
use super::block::{Block, BlockShape, HeadShape, QUAD, Row};
use super::staging::{LoadedVectors, StagedTile, count_tile_bytes, declare_tile, get_padded_stride};
use crate::build::MatrixLayout::{ColumnMajor, RowMajor};
use crate::build::*;
use crate::kernels::access::{convert_elements, load_elements, store_elements};

pub const LANES: usize = 32;
/// A multiple of every device's matrix side.
const SIDE: usize = 16;
/// Weights up to 2 to this power are finite in `f16`.
const MAX_EXPONENT: f32 = 12.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CooperativeConfig {
    pub subgroups: usize,
    /// The rows of a subgroup: 16 or 32.
    pub rows: usize,
    /// The keys of a tile. A multiple of 16.
    pub keys: usize,
    /// Whether every tile raises the maxima. If two subgroups may share a hardware subgroup, their matrix ops cannot be
    /// in a branch that only one takes.
    pub scales_every_tile: bool,
}

impl CooperativeConfig {
    pub const fn new(subgroups: usize, rows: usize, keys: usize) -> Self {
        Self { subgroups, rows, keys, scales_every_tile: false }
    }

    pub fn get_block_shape(self, head: HeadShape) -> BlockShape {
        let columns = head.value_size.next_multiple_of(SIDE);
        BlockShape { threads: self.subgroups * LANES, rows: self.subgroups * self.rows, keys: self.keys, columns }
    }

    /// The shapes of the keys, the values, and the scores or weights.
    fn list_tile_shapes(self, head: HeadShape) -> [[usize; 2]; 3] {
        let BlockShape { rows, keys, columns, .. } = self.get_block_shape(head);
        [[keys, head.head_size.next_multiple_of(SIDE)], [keys, columns], [rows, keys]]
    }

    pub fn count_workgroup_bytes(self, head: HeadShape) -> usize {
        let shapes @ [.., score_shape] = self.list_tile_shapes(head);
        // Except on Vulkan, the compiler stages one matrix for each subgroup to scale it.
        let staging_bytes = self.subgroups * SIDE * SIDE * size_of::<f32>();
        shapes.into_iter().map(count_tile_bytes::<f16>).sum::<usize>()
            + count_tile_bytes::<f32>(score_shape)
            + staging_bytes
    }

    /// The 32-bit registers of a lane that hold queries and results.
    pub fn count_matrix_registers(self, head: HeadShape) -> usize {
        self.rows * (head.head_size / 2 + head.value_size) / LANES
    }

    /// The scores of one lane in each tile.
    fn count_lane_keys(self) -> usize {
        self.rows * self.keys / LANES
    }
}

/// A subgroup's results, [`SIDE`] columns in each matrix.
type Results = Vec<MatrixC<f32>>;

struct CooperativeKernel<'a, T> {
    config: CooperativeConfig,
    block: &'a Block<T>,
    /// The subgroup's first row in the block.
    first_row: Val<usize>,
    /// The position of this lane's first score in the tile.
    lane_row: Val<usize>,
    lane_column: Val<usize>,
    keys: StagedTile<f16>,
    values: StagedTile<f16>,
    /// Also passes the queries to the matrices.
    weights: StagedTile<f16>,
    /// Also passes the factors to the matrices, and the results to the lanes.
    scores: Mem<f32, 2>,
}

impl<T: Float<Wide = f32>> CooperativeKernel<'_, T> {
    fn get_score_layout(&self) -> MatrixLayout {
        RowMajor(get_padded_stride::<f32>(self.config.keys))
    }

    fn load_weights(&self, first_column: usize, columns: usize) -> MatrixA<f16> {
        let layout = RowMajor(get_padded_stride::<f16>(self.config.keys));
        MatrixA::load([self.config.rows, columns], self.weights.memory, (self.first_row, first_column), layout)
    }

    /// The subgroup's queries, [`SIDE`] columns in each matrix.
    fn load_queries(&self) -> Vec<MatrixA<f16>> {
        let (head_size, slots) = (self.block.head.head_size, &self.weights.slots);
        let load_chunk = |first_column: usize| -> LoadedVectors<T> {
            slots
                .iter()
                .map(|slot| self.block.load_query(self.block.locate_row(slot.row), slot.column + first_column))
                .collect()
        };
        let chunks: Vec<_> = (0..head_size).step_by(self.config.keys).map(load_chunk).collect();
        let mut queries = Vec::new();
        for chunk in &chunks {
            self.weights.store(chunk);
            barrier();
            let columns = (head_size - queries.len() * SIDE).min(self.config.keys);
            queries.extend((0..columns).step_by(SIDE).map(|column| self.load_weights(column, SIDE)));
            barrier();
        }
        queries
    }

    fn store_products(&self, queries: &[MatrixA<f16>]) {
        let CooperativeConfig { rows, keys, .. } = self.config;
        let layout = ColumnMajor(get_padded_stride::<f16>(queries.len() * SIDE));
        let mut products = MatrixC::splat([rows, keys], 0.0);
        for (index, query) in queries.iter().enumerate() {
            products =
                query.mul_add(MatrixB::load([SIDE, keys], self.keys.memory, (0, index * SIDE), layout), products);
        }
        products.store(self.scores, (self.first_row, 0), self.get_score_layout());
    }

    fn list_quad_starts(&self) -> impl Iterator<Item = Val<usize>> {
        (0..self.config.count_lane_keys()).step_by(QUAD).map(|offset| self.lane_column + offset)
    }

    fn read_lane_scores(&self) -> Vec<Val<f32>> {
        self.list_quad_starts().flat_map(|start| load_elements(self.scores, (self.lane_row, start), QUAD)).collect()
    }

    /// Combines `value` with that of the other lane of this row, if there is one.
    fn reduce_row(&self, value: Val<f32>, combine: impl Fn(Val<f32>, Val<f32>) -> Val<f32>) -> Val<f32> {
        if self.config.rows == LANES { value } else { combine(value, value.shuffle(Shuffle::Xor, self.config.rows).0) }
    }

    /// Raises the row's maximum, and replaces its first scores with the factor for its results.
    fn raise_maximum(&self, mut softmax: Accumulator, maximum: Val<f32>) -> Accumulator {
        let factors = [softmax.raise_maximum(maximum); QUAD];
        for start in self.list_quad_starts().take(SIDE / QUAD) {
            store_elements(self.scores, (self.lane_row, start), &factors);
        }
        softmax
    }

    /// Turns this lane's products into weights. Also returns whether the subgroup has raised its maxima.
    fn update_softmax(&self, softmax: Accumulator, first_key: Val<usize>, row: Row) -> (Accumulator, Val<bool>) {
        let (visible_keys, lane_key) = (self.block.count_visible_keys(row), first_key + self.lane_column);
        let compute_score = |(offset, product)| self.block.compute_score(product, lane_key + offset, visible_keys);
        let scores: Vec<_> = self.read_lane_scores().into_iter().enumerate().map(compute_score).collect();
        let maximum = self.reduce_row(find_maximum(&scores), |a, b| find_maximum(&[a, b]));
        let is_raised = if self.config.scales_every_tile {
            val(true)
        } else {
            (maximum - softmax.maximum).gt(MAX_EXPONENT).to::<u32>().reduce_subgroup(Combine::Or).ne(0)
        };
        let mut softmax = if_else(is_raised, || self.raise_maximum(softmax.clone(), maximum), || softmax.clone());
        let weights = softmax.add_scores(&scores);
        let width = self.block.head.vector_width;
        for (index, vector) in fast_math(|| convert_elements(&weights)).chunks(width).enumerate() {
            store_elements(self.weights.memory, (self.lane_row, self.lane_column + index * width), vector);
        }
        (softmax, is_raised)
    }

    fn scale_results(&self, results: &Results) -> Results {
        let factors =
            MatrixC::load([self.config.rows, SIDE], self.scores, (self.first_row, 0), self.get_score_layout());
        results.iter().map(|&result| result * factors).collect()
    }

    fn add_values(&self, mut results: Results) -> Results {
        let (keys, layout) = (self.config.keys, RowMajor(get_padded_stride::<f16>(results.len() * SIDE)));
        let weights = self.load_weights(0, keys);
        for (index, result) in results.iter_mut().enumerate() {
            *result =
                weights.mul_add(MatrixB::load([keys, SIDE], self.values.memory, (0, index * SIDE), layout), *result);
        }
        results
    }

    /// The keys of the tile at `first_key` must be staged. Leaves those of the next tile staged.
    fn add_tile(
        &self,
        (softmax, results): (Accumulator, Results),
        first_key: Val<usize>,
        queries: &[MatrixA<f16>],
        row: Row,
    ) -> (Accumulator, Results) {
        let values = self.values.load_values(self.block, first_key);
        let next_keys = self.keys.load_keys(self.block, first_key + self.config.keys, val(0));
        self.store_products(queries);
        barrier();
        let (softmax, is_raised) = self.update_softmax(softmax, first_key, row);
        self.keys.store(&next_keys);
        self.values.store_values(self.block, first_key, &values);
        barrier();
        // In the first tile the results are still zero.
        let needs_scaling = is_raised & first_key.ne(self.block.key_start);
        let results = if_else(needs_scaling, || self.scale_results(&results), || results.clone());
        (softmax, self.add_values(results))
    }

    /// Passes `results` to the lanes, and stores them. A barrier between two stores would need a storage fence.
    fn store_results(&self, softmax: &Accumulator, results: &Results, row: Row) {
        let matrices_per_chunk = self.config.keys / SIDE;
        let (mut columns, mut quad_starts) = (Vec::new(), Vec::new());
        for (chunk_index, chunk) in results.chunks(matrices_per_chunk).enumerate() {
            barrier();
            // A short last chunk is repeated, so that the lanes read no uninitialized memory.
            for (index, result) in chunk.iter().cycle().take(matrices_per_chunk).enumerate() {
                result.store(self.scores, (self.first_row, index * SIDE), self.get_score_layout());
            }
            barrier();
            columns.extend(self.read_lane_scores());
            quad_starts.extend(self.list_quad_starts().map(|start| start + chunk_index * self.config.keys));
        }
        let weight_sum = self.reduce_row(softmax.weight_sum, |a, b| a + b);
        self.block.store_row(row, &Accumulator { maximum: softmax.maximum, weight_sum, columns }, &quad_starts);
    }
}

pub fn emit_kernel<T: Float<Wide = f32>>(config: CooperativeConfig, block: &Block<T>) {
    prefer_subgroup_size(LANES as u32);
    let (shape, tile_shapes) = (config.get_block_shape(block.head), config.list_tile_shapes(block.head));
    let [keys, values, weights] = tile_shapes.map(|tile| StagedTile::new(tile, block.head.vector_width, shape.threads));
    let (first_row, lane) = (subgroup_id() * config.rows, thread_id(X) % LANES);
    let (lane_row, lane_column) = (first_row + lane % config.rows, lane / config.rows * config.count_lane_keys());
    let scores = declare_tile(tile_shapes[2]);
    let kernel = CooperativeKernel { config, block, first_row, lane_row, lane_column, keys, values, weights, scores };

    // The barriers that follow the queries also publish these keys.
    kernel.keys.store(&kernel.keys.load_keys(block, block.key_start, val(0)));
    let (queries, row) = (kernel.load_queries(), block.locate_row(lane_row));
    let zeros = vec![MatrixC::splat([config.rows, SIDE], 0.0); shape.columns / SIDE];
    let tiles = range(block.key_start, block.key_end).step(config.keys);
    let (softmax, results) =
        tiles.fold((Accumulator::new(0), zeros), |state, first_key| kernel.add_tile(state, first_key, &queries, row));
    kernel.store_results(&softmax, &results, row);
}
