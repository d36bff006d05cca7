//! Memref descriptors: the scalars that represent a memref in core IR, and the address arithmetic on them.

use crate::diagnostic::limits::UNRANKED_RANK;
use crate::ir::table::signature::Types;
use crate::ir::{Builder, DYNAMIC, MemRefType, Type, ValueRef, ValueRefs};

/// One scalar of a memref's descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Buffer,
    /// The size of the whole buffer in bytes.
    Bytes,
    /// The byte offset of element zero. Only `memref.view` changes it.
    Base,
    Offset,
    /// False if the view is entirely outside its source.
    Valid,
    /// Whether all indices below the limits are guaranteed to be inside the buffer.
    FitsBuffer,
    Rank,
    Size(usize),
    Stride(usize),
    /// The size, clipped to the bounds of the source.
    Limit(usize),
}

impl Field {
    pub const BYTES_AFTER_BUFFER: usize = 1;
    pub const BASE_AFTER_BUFFER: usize = 2;

    /// The fields of a memref of this type, in order. An unranked one is padded with dimensions of size 1.
    pub fn all(memref: &MemRefType) -> impl Iterator<Item = Self> + use<> {
        let rank = if memref.ranked { memref.rank() } else { UNRANKED_RANK };
        let dims = [Self::Size, Self::Stride, Self::Limit].into_iter().flat_map(move |field| (0..rank).map(field));
        [Self::Buffer, Self::Bytes, Self::Base, Self::Offset, Self::Valid, Self::FitsBuffer, Self::Rank]
            .into_iter()
            .chain(dims)
    }

    pub fn types(memref: &MemRefType, index: &Type) -> Types {
        let ty = |field| match field {
            Self::Buffer => Type::I64,
            Self::Valid | Self::FitsBuffer => Type::I1,
            _ => index.clone(),
        };
        Self::all(memref).map(ty).collect()
    }
}

/// A memref's fields: IR values at compile time, and numbers at run time.
#[derive(Clone, Debug)]
pub struct Descriptor<T> {
    pub buffer: T,
    pub bytes: T,
    pub base: T,
    pub offset: T,
    pub valid: T,
    pub fits_buffer: T,
    pub rank: T,
    pub sizes: Vec<T>,
    pub strides: Vec<T>,
    pub limits: Vec<T>,
}

impl<T: Copy> Descriptor<T> {
    pub fn from_parts(parts: &[T]) -> Self {
        let (&[buffer, bytes, base, offset, valid, fits_buffer, rank], dims) =
            parts.split_first_chunk().expect("the fields of a memref");
        let [sizes, strides, limits] = [0, 1, 2].map(|list| dims[list * dims.len() / 3..][..dims.len() / 3].to_vec());
        Self { buffer, bytes, base, offset, valid, fits_buffer, rank, sizes, strides, limits }
    }

    pub fn parts(&self) -> Vec<T> {
        [
            &[self.buffer, self.bytes, self.base, self.offset, self.valid, self.fits_buffer, self.rank][..],
            &self.sizes,
            &self.strides,
            &self.limits,
        ]
        .concat()
    }
}

pub type View<'b> = Descriptor<ValueRef<'b>>;

/// A constant of the integer type that replaces `index` in core IR.
pub fn index(b: &Builder, value: i64) -> ValueRef<'_> {
    b.number(&Type::int(b.index_bits), b.fit_index(value))
}

pub fn all<'b>(b: &'b Builder, conditions: impl IntoIterator<Item = ValueRef<'b>>) -> ValueRef<'b> {
    conditions.into_iter().fold(b.bool(true), |all, condition| all & condition)
}

/// The strides of a dense array whose innermost step is `unit`.
pub fn dense_strides<'b>(sizes: &[ValueRef<'b>], unit: ValueRef<'b>) -> Vec<ValueRef<'b>> {
    let mut strides: Vec<ValueRef> =
        sizes.iter().rev().scan(unit, |stride, &size| Some(std::mem::replace(stride, *stride * size))).collect();
    strides.reverse();
    strides
}

impl<'b> View<'b> {
    /// A whole buffer as a dense array.
    pub fn dense(buffer: ValueRef<'b>, bytes: ValueRef<'b>, sizes: Vec<ValueRef<'b>>) -> Self {
        let (zero, always_true) = (bytes.const_like(0), bytes.b.bool(true));
        Self {
            buffer,
            bytes,
            base: zero,
            offset: zero,
            valid: always_true,
            fits_buffer: always_true,
            rank: zero,
            sizes: Vec::new(),
            strides: Vec::new(),
            limits: Vec::new(),
        }
        .reshaped(sizes, None)
    }

