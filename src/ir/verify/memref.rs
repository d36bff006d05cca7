//! The checks of the memref dialect that the op table cannot express.

use super::{Verifier, check_mixed_list, control, describe_attributes};
use crate::diagnostic::{Error, Result, commas, ensure};
use crate::ir::keywords::AtomicKind;
use crate::ir::views::{
    AllocationOp, ByteViewOp, CopyOp, ExpandShapeOp, MemRefAccessOp, MemRefSourceOp, ReallocOp, ReshapeOp,
    StridedViewOp,
};
use crate::ir::{Attr, DYNAMIC, MemRefType, Op, OpKind::*, Type, Values, attr, combine_static};

pub fn check(v: &Verifier, op: &Op) -> Result<()> {
    match op.kind {
        Alloc | Alloca => check_allocation(v, op),
        MemRefLoad | Prefetch => check_indices(op, v.values),
        MemRefStore | AtomicRmw | GenericAtomicRmw => {
            let element = v.ty(MemRefAccessOp::new(op).memref()).element();
            op.get(attr::ATOMIC_KIND).map_or(Ok(()), |kind| check_atomic_kind(kind, element))?;
            ensure!(op.kind == MemRefStore || element.bits().is_some(), "atomics work on numbers, not on {element}");
            if op.kind == GenericAtomicRmw {
                v.check_types("the block's arguments", &op.block(0).args, std::slice::from_ref(element))?;
            }
            check_indices(op, v.values)
        }
        AtomicYield | AllocaScopeReturn => control::check_terminator(v, op),
        AllocaScope => v.check_types("the block's arguments", &op.block(0).args, &[]),
        MemRefCopy => check_copy(v, op),
        Global => {
            let ty = op.require(attr::GLOBAL_TYPE);
            ensure!(
                ty.as_memref().is_some_and(|memref| memref.ranked && !memref.shape.contains(&DYNAMIC)),
                "its type must be a memref of a static shape, not {ty}"
            );
            let expected = Type::tensor(ty.shape(), ty.element().clone());
            if let Some(value) = op.get(attr::INITIAL_VALUE).filter(|&value| *value != Attr::Unit) {
                let actual = value.ty().map_or_else(|| value.to_string(), |ty| ty.to_string());
                ensure!(value.ty().as_ref() == Some(&expected), "its initial value must be a {expected}, not {actual}");
            }
            Ok(())
        }
        GetGlobal => v.check_types(
            "the result",
            &op.results,
            std::slice::from_ref(v.resolve(op, attr::GLOBAL_NAME, &[Global])?.require(attr::GLOBAL_TYPE)),
        ),
        StridedMetadata => {
            let source = v.ty(MemRefSourceOp::new(op).source());
            let base = op.results.first().and_then(|&base| v.values[base].as_memref());
            ensure!(
                base.is_some_and(|base| base.ranked && base.rank() == 0 && base.element == *source.element()),
                "its first result must be a memref<{}>, but its results are ({})",
                source.element(),
                commas(v.values.types(&op.results))
            );
            v.check_types(
                "the offset, sizes and strides",
                &op.results[1..],
                &vec![Type::Index; 1 + 2 * source.shape().len()],
            )
        }
        Cast | SpaceCast | Subview | ReinterpretCast | ByteView | Reshape | ExpandShape | CollapseShape
        | MemRefTranspose | Realloc => {
            let source = ReallocOp::try_new(op).map_or_else(|| MemRefSourceOp::new(op).source(), ReallocOp::source);
            let (source, result) = (v.ty(source), v.ty(op.result()));
            let [from, to] = [source, result].map(|ty| ty.as_memref().expect("typed by the table"));
            let kept =
                (op.kind == ByteView || from.element == to.element) && (op.kind == SpaceCast || from.space == to.space);
            ensure!(
                kept && is_view(v, op, from, to)?,
                "it cannot make {result} from {source}{}",
                describe_attributes(op)
            );
            Ok(())
        }
        _ => Ok(()),
    }
}

