//! The objects behind the sparse handles of host code. They refer to its memrefs, so later writes to those are visible.

use super::array::Array;
use super::format::Sparse;
use super::merge::Rows;
use super::operands::{Memref, Operands};
use super::prune::prune;
use crate::diagnostic::{Error, Result, ensure};
use crate::ir::keywords::{Pruning, TransposeMode};
use crate::ir::{Op, OpKind, attr};

pub enum Tensor {
    Vector(Array),
    Matrix(Array<2>),
}

impl Tensor {
    pub fn create(operands: &mut Operands) -> Result<Self> {
        let (memref, name) = (operands.memref()?, "the dense tensor");
        match operands.remaining() {
            1 => memref.shaped([operands.size()?], name).map(Self::Vector),
            2 => memref.shaped([operands.size()?, operands.size()?], name).map(Self::Matrix),
            rank => Err(Error::new(format!("a dense tensor must have 1 or 2 sizes, not {rank}"))),
        }
    }

    /// A vector, as a matrix with one column.
    pub fn as_column(&self) -> Result<Array<2>> {
        let Self::Vector(vector) = self else { return Err(Error::new("this op needs dense vectors, not a matrix")) };
        Ok(vector.expand_rank(0))
    }

    pub fn as_matrix(&self, mode: TransposeMode) -> Result<Array<2>> {
        let Self::Matrix(matrix) = self else { return Err(Error::new("this op needs dense matrices, not a vector")) };
        Ok(apply_transpose_mode(matrix.clone(), mode))
    }
}

fn apply_transpose_mode(matrix: Array<2>, mode: TransposeMode) -> Array<2> {
    match mode {
        TransposeMode::NonTranspose => matrix,
        TransposeMode::Transpose => matrix.transposed(),
        TransposeMode::ConjugateTranspose => matrix.transposed().conjugated(),
    }
}

enum Format {
    Coo([Memref; 2]),
    CooAos(Memref),
    /// CSR and BSR along axis 0, and CSC along axis 1.
    Compressed {
        axis: usize,
        positions: Memref,
        coordinates: Memref,
    },
    TwoOfFour(Pruning),
}

/// The output of SpGEMM receives its entry count before its memrefs, so the two may be inconsistent in between.
pub struct Matrix {
    format: Format,
    /// For BSR, this and `entry_count` are in blocks.
    pub shape: [usize; 2],
    pub entry_count: usize,
    block_shape: [usize; 2],
    values: Memref,
}

impl Matrix {
    pub fn create(op: &Op, operands: &mut Operands) -> Result<Self> {
        let (rows, columns) = (operands.size()?, operands.size()?);
        let entry_count = if op.kind == OpKind::Create2To4 { rows.saturating_mul(columns) } else { operands.size()? };
        let block_shape = if op.kind == OpKind::CreateBsr { [operands.size()?, operands.size()?] } else { [1, 1] };
        let format = match op.kind {
            OpKind::CreateCoo => Format::Coo([operands.memref()?, operands.memref()?]),
            OpKind::CreateCooAos => Format::CooAos(operands.memref()?),
            OpKind::Create2To4 => Format::TwoOfFour(op.get(attr::PRUNING).unwrap_or(Pruning::PruneAndCheck)),
            kind => Format::Compressed {
                axis: usize::from(kind == OpKind::CreateCsc),
                positions: operands.memref()?,
                coordinates: operands.memref()?,
            },
        };
        let matrix = Self { format, shape: [rows, columns], entry_count, block_shape, values: operands.memref()? };
        if entry_count > 0 {
            matrix.view_as_sparse()?;
        }
        Ok(matrix)
    }

    fn view_as_dense(&self) -> Result<Array<2>> {
        self.values.shaped(self.shape, "values")
    }

    fn view_as_sparse(&self) -> Result<Sparse> {
        let Self { shape, entry_count, .. } = *self;
        let view_values = || self.values.shaped([entry_count, self.block_shape[0], self.block_shape[1]], "values");
        let view_coordinates = |coordinates: &Memref| coordinates.shaped([entry_count], "coordinates");
        match &self.format {
            Format::Coo([first, second]) => {
                Sparse::new(shape, None, [view_coordinates(first)?, view_coordinates(second)?], view_values()?)
            }
            Format::CooAos(pairs) => {
                Sparse::of_pairs(shape, &pairs.shaped([entry_count, 2], "coordinates")?, view_values()?)
            }
            Format::Compressed { axis, positions, coordinates } => {
                let mut indices = [positions.shaped([shape[*axis] + 1], "positions")?, view_coordinates(coordinates)?];
                indices.swap(0, *axis);
                Sparse::new(shape, Some(*axis), indices, view_values()?)
            }
            Format::TwoOfFour(_) => Sparse::of_dense(&self.view_as_dense()?),
        }
    }

    /// Returns the matrix as an operand of a product. A 2:4 matrix is pruned here, along its rows after `mode` is applied.
    pub fn prepare_operand(&self, mode: TransposeMode) -> Result<Sparse> {
        if let Format::TwoOfFour(pruning) = self.format {
            let dense = apply_transpose_mode(self.view_as_dense()?, mode);
            // A pruned matrix always passes the check of `PRUNE_AND_CHECK`.
            if pruning != Pruning::None {
                prune(&Array { is_conjugated: false, ..dense.clone() })?;
            }
            return Sparse::of_dense(&dense);
        }
        self.view_as_sparse().map(|sparse| match mode {
            TransposeMode::NonTranspose => sparse,
            TransposeMode::Transpose => sparse.transposed(),
            TransposeMode::ConjugateTranspose => sparse.adjoint(),
        })
    }

    /// The matrix as the output of SDDMM.
    pub fn as_sampling_pattern(&self) -> Result<Sparse> {
        ensure!(!matches!(self.format, Format::TwoOfFour(_)), "a 2:4 matrix has no fixed entries to sample");
        self.view_as_sparse()
    }

    /// The memrefs of a matrix that must be CSR: positions, coordinates and values.
    pub fn get_csr_memrefs(&mut self) -> Result<[&mut Memref; 3]> {
        match (&mut self.format, self.block_shape) {
            (Format::Compressed { axis: 0, positions, coordinates }, [1, 1]) => {
                Ok([positions, coordinates, &mut self.values])
            }
            _ => Err(Error::new("this op needs a matrix in CSR format to write to")),
        }
    }

    /// Copies the result of SpGEMM into its memrefs.
    pub fn assign(&mut self, product: &Rows) -> Result<()> {
        let (entry_count, last_column) = (product.columns.len(), product.shape[1].saturating_sub(1));
        ensure!(self.shape == product.shape && self.entry_count == entry_count, "the product is for another matrix");
        let [positions, coordinates, values] = self.get_csr_memrefs()?;
        for (memref, source, name, max_value) in [
            (positions, &product.positions, "positions", entry_count),
            (coordinates, &product.columns, "coordinates", last_column),
        ] {
            let element = memref.element;
            ensure!(element.is_integer(), "{name} must be integers, not {element}");
            ensure!(
                max_value as u128 >> (element.bytes() * 8) == 0,
                "the {name} go up to {max_value}, which does not fit in {element}"
            );
            memref.shaped([source.len()], name)?.assign(&Array::of(source, name)?)?;
        }
        values.shaped([entry_count], "values")?.assign(&product.values)
    }
}
