//! Lowers the ops that derive one view of a buffer from another.
//!
//! A view may extend beyond its source. Only an access to that part is a fault.

use super::LowerMemRefs;
use crate::diagnostic::ErrorKind;
use crate::diagnostic::limits::UNRANKED_RANK;
use crate::ir::views::{ByteViewOp, ExpandShapeOp, ReshapeOp, StridedViewOp};
use crate::ir::{DYNAMIC, MemRefType, MixedValue, Op, OpKind::*, ValueRef, ValueRefs, attr};
use crate::passes::descriptor::{View, all, dense_strides, index};
use crate::passes::rewriter::Rewriter;

impl LowerMemRefs {
    pub(super) fn lower_view<'b>(&self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        let (&source, &result) = op.operands.first().zip(op.results.first())?;
        let (from, to) = r.old[source].as_memref().zip(r.old[result].as_memref())?;
        let (b, view) = (r.b, self.lookup_view(r, source));
        let lookup_list = |list: Vec<MixedValue>| {
            let indices: ValueRefs = list.into_iter().map(|entry| r.index(entry)).collect();
            indices.into_iter().map(|entry| entry.sext(&self.index)).collect::<Vec<_>>()
        };
        let with_buffer_check = |view: View<'b>| View { fits_buffer: b.bool(false), ..view };
        let result_view = match op.kind {
            AssumeAlignment | DistinctObjects | SpaceCast => return Some(r.lookup_all(&op.operands)),
            Cast => view,
            Subview => {
                let subview = StridedViewOp::new(op);
                lower_subview(
                    subview,
                    from,
                    to,
                    &view,
                    [subview.offsets(), subview.sizes(), subview.strides()].map(lookup_list),
                )
            }
            ReinterpretCast => {
                let cast = StridedViewOp::new(op);
                let [offsets, sizes, strides] = [cast.offsets(), cast.sizes(), cast.strides()].map(lookup_list);
                with_buffer_check(View {
                    offset: offsets[0],
                    valid: b.bool(true),
                    ..view.reshaped(sizes, Some(strides))
                })
            }
            ByteView => {
                let byte_view = ByteViewOp::new(op);
                let (shift, result_view) = (
                    r.lookup_single(byte_view.byte_shift()),
                    view.reshaped(self.lookup_sizes(r, to, byte_view.dynamic_sizes()), None),
                );
                let available_bytes = view.limits[0] - shift;
                let fits = !shift.cmp_ugt(view.limits[0])
                    & (available_bytes / self.emit_element_stride(b, &to.element)).cmp_ge(result_view.element_count());
                // The elements that fit remain accessible, so the buffer size is clipped to the end of the source.
                let bytes = (view.base + view.limits[0]).min_unsigned(view.bytes);
                View {
                    base: view.base + shift,
                    bytes,
                    valid: view.valid & !shift.cmp_ugt(view.limits[0]),
                    fits_buffer: view.fits_buffer & fits & b.bool(!to.shape.contains(&DYNAMIC)),
                    ..result_view
                }
            }
            Reshape => {
                let shape = ReshapeOp::new(op).shape();
                let rank = r.old[shape].shape()[0];
                if rank == DYNAMIC {
                    return Some(r.refuse(op, "lanemap cannot reshape to a rank that is chosen at run time"));
                }
                let size = |dim| self.load(&self.locate_element(r, shape, &[index(b, dim)])).sext(&self.index);
                let result_view = view.reshaped((0..rank).map(size).collect(), None);
                b.assert(
                    result_view.element_count().cmp_eq(view.element_count()),
                    "the new shape has a different number of elements",
                );
                with_buffer_check(View { valid: view.is_unclipped(), ..result_view })
            }
            TypeCast => View {
                base: view.base + view.offset * self.emit_element_stride(b, &from.element),
                offset: view.offset.const_like(0),
                valid: view.is_unclipped(),
                ..view.reshaped(self.lookup_sizes(r, to, &[]), None)
            },
            MemRefTranspose => select_dims(&view, &op.require(attr::MEMREF_PERMUTATION).as_projection()?),
            ExpandShape => lower_expand_shape(op, &view, lookup_list(ExpandShapeOp::new(op).sizes())),
            CollapseShape => lower_collapse_shape(op, from, &view),
            StridedMetadata => {
                let base = with_buffer_check(View {
                    offset: view.offset.const_like(0),
                    valid: b.bool(true),
                    ..view.reshaped(Vec::new(), None)
                });
                return Some([base.parts(), vec![view.offset], view.sizes, view.strides].concat().into());
            }
            _ => return None,
        };
        Some(cast_view(result_view, to).parts().into())
    }
}

