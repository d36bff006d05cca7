//! The layout of an array in its storage, independent of the element type.

use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use smallvec::SmallVec;

use super::device::Device;
use super::storage::Storage;
use crate::abi::MemRefArgument;
use crate::backend::InitialContents;
use crate::diagnostic::{Error, ErrorKind, Result, ensure};
use crate::passes::OUT_OF_BOUNDS;

pub type Dims = SmallVec<[usize; 4]>;

#[derive(Clone)]
pub struct View {
    pub storage: Arc<Storage>,
    /// The byte offset of the first element.
    pub start_byte: u64,
    pub element_bytes: usize,
    pub shape: Dims,
    /// In elements.
    pub strides: Dims,
}

/// The number of elements in a shape, whose nonzero sizes must have a product that fits in an `i64`.
pub fn count_elements(shape: &[usize]) -> Result<usize> {
    let nonzero_product = shape.iter().try_fold(1usize, |product, &size| product.checked_mul(size.max(1)));
    nonzero_product
        .filter(|&count| i64::try_from(count).is_ok())
        .map(|_| shape.iter().product())
        .ok_or_else(|| ErrorKind::Limit.error(format!("the shape {shape:?} is too large")))
}

/// The row-major strides of a shape that [`count_elements`] accepts.
pub fn compute_dense_strides(shape: &[usize]) -> Dims {
    let mut strides = Dims::from_elem(1, shape.len());
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis] * shape[axis];
    }
    strides
}

/// The shape to which all of these can be broadcast, if there is one.
pub fn broadcast_shapes(shapes: &[&[usize]]) -> Vec<usize> {
    let mut common = vec![1; shapes.iter().map(|shape| shape.len()).max().unwrap_or(0)];
    for shape in shapes {
        let axes = common.iter_mut().rev().zip(shape.iter().rev());
        axes.filter(|(size, _)| **size == 1).for_each(|(size, &other_size)| *size = other_size);
    }
    common
}

impl View {
    pub fn dense(storage: Arc<Storage>, element_bytes: usize, shape: &[usize]) -> Self {
        Self { storage, start_byte: 0, element_bytes, shape: shape.into(), strides: compute_dense_strides(shape) }
    }

    /// Unless `is_zeroed`, launches must overwrite all of it.
    pub fn allocate(device: &Device, element_bytes: usize, shape: &[usize], is_zeroed: bool) -> Result<Self> {
        let contents = if is_zeroed { InitialContents::Zeros } else { InitialContents::Undefined };
        let byte_count = (count_elements(shape)? as u64).saturating_mul(element_bytes as u64);
        Ok(Self::dense(Storage::new(device, byte_count, contents)?, element_bytes, shape))
    }

