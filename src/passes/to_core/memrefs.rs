//! Builds the memref ops of the buffers that passes add to a function.

use crate::ir::{Builder, MemRefType, OpKind, Type, ValueRef, attr};

/// A dense memref in the default memory space.
pub fn make_memref_type(shape: &[i64], element: &Type) -> Type {
    Type::MemRef(
        MemRefType { ranked: true, shape: shape.into(), element: element.clone(), layout: None, space: None }.into(),
    )
}

pub fn emit_allocation<'b>(b: &'b Builder, kind: OpKind, ty: Type, sizes: &[ValueRef<'b>]) -> ValueRef<'b> {
    b.emit(kind, sizes, &[ty], [attr::OPERAND_SEGMENTS.with(&[sizes.len() as i64, 0])])[0]
}

pub fn emit_load<'b>(memref: ValueRef<'b>, indices: &[ValueRef<'b>]) -> ValueRef<'b> {
    memref.b.emit(OpKind::MemRefLoad, &[&[memref], indices].concat(), &[memref.ty().element().clone()], [])[0]
}

pub fn emit_store<'b>(value: ValueRef<'b>, memref: ValueRef<'b>, indices: &[ValueRef<'b>]) {
    memref.b.emit(OpKind::MemRefStore, &[&[value, memref], indices].concat(), &[], []);
}
