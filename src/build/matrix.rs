//! Matrices that the lanes of a subgroup hold together.

use std::marker::PhantomData;
use std::ops;

use half::f16;

use super::control::State;
use super::kinds::{Float, Kind};
use super::memory::{Mem, Position};
use super::tracer::{Handle, emit, emit_effect, get_tracer};
use super::value::Operand;
use crate::ir::keywords::MatrixOp;
use crate::ir::{Attrs, MmaOperand, OpKind, Type, attr};

const MAX_SIDE: usize = 256;

/// A matrix in the registers of a subgroup: MLIR's `!gpu.mma_matrix`. `R` is its role in `a * b + c`.
///
/// It runs on every device, and on tensor cores where [`Device::cooperative_matrix_side`](crate::Device::cooperative_matrix_side)
/// divides its sides. All lanes of a subgroup must reach each operation, with the same positions and values.
///
/// ```
/// use lanemap::build::*;
/// use lanemap::{Device, Kernel, Launch, half::f16};
///
/// let product = Kernel::new("product", |a: Mem<f16, 2>, b: Mem<f16, 2>, c: Mem<f32, 2>| {
///     let sums = range(0, a.dim(1)).step(16).fold(MatrixC::splat([16, 16], 0.0), |sums, k| {
///         let a_tile = MatrixA::load([16, 16], a, (0, k), MatrixLayout::RowMajor(32));
///         let b_tile = MatrixB::load([16, 16], b, (k, 0), MatrixLayout::RowMajor(16));
///         a_tile.mul_add(b_tile, sums)
///     });
///     sums.store(c, (0, 0), MatrixLayout::RowMajor(16));
/// })?;
///
/// let device = Device::new()?;
/// let (ones, c) = (device.buffer(&[f16::ONE; 512])?, device.zeros(&[16, 16])?);
/// let (a, b) = (ones.reshape(&[16, 32])?, ones.reshape(&[32, 16])?);
/// device.launch(&product, Launch::new([1, 1, 1], [32, 1, 1]), (&a, &b, &c))?;
/// assert_eq!(c.read()?, [32.0; 256]);
/// # Ok::<(), lanemap::Error>(())
/// ```
pub struct SubgroupMatrix<T, R> {
    handle: Handle,
    shape: [usize; 2],
    marker: PhantomData<(T, R)>,
}

impl<T, R> Clone for SubgroupMatrix<T, R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, R> Copy for SubgroupMatrix<T, R> {}

impl<T, R> State for SubgroupMatrix<T, R> {
    fn visit(&mut self, visitor: &mut dyn FnMut(&mut Handle)) {
        visitor(&mut self.handle);
    }
}

/// The element type of a [`SubgroupMatrix`]: [`f16`](half::f16), `f32` or `f64`.
pub trait MatrixElement: Float {}

impl MatrixElement for f16 {}
impl MatrixElement for f32 {}
impl MatrixElement for f64 {}

/// The operand that a [`SubgroupMatrix`] is in `a * b + c`.
pub trait MatrixRole {
    #[doc(hidden)]
    const OPERAND: MmaOperand;
}

macro_rules! roles {
    ($($role:ident $alias:ident $operand:ident $doc:literal;)+) => {$(
        #[doc = concat!("The role of a [`", stringify!($alias), "`].")]
        pub enum $role {}

        impl MatrixRole for $role {
            const OPERAND: MmaOperand = MmaOperand::$operand;
        }

        #[doc = $doc]
        pub type $alias<T> = SubgroupMatrix<T, $role>;
    )+};
}

roles! {
    RoleA MatrixA A "The left factor of a product.";
    RoleB MatrixB B "The right factor of a product.";
    RoleC MatrixC C "The accumulator of a product.";
}

/// How a [`SubgroupMatrix`] lies in a [`Mem`]. A stride counts the array's elements, which may be vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MatrixLayout {
    /// Each row is contiguous, and starts this many elements after the previous one.
    RowMajor(usize),
    /// Each column is contiguous, and starts this many elements after the previous one.
    ColumnMajor(usize),
}

impl MatrixLayout {
    fn to_attrs(self) -> Attrs {
        let (Self::RowMajor(stride) | Self::ColumnMajor(stride)) = self;
        let mut attrs = attr::TRANSPOSE.flag_if(matches!(self, Self::ColumnMajor(_)));
        attrs.insert(attr::MMA_LEAD_DIMENSION.with(stride.min(i32::MAX as usize) as i64));
        attrs
    }
}

