//! Divides rows into aligned vectors, even if they do not start at one.
//!
//! All rows have the same number of vectors. The other elements of a row are its *edges*: those before its first
//! aligned address, and those after its last vector. They are accessed one by one.

use crate::api::View;
use crate::build::Val;
use crate::kernels::access::{VECTOR_BYTES, choose_vector_width};
use crate::kernels::chunks::get_launch_capacity;

/// In a shorter row that is not aligned, the edges would be much of the work.
const MIN_LENGTH_WITH_EDGES: usize = 129;

/// How a row is divided into accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RowLayout {
    /// The elements per vector.
    pub width: usize,
    pub has_edges: bool,
}

impl RowLayout {
    pub const SCALAR: Self = Self { width: 1, has_edges: false };

    /// The layout with the widest vectors that suits all of `matrices`, which have one shape and element size.
    pub fn choose(matrices: &[&View]) -> Self {
        let (first, width) = (matrices[0], VECTOR_BYTES / matrices[0].element_bytes);
        let min_launch_bytes = first.strides[0].max(first.shape[1]).saturating_mul(VECTOR_BYTES);
        let can_align_launches =
            first.shape[0] == 1 || get_launch_capacity(&first.storage.device, min_launch_bytes) > 0;
        let has_same_edges = |matrix: &&View| {
            matrix.start_byte.is_multiple_of(VECTOR_BYTES as u64)
                && matrix.strides[0] % width == first.strides[0] % width
        };
        if matrices.iter().all(|matrix| choose_vector_width(matrix) == width) {
            Self { width, has_edges: false }
        } else if first.shape[1] >= MIN_LENGTH_WITH_EDGES && can_align_launches && matrices.iter().all(has_same_edges) {
            Self { width, has_edges: true }
        } else {
            Self::SCALAR
        }
    }

    /// The most elements before a row's first vector.
    pub fn get_max_head_length(self) -> usize {
        if self.has_edges { self.width - 1 } else { 0 }
    }

    /// The most edge elements in a row.
    pub fn get_max_edge_count(self) -> usize {
        2 * self.get_max_head_length()
    }

    /// A launch must start at a multiple of this many rows, so that its first row is aligned.
    pub fn get_row_alignment(self) -> usize {
        self.get_max_head_length() + 1
    }

    pub fn count_vectors(self, row_length: usize) -> usize {
        row_length.saturating_sub(self.get_max_head_length()) / self.width
    }

    /// The column of the first vector of a row that starts at element `row_start` of its buffer.
    pub fn get_head_length(self, row_start: Val<usize>) -> Val<usize> {
        (0usize - row_start) & self.get_max_head_length()
    }
}
