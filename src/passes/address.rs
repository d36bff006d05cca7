//! Builds core accesses from their four address operands.

use super::rewriter::Rewriter;
use crate::ir::keywords::AtomicKind;
use crate::ir::views::AddressedOp;
use crate::ir::{Op, OpKind, Type, ValueRef, ValueRefs, attr};

/// Element `index` of an array that starts `base` bytes into a buffer.
#[derive(Clone, Copy)]
pub struct Address<'b> {
    pub buffer: ValueRef<'b>,
    pub base: ValueRef<'b>,
    pub index: ValueRef<'b>,
    /// Whether the access is in bounds.
    pub in_bounds: ValueRef<'b>,
}

impl<'b> Address<'b> {
    pub fn of(r: &Rewriter<'b>, op: &Op) -> Self {
        let [buffer, base, index, in_bounds] = AddressedOp::new(op).address().map(|operand| r.lookup_single(operand));
        Self { buffer, base, index, in_bounds }
    }

    /// Element `index` of the buffer with id `buffer`. The caller guarantees that it is in bounds.
    pub fn in_buffer(buffer: usize, index: ValueRef<'b>) -> Self {
        Self { buffer: index.b.i64(buffer as i64), base: index.const_like(0), index, in_bounds: index.b.bool(true) }
    }

    /// This address, or the buffer's first element if it is out of bounds. A device buffer has at least one element.
    pub fn clamp_to_first_element(self) -> Self {
        let [base, index] = [self.base, self.index].map(|part| self.in_bounds.select(part, 0));
        Self { base, index, in_bounds: self.in_bounds.b.bool(true), ..self }
    }

    pub fn operands(self) -> [ValueRef<'b>; 4] {
        [self.buffer, self.base, self.index, self.in_bounds]
    }

    /// Copies `op`, an access or a prefetch, with this address in place of its own.
    pub fn copy_access(self, r: &Rewriter<'b>, op: &Op) -> ValueRefs<'b> {
        let data_operands = r.lookup_all(AddressedOp::new(op).data_operands());
        r.copy_with_operands(op, self.operands().into_iter().chain(data_operands).collect())
    }

    pub fn load(self, ty: &Type) -> ValueRef<'b> {
        self.index.b.emit(OpKind::Load, &self.operands(), std::slice::from_ref(ty), [])[0]
    }

    pub fn store(self, value: ValueRef<'b>) {
        value.b.emit(OpKind::Store, &[&self.operands()[..], &[value]].concat(), &[], []);
    }

    pub fn atomic(self, kind: AtomicKind, value: ValueRef<'b>) -> ValueRef<'b> {
        let operands = [&self.operands()[..], &[value]].concat();
        value.b.emit(OpKind::Atomic, &operands, &[value.ty()], [attr::ATOMIC_KIND.with(kind)])[0]
    }

    /// Returns the old value, and whether `value` was stored.
    pub fn compare_exchange(self, value: ValueRef<'b>, expected: ValueRef<'b>) -> (ValueRef<'b>, ValueRef<'b>) {
        let results = value.b.emit(
            OpKind::CompareExchange,
            &[&self.operands()[..], &[value, expected]].concat(),
            &[value.ty(), Type::I1],
            [],
        );
        (results[0], results[1])
    }

    /// Atomically replaces the element with `compute_new(old)` in a compare-exchange loop, and returns `old`.
    pub fn update(self, ty: &Type, compute_new: impl FnOnce(ValueRef<'b>) -> ValueRef<'b>) -> ValueRef<'b> {
        let bits_type = Type::int(ty.bits().expect("a number"));
        let initial = self.index.b.emit(OpKind::Load, &self.operands(), &[bits_type], [attr::ATOMIC.flag()])[0];
        let results = initial.b.do_while(&[initial], |expected| {
            let (old, stored) = self.compare_exchange(compute_new(expected[0].bitcast(ty)).to_bits(), expected[0]);
            (!stored & self.in_bounds, old.into_list())
        });
        results[0].bitcast(ty)
    }
}
