//! Lowers loads, stores, atomics and copies to buffer accesses that carry their bounds check.

use super::LowerMemRefs;
use crate::ir::keywords::AtomicKind;
use crate::ir::views::{AtomicRmwOp, CopyOp, LaneAccessOp, MemRefAccessOp, MemsetOp, MmaAccessOp};
use crate::ir::{Builder, Op, OpKind::*, Type, Value, ValueRef, ValueRefs, attr};
use crate::passes::Side;
use crate::passes::address::Address;
use crate::passes::descriptor::{View, all, index};
use crate::passes::rewriter::{Pass, Rewriter};
use crate::passes::to_core::loops::emit_loop_nest;

/// Returns the address of the current scalar in a view of the shape being iterated.
type Locate<'a, 'b> = &'a dyn Fn(&View<'b>) -> Address<'b>;

/// One scalar in a memref.
pub struct Element<'b> {
    address: Address<'b>,
    /// Its type in the source program.
    ty: Type,
}

/// Converts a scalar of the source type `ty` to or from its storage type. Truncating an index asserts that it fits.
fn convert_scalar<'b>(value: ValueRef<'b>, ty: &Type, to: &Type) -> ValueRef<'b> {
    let converted = if ty.is_float() { value } else { value.resize(to, *ty == Type::Index) };
    if *ty == Type::Index && converted.bits() < value.bits() {
        value.b.assert(converted.sext(&value.ty()).cmp_eq(value), "this index does not fit in 32 bits");
    }
    converted
}

