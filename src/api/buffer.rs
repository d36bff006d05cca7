//! Typed arrays on a device.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;

use bytemuck::Pod;

use super::device::Device;
use super::storage::Storage;
use super::view::View;
use crate::backend::{InitialContents, ReadRequest};
use crate::diagnostic::{Result, ensure};
use crate::support::headroom::reserve_elements;
use crate::support::huge_pages::request_huge_pages;
use crate::support::wait::{WaitMode, block_on};

/// An array of any rank on a [`Device`], or a view of part of one.
///
/// Clones, slices and other views share their elements, which are freed with the last of them.
///
/// ```
/// let device = lanemap::Device::new()?;
/// let table = device.buffer(&[1, 2, 3, 4, 5, 6])?.reshape(&[2, 3])?;
/// assert_eq!(table.transposed().read()?, [1, 4, 2, 5, 3, 6]);
/// table.index(0, 1)?.slice(0, 1..)?.write(&[50, 60])?;
/// assert_eq!(table.read()?, [1, 2, 3, 4, 50, 60]);
/// # Ok::<(), lanemap::Error>(())
/// ```
pub struct Buffer<T> {
    pub(super) view: View,
    element: PhantomData<fn() -> T>,
}

impl Device {
    /// A buffer with one axis that contains a copy of `data`.
    pub fn buffer<T: Pod>(&self, data: &[T]) -> Result<Buffer<T>> {
        let storage = Storage::new(self, size_of_val(data) as u64, InitialContents::Uploaded)?;
        let buffer = Buffer::from_view(View::dense(storage, size_of::<T>(), &[data.len()]));
        buffer.write(data).map(|()| buffer)
    }

    /// A buffer of this shape whose bytes are all zero.
    pub fn zeros<T: Pod>(&self, shape: &[usize]) -> Result<Buffer<T>> {
        self.allocate(shape, true)
    }

    /// An uninitialized buffer. The caller must write every element before it is read.
    pub(crate) fn allocate_uninitialized<T: Pod>(&self, shape: &[usize]) -> Result<Buffer<T>> {
        self.allocate(shape, false)
    }

    fn allocate<T: Pod>(&self, shape: &[usize], is_zeroed: bool) -> Result<Buffer<T>> {
        View::allocate(self, size_of::<T>(), shape, is_zeroed).map(Buffer::from_view)
    }
}

impl<T: Pod> Buffer<T> {
    pub(crate) fn from_view(view: View) -> Self {
        const { assert!(size_of::<T>() > 0, "the element type must not be zero-sized") };
        Self { view, element: PhantomData }
    }

    pub(crate) fn view(&self) -> &View {
        &self.view
    }

    /// The device that owns the buffer.
    pub fn device(&self) -> &Device {
        &self.view.storage.device
    }