    /// The same buffer with other dimensions, which are dense unless `strides` are given.
    pub fn reshaped(&self, sizes: Vec<ValueRef<'b>>, strides: Option<Vec<ValueRef<'b>>>) -> Self {
        let strides = strides.unwrap_or_else(|| dense_strides(&sizes, self.offset.const_like(1)));
        Self {
            rank: self.rank.const_like(sizes.len() as i64),
            limits: sizes.iter().map(|size| size.max_signed(0)).collect(),
            sizes,
            strides,
            ..self.clone()
        }
    }

    /// The fields that `ty` specifies statically, each with its constant.
    pub fn list_static_fields(&mut self, ty: &MemRefType) -> Vec<(&mut ValueRef<'b>, i64)> {
        let Some((strides, offset)) = ty.strides_and_offset().filter(|_| ty.ranked) else { return Vec::new() };
        let fields = self.sizes.iter_mut().chain(self.strides.iter_mut()).chain([&mut self.offset, &mut self.rank]);
        fields
            .zip(ty.shape.iter().copied().chain(strides).chain([offset, ty.rank() as i64]))
            .filter(|(_, constant)| *constant != DYNAMIC)
            .collect()
    }

    /// Whether the view is entirely inside its source.
    pub fn is_unclipped(&self) -> ValueRef<'b> {
        self.valid & all(self.valid.b, self.sizes.iter().zip(&self.limits).map(|(size, &limit)| size.cmp_eq(limit)))
    }

    pub fn element_count(&self) -> ValueRef<'b> {
        self.sizes.iter().fold(self.offset.const_like(1), |product, &size| product * size)
    }

    /// The offset of `indices` from the view's first element, in elements.
    pub fn linearize(&self, indices: &[ValueRef<'b>]) -> ValueRef<'b> {
        indices.iter().zip(&self.strides).fold(self.offset.const_like(0), |sum, (&index, &stride)| sum + index * stride)
    }

    /// The offset of the last element plus one; zero for an empty view.
    pub fn extent(&self) -> ValueRef<'b> {
        let last: ValueRefs = self.limits.iter().map(|&limit| limit - 1).collect();
        all(self.valid.b, self.limits.iter().map(|limit| limit.cmp_ne(0))).select(self.linearize(&last) + 1, 0)
    }

    /// Whether the box that starts at `indices` and has the sizes `chunk` is inside the view.
    pub fn contains(&self, indices: &[ValueRef<'b>], chunk: &[i64]) -> ValueRef<'b> {
        let dims = indices.iter().enumerate().take(self.limits.len());
        self.valid & all(self.valid.b, dims.map(|(dim, &first)| self.contains_in_dimension(dim, first, chunk)))
    }

    fn contains_in_dimension(&self, dim: usize, first: ValueRef<'b>, chunk: &[i64]) -> ValueRef<'b> {
        let limit = self.limits[dim];
        first.cmp_ult(limit) & (first + (chunk.get(dim).unwrap_or(&1) - 1)).cmp_ult(limit)
    }

    /// Like [`contains`](Self::contains), but trailing dimensions with no gaps between their rows count as one dimension.
    pub fn contains_contiguous(&self, indices: &[ValueRef<'b>], chunk: &[i64]) -> ValueRef<'b> {
        let mut in_bounds = self.contains(indices, chunk);
        let mut is_contiguous = self.valid;
        // Range analysis can often prove this false, which removes the check of the joined dimensions.
        let mut crosses_rows = self.valid.b.bool(false);
        // For the dimensions from `dim` on: the box's first element, the offset of its last, and the element count.
        let [mut first, mut box_length, mut element_count] = [0, 0, 1].map(|value| self.offset.const_like(value));
        for (dim, &index) in indices.iter().enumerate().rev() {
            let is_stride_unused = self.sizes[dim].cmp_eq(1) & index.cmp_eq(0) & self.valid.b.bool(chunk[dim] == 1);
            is_contiguous = is_contiguous & (self.strides[dim].cmp_eq(element_count) | is_stride_unused);
            first = first + index * element_count;
            box_length = box_length + element_count * (chunk[dim] - 1);
            element_count = element_count * self.limits[dim];
            if dim + 1 < indices.len() {
                let in_range = first.cmp_ult(element_count) & (first + box_length).cmp_ult(element_count);
                in_bounds =
                    in_bounds | (crosses_rows & is_contiguous & in_range & self.contains(&indices[..dim], chunk));
            }
            crosses_rows = crosses_rows | !self.contains_in_dimension(dim, index, chunk);
            is_contiguous = is_contiguous & self.sizes[dim].cmp_eq(self.limits[dim]);
        }
        in_bounds
    }
}
