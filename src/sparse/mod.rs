//! Sparse matrices and their products. The same kernels implement the sparse ops of MLIR's `gpu` dialect.
//!
//! ```
//! use lanemap::sparse::{self, Matrix};
//!
//! // 1 0 2
//! // 0 0 3
//! let device = lanemap::Device::new()?;
//! let (positions, columns) = (device.buffer(&[0, 2, 3])?, device.buffer(&[0, 2, 2])?);
//! let a = Matrix::csr([2, 3], &positions, &columns, &device.buffer(&[1.0f32, 2.0, 3.0])?)?;
//!
//! let (x, y) = (device.buffer(&[1.0, 10.0, 100.0])?, device.zeros::<f32>(&[2])?);
//! sparse::spmv(&a, &x, &y)?;
//! assert_eq!(y.read()?, [201.0, 300.0]);
//!
//! let gram = sparse::spgemm(&a, &a.transposed())?;
//! assert_eq!(gram.values.read()?, [5.0, 6.0, 6.0, 9.0]);
//! # Ok::<(), lanemap::Error>(())
//! ```
//!
//! Products are summed in at least 32 bits, and rounded once. An output may be of a wider type than the factors.

mod array;
mod descriptors;
mod element;
mod format;
mod gather;
mod launch;
mod matrix;
mod merge;
mod multiply;
mod operands;
mod ops;
mod prune;
mod spgemm;

use array::Array;
pub use element::{Index, Value};
pub use matrix::{Csr, Matrix};
pub(crate) use ops::Handles;

use crate::api::Buffer;
use crate::diagnostic::Result;
use crate::support::wait::{WaitMode, block_on};

/// `y += a * x`, for vectors.
pub fn spmv<T: Value, U: Value>(a: &Matrix<T>, x: &Buffer<T>, y: &Buffer<U>) -> Result<()> {
    multiply::spmm(
        &a.sparse,
        &Array::<1>::of(x, "x")?.expand_rank(0),
        &Array::<1>::of(y, "y")?.expand_rank(0),
        U::ELEMENT,
    )
}

/// `c += a * b`, for dense matrices with any strides.
pub fn spmm<T: Value, U: Value>(a: &Matrix<T>, b: &Buffer<T>, c: &Buffer<U>) -> Result<()> {
    multiply::spmm(&a.sparse, &Array::of(b, "b")?, &Array::of(c, "c")?, U::ELEMENT)
}

/// `c += a * b`, only at the entries that `c` has. It writes the buffer of `c`'s values.
///
/// ```
/// # use lanemap::sparse::{self, Matrix};
/// let device = lanemap::Device::new()?;
/// let (indices, values) = (device.buffer(&[0, 1])?, device.zeros::<i32>(&[2])?);
/// let a = device.buffer(&[1, 2, 3, 4])?.reshape(&[2, 2])?;
/// sparse::sddmm(&a, &a.transposed(), &Matrix::coo([2, 2], &indices, &indices, &values)?)?;
/// assert_eq!(values.read()?, [5, 25]);
/// # Ok::<(), lanemap::Error>(())
/// ```
pub fn sddmm<T: Value, U: Value>(a: &Buffer<T>, b: &Buffer<T>, c: &Matrix<U>) -> Result<()> {
    multiply::sddmm(&Array::of(a, "a")?, &Array::of(b, "b")?, &c.sparse, U::ELEMENT)
}

/// `a * b`, with an entry wherever a product of two entries contributes. Time and memory grow with the number of such
/// products.
pub fn spgemm<T: Value>(a: &Matrix<T>, b: &Matrix<T>) -> Result<Csr<T>> {
    block_on(spgemm::spgemm(&a.sparse, &b.sparse, T::ELEMENT, T::ELEMENT, WaitMode::Blocking)).map(Csr::of)
}

/// [`spgemm`](fn@spgemm), on any executor.
pub async fn spgemm_async<T: Value>(a: &Matrix<T>, b: &Matrix<T>) -> Result<Csr<T>> {
    spgemm::spgemm(&a.sparse, &b.sparse, T::ELEMENT, T::ELEMENT, WaitMode::Yielding).await.map(Csr::of)
}

/// Keeps the two largest in magnitude of every four consecutive elements of a row, and zeroes the others in place.
///
/// ```
/// let dense = lanemap::Device::new()?.buffer(&[1, -4, 2, 3])?.reshape(&[1, 4])?;
/// lanemap::sparse::prune_two_of_four(&dense)?;
/// assert_eq!(dense.read()?, [0, -4, 0, 3]);
/// # Ok::<(), lanemap::Error>(())
/// ```
pub fn prune_two_of_four<T: Value>(dense: &Buffer<T>) -> Result<()> {
    prune::prune(&Array::of(dense, "a 2:4 matrix")?)
}