/// Resizes `view` to the rank of `ty`, and asserts that it has the static sizes, strides and offset of `ty`.
pub fn cast_view<'b>(mut view: View<'b>, ty: &MemRefType) -> View<'b> {
    let (b, one) = (view.buffer.b, view.offset.const_like(1));
    if !ty.ranked && view.sizes.len() > UNRANKED_RANK {
        let rank = view.sizes.len();
        b.fail(
            ErrorKind::Limit.error(format!("rank {rank} exceeds the limit of {UNRANKED_RANK} for an unranked memref")),
        );
    }
    let rank = if ty.ranked { ty.rank() } else { UNRANKED_RANK };
    [&mut view.sizes, &mut view.strides, &mut view.limits].into_iter().for_each(|list| list.resize(rank, one));
    // No access uses the stride of a dimension of size 1, so the type may state any value for it.
    for (dim, &stride) in ty
        .strides_and_offset()
        .iter()
        .flat_map(|(strides, _)| strides)
        .enumerate()
        .filter(|&(dim, &stride)| ty.shape[dim] == 1 && stride != DYNAMIC)
    {
        view.strides[dim] = index(b, stride);
    }
    let matches_type =
        all(b, view.list_static_fields(ty).into_iter().map(|(field, constant)| field.cmp_eq(index(b, constant))));
    b.assert(matches_type, "the memref's sizes, strides or offset are not those of its new type");
    View { valid: view.valid & matches_type, ..view }
}

fn select_dims<'b>(view: &View<'b>, dims: &[usize]) -> View<'b> {
    let select = |list: &[ValueRef<'b>]| dims.iter().map(|&dim| list[dim]).collect();
    View { limits: select(&view.limits), ..view.reshaped(select(&view.sizes), Some(select(&view.strides))) }
}

fn lower_subview<'b>(
    op: StridedViewOp,
    from: &MemRefType,
    to: &MemRefType,
    view: &View<'b>,
    [offsets, sizes, steps]: [Vec<ValueRef<'b>>; 3],
) -> View<'b> {
    let mut result_view =
        view.reshaped(sizes, Some(view.strides.iter().zip(&steps).map(|(&stride, &step)| stride * step).collect()));
    result_view.offset = view.offset + view.linearize(&offsets);
    for (dim, limit) in result_view.limits.iter_mut().enumerate() {
        let (first, step, source_limit) = (offsets[dim], steps[dim], view.limits[dim]);
        let reachable_count =
            step.cmp_lt(0).select(first + 1, source_limit - first).apply(CeilDivUI, step.unary(AbsI).max_unsigned(1));
        *limit =
            first.cmp_ult(source_limit).select(step.cmp_eq(0).select(*limit, limit.min_unsigned(reachable_count)), 0);
    }
    let kept = to.find_retained_dims(from, op.static_sizes(), op.static_strides()).expect("checked by the verifier");
    result_view.valid = view.valid
        & all(
            view.valid.b,
            (0..from.rank()).filter(|dim| !kept.contains(dim)).map(|dim| offsets[dim].cmp_ult(view.limits[dim])),
        );
    select_dims(&result_view, &kept)
}

fn lower_expand_shape<'b>(op: &Op, view: &View<'b>, sizes: Vec<ValueRef<'b>>) -> View<'b> {
    let (b, mut strides) = (view.valid.b, vec![view.offset.const_like(1); sizes.len()]);
    let mut is_same_size = b.bool(true);
    for (dim, group) in op.reassociation().iter().enumerate() {
        let range = group[0]..group[0] + group.len();
        strides[range.clone()].copy_from_slice(&dense_strides(&sizes[range.clone()], view.strides[dim]));
        is_same_size = is_same_size
            & sizes[range]
                .iter()
                .fold(view.offset.const_like(1), |product, &size| product * size)
                .cmp_eq(view.sizes[dim]);
    }
    b.assert(is_same_size, "the expanded sizes do not multiply to the source's");
    View { valid: view.is_unclipped() & is_same_size, ..view.reshaped(sizes, Some(strides)) }
}

fn lower_collapse_shape<'b>(op: &Op, from: &MemRefType, view: &View<'b>) -> View<'b> {
    let (b, one) = (view.valid.b, view.offset.const_like(1));
    let mut is_contiguous = b.bool(true);
    let static_strides = from.strides_and_offset().map_or(Vec::new(), |(strides, _)| strides);
    let collapse = |group: &Vec<usize>| {
        // A group of one element takes the stride that MLIR's `expand-strided-metadata` chooses.
        let default_dim = (group.iter().rfind(|&&dim| from.shape[dim] != 1))
            .or_else(|| group.iter().find(|&&dim| static_strides.get(dim) == Some(&DYNAMIC)))
            .unwrap_or(&group[0]);
        group.iter().rev().fold((one, view.strides[*default_dim]), |(inner, stride), &dim| {
            is_contiguous = is_contiguous
                & (inner.cmp_le(1) | view.sizes[dim].cmp_le(1) | view.strides[dim].cmp_eq(inner * stride));
            let is_innermost = inner.cmp_eq(1) & view.sizes[dim].cmp_ne(1);
            (inner * view.sizes[dim], is_innermost.select(view.strides[dim], stride))
        })
    };
    let (sizes, strides) = op.reassociation().iter().map(collapse).unzip();
    b.assert(is_contiguous, "the dimensions that are collapsed are not contiguous");
    View { valid: view.is_unclipped() & is_contiguous, ..view.reshaped(sizes, Some(strides)) }
}
