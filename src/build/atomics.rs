//! Atomic loads, stores and exchanges. MLIR expresses them as `memref.atomic_rmw`.

use super::combine::Combine;
use super::kinds::{Integer, Number};
use super::memory::{Mem, Position};
use super::tracer::emit;
use super::value::{Operand, Val};
use crate::ir::keywords::AtomicKind;
use crate::ir::{OpKind, attr};

impl<T: Integer, const N: usize> Mem<T, N> {
    /// Reads an element that other threads may update atomically at the same time. It counts as a write to the buffer.
    ///
    /// Like every atomic it is relaxed: it orders no other access, so a flag cannot publish data in another element.
    /// A block must not wait for another block without a bound, since that one may not run until this one ends.
    #[track_caller]
    pub fn atomic_load(self, position: impl Position<N>) -> Val<T> {
        self.atomic(Combine::Or, position, T::zeroed())
    }
}

impl<T: Number, const N: usize> Mem<T, N> {
    /// Writes an element that other threads may access atomically at the same time. It orders no other access.
    #[track_caller]
    pub fn atomic_store(self, position: impl Position<N>, value: impl Operand<T>) {
        self.atomic_exchange(position, value);
    }

    /// Atomically replaces an element, and returns its previous value. It orders no other access.
    #[track_caller]
    pub fn atomic_exchange(self, position: impl Position<N>, value: impl Operand<T>) -> Val<T> {
        let operands = self.list_access_operands(&[value.into_val().handle], position);
        Val::of(emit(OpKind::AtomicRmw, &operands, T::ty(), [attr::ATOMIC_KIND.with(AtomicKind::Assign)]))
    }
}
