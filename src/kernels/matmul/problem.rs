//! The views of a batch of matrix products, on the host.

use std::cmp::Reverse;
use std::ops::Range;

use crate::api::{Device, View};
use crate::diagnostic::Result;
use crate::kernels::access::VECTOR_BYTES;

/// Indices in [`Problem::views`]. The epilogue's inputs follow the output.
pub const A: usize = 0;
pub const B: usize = 1;
pub const OUTPUT: usize = 2;

/// An axis of the iteration space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    OuterBatch,
    Batch,
    Rows,
    Columns,
    Depth,
}

/// The axes of the view with the index `view_index`.
pub fn list_view_axes(view_index: usize) -> [Axis; 4] {
    use Axis::*;
    match view_index {
        A => [OuterBatch, Batch, Rows, Depth],
        B => [OuterBatch, Batch, Columns, Depth],
        _ => [OuterBatch, Batch, Rows, Columns],
    }
}

/// How a kernel accesses an operand. Its *outer* axis is the rows of A, or the columns of B.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    /// Whether the depth axis has the smaller stride, so that vectors extend along it.
    pub is_depth_contiguous: bool,
    /// The elements in one aligned vector. The contiguous axis has a whole number of them.
    pub width: usize,
}

/// A batch of products in which no axis is empty.
#[derive(Clone)]
pub struct Problem {
    /// Each has the axes of [`list_view_axes`].
    pub views: Vec<View>,
    /// Whether A is all ones, and its view is never read. This sums B along the depth.
    pub is_sum: bool,
}

impl Problem {
    /// Calls `visit` with problems that together cover `views`, which may have any number of batch axes.
    pub fn visit_all(mut views: Vec<View>, visit: &dyn Fn(Self) -> Result<()>) -> Result<()> {
        merge_batch_axes(&mut views);
        let batch_shape = &views[A].shape[..views[A].shape.len() - 2];
        if batch_shape.len() == 2 {
            return visit(Self { views, is_sum: false }.merge_batch_into_rows());
        }
        let shortest_axis = (0..batch_shape.len()).min_by_key(|&axis| batch_shape[axis]).unwrap_or(0);
        (0..batch_shape[shortest_axis]).try_for_each(|index| {
            let subviews = views.iter().map(|view| view.indexed(shortest_axis, index));
            Self::visit_all(subviews.collect::<Result<_>>()?, visit)
        })
    }

    /// If all products share B, one product with more rows reads it once.
    fn merge_batch_into_rows(mut self) -> Self {
        let (batch_size, rows) = (self.get_size(Axis::Batch), self.get_size(Axis::Rows));
        let can_merge = |(index, view): (usize, &View)| match index {
            B => view.strides[1] == 0,
            _ => rows == 1 || view.strides[1] == view.strides[2] * rows,
        };
        if batch_size == 1 || !self.views.iter().enumerate().all(can_merge) {
            return self;
        }
        for (index, view) in self.views.iter_mut().enumerate() {
            if index != B {
                view.shape[2] *= batch_size;
                view.strides[2] = view.strides[if rows == 1 { 1 } else { 2 }];
            }
            (view.shape[1], view.strides[1]) = (view.shape[0], view.strides[0]);
            (view.shape[0], view.strides[0]) = (1, 0);
        }
        self
    }

    pub fn device(&self) -> &Device {
        &self.views[OUTPUT].storage.device
    }

    pub fn get_size(&self, axis: Axis) -> usize {
        match axis {
            Axis::Depth => self.views[A].shape[3],
            _ => self.views[OUTPUT].shape[axis as usize],
        }
    }

    /// The number of matrix products, their rows, their columns and their depth.
    pub fn get_sizes(&self) -> [usize; 4] {
        let shape = &self.views[OUTPUT].shape;
        [shape[0] * shape[1], shape[2], shape[3], self.get_size(Axis::Depth)]
    }

