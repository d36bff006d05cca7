//! Loads and stores the rows of a buffer.

use super::layout::RowLayout;
use super::traversal::{Location, RowSource};
use crate::api::View;
use crate::build::*;
use crate::kernels::access::{StridedArgument, convert_elements, load_elements, prefetch_ahead, store_elements};

/// A matrix with contiguous rows, inside a kernel.
pub struct Matrix<T> {
    memory: Mem<T>,
    row_stride: Val<usize>,
    layout: RowLayout,
}

/// The unit of a row stride: a vector if all rows start at one, and otherwise an element.
fn get_stride_unit(layout: RowLayout) -> usize {
    if layout.has_edges { 1 } else { layout.width }
}

pub fn create_matrix_argument(matrix: &View, layout: RowLayout) -> StridedArgument {
    StridedArgument::from_rows(matrix, get_stride_unit(layout))
}

impl<T: Number> Matrix<T> {
    /// Declares the parameters for [`create_matrix_argument`].
    pub fn declare(layout: RowLayout) -> Self {
        Self { memory: Mem::declare(), row_stride: Val::declare(), layout }
    }

    /// If two matrices have equal strides, this lets them share their address arithmetic.
    pub fn with_stride_of(self, other: &Self) -> Self {
        Self { row_stride: other.row_stride, ..self }
    }

    /// The offset is a product with the width, so the compiler knows that it is aligned.
    fn get_vector_offset(&self, row: Val<usize>, index: Val<usize>) -> Val<usize> {
        let (layout, row_start) = (self.layout, row * self.row_stride);
        let first_vector = (row_start + layout.get_max_head_length()) / (layout.width / get_stride_unit(layout));
        (first_vector + index) * layout.width
    }

    fn get_offset(&self, location: Location) -> Val<usize> {
        match location.vector_index {
            Some(index) => self.get_vector_offset(location.row, index),
            None => location.row * self.row_stride * get_stride_unit(self.layout) + location.column,
        }
    }

    pub fn store(&self, location: Location, elements: &[Val<impl Number>]) {
        store_elements(self.memory, self.get_offset(location), &convert_elements(elements));
    }
}

impl<T: Number> RowSource<T::Wide> for Matrix<T> {
    fn load(&self, location: Location) -> Vec<Val<T::Wide>> {
        let count = if location.vector_index.is_some() { self.layout.width } else { 1 };
        convert_elements(&load_elements(self.memory, self.get_offset(location), count))
    }

    fn prefetch_next(&self, row: Val<usize>, first_vector: Val<usize>, vector_count: usize) {
        prefetch_ahead(self.memory, self.get_vector_offset(row, first_vector), vector_count * self.layout.width);
    }
}
