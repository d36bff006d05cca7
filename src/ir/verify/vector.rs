//! The checks of the vector dialect that the op table cannot express.

use super::memref::check_indices;
use super::{Verifier, check_mixed_list, control, describe_attributes};
use crate::diagnostic::{Error, Result, commas, ensure};
use crate::ir::contraction::Contraction;
use crate::ir::transfer::Transfer;
use crate::ir::views::{
    MaskOp, MemRefEffectOp, PositionOp, ProductOp, ReductionOp, ScanOp, VectorAccessOp, VectorPairOp,
};
use crate::ir::{DYNAMIC, Op, OpKind::*, Type, Values, attr};

pub fn check(v: &Verifier, op: &Op) -> Result<()> {
    if op.kind != MultiReduction {
        check_combiner(op, v.values)?;
    }
    if VectorAccessOp::matches(op) {
        return check_access(v, op);
    }
    match op.kind {
        VectorYield => control::check_terminator(v, op),
        Mask => check_mask(v, MaskOp::new(op)),
        Contract => Contraction::of(op, v.values).map(drop),
        ConstantMask | CreateMask => {
            let (ty, sizes) = (v.ty(op.result()), op.get(attr::MASK_DIM_SIZES).unwrap_or_default());
            let shape = if ty.shape().is_empty() { &[1] } else { ty.shape() };
            ensure!(
                ty.is_vector() && sizes.len() + op.operands.len() == shape.len(),
                "{ty} needs {} sizes, not {}",
                shape.len(),
                sizes.len() + op.operands.len()
            );
            ensure!(
                sizes.iter().zip(shape).all(|(size, limit)| (0..=*limit).contains(size)),
                "its sizes {sizes:?} must be within {ty}"
            );
            Ok(())
        }
        Print => {
            for ty in op.operands.iter().map(|&source| &v.values[source]) {
                ensure!(ty.scalar_type().bits().is_some(), "it prints only numbers and vectors, not {ty}");
            }
            Ok(())
        }
        Step => {
            ensure!(
                v.ty(op.result()).shape().len() == 1 && v.ty(op.result()).scalar_type().is_integer(),
                "its result must be a 1-D vector of indices, not {}",
                v.ty(op.result())
            );
            Ok(())
        }
        FromElements | ToElements | VectorFma => Ok(()),
        _ => {
            let (from, to) = (&v.values[op.operands[0]], &v.values[op.result()]);
            let has_same_scalar_type = matches!(op.kind, VectorBitcast | TypeCast)
                || op
                    .operands
                    .iter()
                    .take(2)
                    .filter(|&&operand| v.values[operand].is_vector())
                    .all(|&operand| v.values[operand].scalar_type() == to.scalar_type());
            ensure!(
                has_same_scalar_type && is_valid_result(v, op, from, to)?,
                "it cannot make {to} from ({}){}",
                commas(v.values.types(&op.operands)),
                describe_attributes(op)
            );
            Ok(())
        }
    }
}