    pub fn count_multiplications(&self) -> usize {
        self.get_sizes().into_iter().fold(1, usize::saturating_mul)
    }

    pub fn slice(&self, axis: Axis, range: Range<usize>) -> Result<Self> {
        let slice_view = |(index, view): (usize, &View)| match list_view_axes(index).iter().position(|&a| a == axis) {
            Some(view_axis) => view.sliced(view_axis, range.clone(), 1),
            None => Ok(view.clone()),
        };
        Ok(Self { views: self.views.iter().enumerate().map(slice_view).collect::<Result<_>>()?, ..*self })
    }

    /// The same results as the product of the transposed operands, in the other order.
    pub fn transposed(&self) -> Self {
        let results = self.views[OUTPUT..].iter().map(View::transposed);
        Self { views: [B, A].map(|index| self.views[index].clone()).into_iter().chain(results).collect(), ..*self }
    }

    /// The product of the operands alone, into another output.
    pub fn with_output(&self, output: View) -> Self {
        Self { views: vec![self.views[A].clone(), self.views[B].clone(), output], ..*self }
    }

    /// The problem that computes this one's output from `partial_sums`, whose axes are the parts of the depth, the
    /// batch, the rows and the columns. `self` must have no outer batch.
    pub fn sum_parts(&self, partial_sums: &View) -> Result<Self> {
        // Each row becomes a product of its own: a row of ones times the matrix of the parts.
        let b = partial_sums.permuted(&[1, 2, 3, 0])?;
        let mut views = vec![View { strides: [0; 4].into(), ..b.sliced(2, ..1, 1)? }, b];
        for view in &self.views[OUTPUT..] {
            views.push(view.permuted(&[1, 2, 0, 3])?);
        }
        merge_batch_axes(&mut views);
        Ok(Self { views, is_sum: true })
    }

    /// `operand` is [`A`] or [`B`].
    pub fn get_layout(&self, operand: usize) -> Layout {
        let view = &self.views[operand];
        // A stride of zero wraps, so a broadcast axis is never preferred.
        let get_rank = |axis: usize| (view.strides[axis].wrapping_sub(1), Reverse(view.shape[axis]));
        let is_depth_contiguous = get_rank(3) <= get_rank(2);
        Layout { is_depth_contiguous, width: find_vector_width(view, if is_depth_contiguous { 3 } else { 2 }) }
    }
}

/// The elements in an aligned access along `axis`: 16 bytes of them, or else 4, or else 1.
pub fn find_vector_width(view: &View, axis: usize) -> usize {
    let other_strides = (0..4).filter(|&other| other != axis && view.shape[other] > 1).map(|other| view.strides[other]);
    let start = (view.start_byte / view.element_bytes as u64) as usize;
    let combined_bits = other_strides.fold(start | view.shape[axis], |bits, stride| bits | stride);
    let max_width = VECTOR_BYTES / view.element_bytes;
    let is_possible = |width: &usize| view.strides[axis] == 1 && combined_bits.is_multiple_of(*width);
    [max_width, max_width.min(4)].into_iter().find(is_possible).unwrap_or(1)
}

/// Merges the adjacent batch axes that all `views` allow, and pads the batch to at least two axes.
fn merge_batch_axes(views: &mut [View]) {
    for axis in (0..views[A].shape.len() - 2).rev() {
        let size = views[A].shape[axis];
        let has_inner_axis = axis + 3 < views[A].shape.len();
        let is_dense = |view: &View| view.strides[axis] == view.strides[axis + 1] * view.shape[axis + 1];
        if size == 1 || has_inner_axis && views.iter().all(is_dense) {
            for view in views.iter_mut() {
                view.shape[axis + 1] *= size;
                view.shape.remove(axis);
                view.strides.remove(axis);
            }
        }
    }
    for view in views {
        while view.shape.len() < 4 {
            view.shape.insert(0, 1);
            view.strides.insert(0, 0);
        }
    }
}
