//! Scalarizes the vector ops that access memory.

use super::Array;
use crate::ir::transfer::Transfer;
use crate::ir::views::{MemRefAccessOp, MemsetOp, VectorAccessOp};
use crate::ir::{Attrs, Op, OpKind::*, Type, Value, ValueRef, ValueRefs, attr, positions};
use crate::passes::rewriter::Rewriter;
use crate::passes::to_core::loops::emit_loop_nest;

/// Emits the access to one element, given its index, its position in the vector, and its offsets in the memref.
type EmitElement<'a, 'b> = &'a dyn Fn(usize, &[i64], &[i64]) -> ValueRefs<'b>;

/// The reads or writes of one op.
struct Access<'a, 'b> {
    r: &'a Rewriter<'b>,
    memref: ValueRef<'b>,
    start: ValueRefs<'b>,
    scalar_type: Type,
    /// The elements to write; empty for a read.
    stored: ValueRefs<'b>,
    /// For a read, the value of each element that is masked off.
    pass_through: ValueRefs<'b>,
    /// Whether the access may continue from the end of a row into the next row.
    crosses_rows: bool,
}

impl<'b> Access<'_, 'b> {
    /// Reads or writes element `index` of the vector. A write returns no values.
    fn emit_access(
        &self,
        index: usize,
        indices: &[ValueRef<'b>],
        offset: ValueRef<'b>,
        mut attrs: Attrs,
    ) -> ValueRefs<'b> {
        if self.crosses_rows {
            attrs.insert(attr::CROSSES_ROWS.flag());
        }
        let operands = [&[self.memref, offset], indices].concat();
        match self.stored.get(index) {
            Some(&value) => self.r.b.emit(StoreLane, &[&[value], &operands[..]].concat(), &[], attrs),
            None => self.r.b.emit(LoadLane, &operands, std::slice::from_ref(&self.scalar_type), attrs),
        }
    }

    fn emit_masked(
        &self,
        index: usize,
        is_enabled: ValueRef<'b>,
        emit_access: impl FnOnce() -> ValueRefs<'b>,
    ) -> ValueRefs<'b> {
        self.r.b.if_else(is_enabled, emit_access, || {
            self.pass_through.get(index % self.pass_through.len().max(1)).into_iter().copied().collect()
        })
    }

    /// Accesses one element with its own bounds check.
    fn emit_checked_access(&self, index: usize, indices: &[ValueRef<'b>], scalar_index: usize) -> ValueRefs<'b> {
        self.emit_access(
            index,
            indices,
            self.r.b.index(scalar_index as i64),
            [attr::CHUNK.with(&vec![1; indices.len()])].into(),
        )
    }

    /// Accesses every element of a transfer. Without a mask, they share one bounds check if the chunk is in bounds.
    fn emit_transfer(&self, transfer: &Transfer, mask: Option<&Array<'b>>) -> ValueRefs<'b> {
        let (b, chunk) = (self.r.b, attr::CHUNK.with(&transfer.chunk()));
        let scalars_per_element = self.memref.ty().element().element_count();
        let for_each_element = |element: EmitElement<'_, 'b>| {
            let accesses = positions(transfer.shape()).enumerate().flat_map(|(element_index, position)| {
                let mut offsets = vec![0; self.start.len()];
                (0..position.len())
                    .filter_map(|dim| Some((transfer.source_dim(dim)?, position[dim])))
                    .for_each(|(source, step)| offsets[source] = step);
                (0..scalars_per_element).flat_map(move |scalar_index| {
                    element(element_index * scalars_per_element + scalar_index, &position, &offsets)
                })
            });
            accesses.collect::<ValueRefs>()
        };
        let emit_chunk = || {
            for_each_element(&|element_index, _, offsets| {
                self.emit_access(
                    element_index,
                    &self.start,
                    b.index((element_index % scalars_per_element) as i64),
                    [chunk.clone(), attr::CHUNK_POSITION.with(offsets)].into(),
                )
            })
        };
        let padded_dims: Vec<usize> = (0..transfer.rank())
            .filter(|&dim| transfer.may_be_out_of_bounds(dim))
            .filter_map(|dim| transfer.source_dim(dim))
            .collect();
        let mask_dims = transfer.mask_dims();
        let emit_separately = || {
            let sizes: ValueRefs = padded_dims
                .iter()
                .map(|&dim| b.emit(Dim, &[self.memref, b.index(dim as i64)], &[Type::Index], [])[0])
                .collect();
            for_each_element(&|element_index, position, offsets| {
                let indices: ValueRefs = self.start.iter().zip(offsets).map(|(&start, &step)| start + step).collect();
                let is_enabled =
                    mask.map_or(b.bool(true), |mask| mask.get_element(mask_dims.iter().map(|&dim| position[dim])));
                let is_enabled = padded_dims
                    .iter()
                    .zip(&sizes)
                    .fold(is_enabled, |is_enabled, (&dim, &size)| is_enabled & indices[dim].cmp_ult(size));
                self.emit_masked(element_index, is_enabled, || {
                    self.emit_checked_access(element_index, &indices, element_index % scalars_per_element)
                })
            })
        };
        match (mask, padded_dims.is_empty()) {
            (Some(_), _) => emit_separately(),
            (None, true) => emit_chunk(),
            (None, false) => b.if_else(
                b.emit(ChunkInBounds, &[&[self.memref], &self.start[..]].concat(), &[Type::I1], [chunk.clone()])[0],
                emit_chunk,
                emit_separately,
            ),
        }
    }
}

pub fn rewrite<'b>(r: &Rewriter<'b>, op: &Op, outer_mask: Option<&Array<'b>>) -> Option<ValueRefs<'b>> {
    if op.kind == Memset {
        return Some(lower_memset(r, op));
    }
    // `memref.load` and `memref.store` get here if the memref's element is a vector.
    let (view, vector_view) = (MemRefAccessOp::try_new(op)?, VectorAccessOp::try_new(op));
    let lookup = |value: Option<Value>| r.lookup_all(value.as_slice());
    let (memref, vector) = (&r.old[view.memref()], &r.old[view.stored_value().unwrap_or_else(|| op.result())]);
    let access = Access {
        r,
        memref: r.lookup_single(view.memref()),
        start: r.lookup_all(view.indices()),
        scalar_type: vector.scalar_type().clone(),
        stored: lookup(view.stored_value()),
        pass_through: lookup(vector_view.and_then(|view| view.pass_through().or(view.padding()))),
        crosses_rows: !matches!(op.kind, TransferRead | TransferWrite | Gather | Scatter)
            && memref.shape().len() > 1
            && !memref.element().is_vector(),
    };
    let mut mask = vector_view.and_then(VectorAccessOp::mask).map(|mask| Array::of(r, mask));
    if let Some((inner, outer)) = mask.as_mut().zip(outer_mask) {
        inner.elements.iter_mut().zip(&outer.elements).for_each(|(inner, &outer)| *inner = *inner & outer);
    }
    let mask = mask.as_ref().or(outer_mask);
    Some(match op.kind {
        TransferRead | TransferWrite => access.emit_transfer(&Transfer::of(op, r.old).ok()?, mask),
        Gather | Scatter => {
            let offsets = lookup(vector_view?.offsets()).into_iter().zip(&mask?.elements).enumerate();
            offsets
                .flat_map(|(index, (offset, &is_enabled))| {
                    access.emit_masked(index, is_enabled, || {
                        access.emit_access(index, &access.start, saturate_to_index(offset), Attrs::default())
                    })
                })
                .collect()
        }
        ExpandLoad | CompressStore => {
            let mut indices = access.start.clone();
            let step = |(index, &is_enabled): (usize, &ValueRef<'b>)| {
                let results = access.emit_masked(index, is_enabled, || access.emit_checked_access(index, &indices, 0));
                indices.last_mut().into_iter().for_each(|last| *last = *last + is_enabled.zext(&Type::Index));
                results
            };
            mask?.elements.iter().enumerate().flat_map(step).collect()
        }
        _ => access.emit_transfer(&Transfer::contiguous(memref, vector), mask),
    })
}

/// Lowers a `gpu.memset` whose value is a vector.
fn lower_memset<'b>(r: &Rewriter<'b>, op: &Op) -> ValueRefs<'b> {
    let memset = MemsetOp::new(op);
    let (b, memref, stored) = (r.b, r.lookup_single(memset.target()), r.lookup(memset.value()));
    let access = Access {
        r,
        memref,
        start: ValueRefs::new(),
        scalar_type: stored[0].ty(),
        stored,
        pass_through: ValueRefs::new(),
        crosses_rows: false,
    };
    let range =
        |dim: usize| [b.index(0), b.emit(Dim, &[memref, b.index(dim as i64)], &[Type::Index], [])[0], b.index(1)];
    let ranges: Vec<_> = (0..memref.ty().shape().len()).map(range).collect();
    emit_loop_nest(&ranges, &[], &|indices, _| {
        (0..access.stored.len()).flat_map(|index| access.emit_checked_access(index, indices, index)).collect()
    });
    r.poison(&op.results)
}

/// Converts `offset` to an `index`. It saturates, so that an offset that does not fit remains out of bounds.
fn saturate_to_index(offset: ValueRef<'_>) -> ValueRef<'_> {
    let limit = i64::from(i32::MAX);
    if offset.bits() > offset.b.index_bits { offset.min_signed(limit).max_signed(-limit) } else { offset }
        .sext(&Type::Index)
}