/// Whether an op that rearranges or reduces its first operand has the right result.
fn is_valid_result(v: &Verifier, op: &Op, from: &Type, to: &Type) -> Result<bool> {
    let (source, result) = (from.shape(), to.shape());
    let drop_dims = |dims: &[i64]| {
        source
            .iter()
            .enumerate()
            .filter(|(dim, _)| !dims.contains(&(*dim as i64)))
            .map(|(_, &size)| size)
            .collect::<Vec<_>>()
    };
    let is_doubled = |half: &[i64], full: &[i64]| match half.split_last() {
        Some((last, leading)) => full == [leading, &[last * 2]].concat(),
        None => full == [2],
    };
    Ok(match op.kind {
        Broadcast => {
            from.scalar_type() == to.scalar_type()
                && source.len() <= result.len()
                && source.iter().rev().zip(result.iter().rev()).all(|(a, b)| a == b || *a == 1)
        }
        ShapeCast => from.element_count() == to.element_count(),
        VectorBitcast => {
            let bits = |ty: &Type| ty.scalar_type().bits().map(|bits| bits as usize * ty.element_count());
            let leading = source.len().saturating_sub(1);
            source.len() == result.len()
                && source[..leading] == result[..leading]
                && bits(from).is_some()
                && bits(from) == bits(to)
        }
        TypeCast => {
            let flat = |ty: &Type| [ty.shape(), ty.element().vector_shape()].concat();
            from.element().scalar_type() == to.element().scalar_type()
                && flat(from) == flat(to)
                && !source.contains(&DYNAMIC)
        }
        Transpose => {
            let order = op.require(attr::PERMUTATION);
            order.len() == source.len()
                && drop_dims(order).is_empty()
                && order.iter().map(|&dim| source[dim as usize]).eq(result.iter().copied())
        }
        Extract | Insert => {
            let (full, part) = if op.kind == Extract { (from, to) } else { (to, from) };
            let depth = check_mixed_list(op, PositionOp::new(op).dynamic_position(), attr::STATIC_POSITION)?;
            // A position of -1 selects poison.
            let is_in_bounds = op
                .require(attr::STATIC_POSITION)
                .iter()
                .zip(full.shape())
                .all(|(&index, &size)| index == DYNAMIC || (-1..size).contains(&index));
            // MLIR accepts a vector<1xT> for an extracted scalar.
            let is_single = op.kind == Extract && depth == full.shape().len() && part.vector_shape() == [1];
            is_in_bounds
                && part.scalar_type() == full.scalar_type()
                && (is_single || full.shape().get(depth..) == Some(part.vector_shape()))
        }
        ExtractSlice => {
            let (offsets, sizes) = (op.require(attr::SLICE_OFFSETS), op.require(attr::SLICE_SIZES));
            let is_in_bounds = sizes.len() <= source.len()
                && offsets.len() == sizes.len()
                && is_slice_in_bounds(&offsets, &sizes, source);
            is_in_bounds
                && op.require(attr::SLICE_STRIDES).iter().all(|&stride| stride == 1)
                && result == [&sizes[..], &source[sizes.len()..]].concat()
        }
        InsertSlice => {
            let offsets = op.require(attr::SLICE_OFFSETS);
            let sizes = [&vec![1; result.len().saturating_sub(source.len())], source].concat();
            sizes.len() == result.len()
                && offsets.len() == result.len()
                && is_slice_in_bounds(&offsets, &sizes, result)
                && op.require(attr::SLICE_STRIDES).iter().all(|&stride| stride == 1)
        }
        VectorShuffle => {
            let (other, mask) = (v.ty(VectorPairOp::new(op).rhs()).shape(), op.require(attr::SHUFFLE_MASK));
            let (rows, inner) =
                (source.first().unwrap_or(&1) + other.first().unwrap_or(&1), source.get(1..).unwrap_or_default());
            source.len() == other.len()
                && source.get(1..) == other.get(1..)
                && mask.iter().all(|row| (-1..rows).contains(row))
                && result == [&[mask.len() as i64], inner].concat()
        }
        Interleave => is_doubled(source, result),
        Deinterleave => !result.is_empty() && is_doubled(result, source),
        OuterProduct => {
            let rhs = v.ty(ProductOp::new(op).rhs());
            source.len() == 1
                && rhs.scalar_type() == to.scalar_type()
                && rhs.shape().len() == usize::from(rhs.is_vector())
                && result == [source, rhs.shape()].concat()
        }
        Reduction => source.len() < 2,
        MultiReduction => {
            let dims = op.require(attr::REDUCTION_DIMS);
            dims.iter().all(|dim| (0..source.len() as i64).contains(dim)) && to.vector_shape() == drop_dims(dims)
        }
        Scan => {
            let kept = drop_dims(&[ScanOp::new(op).reduction_dim()]);
            kept.len() + 1 == source.len() && v.ty(ScanOp::new(op).initial()).shape() == kept
        }
        _ => true,
    })
}

fn is_slice_in_bounds(offsets: &[i64], sizes: &[i64], shape: &[i64]) -> bool {
    offsets
        .iter()
        .zip(sizes)
        .zip(shape)
        .all(|((&offset, &size), &limit)| offset >= 0 && size > 0 && size <= limit - offset)
}