/// MLIR counts `strided<[1]>` as the identity layout.
fn has_identity_layout(ty: &MemRefType) -> bool {
    ty.layout.as_ref().is_none_or(|layout| matches!(layout, Attr::Strided(strides, 0) if **strides == [1]))
}

fn are_compatible(a: &[i64], b: &[i64]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(&a, &b)| a == b || a == DYNAMIC || b == DYNAMIC)
}

/// Whether the type's layout, if it is a strided one, allows these strides and this offset.
fn has_layout(ty: &MemRefType, strides: &[i64], offset: i64) -> bool {
    ty.strides_and_offset().is_none_or(|(actual, actual_offset)| {
        let is_relevant = |dim: &usize| ty.shape[*dim] != 1;
        actual.len() == strides.len()
            && (0..actual.len()).filter(is_relevant).all(|dim| are_compatible(&[actual[dim]], &[strides[dim]]))
            && are_compatible(&[actual_offset], &[offset])
    })
}

fn is_view(v: &Verifier, op: &Op, from: &MemRefType, to: &MemRefType) -> Result<bool> {
    let dynamic_sizes = to.shape.iter().filter(|&&size| size == DYNAMIC).count();
    let (strides, offset) = from.strides_and_offset().unwrap_or((vec![DYNAMIC; from.rank()], DYNAMIC));
    let check_lists = || -> Result<[usize; 3]> {
        let view = StridedViewOp::new(op);
        Ok([
            check_mixed_list(op, view.dynamic_offsets(), attr::STATIC_OFFSETS)?,
            check_mixed_list(op, view.dynamic_sizes(), attr::STATIC_SIZES)?,
            check_mixed_list(op, view.dynamic_strides(), attr::STATIC_STRIDES)?,
        ])
    };
    let multiply = |a: i64, b: i64| if a == 0 || b == 0 { 0 } else { combine_static(a, b, i64::checked_mul) };
    Ok(match op.kind {
        Cast if from.ranked && to.ranked => are_compatible(&from.shape, &to.shape) && has_layout(to, &strides, offset),
        Cast => from.ranked || to.ranked,
        SpaceCast => (from.ranked, &from.shape, &from.layout) == (to.ranked, &to.shape, &to.layout),
        Subview => {
            let counts @ [offset_count, size_count, stride_count] = check_lists()?;
            ensure!(
                from.ranked && counts == [from.rank(); 3],
                "it has {offset_count} offsets, {size_count} sizes and {stride_count} strides for {}",
                v.ty(MemRefSourceOp::new(op).source())
            );
            let steps: Vec<i64> =
                strides.iter().zip(op.require(attr::STATIC_STRIDES).iter()).map(|(&a, &b)| multiply(a, b)).collect();
            let offset = strides
                .iter()
                .zip(op.require(attr::STATIC_OFFSETS).iter())
                .fold(offset, |sum, (&a, &b)| combine_static(sum, multiply(a, b), i64::checked_add));
            to.find_retained_dims(from, op.require(attr::STATIC_SIZES), op.require(attr::STATIC_STRIDES))
                .is_some_and(|kept| has_layout(to, &kept.iter().map(|&dim| steps[dim]).collect::<Vec<_>>(), offset))
        }
        ReinterpretCast => {
            check_lists()? == [1, to.rank(), to.rank()]
                && are_compatible(&to.shape, op.require(attr::STATIC_SIZES))
                && has_layout(to, op.require(attr::STATIC_STRIDES), op.require(attr::STATIC_OFFSETS)[0])
        }
        ByteView => {
            from.rank() == 1
                && from.element == Type::I8
                && has_identity_layout(from)
                && has_identity_layout(to)
                && ByteViewOp::new(op).dynamic_sizes().len() == dynamic_sizes
        }
        Realloc => {
            from.rank() == 1
                && to.rank() == 1
                && has_identity_layout(from)
                && has_identity_layout(to)
                && ReallocOp::new(op).dynamic_sizes().len() == dynamic_sizes
        }
        Reshape => {
            let shape = v.ty(ReshapeOp::new(op).shape());
            shape.element().is_integer()
                && shape.shape().len() == 1
                && has_identity_layout(from)
                && has_identity_layout(to)
                && (!to.ranked || shape.shape() == [to.rank() as i64])
        }
        MemRefTranspose => {
            let order = op
                .require(attr::MEMREF_PERMUTATION)
                .as_projection()
                .filter(|order| order.len() == from.rank() && op.require(attr::MEMREF_PERMUTATION).dims == from.rank());
            let order = order.ok_or_else(|| {
                Error::new(format!(
                    "its map {} is not a permutation of {} dimensions",
                    op.require(attr::MEMREF_PERMUTATION),
                    from.rank()
                ))
            })?;
            let permuted = |values: &[i64]| order.iter().map(|&dim| values[dim]).collect::<Vec<_>>();
            to.shape == permuted(&from.shape) && has_layout(to, &permuted(&strides), offset)
        }
        _ => {
            let (expanded, collapsed) = if op.kind == ExpandShape { (to, from) } else { (from, to) };
            let groups = op.reassociation();
            let in_order =
                groups.iter().all(|group| !group.is_empty()) && groups.iter().flatten().copied().eq(0..expanded.rank());
            ensure!(
                groups.len() == collapsed.rank()
                    && (in_order || groups.is_empty() && expanded.shape.iter().all(|&size| size == 1)),
                "its groups must list each of {} dimensions in order, in {} groups, but are {groups:?}",
                expanded.rank(),
                collapsed.rank()
            );
            let products: Vec<i64> = groups
                .iter()
                .map(|group| group.iter().fold(1, |size, &dim| multiply(size, expanded.shape[dim])))
                .collect();
            are_compatible(&products, &collapsed.shape)
                && (op.kind == CollapseShape
                    || check_mixed_list(op, ExpandShapeOp::new(op).dynamic_sizes(), attr::STATIC_OUTPUT_SHAPE)?
                        == to.rank())
        }
    })
}

