//! Moves each cast to the default memory space down towards its uses, by the rules of MLIR's pass of that name.

use std::sync::Arc;

use super::editor::Editor;
use crate::ir::views::{MemRefAccessOp, MemRefSourceOp};
use crate::ir::{MemRefType, Op, OpKind::*, Type, Value};

/// The operand of the cast that defines `value`, if the cast is a `kind` that can be folded.
fn find_cast_source(editor: &Editor, value: Value, kind: crate::ir::OpKind) -> Option<Value> {
    let source = MemRefSourceOp::new(editor.definition(value).filter(|op| op.kind == kind)?).source();
    let (from, to) = editor.values[source].as_memref().zip(editor.values[value].as_memref())?;
    if kind == SpaceCast { to.space.is_none() } else { from.ranked }.then_some(source)
}

pub fn rewrite(editor: &mut Editor, op: &Op) -> Option<Op> {
    match op.kind {
        MemRefLoad | MemRefStore | AtomicRmw | VectorLoad | VectorStore | TransferRead | TransferWrite | MaskedLoad
        | MaskedStore | Gather | Scatter | ExpandLoad | CompressStore => {
            let access = MemRefAccessOp::new(op);
            let memref = access.memref();
            // MLIR's pass also applies op folders, and those of these accesses fold a cast that only erases static
            // sizes.
            let folds_shape_cast = !matches!(op.kind, Gather | Scatter | ExpandLoad | CompressStore);
            let source = find_cast_source(editor, memref, SpaceCast)
                .or_else(|| find_cast_source(editor, memref, Cast).filter(|_| folds_shape_cast))?;
            let is_constant = editor.values[source].as_memref()?.space() == Some(crate::ir::Space::Constant);
            (!is_constant || access.stored_value().is_none()).then(|| editor.with_address(op, source, access.indices()))
        }
        Cast | Subview | ByteView | Reshape | ReinterpretCast | ExpandShape | CollapseShape | MemRefTranspose
        | AssumeAlignment => {
            let source = find_cast_source(editor, MemRefSourceOp::new(op).source(), SpaceCast)?;
            let ty = MemRefType {
                space: editor.values[source].as_memref()?.space.clone(),
                ..editor.values[op.result()].as_memref()?.clone()
            };
            // The source is the first operand of each of these ops.
            let mut view = Op { operands: op.operands.clone(), attrs: op.attrs.clone(), ..Op::new(op.kind, op.span) };
            view.operands[0] = source;
            let view = editor.add(view, [Type::MemRef(Arc::new(ty))]);
            Some(editor.op(SpaceCast, &[&view], []))
        }
        _ => None,
    }
}
