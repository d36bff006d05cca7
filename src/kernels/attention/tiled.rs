//! Attention for many rows, as two register-tiled matrix products from workgroup memory.
//!
//! Queries and keys are staged a few columns at a time, and values a few rows at a time, so any head size fits. Each
//! product loads its next chunk before it multiplies the current one.

use super::accumulator::{Accumulator, add_dot_product, add_scaled, find_maximum};
use super::block::{Block, BlockShape, HeadShape, QUAD, Row};
use super::staging::{LoadedVectors, StagedTile, count_tile_bytes, declare_tile};
use crate::build::*;
use crate::kernels::access::{load_elements, store_elements};

/// Longer values are divided among blocks.
const MAX_BLOCK_COLUMNS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TiledConfig {
    /// The block size along the keys and value columns, and along the rows.
    pub threads: [usize; 2],
    /// Each thread computes `rows` by `keys` scores. `rows` is a multiple of 4.
    pub rows: usize,
    pub keys: usize,
    /// The columns in a chunk of queries and keys. A multiple of 8.
    pub depth: usize,
    /// The rows in a chunk of values. It divides the block's keys.
    pub value_rows: usize,
}

impl TiledConfig {
    /// The value columns of one thread.
    pub fn count_thread_columns(self, head: HeadShape) -> usize {
        head.value_size.min(MAX_BLOCK_COLUMNS).div_ceil(self.threads[0] * QUAD) * QUAD
    }

    pub fn get_block_shape(self, head: HeadShape) -> BlockShape {
        let [x, y] = self.threads;
        let columns = x * self.count_thread_columns(head);
        BlockShape { threads: x * y, rows: y * self.rows, keys: x * self.keys, columns }
    }

    /// The shapes of the chunks of queries, keys and values, and of the weights.
    fn list_tile_shapes(self, head: HeadShape) -> [[usize; 2]; 4] {
        let BlockShape { rows, keys, columns, .. } = self.get_block_shape(head);
        [[rows, self.depth], [keys, self.depth], [self.value_rows, columns], [keys, rows]]
    }

    pub fn count_workgroup_bytes(self, head: HeadShape) -> usize {
        self.list_tile_shapes(head).into_iter().map(count_tile_bytes::<f32>).sum()
    }
}

/// For each of a thread's rows, a value for each of its keys.
type ScoreTile = Vec<Vec<Val<f32>>>;

/// Thread `(x, y)` has every `threads[0]`th key from `x` on, and every `threads[1]`th row from `y` on.
struct TiledKernel<'a, T> {
    config: TiledConfig,
    shape: BlockShape,
    block: &'a Block<T>,
    x: Val<usize>,
    y: Val<usize>,
    queries: StagedTile<f32>,
    /// The row of each slot of `queries`.
    query_rows: Vec<Row>,
    keys: StagedTile<f32>,
    values: StagedTile<f32>,
    /// A row for each key, in which each four of a thread's rows are adjacent.
    weights: Mem<f32, 2>,
}