impl<T: MatrixElement, R: MatrixRole> SubgroupMatrix<T, R> {
    /// The result of an op.
    #[track_caller]
    fn emit_op(shape: [usize; 2], kind: OpKind, operands: &[Handle], attrs: impl Into<Attrs>) -> Self {
        get_tracer().reject_if_elementwise("SubgroupMatrix");
        let valid_shape = shape.map(|side| side.clamp(1, MAX_SIDE));
        if valid_shape != shape {
            get_tracer().report_misuse(format!("a subgroup matrix has sides of 1 to {MAX_SIDE}, not {shape:?}"));
        }
        let ty = Type::matrix(valid_shape.map(|side| side as i64), T::ty(), R::OPERAND);
        Self { handle: emit(kind, operands, ty, attrs), shape, marker: PhantomData }
    }

    /// A matrix of `shape`, which is its rows and columns, with `value` in every element.
    #[track_caller]
    pub fn splat(shape: [usize; 2], value: impl Operand<T>) -> Self {
        Self::emit_op(shape, OpKind::MmaConstant, &[value.into_val().handle], [])
    }

    /// Reads the matrix of `shape` whose first element is at `start`. It must be in bounds, and the last axis of
    /// `source` must be contiguous.
    #[track_caller]
    pub fn load<K: Kind<Lane = T>, const N: usize>(
        shape: [usize; 2],
        source: Mem<K, N>,
        start: impl Position<N>,
        layout: MatrixLayout,
    ) -> Self {
        let operands = source.assert_unit_stride().list_access_operands(&[], start);
        Self::emit_op(shape, OpKind::MmaLoad, &operands, layout.to_attrs())
    }

    /// The number of rows and of columns.
    pub fn shape(self) -> [usize; 2] {
        self.shape
    }

    /// Converts each element, rounding to nearest.
    #[track_caller]
    pub fn to<U: MatrixElement>(self) -> SubgroupMatrix<U, R> {
        if U::BITS == T::BITS {
            return SubgroupMatrix { handle: self.handle, shape: self.shape, marker: PhantomData };
        }
        let kind = if U::BITS > T::BITS { MatrixOp::ExtF } else { MatrixOp::TruncF };
        SubgroupMatrix::emit_elementwise(self.shape, kind, &[self.handle])
    }

    /// The elementwise maximum. It is NaN if either element is.
    #[track_caller]
    pub fn maximum(self, other: Self) -> Self {
        Self::emit_elementwise(self.shape, MatrixOp::MaxF, &[self.handle, other.handle])
    }

    /// The elementwise minimum. It is NaN if either element is.
    #[track_caller]
    pub fn minimum(self, other: Self) -> Self {
        Self::emit_elementwise(self.shape, MatrixOp::MinF, &[self.handle, other.handle])
    }

    #[track_caller]
    fn emit_elementwise(shape: [usize; 2], kind: MatrixOp, operands: &[Handle]) -> Self {
        Self::emit_op(shape, OpKind::MmaElementwise, operands, [attr::MATRIX_OP.with(kind)])
    }
}

impl<T: MatrixElement> MatrixA<T> {
    /// The matrix product of `self` and `b`, plus `c`. It is summed in `f32`, or in `f64` if an operand has that type.
    #[track_caller]
    pub fn mul_add<U: MatrixElement>(self, b: MatrixB<T>, c: MatrixC<U>) -> MatrixC<U> {
        MatrixC::emit_op(c.shape, OpKind::MmaCompute, &[self.handle, b.handle, c.handle], [])
    }
}

impl<T: MatrixElement> MatrixC<T> {
    /// Writes the matrix with its first element at `start`, under the conditions of [`load`](Self::load).
    #[track_caller]
    pub fn store<K: Kind<Lane = T>, const N: usize>(
        self,
        destination: Mem<K, N>,
        start: impl Position<N>,
        layout: MatrixLayout,
    ) {
        let operands = destination.assert_unit_stride().list_access_operands(&[self.handle], start);
        emit_effect(OpKind::MmaStore, &operands, layout.to_attrs());
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $kind:ident;)+) => {$(
        /// Elementwise.
        impl<T: MatrixElement, R: MatrixRole> ops::$trait for SubgroupMatrix<T, R> {
            type Output = Self;

            #[track_caller]
            fn $method(self, other: Self) -> Self {
                Self::emit_elementwise(self.shape, MatrixOp::$kind, &[self.handle, other.handle])
            }
        }
    )+};
}

operators! {
    Add add AddF;
    Sub sub SubF;
    Mul mul MulF;
    Div div DivF;
}

impl<T: MatrixElement, R: MatrixRole> ops::Neg for SubgroupMatrix<T, R> {
    type Output = Self;

    #[track_caller]
    fn neg(self) -> Self {
        Self::emit_elementwise(self.shape, MatrixOp::NegateF, &[self.handle])
    }
}
