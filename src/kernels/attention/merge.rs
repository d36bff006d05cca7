//! Merges the results of the splits of each row.

use super::accumulator::Accumulator;
use super::block::{HeadShape, OpaqueCount, QUAD, store_quads};
use crate::api::{Buffer, Kernel, Launch};
use crate::build::*;
use crate::diagnostic::Result;
use crate::kernels::access::{load_elements, store_elements};
use crate::kernels::cache::get_or_generate;

/// The loads that a thread has in flight.
const SPLITS_PER_ITERATION: usize = 4;

/// Each thread of a block's first axis has four columns. Those of its second axis divide the splits.
type MergeThreads = [usize; 2];

/// `splits` has the shape `[split_count, rows, columns and statistics]`, and `output` has `[rows, value_size]`.
pub fn merge_splits<T: Float>(
    splits: &Buffer<f32>,
    output: &Buffer<T>,
    head: HeadShape,
    max_threads: usize,
    max_split_count: usize,
) -> Result<()> {
    let split_threads = (max_split_count / SPLITS_PER_ITERATION).next_power_of_two().min(max_threads / 8).max(1);
    let threads = [max_threads / split_threads, split_threads];
    let quad_count = output.shape()[0] * head.value_size.div_ceil(QUAD);
    let launch = Launch::covering([quad_count, split_threads], threads.map(|count| count as u32));
    let kernel = get_or_generate(output.device(), generate_merge::<T>, (head, threads))?;
    output.device().launch(&kernel, launch, (splits, output, splits.shape()[0]))
}

/// Reads the accumulator with the four columns from `column` on.
fn read_accumulator<const N: usize>(
    source: Mem<f32, N>,
    locate: impl Fn(Val<usize>) -> [Val<usize>; N],
    column: Val<usize>,
    statistics_column: usize,
) -> Accumulator {
    let statistics = load_elements(source, locate(val(statistics_column)), QUAD);
    Accumulator {
        maximum: statistics[0],
        weight_sum: statistics[1],
        columns: load_elements(source, locate(column), QUAD),
    }
}

/// Merges `result` over the block's second axis. Only the threads at its index 0 get the total.
fn merge_threads(result: Accumulator, [column_threads, split_threads]: MergeThreads) -> Accumulator {
    if split_threads == 1 {
        return result;
    }
    let exchange = Mem::<f32, 3>::shared([split_threads, column_threads, 2 * QUAD]);
    let statistics = [result.maximum, result.weight_sum, val(0.0), val(0.0)];
    store_elements(exchange, (thread_id(Y), thread_id(X), 0), &[&result.columns[..], &statistics].concat());
    barrier();
    let other_count = thread_id(Y).eq(0).select(val(split_threads), 0);
    range(1, other_count).fold(result, |result, y| {
        result.merge(&[read_accumulator(exchange, |column| [y, thread_id(X), column], val(0), QUAD)])
    })
}

type MergeKernel<T> = Kernel<(Mem<f32, 3>, Mem<T, 2>, OpaqueCount)>;

fn generate_merge<T: Float>((head, threads): (HeadShape, MergeThreads)) -> Result<MergeKernel<T>> {
    Kernel::new("merge_attention", |splits: Mem<f32, 3>, output: Mem<T, 2>, OpaqueCount(split_count): OpaqueCount| {
        skip_workgroup_zero_init();
        let quads_per_row = head.value_size.div_ceil(QUAD);
        let (row, column) = (global_id(X) / quads_per_row, global_id(X) % quads_per_row * QUAD);
        let read_split = |split: Val<usize>| {
            let locate = |column| [split.min(splits.dim(0) - 1), row.min(splits.dim(1) - 1), column];
            let part = read_accumulator(splits, locate, column, head.get_statistics_column());
            // A split after the last repeats it, and must not count.
            let mask = |value: &Val<f32>| split.lt(split_count).select(*value, 0.0);
            Accumulator { weight_sum: mask(&part.weight_sum), columns: part.columns.iter().map(mask).collect(), ..part }
        };
        let add_splits = |result: Accumulator, first: Val<usize>| {
            result.merge(&std::array::from_fn::<_, SPLITS_PER_ITERATION, _>(|index| {
                read_split(first + index * threads[1])
            }))
        };
        let first_splits = range(thread_id(Y), split_count).step(threads[1] * SPLITS_PER_ITERATION);
        let result = merge_threads(first_splits.fold(Accumulator::new(QUAD), add_splits), threads);
        when(thread_id(Y).eq(0) & row.lt(output.dim(0)), || {
            store_quads(output, |column| [row, column], head.value_size, &[column], &result.normalize_columns())
        });
    })
}
