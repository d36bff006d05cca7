//! Attention for many rows on a software adapter, where a load costs much more than a shuffle.
//!
//! A block is one SIMD vector. Each lane keeps whole rows, so the softmax needs no exchange. The lanes load different
//! columns of a key or value, and broadcast each element to all.

use super::accumulator::{Accumulator, find_maximum};
use super::block::{Block, BlockShape, HeadShape, QUAD};
use crate::build::*;
use crate::kernels::access::convert_elements;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BroadcastConfig {
    pub threads: usize,
    /// The rows of each thread.
    pub rows: usize,
    /// The keys of each iteration.
    pub keys: usize,
    /// Without shuffles, each thread loads every column.
    pub uses_shuffles: bool,
}

/// A key or a value, of which each of `lane_count` lanes has every `lane_count`th vector.
struct DistributedRow {
    lane_count: usize,
    vectors: Vec<Vec<Val<f32>>>,
}

impl DistributedRow {
    fn broadcast_element(&self, column: usize) -> Val<f32> {
        let width = self.vectors[0].len();
        let element = self.vectors[column / width / self.lane_count][column % width];
        if self.lane_count == 1 { element } else { element.shuffle(Shuffle::Index, column / width % self.lane_count).0 }
    }
}

impl BroadcastConfig {
    pub fn get_block_shape(self, head: HeadShape) -> BlockShape {
        BlockShape { threads: self.threads, rows: self.threads * self.rows, keys: self.keys, columns: head.value_size }
    }

    fn load_row(
        self,
        head: HeadShape,
        size: usize,
        load_vector: impl Fn(Val<usize>) -> Vec<Val<f32>>,
    ) -> DistributedRow {
        let (lane_count, lane) = if self.uses_shuffles { (self.threads, thread_id(X)) } else { (1, val(0)) };
        let starts = (0..size).step_by(lane_count * head.vector_width);
        DistributedRow {
            lane_count,
            vectors: starts.map(|start| load_vector(lane * head.vector_width + start)).collect(),
        }
    }
}

/// For each of `queries`, its dot product with each of `keys`.
fn compute_products(queries: &[Vec<Val<f32>>], keys: &[DistributedRow], head_size: usize) -> Vec<Vec<Val<f32>>> {
    let mut products = vec![vec![val(0.0); keys.len()]; queries.len()];
    for column in 0..head_size {
        for (index, key) in keys.iter().enumerate() {
            let element = key.broadcast_element(column);
            for (products, query) in products.iter_mut().zip(queries) {
                products[index] = query[column].mul_add(element, products[index]);
            }
        }
    }
    products
}

/// Adds `values` to each of `results`, with that row's `weights`.
fn add_values(results: &mut [Accumulator], weights: &[Vec<Val<f32>>], values: &[DistributedRow], value_size: usize) {
    for column in 0..value_size {
        for (index, value) in values.iter().enumerate() {
            let element = value.broadcast_element(column);
            for (result, weights) in results.iter_mut().zip(weights) {
                result.columns[column] = weights[index].mul_add(element, result.columns[column]);
            }
        }
    }
}

pub fn emit_kernel<T: Float<Wide = f32>>(config: BroadcastConfig, block: &Block<T>) {
    let head @ HeadShape { head_size, value_size, vector_width } = block.head;
    if config.uses_shuffles {
        prefer_subgroup_size(config.threads as u32);
    }
    let rows: Vec<_> = (0..config.rows).map(|row| block.locate_row(thread_id(X) + row * config.threads)).collect();
    let load_query = |&row| -> Vec<_> {
        let starts = (0..head_size).step_by(vector_width);
        starts.flat_map(|start| convert_elements(&block.load_query(row, val(start)))).collect()
    };
    let queries: Vec<_> = rows.iter().map(load_query).collect();
    let visible_keys: Vec<_> = rows.iter().map(|&row| block.count_visible_keys(row)).collect();
    let load_key = |key| config.load_row(head, head_size, |start| convert_elements(&block.load_key(key, start)));
    let load_value =
        |key| config.load_row(head, value_size, |start| block.widen_value(key, &block.load_value(key, start)));

    let add_tile = |mut results: Vec<Accumulator>, first_key: Val<usize>| {
        let keys: Vec<_> = (0..config.keys).map(|offset| first_key + offset).collect();
        let products = compute_products(&queries, &keys.iter().copied().map(load_key).collect::<Vec<_>>(), head_size);
        let mut weights = Vec::new();
        for ((result, products), &visible_keys) in results.iter_mut().zip(products).zip(&visible_keys) {
            let compute_score = |(product, &key)| block.compute_score(product, key, visible_keys);
            let scores: Vec<_> = products.into_iter().zip(&keys).map(compute_score).collect();
            result.raise_maximum(find_maximum(&scores));
            weights.push(result.add_scores(&scores));
        }
        add_values(&mut results, &weights, &keys.iter().copied().map(load_value).collect::<Vec<_>>(), value_size);
        results
    };
    let initial = vec![Accumulator::new(value_size.next_multiple_of(QUAD)); config.rows];
    let results = range(block.key_start, block.key_end).step(config.keys).fold(initial, add_tile);

    let quad_starts: Vec<_> = (0..value_size).step_by(QUAD).map(val).collect();
    rows.into_iter().zip(&results).for_each(|(row, result)| block.store_row(row, result, &quad_starts));
}
