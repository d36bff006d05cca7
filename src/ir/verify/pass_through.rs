//! Pass-through types: those that lanemap parses and prints in elementwise ops, but cannot compute with.

use crate::ir::table::Class;
use crate::ir::{Op, OpKind, Type, Values};

/// Whether MLIR allows an elementwise op on `ty`, which is a pass-through type. `is_valid` tests an element's type.
pub fn is_pass_through_type(kind: OpKind, ty: &Type, is_valid: fn(&Type) -> bool) -> bool {
    // Other floats, scalable vectors and unranked tensors are kept as text.
    let is_opaque = |ty: &Type| matches!(ty, Type::Opaque(text) if ["f", "tf32", "vector", "tensor"].iter().any(|start| text.starts_with(start)));
    let casts_memrefs = matches!(kind, OpKind::Bitcast | OpKind::IndexCast | OpKind::IndexCastUI);
    let is_container = matches!(ty, Type::Tensor(_)) || casts_memrefs && ty.as_memref().is_some();
    kind.class() == Class::Elementwise
        && (is_opaque(ty) || is_container && (is_valid(ty.element()) || is_opaque(ty.element())))
}

/// The first operand or result type for which [`is_pass_through_type`] is true.
pub fn find_pass_through_type<'v>(op: &Op, values: &'v Values) -> Option<&'v Type> {
    let mut types = op.operands.iter().chain(&op.results).map(|&value| &values[value]);
    types.find(|ty| is_pass_through_type(op.kind, ty, |_| true))
}