pub fn check_atomic_kind(kind: AtomicKind, ty: &Type) -> Result<()> {
    let is_valid = kind == AtomicKind::Assign || ty.bits().is_some() && kind.to_combiner(ty.is_float()).is_some();
    ensure!(is_valid, "the kind '{kind}' cannot combine values of type {ty}");
    Ok(())
}

pub fn check_allocation(v: &Verifier, op: &Op) -> Result<()> {
    let ty = v.ty(op.result());
    let dynamic = ty.shape().iter().filter(|&&size| size == DYNAMIC).count();
    ensure!(
        AllocationOp::new(op).dynamic_sizes().len() == dynamic,
        "{ty} needs {dynamic} sizes, not {}",
        AllocationOp::new(op).dynamic_sizes().len()
    );
    Ok(())
}

pub fn check_indices(op: &Op, values: &Values) -> Result<()> {
    let access = MemRefAccessOp::new(op);
    let ty = &values[access.memref()];
    ensure!(
        access.indices().len() == ty.shape().len(),
        "{ty} needs {} indices, not {}",
        ty.shape().len(),
        access.indices().len()
    );
    Ok(())
}

pub fn check_copy(v: &Verifier, op: &Op) -> Result<()> {
    let (source, target) = (v.ty(CopyOp::new(op).source()), v.ty(CopyOp::new(op).target()));
    let ranked = [source, target].iter().all(|ty| ty.as_memref().is_some_and(|memref| memref.ranked));
    ensure!(
        source.element() == target.element() && (!ranked || are_compatible(source.shape(), target.shape())),
        "it cannot copy {source} to {target}"
    );
    Ok(())
}
