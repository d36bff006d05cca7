//! Lowers the ops that allocate and free buffers.

use super::views::cast_view;
use super::{Input, LowerMemRefs};
use crate::ir::views::{AllocationOp, DeallocOp, ReallocOp};
use crate::ir::{DYNAMIC, MemRefType, Op, OpKind::*, Space, Symbol, Type, Value, ValueRef, ValueRefs, attr};
use crate::passes::Side;
use crate::passes::descriptor::{View, all, index};
use crate::passes::inputs::Variable;
use crate::passes::partition::Partition;
use crate::passes::rewriter::Rewriter;

impl LowerMemRefs {
    /// The sizes of `ty`, with the next of `dynamic` for each dynamic dimension.
    pub(super) fn lookup_sizes<'b>(&self, r: &Rewriter<'b>, ty: &MemRefType, dynamic: &[Value]) -> Vec<ValueRef<'b>> {
        let mut dynamic = dynamic.iter();
        ty.shape
            .iter()
            .map(|&size| {
                if size == DYNAMIC {
                    r.lookup_single(*dynamic.next().expect("counted by the verifier"))
                } else {
                    index(r.b, size)
                }
            })
            .collect()
    }

    /// The descriptor of an allocation without its buffer id. Its `bytes` is the size to allocate.
    fn plan_allocation<'b>(&self, r: &Rewriter<'b>, ty: &MemRefType, dynamic: &[Value]) -> View<'b> {
        let (b, element_bytes) = (r.b, self.emit_element_stride(r.b, &ty.element));
        let mut view = View::dense(b.i64(0), element_bytes, self.lookup_sizes(r, ty, dynamic));
        b.assert(all(b, view.sizes.iter().map(|size| size.cmp_ge(0))), "a memref's size is negative");
        let (_, fits) = view.sizes.iter().fold((element_bytes, b.bool(true)), |(bytes, fits), &size| {
            (bytes * size, fits & bytes.mul_high(size).cmp_eq(0) & (bytes * size).cmp_ge(0))
        });
        b.assert(fits, "the memref's size in bytes does not fit in an index");
        view.list_static_fields(ty).into_iter().for_each(|(field, constant)| *field = index(b, constant));
        view.fits_buffer = b.bool(ty.layout.is_none());
        view.bytes =
            element_bytes * if ty.layout.is_none() { view.element_count() } else { view.offset + view.extent() };
        view
    }

    /// Adds a buffer in workgroup or private memory, whose lifetime is that of the kernel.
    fn add_variable<'b>(
        &self,
        r: &Rewriter<'b>,
        is_shared: bool,
        partition: Partition,
        bytes: ValueRef<'b>,
    ) -> ValueRef<'b> {
        let Some(bytes) = bytes.as_constant() else {
            r.b.refuse("in a kernel, a buffer's size must be a constant");
            return r.b.i64(0);
        };
        let mut variables = self.variables.borrow_mut();
        variables.push(Variable { is_shared, bytes, partition, span: r.b.span.get() });
        self.get_input(r.b, Input::Variable(variables.len() - 1))
    }

    /// Allocates `view` for each group of `partition` in one workgroup buffer, and returns the slice at `slice_index`.
    fn allocate_slice<'b>(
        &self,
        r: &Rewriter<'b>,
        view: View<'b>,
        partition: Partition,
        slice_index: ValueRef<'b>,
    ) -> View<'b> {
        // Each slice is aligned for the widest access that fits in it.
        let alignment = view.bytes.as_constant().map_or(1, |bytes| bytes.clamp(4, 16).next_power_of_two() as i64);
        let slice_bytes = (view.bytes + (alignment - 1)) & -alignment;
        let base = slice_index * slice_bytes;
        View { buffer: self.add_variable(r, true, partition, slice_bytes), base, bytes: base + view.bytes, ..view }
    }

    fn allocate<'b>(&self, r: &Rewriter<'b>, op: &Op, ty: &MemRefType, dynamic: &[Value]) -> View<'b> {
        let view = self.plan_allocation(r, ty, dynamic);
        if self.side == Side::Device
            && let Some((partition, slice_index)) = Partition::decode_allocation(op)
            && partition != Partition::BLOCK
        {
            return self.allocate_slice(r, view, partition, r.lookup_single(slice_index));
        }
        let buffer = match self.side {
            Side::Host => r.b.emit(Allocate, &[view.bytes], &[Type::I64], attr::STACK.flag_if(op.kind == Alloca))[0],
            Side::Device => self.add_variable(
                r,
                op.get(attr::SPACE).or(ty.space()) == Some(Space::Workgroup),
                Partition::BLOCK,
                view.bytes,
            ),
        };
        View { buffer, ..view }
    }

    fn lower_global<'b>(&self, r: &Rewriter<'b>, symbol: Symbol, ty: &MemRefType) -> View<'b> {
        let view = self.plan_allocation(r, ty, &[]);
        let buffer = if self.side == Side::Host {
            r.b.emit(GlobalBuffer, &[], &[Type::I64], [attr::SYMBOL.with(symbol)])[0]
        } else {
            // A kernel's other globals have become its arguments.
            r.b.value_ref(*self.global_variables.borrow_mut().entry(symbol).or_insert_with(|| {
                self.add_variable(r, ty.space() == Some(Space::Workgroup), Partition::BLOCK, view.bytes).value
            }))
        };
        View { buffer, ..view }
    }

    pub(super) fn lower_allocation<'b>(&self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        let (b, is_host) = (r.b, self.side == Side::Host);
        match op.kind {
            Dealloc | GpuDealloc if is_host => {
                return Some(b.emit(Free, &r.lookup(DeallocOp::new(op).memref())[..1], &[], []));
            }
            Dealloc => return Some(ValueRefs::new()),
            AllocaScope => {
                let depth = is_host.then(|| b.emit(StackDepth, &[], &[Type::I64], []));
                let results = r.inline_region(op, 0);
                if let Some(depth) = depth {
                    b.emit(Unwind, &depth, &[], []);
                }
                return Some(results);
            }
            _ => {}
        }
        let ty = r.old[*op.results.first()?].as_memref()?;
        let view = match op.kind {
            Alloc | Alloca | GpuAlloc => self.allocate(r, op, ty, AllocationOp::new(op).dynamic_sizes()),
            GetGlobal => self.lower_global(r, op.get(attr::SYMBOL)?, ty),
            Realloc if is_host => {
                let realloc = ReallocOp::new(op);
                let (old, new) =
                    (self.lookup_view(r, realloc.source()), self.allocate(r, op, ty, realloc.dynamic_sizes()));
                b.emit(
                    CopyBytes,
                    &[new.buffer, new.base, old.buffer, old.base, old.bytes.min_unsigned(new.bytes)],
                    &[],
                    [],
                );
                b.emit(Free, &[old.buffer], &[], []);
                new
            }
            DynamicShared if !is_host => {
                let bytes = self.get_input(b, Input::DynamicSharedBytes);
                View::dense(self.get_input(b, Input::DynamicShared), bytes, vec![bytes])
            }
            _ => return None,
        };
        Some(cast_view(view, ty).parts().into())
    }
}
