//! Attention for a few rows, which is bound by memory. Keys and values go straight to registers, once for all rows.
//!
//! A *team* of adjacent threads divides a key's columns. Each team has its own keys and its own running softmax, and
//! the teams are merged at the end. For each row of a team, one thread sums the partial dot products and computes the
//! weights.

use super::accumulator::{Accumulator, add_dot_product, add_scaled, find_maximum};
use super::block::{Block, BlockShape, HeadShape, QUAD};
use super::staging::{count_tile_bytes, declare_tile};
use crate::build::*;
use crate::kernels::access::{convert_elements, load_elements, store_elements};

/// A team's scores for one row and iteration are one 16-byte vector.
const KEYS_PER_TEAM: usize = QUAD;
const MAX_UNROLLED_PARTIAL_SUMS: usize = 8;

/// All fields are powers of two, and `rows <= team_size <= threads`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DecodeConfig {
    pub threads: usize,
    pub team_size: usize,
    pub rows: usize,
}

impl DecodeConfig {
    fn count_teams(self) -> usize {
        self.threads / self.team_size
    }

    /// The columns that one thread has of a row of `size` elements.
    pub fn count_thread_columns(self, head: HeadShape, size: usize) -> usize {
        size.div_ceil(self.team_size * head.vector_width) * head.vector_width
    }

    pub fn get_block_shape(self, head: HeadShape) -> BlockShape {
        let columns = self.team_size * self.count_thread_columns(head, head.value_size);
        BlockShape { threads: self.threads, rows: self.rows, keys: self.count_teams() * KEYS_PER_TEAM, columns }
    }

    fn get_exchange_shape(self) -> [usize; 2] {
        [self.count_teams() * self.rows, self.team_size * QUAD]
    }

    pub fn count_workgroup_bytes(self) -> usize {
        let exchange_shape @ [team_rows, _] = self.get_exchange_shape();
        count_tile_bytes::<f32>(exchange_shape) + team_rows * (KEYS_PER_TEAM + 3) * size_of::<f32>()
    }
}

/// The workgroup arrays are indexed by *team row*: a team's index times the number of rows, plus a row. The thread
/// with that index keeps its softmax.
struct DecodeKernel<'a, T> {
    config: DecodeConfig,
    block: &'a Block<T>,
    team: Val<usize>,
    member: Val<usize>,
    /// This thread's columns of each row.
    queries: Vec<Vec<Val<f32>>>,
    /// Four values from each member of a team.
    exchange: Mem<f32, 2>,
    weights: Mem<f32, 2>,
    /// What the last iteration's maximum scales the earlier sums by.
    factors: Mem<f32>,
}

/// For each row, this thread's columns of the team's result.
type Sums = Vec<Vec<Val<f32>>>;

