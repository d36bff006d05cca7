//! Multiplies a row-compressed matrix by a dense one. It uses no atomics, so its sums have a fixed order.
//!
//! A group of threads computes each output element. To bound the work for a long row, a reduction tree is built first:
//! its lowest level has the sum of each aligned *chunk* of entries that lies within one row, and each further level has
//! the sums of chunks of the level below. A row then reads fewer than two chunks from each level.

use super::array::Array;
use super::element::{Accumulator, KernelArray, zero};
use super::format::{KernelMatrix, Sparse};
use super::launch::{Constant, ThreadGroup, delinearize, for_each, launch};
use crate::build::{Val, if_else, range, val};
use crate::diagnostic::Result;
use crate::kernels::Tuning;

/// The product of a row of an entry's block with a column of `b`.
fn compute_term<S: Accumulator>(
    a: KernelMatrix,
    b: KernelArray<2>,
    entry: Val<usize>,
    [row, column]: [Val<usize>; 2],
) -> Val<S> {
    let depth = a.block()[1];
    let first = a.load_coordinate(1, entry) * depth;
    let product = |k: Val<usize>| S::multiply(a.values.get([entry, row, k]), b.get([first + k, column]));
    if a.is_blocked { range(0, depth).fold(zero(), |sum, k| sum + product(k)) } else { product(val(0)) }
}

/// Splits the index of a sum into a block row or a chunk, a row within the block, and a column of `b`.
fn split_sum_index(a: KernelMatrix, b: KernelArray<2>, is_vector: bool, sum_index: Val<usize>) -> [Val<usize>; 3] {
    delinearize(sum_index, [val(0), a.block()[0], if is_vector { val(1) } else { b.shape()[1] }])
}

/// A thread group's view of the reduction tree, for one row within a block and one column of `b`.
struct ReductionTree {
    group: ThreadGroup,
    chunk_size: usize,
    inner_indices: [Val<usize>; 2],
}

impl ReductionTree {
    /// This thread's partial sum of the terms `start..end`. Whole chunks are read from `upper_levels`.
    fn compute_partial_sum<S: Accumulator>(
        &self,
        [start, end]: [Val<usize>; 2],
        term: &dyn Fn(Val<usize>) -> Val<S>,
        upper_levels: &[KernelArray<3>],
    ) -> Val<S> {
        let Some((level, upper_levels)) = upper_levels.split_first() else {
            return self.group.compute_partial_sum([start, end], term);
        };
        let (first, last) = ((start + (self.chunk_size - 1)) / self.chunk_size, end / self.chunk_size);
        let skipped = (last.max(first) - first) * self.chunk_size;
        let partial_chunks_sum = self.group.compute_partial_sum([start, end - skipped], |index| {
            term(index.lt(first * self.chunk_size).select(index, index + skipped))
        });
        let sum_of_chunk = |index| level.get([index, self.inner_indices[0], self.inner_indices[1]]);
        if_else(
            first.lt(last),
            || partial_chunks_sum + self.compute_partial_sum([first, last], &sum_of_chunk, upper_levels),
            || partial_chunks_sum,
        )
    }
}

/// Computes the sums of chunks, lowest level first. A sum that spans several rows is never read.
fn build_reduction_tree<S: Accumulator>(a: &Sparse, b: &Array<2>, chunk_size: usize) -> Result<Vec<Array<3>>> {
    let (device, block_rows, columns) = (a.device(), a.values.shape()[1], b.shape()[1]);
    let count_chunks = |&count: &usize| (count >= chunk_size).then_some(count / chunk_size);
    let counts: Vec<usize> = std::iter::successors(count_chunks(&a.entry_count()), count_chunks).collect();
    // The levels share one buffer, so that they need only one binding.
    let storage = Array::unwritten(device, S::ELEMENT, [counts.iter().sum(), block_rows, columns])?;
    let (mut levels, mut start) = (Vec::<Array<3>>::new(), 0);
    for count in counts {
        let level: Array<3> = storage.with_view(storage.view.sliced(0, start..start + count, 1)?);
        match levels.last() {
            None => sum_entries::<S>(a, b, &level, chunk_size)?,
            Some(lower_level) => sum_level::<S>(lower_level, &level, chunk_size)?,
        }
        levels.push(level);
        start += count;
    }
    Ok(levels)
}

fn sum_entries<S: Accumulator>(a: &Sparse, b: &Array<2>, sums: &Array<3>, chunk_size: usize) -> Result<()> {
    let group_size = ThreadGroup::choose_size(a.device(), sums.len(), chunk_size / 8 / sums.shape()[2]);
    let inputs = (a, b, sums, sums.len(), Constant(group_size), Constant(chunk_size), Constant(b.shape()[1] == 1));
    launch(
        a.device(),
        "sparse_chunks",
        sums.len() * group_size,
        inputs,
        |(a, b, sums, count, group_size, chunk_size, is_vector)| {
            let partial_sum = |sum_index, group: ThreadGroup| {
                let [index, inner_indices @ ..] = split_sum_index(a, b, is_vector, sum_index);
                let entry_range = [index * chunk_size, index * chunk_size + chunk_size];
                if_else(
                    a.is_one_row(entry_range),
                    || group.compute_partial_sum(entry_range, |entry| compute_term::<S>(a, b, entry, inner_indices)),
                    zero,
                )
            };
            ThreadGroup::reduce(count, group_size, partial_sum, |sum_index, total| {
                sums.set(split_sum_index(a, b, is_vector, sum_index), total)
            });
        },
    )
}

fn sum_level<S: Accumulator>(lower_level: &Array<3>, sums: &Array<3>, chunk_size: usize) -> Result<()> {
    for_each(
        sums.device(),
        "sparse_level",
        sums.len(),
        (lower_level, sums, Constant(chunk_size)),
        |sum_index, (lower_level, sums, chunk_size)| {
            let [index, row, column] = delinearize(sum_index, sums.shape());
            let total = range(0, chunk_size)
                .fold(zero::<S>(), |total, k| total + lower_level.get([index * chunk_size + k, row, column]));
            sums.set([index, row, column], total);
        },
    )
}

/// Computes `c += a * b`. `c` must not be empty.
pub fn gather<S: Accumulator>(a: &Sparse, b: &Array<2>, c: &Array<2>) -> Result<()> {
    let (device, chunk_size) = (a.device(), Tuning::of(a.device()).sparse.chunk_size);
    let levels = build_reduction_tree::<S>(a, b, chunk_size)?;
    // If `c` has several columns, adjacent threads already read adjacent elements of `b`, so groups can be smaller.
    let group_size = ThreadGroup::choose_size(device, c.len(), a.entry_count() * a.values.shape()[1] / c.len());
    let inputs =
        (a, b, c, &levels[..], c.len(), Constant(group_size), Constant(chunk_size), Constant(b.shape()[1] == 1));
    launch(
        device,
        "sparse_gather",
        c.len() * group_size,
        inputs,
        |(a, b, c, levels, count, group_size, chunk_size, is_vector)| {
            let partial_sum = |sum_index, group| {
                let [block_row, inner_indices @ ..] = split_sum_index(a, b, is_vector, sum_index);
                ReductionTree { group, chunk_size, inner_indices }.compute_partial_sum(
                    a.load_entry_range(0, block_row),
                    &|entry| compute_term::<S>(a, b, entry, inner_indices),
                    &levels,
                )
            };
            ThreadGroup::reduce(count, group_size, partial_sum, |sum_index, total| {
                let [block_row, row, column] = split_sum_index(a, b, is_vector, sum_index);
                c.add([block_row * a.block()[0] + row, column], total);
            });
        },
    )
}