impl<T: Float<Wide = f32>> TiledKernel<'_, T> {
    fn load_factors(&self, first_key: Val<usize>, first_column: Val<usize>) -> [LoadedVectors<T>; 2] {
        let slots = self.queries.slots.iter().zip(&self.query_rows);
        let queries = slots.map(|(slot, &row)| self.block.load_query(row, first_column + slot.column)).collect();
        [queries, self.keys.load_keys(self.block, first_key, first_column)]
    }

    fn store_factors(&self, [queries, keys]: &[LoadedVectors<T>; 2]) {
        self.queries.store(queries);
        self.keys.store(keys);
    }

    fn get_key_offset(&self, key: usize) -> Val<usize> {
        self.x + key * self.config.threads[0]
    }

    fn get_row_offset(&self, row: usize) -> Val<usize> {
        self.y + row * self.config.threads[1]
    }

    /// Adds the dot products of the staged chunks to `products`.
    fn multiply_factors(&self, mut products: ScoreTile) -> ScoreTile {
        for column in (0..self.config.depth).step_by(QUAD) {
            let read_key = |key| load_elements(self.keys.memory, (self.get_key_offset(key), column), QUAD);
            let keys: Vec<_> = (0..self.config.keys).map(read_key).collect();
            for (row, products) in products.iter_mut().enumerate() {
                let query = load_elements(self.queries.memory, (self.get_row_offset(row), column), QUAD);
                products.iter_mut().zip(&keys).for_each(|(sum, key)| *sum = add_dot_product(*sum, &query, key));
            }
        }
        products
    }

    /// The first chunks of the tile at `first_key` must be staged. Leaves those of the next tile staged.
    fn compute_products(&self, first_key: Val<usize>) -> ScoreTile {
        let (TiledConfig { rows, keys, depth, .. }, head_size) = (self.config, self.block.head.head_size);
        let chunk_count = head_size.div_ceil(depth);
        range(0, chunk_count).fold(vec![vec![val(0.0); keys]; rows], |products, chunk| {
            let next_key = first_key + (chunk + 1) / chunk_count * self.shape.keys;
            let next_factors = self.load_factors(next_key, (chunk + 1) % chunk_count * depth);
            let products = self.multiply_factors(products);
            barrier();
            self.store_factors(&next_factors);
            barrier();
            products
        })
    }

    /// Writes a value for each of this thread's rows to row `key` of the weights.
    fn write_weights(&self, key: Val<usize>, weights: &[Val<f32>]) {
        for (index, quad) in weights.chunks(QUAD).enumerate() {
            store_elements(self.weights, (key, self.get_row_offset(index) * QUAD), quad);
        }
    }

    fn read_weights(&self, key: Val<usize>) -> Vec<Val<f32>> {
        let read_quad = |index| load_elements(self.weights, (key, self.get_row_offset(index) * QUAD), QUAD);
        (0..self.config.rows / QUAD).flat_map(read_quad).collect()
    }

    /// Combines a value for each row over the threads that share the row. Overwrites the weights.
    fn reduce_rows(&self, values: &[Val<f32>], combine: impl Fn(Val<f32>, Val<f32>) -> Val<f32>) -> Vec<Val<f32>> {
        self.write_weights(self.x, values);
        barrier();
        let results = range(1, self.config.threads[0]).fold(self.read_weights(val(0)), |results, x| {
            results.into_iter().zip(self.read_weights(x)).map(|(result, other)| combine(result, other)).collect()
        });
        barrier();
        results
    }

    /// Updates the softmax of each row, and stages the weights.
    fn add_scores(&self, results: &mut [Accumulator], scores: &ScoreTile) {
        let thread_maxima: Vec<_> = scores.iter().map(|scores| find_maximum(scores)).collect();
        let maxima = self.reduce_rows(&thread_maxima, |a, b| find_maximum(&[a, b]));
        let mut weights = ScoreTile::new();
        for ((result, scores), maximum) in results.iter_mut().zip(scores).zip(maxima) {
            result.raise_maximum(maximum);
            weights.push(result.add_scores(scores));
        }
        for key in 0..self.config.keys {
            self.write_weights(self.get_key_offset(key), &weights.iter().map(|row| row[key]).collect::<Vec<_>>());
        }
        barrier();
    }

    fn list_quad_starts(&self) -> Vec<Val<usize>> {
        (0..self.shape.columns).step_by(self.config.threads[0] * QUAD).map(|first| self.x * QUAD + first).collect()
    }

    /// Adds the staged chunk of values, which starts `key_offset` keys into the tile.
    fn multiply_values(&self, results: &mut [Accumulator], key_offset: Val<usize>) {
        for key in 0..self.config.value_rows {
            let read_quad = |start| load_elements(self.values.memory, (key, start), QUAD);
            let value: Vec<_> = self.list_quad_starts().into_iter().flat_map(read_quad).collect();
            for (result, weight) in results.iter_mut().zip(self.read_weights(key_offset + key)) {
                add_scaled(&mut result.columns, weight, &value);
            }
        }
    }

    /// The first chunk of the tile at `first_key` must be staged. Leaves that of the next tile staged.
    fn add_values(&self, results: Vec<Accumulator>, first_key: Val<usize>) -> Vec<Accumulator> {
        range(0, self.shape.keys).step(self.config.value_rows).fold(results, |mut results, key_offset| {
            let next_key = first_key + key_offset + self.config.value_rows;
            let next_values = self.values.load_values(self.block, next_key);
            self.multiply_values(&mut results, key_offset);
            barrier();
            self.values.store_values(self.block, next_key, &next_values);
            barrier();
            results
        })
    }

    fn add_tile(&self, mut results: Vec<Accumulator>, first_key: Val<usize>, rows: &[Row]) -> Vec<Accumulator> {
        let mut scores = self.compute_products(first_key);
        for (scores, &row) in scores.iter_mut().zip(rows) {
            let visible_keys = self.block.count_visible_keys(row);
            for (key, score) in scores.iter_mut().enumerate() {
                *score = self.block.compute_score(*score, first_key + self.get_key_offset(key), visible_keys);
            }
        }
        self.add_scores(&mut results, &scores);
        self.add_values(results, first_key)
    }
}

pub fn emit_kernel<T: Float<Wide = f32>>(config: TiledConfig, block: &Block<T>) {
    let shape = config.get_block_shape(block.head);
    let [staged_shapes @ .., weight_shape] = config.list_tile_shapes(block.head);
    let [queries, keys, values] =
        staged_shapes.map(|tile| StagedTile::new(tile, block.head.vector_width, shape.threads));
    let query_rows = queries.slots.iter().map(|slot| block.locate_row(slot.row)).collect();
    let (x, y) = (thread_id(X) % config.threads[0], thread_id(X) / config.threads[0]);
    let weights = declare_tile(weight_shape);
    let kernel = TiledKernel { config, shape, block, x, y, queries, query_rows, keys, values, weights };

    let first_factors = kernel.load_factors(block.key_start, val(0));
    let first_values = kernel.values.load_values(block, block.key_start);
    kernel.store_factors(&first_factors);
    kernel.values.store_values(block, block.key_start, &first_values);
    barrier();

    let rows: Vec<_> = (0..config.rows).map(|row| block.locate_row(kernel.get_row_offset(row))).collect();
    let initial = vec![Accumulator::new(config.count_thread_columns(block.head)); config.rows];
    let tiles = range(block.key_start, block.key_end).step(shape.keys);
    let results = tiles.fold(initial, |results, first_key| kernel.add_tile(results, first_key, &rows));

    let thread_sums: Vec<_> = results.iter().map(|result| result.weight_sum).collect();
    let weight_sums = kernel.reduce_rows(&thread_sums, |a, b| a + b);
    for ((result, weight_sum), row) in results.into_iter().zip(weight_sums).zip(rows) {
        block.store_row(row, &Accumulator { weight_sum, ..result }, &kernel.list_quad_starts());
    }
}
