//! Vector accesses to strided views.
//!
//! A view reaches a kernel as one range of memory and its strides, which count vectors. The compiler thus knows that
//! each vector is aligned, and views of any rank and strides share a pipeline.

use crate::api::{Argument, View};
use crate::build::*;

/// The size of the widest access.
pub const VECTOR_BYTES: usize = 16;
const CACHE_LINE_BYTES: usize = 64;
const PREFETCH_DISTANCE_BYTES: usize = 4096;

/// Whether each row of `view` is contiguous, and starts at an address that is aligned for vectors of `width` elements.
pub fn has_aligned_rows(view: &View, width: usize) -> bool {
    let mut axes = view.shape.iter().zip(&view.strides).rev();
    view.start_byte.is_multiple_of((width * view.element_bytes).min(VECTOR_BYTES) as u64)
        && axes.next().is_none_or(|(&size, &stride)| size == 1 || stride == 1)
        && axes.all(|(&size, &stride)| size == 1 || stride.is_multiple_of(width))
}

/// The elements in a vector of [`VECTOR_BYTES`] if the rows of `view` consist of such vectors, and otherwise 1.
pub fn choose_vector_width(view: &View) -> usize {
    let width = VECTOR_BYTES / view.element_bytes;
    let has_whole_vectors = view.shape.last().is_some_and(|length| length.is_multiple_of(width));
    if has_whole_vectors && has_aligned_rows(view, width) { width } else { 1 }
}

/// The arguments for a [`StridedArray`].
pub struct StridedArgument {
    /// The elements from the view's first to its last.
    range: View,
    strides: Vec<usize>,
}

impl StridedArgument {
    /// Passes the first `stride_count` strides of `view`, in vectors of `width` elements.
    pub fn new(view: &View, stride_count: usize, width: usize) -> Self {
        let bytes = view.get_byte_range();
        let length = ((bytes.end - bytes.start) / view.element_bytes as u64) as usize;
        Self {
            range: View { shape: [length][..].into(), strides: [1][..].into(), ..view.clone() },
            strides: view.strides[..stride_count].iter().map(|stride| stride / width).collect(),
        }
    }

    /// For a view whose last axis is contiguous.
    pub fn from_rows(view: &View, width: usize) -> Self {
        Self::new(view, view.shape.len() - 1, width)
    }

    pub fn list_arguments(&self) -> impl Iterator<Item = Argument<'_>> {
        std::iter::once(Argument::untyped(&self.range)).chain(self.strides.iter().map(|&stride| stride.into()))
    }
}

/// An array of vectors inside a kernel. A position has one index for each stride, and may end in an index whose stride
/// is one vector.
pub struct StridedArray<T> {
    memory: Mem<T>,
    strides: Vec<Val<usize>>,
    width: usize,
}

impl<T: Number> StridedArray<T> {
    pub fn declare(stride_count: usize, width: usize) -> Self {
        Self { memory: Mem::declare(), strides: declare_sizes(stride_count), width }
    }

    fn get_element_offset(&self, position: &[Val<usize>]) -> Val<usize> {
        let scale = |(axis, &index): (usize, &Val<usize>)| self.strides.get(axis).map_or(index, |&step| index * step);
        position.iter().enumerate().map(scale).fold(val(0), |offset, term| offset + term) * self.width
    }

    pub fn load(&self, position: &[Val<usize>]) -> Vec<Val<T>> {
        load_elements(self.memory, self.get_element_offset(position), self.width)
    }

    /// Loads the element that is `offset` elements after the start of the vector at `position`.
    pub fn load_element(&self, position: &[Val<usize>], offset: Val<usize>) -> Val<T> {
        self.memory.get(self.get_element_offset(position) + offset)
    }

    pub fn store(&self, position: &[Val<usize>], elements: &[Val<T>]) {
        store_elements(self.memory, self.get_element_offset(position), &elements[..self.width]);
    }

    /// See [`prefetch_ahead`].
    pub fn prefetch_ahead(&self, position: &[Val<usize>], vector_count: usize) {
        prefetch_ahead(self.memory, self.get_element_offset(position), vector_count * self.width);
    }
}

/// Loads `count` consecutive elements with one bounds check. `count` is a power of two, up to [`VECTOR_BYTES`].
pub fn load_elements<T: Number, const N: usize>(
    memory: Mem<T, N>,
    start: impl Position<N>,
    count: usize,
) -> Vec<Val<T>> {
    match count {
        1 => vec![memory.get(start)],
        2 => memory.read::<T, 2>(start).to_array().into(),
        4 => memory.read::<T, 4>(start).to_array().into(),
        8 => memory.read::<T, 8>(start).to_array().into(),
        _ => memory.read::<T, VECTOR_BYTES>(start).to_array().into(),
    }
}

/// The store that corresponds to [`load_elements`].
pub fn store_elements<T: Number, const N: usize>(memory: Mem<T, N>, start: impl Position<N>, elements: &[Val<T>]) {
    match elements.len() {
        1 => memory.set(start, elements[0]),
        2 => memory.write(start, to_vector::<T, 2>(elements)),
        4 => memory.write(start, to_vector::<T, 4>(elements)),
        8 => memory.write(start, to_vector::<T, 8>(elements)),
        _ => memory.write(start, to_vector::<T, VECTOR_BYTES>(elements)),
    }
}

/// Prefetches `count` elements at a fixed distance after `start`, which must be the same in all threads.
pub fn prefetch_ahead<T: Number>(memory: Mem<T>, start: Val<usize>, count: usize) {
    for offset in (0..count).step_by(CACHE_LINE_BYTES / size_of::<T>()) {
        memory.prefetch(start + PREFETCH_DISTANCE_BYTES / size_of::<T>() + offset);
    }
}

fn to_vector<T: Number, const WIDTH: usize>(elements: &[Val<T>]) -> Val<[T; WIDTH]> {
    Val::from_array(std::array::from_fn(|lane| elements[lane]))
}

pub fn convert_elements<T: Number, U: Number>(elements: &[Val<T>]) -> Vec<Val<U>> {
    elements.iter().map(|element| element.to()).collect()
}

/// Declares `count` parameters.
pub fn declare_sizes(count: usize) -> Vec<Val<usize>> {
    (0..count).map(|_| Val::declare()).collect()
}

/// The position of a row-major `index`, given the sizes of all axes but the first.
pub fn delinearize(index: Val<usize>, inner_sizes: &[Val<usize>]) -> Vec<Val<usize>> {
    let mut position = vec![index];
    for &size in inner_sizes.iter().rev() {
        let remaining = position[0];
        position.splice(..1, [remaining / size, remaining % size]);
    }
    position
}