    /// Borrows the buffer of a host function's memref. Each element has `element_bytes` bytes, and is padded to
    /// `padded_bytes`.
    pub fn from_memref(
        device: &Device,
        memref: &MemRefArgument,
        element_bytes: usize,
        padded_bytes: usize,
    ) -> Result<Self> {
        let byte_count = device.lock().engine.memory.get(memref.buffer)?.length;
        let rank = memref.rank as usize;
        let (sizes, strides) = (&memref.sizes[..rank], &memref.strides[..rank]);
        ensure!(
            strides.iter().all(|&stride| stride as i64 >= 0),
            Unsupported: "this op does not support a memref with a negative stride"
        );
        let to_usize = |value: u64| usize::try_from(value).unwrap_or(usize::MAX);
        let shape: Dims = sizes.iter().map(|&size| to_usize(size)).collect();
        let storage = Arc::new(Storage { device: device.clone(), id: memref.buffer, byte_count, is_borrowed: true });
        if count_elements(&shape)? == 0 {
            return Ok(Self::dense(storage, element_bytes, &shape));
        }
        // Kernels assume that a view lies inside its buffer.
        let get_byte_offset = |index: u64| index.saturating_mul(padded_bytes as u64).saturating_add(memref.base_byte);
        let end_byte = get_byte_offset(memref.get_last_index()).saturating_add(element_bytes as u64);
        ensure!(memref.is_inside_source() && end_byte <= byte_count, KernelFault: "{OUT_OF_BOUNDS}");
        let scale_stride = |&stride: &u64| to_usize(stride.min(byte_count)) * (padded_bytes / element_bytes);
        let strides = strides.iter().map(scale_stride).collect();
        Ok(Self { storage, start_byte: get_byte_offset(memref.offset), element_bytes, shape, strides })
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether these strides address the same elements. The stride of an axis of size 1 is ignored.
    pub fn has_strides(&self, strides: impl IntoIterator<Item = usize>) -> bool {
        self.len() == 0 || self.shape.iter().zip(&self.strides).zip(strides).all(|((&size, &a), b)| size == 1 || a == b)
    }

    pub fn is_contiguous(&self) -> bool {
        self.has_strides(compute_dense_strides(&self.shape))
    }

    /// The bytes from the first element to the end of the last.
    pub fn get_byte_range(&self) -> std::ops::Range<u64> {
        if self.len() == 0 {
            return 0..0;
        }
        let last: usize = self.shape.iter().zip(&self.strides).map(|(size, stride)| (size - 1) * stride).sum();
        self.start_byte..self.start_byte + (last as u64 + 1) * self.element_bytes as u64
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let (range, other_range) = (self.get_byte_range(), other.get_byte_range());
        self.storage.id == other.storage.id && range.start < other_range.end && other_range.start < range.end
    }

    /// Calls `visit` with the offset of each element from the first, in row-major order.
    pub fn visit_offsets(&self, axis: usize, offset: usize, visit: &mut impl FnMut(usize)) {
        match self.shape.get(axis) {
            Some(&size) => {
                (0..size).for_each(|index| self.visit_offsets(axis + 1, offset + index * self.strides[axis], visit))
            }
            None => visit(offset),
        }
    }

    fn get_size(&self, axis: usize) -> Result<usize> {
        let create_error = || Error::new(format!("a buffer of shape {:?} has no axis {axis}", self.shape));
        self.shape.get(axis).copied().ok_or_else(create_error)
    }

    pub fn reshaped(&self, shape: &[usize]) -> Result<Self> {
        ensure!(self.is_contiguous(), "only a contiguous buffer can be reshaped; `kernels::contiguous` makes one");
        ensure!(
            count_elements(shape)? == self.len(),
            "a buffer of shape {:?} cannot be reshaped to {shape:?}",
            self.shape
        );
        Ok(Self { shape: shape.into(), strides: compute_dense_strides(shape), ..self.clone() })
    }

    pub fn sliced(&self, axis: usize, range: impl RangeBounds<usize>, step: usize) -> Result<Self> {
        let size = self.get_size(axis)?;
        let resolve_bound = |bound: Bound<&usize>, default: usize, is_end: bool| match bound {
            Bound::Unbounded => default,
            Bound::Included(index) => index.saturating_add(is_end.into()),
            Bound::Excluded(index) => index.saturating_add((!is_end).into()),
        };
        let (first, end) = (resolve_bound(range.start_bound(), 0, false), resolve_bound(range.end_bound(), size, true));
        ensure!(
            first <= end && end <= size,
            "{first}..{end} is out of bounds for axis {axis}, which has {size} elements"
        );
        ensure!(step > 0, "a step cannot be zero");
        let mut view = self.clone();
        view.shape[axis] = (end - first).div_ceil(step);
        if view.len() > 0 {
            view.start_byte += (first * self.strides[axis]) as u64 * self.element_bytes as u64;
            view.strides[axis] *= step.min(size);
        }
        Ok(view)
    }

    pub fn indexed(&self, axis: usize, index: usize) -> Result<Self> {
        let mut view = self.sliced(axis, index..=index, 1)?;
        view.shape.remove(axis);
        view.strides.remove(axis);
        Ok(view)
    }

    pub fn permuted(&self, axes: &[usize]) -> Result<Self> {
        let rank = self.shape.len();
        ensure!(
            axes.len() == rank && (0..rank).all(|axis| axes.contains(&axis)),
            "{axes:?} is not a permutation of {rank} axes"
        );
        let [shape, strides] = [&self.shape, &self.strides].map(|list| axes.iter().map(|&axis| list[axis]).collect());
        Ok(Self { shape, strides, ..self.clone() })
    }

    pub fn transposed(&self) -> Self {
        let mut view = self.clone();
        if let Some(row) = view.shape.len().checked_sub(2) {
            view.shape.swap(row, row + 1);
            view.strides.swap(row, row + 1);
        }
        view
    }

    pub fn broadcast(&self, shape: &[usize]) -> Result<Self> {
        let added_rank = shape.len().checked_sub(self.shape.len());
        let added_rank = added_rank.filter(|&added_rank| {
            self.shape.iter().zip(&shape[added_rank..]).all(|(old, new)| old == new || *old == 1)
        });
        let added_rank = added_rank
            .ok_or_else(|| Error::new(format!("the shape {:?} cannot be broadcast to {shape:?}", self.shape)))?;
        let old_strides =
            self.shape.iter().zip(&self.strides).map(|(&size, &stride)| if size == 1 { 0 } else { stride });
        let strides = std::iter::repeat_n(0, added_rank).chain(old_strides).collect();
        count_elements(shape).map(|_| Self { shape: shape.into(), strides, ..self.clone() })
    }

    /// The same bytes as elements of another size, which changes the length of the last axis.
    pub fn resized(&self, element_bytes: usize) -> Result<Self> {
        if element_bytes == self.element_bytes {
            return Ok(self.clone());
        }
        let mut shape = self.shape.clone();
        let row_bytes = count_elements(&[shape.pop().unwrap_or(1), self.element_bytes])?;
        ensure!(
            self.is_contiguous() && row_bytes.is_multiple_of(element_bytes),
            "only contiguous rows of a multiple of {element_bytes} bytes can be cast to elements of that size"
        );
        shape.push(row_bytes / element_bytes);
        count_elements(&shape)?;
        Ok(Self { start_byte: self.start_byte, ..Self::dense(self.storage.clone(), element_bytes, &shape) })
    }
}