pub fn check_combiner(op: &Op, values: &Values) -> Result<()> {
    if let Some(kind) = op.get(attr::COMBINER) {
        let ty = values[op.result()].scalar_type();
        ensure!(
            ty.bits().is_some() && kind.op(ty.is_float()).is_some(),
            "the kind '{kind}' cannot combine values of type {ty}"
        );
    }
    Ok(())
}

/// The type of the vector that `op` loads or stores.
pub fn get_accessed_type<'v>(op: &Op, values: &'v Values) -> &'v Type {
    &values[MemRefEffectOp::new(op).accessed_value()]
}

pub fn check_element_type(op: &Op, values: &Values) -> Result<()> {
    let (memref, vector) = (&values[MemRefEffectOp::new(op).memref()], get_accessed_type(op, values));
    ensure!(
        memref.element() == vector.scalar_type() || op.kind.dialect() == "affine" && memref.element() == vector,
        "{vector} is not made of elements of {memref}"
    );
    Ok(())
}

fn check_access(v: &Verifier, op: &Op) -> Result<()> {
    let access = VectorAccessOp::new(op);
    let (memref, vector) = (v.ty(access.memref()), v.ty(access.vector()));
    check_indices(op, v.values)?;
    match op.kind {
        TransferRead | TransferWrite => {
            let transfer = Transfer::of(op, v.values)?;
            ensure!(
                op.kind == TransferRead
                    || !(0..transfer.rank()).any(|dim| transfer.is_broadcast(dim) && transfer.shape()[dim] > 1),
                "a write cannot broadcast, as its permutation map {} does",
                op.require(attr::PERMUTATION_MAP)
            );
            access.mask().map_or(Ok(()), |mask| v.check_types("the mask", &[mask], &[transfer.mask_type()]))
        }
        VectorLoad | VectorStore => check_contiguous(memref, vector),
        Gather | Scatter => {
            let offsets = v.ty(access.offsets().expect("a gather or scatter has offsets"));
            ensure!(
                offsets.scalar_type().is_integer() && offsets.shape() == vector.shape(),
                "it needs an integer offset for each element of {vector}, not {offsets}"
            );
            check_element_type(op, v.values)
        }
        _ => check_element_type(op, v.values),
    }
}

pub fn check_contiguous(memref: &Type, vector: &Type) -> Result<()> {
    let is_valid = memref.element() == vector
        || memref.element() == vector.scalar_type()
            && (vector.shape().len() <= memref.shape().len() || vector.element_count() == 1);
    ensure!(is_valid, "{vector} is not a contiguous range of elements of {memref}");
    Ok(())
}

fn check_mask(v: &Verifier, op: MaskOp) -> Result<()> {
    let block = op.body();
    v.check_types("the block's arguments", &block.args, &[])?;
    op.pass_through()
        .map_or(Ok(()), |otherwise| v.check_types("the results", &op.results, &v.values.types(&[otherwise])))?;
    let masked = match block.body() {
        [] => return Ok(()),
        [masked] if block.yielded() == &masked.results[..] => masked,
        _ => {
            return Err(Error::new(format!(
                "its region must contain one op and yield that op's results, but contains ({})",
                commas(block.body().iter().map(Op::name))
            )));
        }
    };
    let shape = match masked.kind {
        TransferRead | TransferWrite => Transfer::of(masked, v.values)?.mask_type().shape().to_vec(),
        Contract => Contraction::of(masked, v.values)?.sizes,
        Reduction | MultiReduction => v.ty(ReductionOp::new(masked).source()).shape().to_vec(),
        OuterProduct | Gather => v.ty(masked.result()).shape().to_vec(),
        _ => return Err(Error::new(format!("{} cannot be masked", masked.name()))),
    };
    ensure!(
        op.pass_through().is_none() || v.values[op.result()].shape() == shape,
        "a pass-through value must have the mask's shape {shape:?}, but is a {}",
        v.values[op.result()]
    );
    v.check_types("the mask", &[op.mask()], &[Type::vector(shape, Type::I1)])
}