impl<T: Float<Wide = f32>> DecodeKernel<'_, T> {
    /// The column that is this thread's element `index`.
    fn get_column(&self, index: usize) -> Val<usize> {
        let width = self.block.head.vector_width;
        self.member * width + (index / width * width * self.config.team_size + index % width)
    }

    /// Loads this thread's columns of a row of `size` elements.
    fn load_columns(&self, size: usize, load_vector: impl Fn(Val<usize>) -> Vec<Val<T>>) -> Vec<Val<T>> {
        let indices =
            (0..self.config.count_thread_columns(self.block.head, size)).step_by(self.block.head.vector_width);
        indices.flat_map(|index| load_vector(self.get_column(index))).collect()
    }

    fn list_keys(&self, first_key: Val<usize>, team: Val<usize>) -> [Val<usize>; KEYS_PER_TEAM] {
        std::array::from_fn(|index| first_key + team + index * self.config.count_teams())
    }

    fn get_team_row(&self, row: usize) -> Val<usize> {
        self.team * self.config.rows + row
    }

    fn has_softmax(&self) -> Val<bool> {
        thread_id(X).lt(self.config.count_teams() * self.config.rows)
    }

    /// The dot products of this thread's team row.
    fn sum_partial_products(&self) -> Vec<Val<f32>> {
        let unrolled_count = self.config.team_size.min(MAX_UNROLLED_PARTIAL_SUMS);
        range(0, self.config.team_size).step(unrolled_count).fold(vec![val(0.0); KEYS_PER_TEAM], |mut sums, first| {
            for offset in 0..unrolled_count {
                let products = load_elements(self.exchange, (thread_id(X), (first + offset) * QUAD), QUAD);
                sums.iter_mut().zip(products).for_each(|(sum, product)| *sum += product);
            }
            sums
        })
    }

    /// Updates the `softmax` of this thread's team row, and publishes its weights and factor.
    fn update_softmax(&self, mut softmax: Accumulator, first_key: Val<usize>, visible_keys: Val<usize>) -> Accumulator {
        let keys = self.list_keys(first_key, thread_id(X) / self.config.rows);
        let compute_score = |(product, key)| self.block.compute_score(product, key, visible_keys);
        let scores: Vec<_> = self.sum_partial_products().into_iter().zip(keys).map(compute_score).collect();
        self.factors.set(thread_id(X), softmax.raise_maximum(find_maximum(&scores)));
        store_elements(self.weights, (thread_id(X), 0), &softmax.add_scores(&scores));
        softmax
    }

    fn add_tile(
        &self,
        (softmax, mut sums): (Accumulator, Sums),
        first_key: Val<usize>,
        visible_keys: Val<usize>,
    ) -> (Accumulator, Sums) {
        let (block, key_indices) = (self.block, self.list_keys(first_key, self.team));
        let keys = key_indices.map(|key| self.load_columns(block.head.head_size, |start| block.load_key(key, start)));
        let values =
            key_indices.map(|key| self.load_columns(block.head.value_size, |start| block.load_value(key, start)));
        let keys = keys.map(|key| convert_elements(&key));
        for (row, query) in self.queries.iter().enumerate() {
            let products = keys.each_ref().map(|key| add_dot_product(query[0] * key[0], &query[1..], &key[1..]));
            store_elements(self.exchange, (self.get_team_row(row), self.member * QUAD), &products);
        }
        barrier();
        let update_softmax = || self.update_softmax(softmax.clone(), first_key, visible_keys);
        let softmax = if_else(self.has_softmax(), update_softmax, || softmax.clone());
        barrier();
        let values: Vec<_> =
            key_indices.iter().zip(&values).map(|(&key, value)| block.widen_value(key, value)).collect();
        for (row, sums) in sums.iter_mut().enumerate() {
            let factor = self.factors.get(self.get_team_row(row));
            sums.iter_mut().for_each(|sum| *sum *= factor);
            for (weight, value) in
                load_elements(self.weights, (self.get_team_row(row), 0), QUAD).into_iter().zip(&values)
            {
                add_scaled(sums, weight, value);
            }
        }
        (softmax, sums)
    }

    /// Passes four columns of `sums` at a time through `exchange`, and returns this thread's columns of each of
    /// `merged_rows`, merged over all teams.
    fn merge_teams(&self, softmax: &Accumulator, sums: &Sums, merged_rows: &[Val<usize>]) -> Vec<Accumulator> {
        let (rows, team_count) = (self.config.rows, self.config.count_teams());
        let statistics = Mem::<f32, 2>::shared([2, team_count * rows]);
        when(self.has_softmax(), || {
            statistics.set((0, thread_id(X)), softmax.maximum);
            statistics.set((1, thread_id(X)), softmax.weight_sum);
        });
        let read_result = |team_row: Val<usize>| Accumulator {
            maximum: statistics.get((0, team_row)),
            weight_sum: statistics.get((1, team_row)),
            columns: load_elements(self.exchange, (team_row, self.member * QUAD), QUAD),
        };
        let mut results = vec![Accumulator::new(0); merged_rows.len()];
        for first in (0..sums[0].len()).step_by(QUAD) {
            for (row, sums) in sums.iter().enumerate() {
                store_elements(self.exchange, (self.get_team_row(row), self.member * QUAD), &sums[first..first + QUAD]);
            }
            barrier();
            for (result, row) in results.iter_mut().zip(merged_rows) {
                let merge_team = |quad: Accumulator, team| quad.merge(&[read_result(team * rows + row.min(rows - 1))]);
                let quad = range(0, team_count).fold(Accumulator::new(QUAD), merge_team);
                *result = Accumulator { columns: [&result.columns[..], &quad.columns].concat(), ..quad };
            }
            barrier();
        }
        results
    }

    /// All stores follow the last barrier, which would otherwise need a storage fence.
    fn store_results(&self, softmax: &Accumulator, sums: &Sums) {
        let rows: Vec<_> =
            (0..self.config.rows).step_by(self.config.count_teams()).map(|first| self.team + first).collect();

        let quad_starts: Vec<_> = (0..sums[0].len()).step_by(QUAD).map(|index| self.get_column(index)).collect();
        for (&row, result) in rows.iter().zip(self.merge_teams(softmax, sums, &rows)) {
            when(row.lt(self.config.rows), || self.block.store_row(self.block.locate_row(row), &result, &quad_starts));
        }
    }
}

pub fn emit_kernel<T: Float<Wide = f32>>(config: DecodeConfig, block: &Block<T>) {
    let exchange_shape @ [team_rows, _] = config.get_exchange_shape();
    let mut kernel = DecodeKernel {
        config,
        block,
        team: thread_id(X) / config.team_size,
        member: thread_id(X) % config.team_size,
        queries: Vec::new(),
        exchange: declare_tile(exchange_shape),
        weights: Mem::shared([team_rows, KEYS_PER_TEAM]),
        factors: Mem::shared([team_rows]),
    };
    for row in (0..config.rows).map(|row| block.locate_row(val(row))) {
        let query = kernel.load_columns(block.head.head_size, |start| block.load_query(row, start));
        kernel.queries.push(convert_elements(&query));
    }
    let visible_keys = block.count_visible_keys(block.locate_row(thread_id(X) % config.rows));
    let zeros = vec![vec![val(0.0); config.count_thread_columns(block.head, block.head.value_size)]; config.rows];
    let tiles = range(block.key_start, block.key_end).step(config.get_block_shape(block.head).keys);
    let (softmax, sums) =
        tiles.fold((Accumulator::new(0), zeros), |state, first_key| kernel.add_tile(state, first_key, visible_keys));
    kernel.store_results(&softmax, &sums);
}
