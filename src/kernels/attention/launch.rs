//! Launches the kernels for a problem with one batch axis.

use std::any::type_name;

use super::block::{Block, HeadShape, MAX_LENGTH, OpaqueCount, QUAD};
use super::config::{KernelConfig, Workload};
use super::merge::merge_splits;
use super::{broadcast, cooperative, decode, tiled};
use crate::api::{Argument, Buffer, Kernel, Launch};
use crate::build::{self, Float, Parameter};
use crate::diagnostic::{Result, ensure};
use crate::ir::Type;
use crate::kernels::access::VECTOR_BYTES;
use crate::kernels::autotune::select_fastest;
use crate::kernels::cache::get_or_generate;
use crate::kernels::tuning::Tuning;

/// More queries than this rarely have many more keys, so their keys are not split.
const MAX_QUERIES_FOR_SPLITS: usize = 64;
/// With fewer queries, a launch may be too short to time.
const MIN_QUERIES_FOR_AUTOTUNING: usize = 256;
const MAX_SPLIT_COUNT: usize = 256;

/// Nonempty buffers with four axes. `output` is contiguous.
pub struct Problem<T> {
    pub queries: Buffer<T>,
    pub keys: Buffer<T>,
    pub values: Buffer<T>,
    pub output: Buffer<T>,
    pub scale: f32,
    pub is_causal: bool,
}

impl<T: Float<Wide = f32>> Problem<T> {
    fn get_workload(&self) -> Workload {
        let [batch, heads, query_count, head_size] = [0, 1, 2, 3].map(|axis| self.queries.shape()[axis]);
        Workload {
            head: HeadShape {
                head_size,
                value_size: self.values.shape()[3],
                vector_width: VECTOR_BYTES / size_of::<T>(),
            },
            rows: heads / self.keys.shape()[1] * query_count,
            total_rows: batch * heads * query_count,
            is_f16: T::ty() == Type::F16,
        }
    }

    pub fn launch(&self) -> Result<()> {
        let (device, workload) = (self.queries.device(), self.get_workload());
        let (query_count, key_count) = (self.queries.shape()[2], self.keys.shape()[2]);
        ensure!(
            query_count.max(key_count) <= MAX_LENGTH,
            Limit: "attention takes at most {MAX_LENGTH} queries and keys, but got {query_count} and {key_count}"
        );
        let candidates = Tuning::of(device).attention.list_candidates(device, workload);
        if query_count < MIN_QUERIES_FOR_AUTOTUNING {
            return self.launch_config(candidates[0]);
        }
        let shape_class = (type_name::<T>(), workload.head, self.is_causal, workload.total_rows.ilog2() / 3);
        let launch = |config| self.launch_config(config);
        launch(select_fastest(device, "attention", shape_class, &candidates, launch)?)
    }

    fn launch_config(&self, config: KernelConfig) -> Result<()> {
        let (device, Workload { head, rows, total_rows, .. }) = (self.queries.device(), self.get_workload());
        let (tuning, shape) = (Tuning::of(device).attention, config.get_block_shape(head));
        let [batch, key_heads, key_count] = [0, 1, 2].map(|axis| self.keys.shape()[axis]);
        let query_count = self.queries.shape()[2];
        let grid = [rows.div_ceil(shape.rows), key_heads * head.value_size.div_ceil(shape.columns), batch];
        let max_split_count = (tuning.target_block_count / grid.iter().product::<usize>()).min(MAX_SPLIT_COUNT);
        // Few keys still get one split, so that a growing cache needs no other kernel.
        let is_split = max_split_count > 1 && query_count <= MAX_QUERIES_FOR_SPLITS;
        let kernel = get_or_generate(device, generate_attention::<T>, (config, head, is_split))?;
        let launch_splits = |destination: Argument, keys_per_split: usize| {
            let threads = [grid[0] * shape.threads, grid[1], grid[2] * key_count.div_ceil(keys_per_split)];
            let mask_end = if self.is_causal { key_count } else { key_count + query_count };
            let mut arguments = vec![(&self.queries).into(), (&self.keys).into(), (&self.values).into(), destination];
            arguments.push((self.scale * std::f32::consts::LOG2_E).into());
            arguments.extend([key_count, mask_end, keys_per_split].map(OpaqueCount::argument));
            device.launch(&kernel, Launch::covering(threads, [shape.threads as u32, 1, 1]), &arguments[..])
        };
        if !is_split {
            return launch_splits((&self.output).into(), key_count);
        }
        let keys_per_split =
            key_count.div_ceil(max_split_count).max(tuning.min_keys_per_split).next_multiple_of(shape.keys);
        let (split_count, row_size) = (key_count.div_ceil(keys_per_split), head.get_statistics_column() + QUAD);
        let splits = device.allocate_uninitialized::<f32>(&[split_count, total_rows, row_size])?;
        let splits_by_head = splits.reshape(&[split_count * batch, self.queries.shape()[1], query_count, row_size])?;
        launch_splits((&splits_by_head).into(), keys_per_split)?;
        merge_splits(
            &splits,
            &self.output.reshape(&[total_rows, head.value_size])?,
            head,
            tuning.threads,
            max_split_count,
        )
    }
}

