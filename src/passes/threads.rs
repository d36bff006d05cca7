//! Builds the ops for thread ids, launch sizes and barriers.

use crate::ir::keywords::{Dimension, Keyword};
use crate::ir::{Builder, OpKind, Type, ValueRef, attr};

/// Emits the id or size op `kind`, such as `gpu.thread_id`, for dimension `dim`.
pub fn id(b: &Builder, kind: OpKind, dim: usize) -> ValueRef<'_> {
    b.emit(kind, &[], &[Type::Index], [attr::DIMENSION.with(Dimension::ALL[dim])])[0]
}

pub fn linear_id(b: &Builder) -> ValueRef<'_> {
    b.emit(OpKind::LinearId, &[], &[Type::Index], [])[0]
}

pub fn subgroup_size(b: &Builder) -> ValueRef<'_> {
    b.emit(OpKind::SubgroupSize, &[], &[Type::Index], [])[0]
}

pub fn threads_in_block(b: &Builder) -> ValueRef<'_> {
    id(b, OpKind::BlockDim, 0) * id(b, OpKind::BlockDim, 1) * id(b, OpKind::BlockDim, 2)
}

pub fn barrier(b: &Builder) {
    b.emit(OpKind::Barrier, &[], &[], []);
}

/// Emits a barrier that is not in the source program, so the checker does not report it as divergent.
pub fn implied_barrier(b: &Builder) {
    b.emit(OpKind::Barrier, &[], &[], [attr::IMPLIED.flag()]);
}