impl LowerMemRefs {
    fn to_storage_type<'b>(&self, value: ValueRef<'b>, ty: &Type) -> ValueRef<'b> {
        convert_scalar(value, ty, &self.layout.stored_type(ty))
    }

    fn to_source_type<'b>(&self, stored: ValueRef<'b>, ty: &Type) -> ValueRef<'b> {
        convert_scalar(stored, ty, &self.convert_type(ty)[0])
    }

    /// The size of a scalar in memory.
    fn emit_scalar_size<'b>(&self, b: &'b Builder, scalar: &Type) -> ValueRef<'b> {
        index(b, self.layout.stored_type(scalar).bytes().expect("a number") as i64)
    }

    /// The scalar at `distance` elements into `view`, plus `scalar_offset` scalars.
    fn locate_scalar<'b>(
        &self,
        view: &View<'b>,
        element: &Type,
        distance: ValueRef<'b>,
        scalar_offset: ValueRef<'b>,
        in_bounds: ValueRef<'b>,
    ) -> Element<'b> {
        let (b, ty) = (scalar_offset.b, element.scalar_type().clone());
        let scalar_index = (view.offset + distance)
            * (self.emit_element_stride(b, element) / self.emit_scalar_size(b, &ty))
            + scalar_offset;
        // The interpreter checks every access against the buffer size, so only a GPU needs this.
        let in_buffer = match self.side {
            Side::Host => b.bool(true),
            Side::Device => {
                view.fits_buffer | scalar_index.cmp_ult((view.bytes - view.base) / self.emit_scalar_size(b, &ty))
            }
        };
        Element {
            address: Address {
                buffer: view.buffer,
                base: view.base,
                index: scalar_index,
                in_bounds: in_bounds & in_buffer,
            },
            ty,
        }
    }

    pub(super) fn locate_element<'b>(&self, r: &Rewriter<'b>, memref: Value, indices: &[ValueRef<'b>]) -> Element<'b> {
        let view = self.lookup_view(r, memref);
        self.locate_scalar(
            &view,
            r.old[memref].element(),
            view.linearize(indices),
            index(r.b, 0),
            view.contains(indices, &[]),
        )
    }

    fn locate_accessed_element<'b>(&self, r: &Rewriter<'b>, op: &Op) -> Element<'b> {
        let access = MemRefAccessOp::new(op);
        let (memref, indices) = (access.memref(), r.lookup_all(access.indices()));
        let Some(lane_access) = LaneAccessOp::try_new(op) else {
            let mut element = self.locate_element(r, memref, &indices);
            if matches!(op.kind, AtomicRmw | GenericAtomicRmw) {
                let is_aligned = (element.address.base % self.emit_scalar_size(r.b, &element.ty)).cmp_eq(0);
                r.b.assert(is_aligned, "an atomic access must be aligned to its size");
                element.address.in_bounds = element.address.in_bounds & is_aligned;
            }
            return element;
        };
        let (view, offset) = (self.lookup_view(r, memref), r.lookup_single(lane_access.offset()));
        let (start, element) = (view.linearize(&indices), r.old[memref].element());
        let Some(chunk) = lane_access.chunk() else {
            let view = View { fits_buffer: r.b.bool(false), ..view };
            return self.locate_scalar(
                &view,
                element,
                start,
                offset,
                view.valid & (start + offset).cmp_ult(view.extent()),
            );
        };
        // Keeping the constant part last lets later passes see that consecutive accesses are adjacent.
        let steps: ValueRefs =
            lane_access.chunk_position().unwrap_or_default().iter().map(|&step| index(r.b, step)).collect();
        let (outer, last) = steps.split_at(steps.len().saturating_sub(1));
        let last_dim_offset = last.first().map_or(index(r.b, 0), |&step| {
            step * view.strides[outer.len()]
                * (self.emit_element_stride(r.b, element) / self.emit_scalar_size(r.b, element.scalar_type()))
        });
        let check = if lane_access.crosses_rows() { View::contains_contiguous } else { View::contains };
        let in_bounds = check(&view, &indices, chunk);
        self.locate_scalar(&view, element, start + view.linearize(outer), last_dim_offset + offset, in_bounds)
    }

    pub(super) fn load<'b>(&self, element: &Element<'b>) -> ValueRef<'b> {
        self.to_source_type(element.address.load(&self.layout.stored_type(&element.ty)), &element.ty)
    }

    /// Atomically replaces `element` with `new(old)`, and returns `old`.
    fn update<'b>(&self, element: &Element<'b>, new: impl FnOnce(ValueRef<'b>) -> ValueRef<'b>) -> ValueRef<'b> {
        let ty = &element.ty;
        let compute_new = |old| self.to_storage_type(new(self.to_source_type(old, ty)), ty);
        self.to_source_type(element.address.update(&self.layout.stored_type(ty), compute_new), ty)
    }

    fn atomic<'b>(&self, element: &Element<'b>, kind: AtomicKind, value: ValueRef<'b>) -> ValueRef<'b> {
        let stored = self.to_storage_type(value, &element.ty);
        if element.ty != Type::Index && stored.ty() != value.ty() {
            return self.update(element, |old| kind.op().map_or(value, |op| old.apply(op, value)));
        }
        let old = element.address.atomic(kind, stored);
        self.to_source_type(old, &element.ty)
    }

    /// Runs `body` for each scalar of a memref.
    fn for_each_scalar<'b>(&self, view: &View<'b>, element: &Type, body: impl Fn(Locate<'_, 'b>)) {
        let b = view.buffer.b;
        let vector_length = element.is_vector().then(|| index(b, element.element_count() as i64));
        let ranges: Vec<_> =
            view.sizes.iter().copied().chain(vector_length).map(|size| [index(b, 0), size, index(b, 1)]).collect();
        emit_loop_nest(&ranges, &[], &|induction_variables, _| {
            let (indices, scalar_offset) = induction_variables.split_at(view.sizes.len());
            body(&|view| {
                self.locate_scalar(
                    view,
                    element,
                    view.linearize(indices),
                    scalar_offset.first().copied().unwrap_or(index(b, 0)),
                    view.contains(indices, &[]),
                )
                .address
            });
            ValueRefs::new()
        });
    }

    /// The byte offset of `memref`, if the host can treat it as one contiguous range of bytes.
    fn find_contiguous_start<'b>(&self, r: &Rewriter<'b>, memref: Value) -> Option<ValueRef<'b>> {
        let ty = r.old[memref].as_memref().filter(|ty| self.side == Side::Host && ty.ranked && ty.layout.is_none())?;
        let view = self.lookup_view(r, memref);
        r.b.assert(view.is_unclipped() | view.element_count().cmp_eq(0), super::OUT_OF_BOUNDS);
        Some(view.base + view.offset * self.emit_element_stride(r.b, &ty.element))
    }

    fn lower_copy(&self, r: &Rewriter, source: Value, target: Value) {
        let (from, mut to, element) =
            (self.lookup_view(r, source), self.lookup_view(r, target), r.old[source].element());
        to.sizes.resize(from.sizes.len(), from.rank.const_like(1));
        let has_same_shape = from.rank.cmp_eq(to.rank)
            & all(r.b, from.sizes.iter().zip(&to.sizes).map(|(size, &other)| size.cmp_eq(other)));
        r.b.assert(has_same_shape, "the source and the target of the copy differ in shape");
        if let Some((source_offset, target_offset)) =
            self.find_contiguous_start(r, source).zip(self.find_contiguous_start(r, target))
        {
            r.b.emit(
                CopyBytes,
                &[
                    to.buffer,
                    target_offset,
                    from.buffer,
                    source_offset,
                    from.element_count() * self.emit_element_stride(r.b, element),
                ],
                &[],
                [],
            );
        } else {
            self.for_each_scalar(&from, element, |locate| {
                locate(&to).store(locate(&from).load(&self.layout.stored_type(element.scalar_type())))
            });
        }
    }

    fn lower_memset(&self, r: &Rewriter, op: &Op) {
        let memset = MemsetOp::new(op);
        let (target, element) = (memset.target(), r.old[memset.target()].element());
        let (view, value) =
            (self.lookup_view(r, target), self.to_storage_type(r.lookup_single(memset.value()), element));
        match self.find_contiguous_start(r, target) {
            Some(byte_offset) => {
                let count = view.element_count()
                    * (self.emit_element_stride(r.b, element) / self.emit_scalar_size(r.b, element));
                r.b.emit(Fill, &[view.buffer, byte_offset, count, value], &[], []);
            }
            None => self.for_each_scalar(&view, element, |locate| locate(&view).store(value)),
        }
    }

    /// A matrix is one access, which is checked against the view's whole extent. If its lines are rows of the memref,
    /// each must also end within its row.
    fn lower_matrix_access<'b>(&self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        let access = MmaAccessOp::new(op);
        let (b, memref, matrix) = (r.b, access.memref(), &r.old[access.matrix()]);
        let (element, lead_dimension) = (r.old[memref].element(), access.lead_dimension());
        if element.scalar_type().signless() != matrix.element().signless()
            || self.layout.stride(element) != element.bytes()
        {
            return Some(r.refuse(op, format!("{matrix} needs a memref of unpadded {}", matrix.element().signless())));
        }
        let (major_dim, scalars_per_element) = (usize::from(access.is_transposed()), element.element_count() as i64);
        let (line_count, line_length) = (
            matrix.shape()[major_dim],
            (matrix.shape()[1 - major_dim] + scalars_per_element - 1) / scalars_per_element,
        );
        let (view, indices) =
            (View { fits_buffer: b.bool(false), ..self.lookup_view(r, memref) }, r.lookup_all(access.indices()));
        let within_rows = match (&indices[..], &view.strides[..], view.limits.last()) {
            ([.., _, column], [.., stride, _], Some(&limit)) => {
                stride.cmp_ne(lead_dimension) | (*column + (line_length - 1)).cmp_ult(limit)
            }
            _ => b.bool(true),
        };
        let first = view.linearize(&indices);
        let last = first + index(b, lead_dimension * (line_count - 1) + line_length - 1);
        let in_bounds = view.contains(&indices, &[]) & within_rows & last.cmp_ult(view.extent());
        let in_bounds =
            self.locate_scalar(&view, element, last, index(b, scalars_per_element - 1), in_bounds).address.in_bounds;
        let address = self.locate_scalar(&view, element, first, index(b, 0), in_bounds).address;
        let mut attrs = attr::TRANSPOSE.flag_if(access.is_transposed());
        attrs.insert(attr::LEAD_DIMENSION.with(lead_dimension * scalars_per_element));
        Some(match op.kind {
            MmaLoad => b.emit(LoadMatrix, &address.operands(), std::slice::from_ref(matrix), attrs),
            _ => b.emit(
                StoreMatrix,
                &[&address.operands()[..], &[r.lookup_single(access.matrix())]].concat(),
                &[],
                attrs,
            ),
        })
    }

    pub(super) fn lower_access<'b>(&self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        match op.kind {
            MemRefLoad | LoadLane => return Some(self.load(&self.locate_accessed_element(r, op)).into_list()),
            MmaLoad | MmaStore => return self.lower_matrix_access(r, op),
            ChunkInBounds => {
                let check = MemRefAccessOp::new(op);
                let view = self.lookup_view(r, check.memref());
                return Some(view.contains(&r.lookup_all(check.indices()), op.require(attr::CHUNK)).into_list());
            }
            AtomicRmw => {
                let (atomic, element) = (AtomicRmwOp::new(op), self.locate_accessed_element(r, op));
                return Some(self.atomic(&element, atomic.atomic_kind(), r.lookup_single(atomic.value())).into_list());
            }
            GenericAtomicRmw => {
                return Some(
                    self.update(&self.locate_accessed_element(r, op), |old| r.block(op.block(0), &[old])[0])
                        .into_list(),
                );
            }
            MemRefStore | StoreLane => {
                let element = self.locate_accessed_element(r, op);
                let value = r.lookup_single(MemRefAccessOp::new(op).stored_value()?);
                element.address.store(self.to_storage_type(value, &element.ty));
            }
            Prefetch => {
                let Element { address, ty } = self.locate_accessed_element(r, op);
                r.b.emit(
                    PrefetchAddress,
                    &address.operands(),
                    &[],
                    [attr::ELEMENT_TYPE.with(self.layout.stored_type(&ty))],
                );
            }
            MemRefCopy | Memcpy => self.lower_copy(r, CopyOp::new(op).source(), CopyOp::new(op).target()),
            Memset => self.lower_memset(r, op),
            _ => return None,
        }
        Some(ValueRefs::new())
    }
}