fn generate_attention<T: Float<Wide = f32>>(
    (config, head, is_split): (KernelConfig, HeadShape, bool),
) -> Result<Kernel> {
    build::trace("attention", || {
        build::skip_workgroup_zero_init();
        let block = Block::<T>::declare(head, config.get_block_shape(head), is_split);
        match config {
            KernelConfig::Decode(config) => decode::emit_kernel(config, &block),
            KernelConfig::Tiled(config) => tiled::emit_kernel(config, &block),
            KernelConfig::Cooperative(config) => cooperative::emit_kernel(config, &block),
            KernelConfig::Broadcast(config) => broadcast::emit_kernel(config, &block),
        }
    })
}

#[cfg(test)]
mod tests {
    use half::f16;

    use super::*;
    use crate::api::Device;
    use crate::kernels::attention::config::{LARGE_MATRIX_TILES, LARGE_TILES, SMALL_MATRIX_TILES};
    use crate::kernels::attention::cooperative::CooperativeConfig;

    /// Autotuning tries these only on large problems. The suite compares the default kernel with a reference.
    #[test]
    fn every_candidate_matches_the_default_kernel() -> Result<()> {
        let (device, mut random) = (Device::checker(), fastrand::Rng::with_seed(1));
        // The later keys are larger, so that the maximum keeps growing.
        let mut generate = |heads: usize, length: usize, growth: f32| {
            let generate_element = |index| f16::from_f32((random.f32() - 0.5) * (1.0 + growth * index as f32));
            device
                .buffer(&(0..heads * length * 24).map(generate_element).collect::<Vec<_>>())?
                .reshape(&[1, heads, length, 24])
        };
        let (queries, keys, values) = (generate(2, 67, 0.0)?, generate(1, 131, 0.02)?, generate(1, 131, 0.0)?);
        let output = device.zeros(queries.shape())?;
        let problem = Problem { queries, keys, values, output, scale: 1.0, is_causal: true };
        problem.launch()?;
        let expected = problem.output.read()?;
        let eager_scaling = CooperativeConfig { scales_every_tile: true, ..LARGE_MATRIX_TILES[0] };
        let matrix_tiles = LARGE_MATRIX_TILES.into_iter().chain(SMALL_MATRIX_TILES).chain([eager_scaling]);
        let matrix_tiles = matrix_tiles.map(KernelConfig::Cooperative);
        for config in matrix_tiles.chain(LARGE_TILES.map(KernelConfig::Tiled)) {
            problem.output.write(&vec![f16::NAN; expected.len()])?;
            problem.launch_config(config)?;
            let is_close = |(actual, expected): (&f16, &f16)| (actual.to_f32() - expected.to_f32()).abs() < 2e-3;
            assert!(problem.output.read()?.iter().zip(&expected).all(is_close), "{config:?}");
        }
        Ok(())
    }
}
