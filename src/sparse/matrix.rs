//! The public sparse matrix types.

use std::fmt;
use std::marker::PhantomData;

use super::array::Array;
use super::element::{Index, Value};
use super::format::Sparse;
use super::merge::{Rows, convert_to_csr};
use crate::api::Buffer;
use crate::diagnostic::{Result, ensure};
use crate::support::wait::{WaitMode, block_on};

/// A sparse matrix in any format. It shares the buffers that it was created from, so later writes to them change it.
///
/// Coordinates may come in any order, and entries with the same ones add up. Creating a matrix checks the lengths of
/// its buffers. Each product checks their contents, and the next read returns any fault.
#[derive(Clone)]
pub struct Matrix<T> {
    pub(super) sparse: Sparse,
    element: PhantomData<fn() -> T>,
}

/// A CSR matrix that lanemap has computed. The columns of each row are strictly ascending.
#[derive(Clone, Debug)]
pub struct Csr<T: Value> {
    /// The numbers of rows and columns.
    pub shape: [usize; 2],
    /// The index of each row's first entry, followed by the number of entries.
    pub positions: Buffer<u32>,
    /// The column of each entry.
    pub columns: Buffer<u32>,
    /// The value of each entry.
    pub values: Buffer<T>,
}

impl<T: Value> Csr<T> {
    pub(super) fn of(Rows { shape, positions, columns, values }: Rows) -> Self {
        Self { shape, positions, columns, values: Buffer::from_view(values.view) }
    }

    /// Returns a [`Matrix`] that shares these buffers, for use as an operand.
    pub fn matrix(&self) -> Result<Matrix<T>> {
        Matrix::csr(self.shape, &self.positions, &self.columns, &self.values)
    }
}

fn to_unit_blocks<T: Value>(values: &Buffer<T>) -> Result<Array<3>> {
    Array::<1>::of(values, "the values").map(|values| values.expand_rank(0))
}

impl<T: Value> Matrix<T> {
    fn of(sparse: Sparse) -> Self {
        Self { sparse, element: PhantomData }
    }

    /// Compressed rows: row `r` has the entries from `positions[r]` up to `positions[r + 1]`.
    pub fn csr(
        shape: [usize; 2],
        positions: &Buffer<impl Index>,
        columns: &Buffer<impl Index>,
        values: &Buffer<T>,
    ) -> Result<Self> {
        let indices = [Array::of(positions, "the positions")?, Array::of(columns, "the columns")?];
        Sparse::new(shape, Some(0), indices, to_unit_blocks(values)?).map(Self::of)
    }

    /// Compressed columns: column `c` has the entries from `positions[c]` up to `positions[c + 1]`.
    pub fn csc(
        shape: [usize; 2],
        positions: &Buffer<impl Index>,
        rows: &Buffer<impl Index>,
        values: &Buffer<T>,
    ) -> Result<Self> {
        let indices = [Array::of(rows, "the rows")?, Array::of(positions, "the positions")?];
        Sparse::new(shape, Some(1), indices, to_unit_blocks(values)?).map(Self::of)
    }

    /// Compressed rows of dense blocks. `values` has the shape `[entries, rows of a block, columns of a block]`.
    /// `positions` and `columns` count blocks, and `shape` counts elements.
    pub fn bsr(
        shape: [usize; 2],
        positions: &Buffer<impl Index>,
        columns: &Buffer<impl Index>,
        values: &Buffer<T>,
    ) -> Result<Self> {
        let (indices, values) = (
            [Array::of(positions, "the positions")?, Array::of(columns, "the columns")?],
            Array::<3>::of(values, "the blocks")?,
        );
        let [_, block @ ..] = values.shape();
        ensure!(
            [0, 1].iter().all(|&axis| shape[axis].is_multiple_of(block[axis])),
            "blocks of shape {block:?} do not divide the shape {shape:?}"
        );
        Sparse::new([0, 1].map(|axis| shape[axis] / block[axis].max(1)), Some(0), indices, values).map(Self::of)
    }

    /// A row and a column for each entry.
    pub fn coo(
        shape: [usize; 2],
        rows: &Buffer<impl Index>,
        columns: &Buffer<impl Index>,
        values: &Buffer<T>,
    ) -> Result<Self> {
        let indices = [Array::of(rows, "the rows")?, Array::of(columns, "the columns")?];
        Sparse::new(shape, None, indices, to_unit_blocks(values)?).map(Self::of)
    }

    /// [`coo`](Self::coo) with the rows and columns in one buffer of shape `[entries, 2]`.
    pub fn coo_aos(shape: [usize; 2], pairs: &Buffer<impl Index>, values: &Buffer<T>) -> Result<Self> {
        Sparse::of_pairs(shape, &Array::of(pairs, "the pairs")?, to_unit_blocks(values)?).map(Self::of)
    }

    /// A 2:4 matrix in dense storage, which is used without pruning or checking.
    /// [`prune_two_of_four`](super::prune_two_of_four) makes one.
    pub fn two_of_four(dense: &Buffer<T>) -> Result<Self> {
        Sparse::of_dense(&Array::of(dense, "a 2:4 matrix")?).map(Self::of)
    }

    /// The numbers of rows and columns.
    pub fn shape(&self) -> [usize; 2] {
        self.sparse.shape()
    }

    /// The transpose. No data is copied.
    pub fn transposed(&self) -> Self {
        Self::of(self.sparse.transposed())
    }

    /// The conjugate transpose. No data is copied.
    pub fn adjoint(&self) -> Self {
        Self::of(self.sparse.adjoint())
    }

    /// A copy in CSR, which is the fastest format to multiply. Entries with equal coordinates are summed.
    pub fn to_csr(&self) -> Result<Csr<T>> {
        block_on(convert_to_csr(&self.sparse, T::ELEMENT, WaitMode::Blocking)).map(Csr::of)
    }

    /// [`to_csr`](Self::to_csr), on any executor.
    pub async fn to_csr_async(&self) -> Result<Csr<T>> {
        convert_to_csr(&self.sparse, T::ELEMENT, WaitMode::Yielding).await.map(Csr::of)
    }
}

impl<T: Value> fmt::Debug for Matrix<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Matrix<{}> of shape {:?} that stores {} values", T::ELEMENT, self.shape(), self.sparse.values.len())
    }
}
