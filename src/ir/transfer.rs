//! The geometry of `vector.transfer_read` and `vector.transfer_write`.

use super::affine::{Expr, Map};
use super::views::{TransferOp, VectorAccessOp};
use super::{Op, Type, Values, attr};
use crate::diagnostic::{Error, Result, ensure};

/// Which elements of a memref a vector transfer accesses.
///
/// The *transfer dimensions* are the vector's first dimensions. Any that follow belong to the
/// memref's element, when that is itself a vector.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transfer {
    memref_rank: usize,
    shape: Vec<i64>,
    sources: Vec<Option<usize>>,
    in_bounds: Vec<bool>,
}

impl Transfer {
    /// `in_bounds` may be empty, which means that any dimension may be out of bounds.
    pub(crate) fn new(memref: &Type, vector: &Type, map: &Map, in_bounds: &[i64]) -> Result<Self> {
        let (memref_rank, element) = (memref.shape().len(), memref.element());
        ensure!(element.vector_shape().len() <= vector.shape().len(), "{vector} is not made of elements of {memref}");
        let shape = vector.shape()[..vector.shape().len() - element.vector_shape().len()].to_vec();
        ensure!(
            map.dims == memref_rank && map.symbols == 0 && map.results.len() == shape.len(),
            "the permutation map {map} must take {memref_rank} dimensions to {}",
            shape.len()
        );
        let mut sources = Vec::new();
        for result in &map.results {
            sources.push(match result {
                Expr::Constant(0) => None,
                Expr::Dim(dim) if !sources.contains(&Some(*dim)) => Some(*dim),
                _ => {
                    return Err(Error::new(format!(
                        "each result of the permutation map {map} must be 0 or a distinct dimension"
                    )));
                }
            });
        }
        ensure!(
            in_bounds.is_empty() || in_bounds.len() == shape.len(),
            "in_bounds must have {} entries, not {}",
            shape.len(),
            in_bounds.len()
        );
        let in_bounds = (0..shape.len()).map(|dim| in_bounds.get(dim).is_some_and(|&flag| flag != 0)).collect();
        Ok(Self { memref_rank, shape, sources, in_bounds })
    }

    pub(crate) fn of(op: &Op, values: &Values) -> Result<Self> {
        let (transfer, vector) = (TransferOp::new(op), VectorAccessOp::new(op).vector());
        let in_bounds = op.attr(attr::IN_BOUNDS).as_ints().unwrap_or_default();
        Self::new(&values[transfer.memref()], &values[vector], transfer.permutation_map(), &in_bounds)
    }

    /// The transfer that is equivalent to a `vector.load` or `vector.store` of `vector`.
    pub(crate) fn contiguous(memref: &Type, vector: &Type) -> Self {
        let memref_rank = memref.shape().len();
        let shape = if memref.element().is_vector() { Vec::new() } else { vector.shape().to_vec() };
        let sources = (0..shape.len()).map(|dim| (memref_rank + dim).checked_sub(shape.len())).collect();
        Self { memref_rank, in_bounds: vec![true; shape.len()], shape, sources }
    }

    /// The permutation map of a transfer that does not specify one.
    pub(crate) fn default_map(memref: &Type, vector: &Type) -> Map {
        match (memref.shape(), vector.shape()) {
            ([], [1]) => Map { results: vec![Expr::Constant(0)], ..Map::default() },
            (outer, shape) => {
                Map::minor_identity(outer.len(), shape.len().saturating_sub(memref.element().vector_shape().len()))
            }
        }
    }

    /// The size of each transfer dimension.
    pub fn shape(&self) -> &[i64] {
        &self.shape
    }

    /// The number of transfer dimensions.
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The memref's rank minus the transfer's rank: the number of dimensions that are only indexed.
    pub fn leading_rank(&self) -> usize {
        self.memref_rank.saturating_sub(self.rank())
    }

    /// The memref dimension along which a transfer dimension runs; `None` if it is broadcast.
    pub fn source_dim(&self, dim: usize) -> Option<usize> {
        self.sources[dim]
    }

    /// Whether a transfer dimension repeats one element.
    pub fn is_broadcast(&self, dim: usize) -> bool {
        self.sources[dim].is_none()
    }

    /// Whether a transfer dimension may run past the memref, where reads are padded and writes dropped.
    pub fn may_be_out_of_bounds(&self, dim: usize) -> bool {
        !self.in_bounds[dim] && !self.is_broadcast(dim)
    }

    /// The extent of the chunk that is accessed, in each dimension of the memref.
    pub fn chunk(&self) -> Vec<i64> {
        (0..self.memref_rank)
            .map(|source| self.sources.iter().position(|&dim| dim == Some(source)).map_or(1, |dim| self.shape[dim]))
            .collect()
    }

    /// The transfer dimensions that a mask has: those that are not broadcast, in the memref's order.
    pub fn mask_dims(&self) -> Vec<usize> {
        let mut dims: Vec<usize> = (0..self.rank()).filter(|&dim| !self.is_broadcast(dim)).collect();
        dims.sort_by_key(|&dim| self.sources[dim]);
        dims
    }

    pub(crate) fn mask_type(&self) -> Type {
        let shape: Vec<i64> = self.mask_dims().into_iter().map(|dim| self.shape[dim]).collect();
        Type::vector(if shape.is_empty() { vec![1] } else { shape }, Type::I1)
    }
}
