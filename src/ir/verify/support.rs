//! Finds the ops that are valid MLIR but that lanemap cannot run. They parse and print, and fail only when compiled.

use super::pass_through::find_pass_through_type;
use super::{control, matrix, memref, vector};
use crate::diagnostic::{Error, ErrorKind, Result, ensure};
use crate::ir::views::{
    CopyOp, MemRefEffectOp, MemsetOp, MmaAccessOp, MmaElementOp, SubgroupBroadcastOp, VectorSourceOp,
};
use crate::ir::{MemRefType, Op, OpKind, Space, Type, Values, attr};

/// Returns an [`ErrorKind::Unsupported`] error for a verified op that no pass may rewrite.
pub fn check_supported(op: &Op, values: &Values) -> Result<()> {
    check_restrictions(op, values).map_err(|error| error.or_kind(ErrorKind::Unsupported))
}

fn check_restrictions(op: &Op, values: &Values) -> Result<()> {
    use OpKind::*;

    if let Some(ty) = find_pass_through_type(op, values) {
        return Err(Error::new(format!("lanemap cannot run {} on values of type {ty}", op.name())));
    }
    let destination = match op.kind {
        MemRefCopy | Memcpy => Some(CopyOp::new(op).target()),
        Memset => Some(MemsetOp::new(op).target()),
        _ => MemRefEffectOp::try_new(op).filter(|access| access.is_write()).map(MemRefEffectOp::memref),
    };
    if let Some(ty) = destination.map(|memref| &values[memref]) {
        let space = ty.as_memref().and_then(MemRefType::space);
        ensure!(space != Some(Space::Constant), "{ty} is in constant memory, which cannot be written");
    }
    match op.kind {
        Switch => control::check_distinct_cases(&op.get(attr::CASE_VALUES).unwrap_or_default())?,
        TransferRead | TransferWrite => {
            let (memref, vector) = (&values[MemRefEffectOp::new(op).memref()], vector::get_accessed_type(op, values));
            ensure!(
                memref.element().scalar_type() == vector.scalar_type()
                    && vector.shape().ends_with(memref.element().vector_shape()),
                "{vector} is not made of elements of {memref}"
            );
        }
        AffineVectorLoad | AffineVectorStore | MaskedLoad | MaskedStore | ExpandLoad | CompressStore => {
            vector::check_contiguous(&values[MemRefEffectOp::new(op).memref()], vector::get_accessed_type(op, values))?
        }
        VectorBitcast => {
            let (source, result) = (&values[VectorSourceOp::new(op).source()], &values[op.result()]);
            ensure!(
                ![source.scalar_type(), result.scalar_type()].contains(&&Type::Index),
                "lanemap cannot bitcast {source} to {result}; use arith.index_cast for the indices"
            );
        }
        Contract | MultiReduction => {
            let result = &values[op.result()];
            for &operand in &op.operands {
                let operand = &values[operand];
                ensure!(
                    operand.scalar_type().is_float() == result.scalar_type().is_float(),
                    "lanemap cannot accumulate {operand} into {result}, which mixes integers and floats"
                );
            }
            vector::check_combiner(op, values)?;
        }
        SubgroupBroadcast => {
            let ty = &values[SubgroupBroadcastOp::new(op).value()];
            ensure!(ty.scalar_type().bits().is_some(), "lanemap broadcasts numbers and vectors, not {ty}")
        }
        MmaLoad | MmaStore => {
            memref::check_indices(op, values)?;
            let (stride, limit) = (MmaAccessOp::new(op).lead_dimension(), i64::from(i32::MAX));
            ensure!((0..=limit).contains(&stride), "'leadDimension' must be between 0 and {limit}, but is {stride}");
        }
        MmaCompute => matrix::check_product_elements(op, values)?,
        MmaElementwise => matrix::check_elementwise(op, values)?,
        MmaExtract | MmaInsert => {
            let index_count = MmaElementOp::new(op).indices().len();
            ensure!(index_count <= 2, "{} takes at most 2 indices, not {index_count}", op.name());
        }
        _ => {}
    }
    Ok(())
}