    /// The size of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.view.shape
    }

    /// The stride of each axis, in elements.
    pub fn strides(&self) -> &[usize] {
        &self.view.strides
    }

    /// The number of elements, over all axes.
    pub fn len(&self) -> usize {
        self.view.len()
    }

    /// Whether it has no element.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether the elements are adjacent in memory, in row-major order.
    pub fn is_contiguous(&self) -> bool {
        self.view.is_contiguous()
    }

    /// A contiguous buffer in another shape with as many elements.
    pub fn reshape(&self, shape: &[usize]) -> Result<Self> {
        self.view.reshaped(shape).map(Self::from_view)
    }

    /// A range of indices along an axis.
    pub fn slice(&self, axis: usize, range: impl RangeBounds<usize>) -> Result<Self> {
        self.view.sliced(axis, range, 1).map(Self::from_view)
    }

    /// Every `step`th element along an axis.
    pub fn step_by(&self, axis: usize, step: usize) -> Result<Self> {
        self.view.sliced(axis, .., step).map(Self::from_view)
    }

    /// The subarray at one index along an axis, without that axis.
    pub fn index(&self, axis: usize, index: usize) -> Result<Self> {
        self.view.indexed(axis, index).map(Self::from_view)
    }

    /// The axes in this order.
    pub fn permute(&self, axes: &[usize]) -> Result<Self> {
        self.view.permuted(axes).map(Self::from_view)
    }

    /// The last two axes swapped, if there are two. No element moves.
    pub fn transposed(&self) -> Self {
        Self::from_view(self.view.transposed())
    }

    /// Repeats along new leading axes and along axes of size 1, as NumPy does.
    pub fn broadcast(&self, shape: &[usize]) -> Result<Self> {
        self.view.broadcast(shape).map(Self::from_view)
    }

    /// The same bytes as another type. If its size differs, so does that of the last axis.
    pub fn cast<U: Pod>(&self) -> Result<Buffer<U>> {
        self.view.resized(size_of::<U>().max(1)).map(Buffer::from_view)
    }

    /// Replaces the elements of a contiguous buffer, after all launches so far.
    pub fn write(&self, data: &[T]) -> Result<()> {
        ensure!(data.len() == self.len(), "the buffer has {} elements, and the data has {}", self.len(), data.len());
        ensure!(self.is_contiguous(), "only a contiguous buffer can be written; use `kernels::map_into` for any other");
        self.view.storage.write(self.view.start_byte, bytemuck::cast_slice(data))
    }

    /// Waits for all launches so far, and returns the elements in row-major order.
    pub fn read(&self) -> Result<Vec<T>> {
        block_on(self.read_with_mode(WaitMode::Blocking))
    }

    /// Like [`read`](Self::read), but into existing memory, which is faster for a large buffer.
    pub fn read_into(&self, mut destination: &mut [T]) -> Result<()> {
        let (length, destination_length) = (self.len(), destination.len());
        ensure!(
            length == destination_length,
            "the buffer has {length} elements, and the destination has {destination_length}"
        );
        block_on(self.read_runs(WaitMode::Blocking, |run| {
            destination.split_off_mut(..run.len()).expect("the lengths are equal").copy_from_slice(run)
        }))
    }

    /// Like [`read`](Self::read), on any executor.
    pub async fn read_async(&self) -> Result<Vec<T>> {
        self.read_with_mode(WaitMode::Yielding).await
    }

    pub(crate) async fn read_with_mode(&self, wait_mode: WaitMode) -> Result<Vec<T>> {
        let mut elements = Vec::new();
        reserve_elements(&mut elements, self.len())?;
        request_huge_pages(elements.spare_capacity_mut());
        self.read_runs(wait_mode, |run| elements.extend_from_slice(run)).await?;
        Ok(elements)
    }

    /// Passes all elements to `append` in row-major order, in runs of any length.
    async fn read_runs(&self, wait_mode: WaitMode, mut append: impl FnMut(&[T])) -> Result<()> {
        let is_contiguous = self.is_contiguous();
        let gather = |bytes: &[u8]| match bytemuck::try_cast_slice(bytes) {
            Ok(run) if is_contiguous => append(run),
            _ if is_contiguous => {
                bytes.chunks_exact(size_of::<T>()).for_each(|element| append(&[bytemuck::pod_read_unaligned(element)]))
            }
            _ => self.view.visit_offsets(0, 0, &mut |offset| {
                append(&[bytemuck::pod_read_unaligned(&bytes[offset * size_of::<T>()..][..size_of::<T>()])])
            }),
        };
        let request = ReadRequest {
            buffer: self.view.storage.id,
            range: self.view.get_byte_range(),
            chunk_granularity: is_contiguous.then_some(size_of::<T>() as u64),
        };
        self.device().read_back(Some(request), wait_mode, gather).await
    }
}

impl<T: Pod> Clone for Buffer<T> {
    fn clone(&self) -> Self {
        Self::from_view(self.view.clone())
    }
}

impl<T: Pod> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Buffer<{}> of shape {:?}", std::any::type_name::<T>(), self.shape())
    }
}
