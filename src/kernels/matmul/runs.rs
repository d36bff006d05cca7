//! The indices that one thread has along an axis, and the values that it has in registers.

use crate::build::*;

/// Runs of `length` consecutive indices. Each starts at a multiple of `length`, which is a power of two.
#[derive(Clone)]
pub struct Runs {
    pub starts: Vec<Val<usize>>,
    pub length: usize,
}

impl Runs {
    /// The `count` indices of `lane`, if `lane_count` lanes take one run each in turn.
    pub fn interleave(lane: Val<usize>, lane_count: usize, count: usize, max_length: usize) -> Self {
        let length = max_length.min(count);
        Self { starts: (0..count / length).map(|run| lane * length + run * lane_count * length).collect(), length }
    }

    pub fn single(start: Val<usize>, length: usize) -> Self {
        Self { starts: vec![start], length }
    }

    pub fn offset_by(&self, origin: Val<usize>) -> Self {
        Self { starts: self.starts.iter().map(|&start| origin + start).collect(), length: self.length }
    }

    /// The first index of each vector of `width` elements. `width` must divide the length of a run.
    pub fn list_vector_starts(&self, width: usize) -> Vec<Val<usize>> {
        let offsets = (0..self.length).step_by(width);
        self.starts.iter().flat_map(|&start| offsets.clone().map(move |offset| start + offset)).collect()
    }
}

/// Values in registers, as a list of rows.
pub type Patch<T> = Vec<Vec<Val<T>>>;

pub fn transpose_patch<T>(patch: &Patch<T>) -> Patch<T> {
    (0..patch[0].len()).map(|column| patch.iter().map(|row| row[column]).collect()).collect()
}

pub fn create_zero_patch<T: Number>(rows: usize, columns: usize) -> Patch<T> {
    vec![vec![val(T::zeroed()); columns]; rows]
}

/// Adds the products of one row of A to one row of `sums`. `b` has a row for each column of `sums`.
pub fn accumulate_row<T: Number>(sums: &mut [Val<T>], a_row: &[Val<T>], b: &Patch<T>) {
    for (k, factor) in a_row.iter().enumerate() {
        for (sum, b_column) in sums.iter_mut().zip(b) {
            *sum = factor.mul_add(b_column[k], *sum);
        }
    }
}

/// Returns `sums + a * b`. The rows of both operands extend along the depth.
pub fn accumulate<T: Number>(mut sums: Patch<T>, a: &Patch<T>, b: &Patch<T>) -> Patch<T> {
    sums.iter_mut().zip(a).for_each(|(sums, a_row)| accumulate_row(sums, a_row, b));
    sums
}
