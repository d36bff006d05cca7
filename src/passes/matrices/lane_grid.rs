//! Which lane stores which element of a matrix.

use crate::ir::ValueRef;

/// The lanes of a subgroup, arranged in rows and columns. The grid tiles the matrix cyclically.
///
/// Each repetition of the grid assigns one element to every lane. A lane's elements, in row-major order, are its
/// *fragment*. With eight lanes in a row, adjacent lanes access adjacent memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LaneGrid {
    /// The rows and columns of the matrix.
    pub matrix_shape: [i64; 2],
    /// The rows and columns of lanes.
    pub lane_shape: [i64; 2],
}

impl LaneGrid {
    /// Among the grids with the smallest fragments, the one that is closest to eight lanes in a row.
    pub fn new(matrix_shape: &[i64], lane_count: i64) -> Self {
        let matrix_shape = [matrix_shape[0], matrix_shape[1]];
        (0..=lane_count.ilog2())
            .map(|column_bits| Self { matrix_shape, lane_shape: [lane_count >> column_bits, 1 << column_bits] })
            .min_by_key(|grid| (grid.fragment_len(), grid.lane_shape[1].ilog2().abs_diff(3)))
            .expect("a subgroup has a lane")
    }

    pub fn fragment_shape(self) -> [i64; 2] {
        [0, 1].map(|dim| (self.matrix_shape[dim] + self.lane_shape[dim] - 1) / self.lane_shape[dim])
    }

    pub fn fragment_len(self) -> usize {
        self.fragment_shape().iter().product::<i64>() as usize
    }

    /// The row and column at which each repetition of the grid starts. A repetition may extend past the matrix.
    pub fn list_origins(self) -> impl Iterator<Item = [i64; 2]> {
        let ([_, columns], [lane_rows, lane_columns]) = (self.fragment_shape(), self.lane_shape);
        (0..self.fragment_len() as i64).map(move |index| [index / columns * lane_rows, index % columns * lane_columns])
    }

    /// The index of a matrix element in its lane's fragment.
    pub fn get_fragment_index(self, [row, column]: [i64; 2]) -> usize {
        (row / self.lane_shape[0] * self.fragment_shape()[1] + column / self.lane_shape[1]) as usize
    }

    /// The row and column of `lane` in the grid.
    pub fn get_coordinates(self, lane: ValueRef<'_>) -> [ValueRef<'_>; 2] {
        [lane / self.lane_shape[1], lane % self.lane_shape[1]]
    }

    /// The difference between the ids of lanes that are adjacent along `dim`.
    pub fn get_lane_stride(self, dim: usize) -> i64 {
        [self.lane_shape[1], 1][dim]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fragments_have_no_padding_if_lane_count_divides_element_count() {
        for (rows, columns) in (1..=32).flat_map(|rows| (1..=32).map(move |columns| (rows, columns))) {
            for lane_count in [4, 8, 16, 32, 64].into_iter().filter(|lane_count| rows * columns % lane_count == 0) {
                let grid = LaneGrid::new(&[rows, columns], lane_count);
                assert_eq!(grid.fragment_len() as i64, rows * columns / lane_count);
            }
        }
    }
}
