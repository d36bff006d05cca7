//! Emulates 64-bit atomics with a spin lock and 32-bit atomics.
//!
//! The lanes of a subgroup may run in lockstep, so a thread acquires and releases its lock in one iteration of the
//! retry loop. WGSL's atomics are relaxed and it has no fences, so data dependencies order the accesses.

use std::cell::OnceCell;

use crate::abi::StatusLayout;
use crate::ir::keywords::AtomicKind;
use crate::ir::{Type, ValueRef, ValueRefs};
use crate::passes::address::Address;
use crate::shader::buffers::MAX_WORKGROUP_BUFFERS;
use crate::shader::words::low_and_high;
use crate::shader::{BufferLocation, Builtin, Context, opaque_zero};

const WORKGROUP_LOCK_COUNT: i64 = 32;
/// A prime that spreads buffers and workgroups over the locks.
const HASH_FACTOR: i64 = 97;
/// The exponent in the high word of an `f64`.
const EXPONENT_MASK: i64 = 0x7ff0_0000;

/// Assigns a lock to each 64-bit element.
pub struct Locks<'a> {
    context: &'a Context<'a>,
    /// The locks for workgroup memory; `None` if they exceed its limits.
    workgroup_buffer: OnceCell<Option<usize>>,
}

/// A 64-bit element and its lock.
#[derive(Clone, Copy)]
pub struct LockedElement<'b> {
    low: Address<'b>,
    high: Address<'b>,
    lock: Address<'b>,
}

impl<'a> Locks<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        Self { context, workgroup_buffer: OnceCell::new() }
    }

    pub fn get_element<'b>(&self, buffer: usize, address: Address<'b>) -> LockedElement<'b> {
        let [low, high] = [0, 1].map(|word| Address { index: address.index * 2 + word, ..address });
        let element_index = (address.base.zext(&Type::I32) >> 3) + address.index.zext(&Type::I32);
        LockedElement { low, high, lock: self.get_lock(buffer, element_index) }
    }

    fn get_lock<'b>(&self, buffer: usize, element_index: ValueRef<'b>) -> Address<'b> {
        let mut hash = element_index + buffer as i64 * HASH_FACTOR;
        if matches!(self.context.get_location(buffer), BufferLocation::Workgroup { .. }) {
            if let Some(locks) = *self.workgroup_buffer.get_or_init(|| self.allocate_workgroup_locks()) {
                return Address::in_buffer(locks, hash % WORKGROUP_LOCK_COUNT);
            }
            hash = (0..3).fold(hash, |hash, dim| hash * HASH_FACTOR + Builtin::Workgroup(dim).read(hash.b));
        }
        Address::in_buffer(
            Context::STATUS,
            hash % StatusLayout::LOCK_WORDS.len() as i64 + StatusLayout::LOCK_WORDS.start as i64,
        )
    }

    fn allocate_workgroup_locks(&self) -> Option<usize> {
        let bytes = WORKGROUP_LOCK_COUNT as u64 * 4;
        let fits = bytes <= self.context.spare_workgroup_bytes()
            && self.context.count_workgroup_buffers() < MAX_WORKGROUP_BUFFERS;
        fits.then(|| self.context.add_named_buffer("locks", BufferLocation::Workgroup { bytes }))
    }
}

/// A zero that is available only after `value` is.
fn derive_zero(value: ValueRef<'_>) -> ValueRef<'_> {
    value & opaque_zero(value.b)
}

/// The same address, whose access must wait for `value`.
fn order_after<'b>(address: Address<'b>, value: ValueRef<'b>) -> Address<'b> {
    Address { index: address.index + derive_zero(value).zext(&address.index.ty()), ..address }
}

fn join_words<'b>(low: ValueRef<'b>, high: ValueRef<'b>) -> ValueRef<'b> {
    low.zext(&Type::I64) | (high.zext(&Type::I64) << 32)
}

impl<'b> LockedElement<'b> {
    /// Replaces the element with `combine` of its value, and returns the old value.
    pub fn update(self, ty: &Type, combine: impl Fn(ValueRef<'b>) -> ValueRef<'b>) -> ValueRef<'b> {
        self.update_if(ty, || self.lock.index.b.bool(true), combine)
    }

    /// A minimum or maximum whose result is unused, in a buffer that has no other kind of atomic. It takes the lock
    /// only if it would change the element.
    ///
    /// The unlocked read may be torn. Its low word is then newer than its high word, and belongs to a value that is
    /// more extreme than any with that high word, so skipping the update is still correct.
    pub fn update_monotonic(self, ty: &Type, combine: impl Fn(ValueRef<'b>) -> ValueRef<'b>) {
        let may_change = || {
            let bits = self.load_unlocked();
            let changes = combine(bits.bitcast(ty)).to_bits().cmp_ne(bits);
            // A torn read can turn an infinity into a NaN.
            let [_, high] = low_and_high(bits);
            if ty.is_float() { changes | (high & EXPONENT_MASK).cmp_eq(EXPONENT_MASK) } else { changes }
        };
        self.update_if(ty, may_change, &combine);
    }

    /// A weak compare-exchange, which fails if the lock is taken. Returns the value for the next attempt, which is
    /// the old value on success, and whether it succeeded.
    pub fn compare_exchange(self, value: ValueRef<'b>, expected: ValueRef<'b>) -> ValueRefs<'b> {
        let b = value.b;
        let is_acquired = self.try_lock().cmp_eq(0);
        let exchange = || {
            let old = self.update_and_unlock(|old| old.cmp_eq(expected).select(value, old));
            old.cmp_eq(expected).zext(&Type::I32).into_list()
        };
        // The caller's loop exits on this, so it is opaque for the same reason as in `update_if`.
        let is_stored = b.if_else(is_acquired, exchange, || b.i32(0).into_list())[0].cmp_ne(opaque_zero(b));
        [is_stored.select(expected, self.load_unlocked()), is_stored][..].into()
    }

    fn update_if(
        self,
        ty: &Type,
        is_needed: impl Fn() -> ValueRef<'b>,
        combine: impl Fn(ValueRef<'b>) -> ValueRef<'b>,
    ) -> ValueRef<'b> {
        let b = self.lock.index.b;
        let results = b.do_while(&[b.i64(0)], |_| {
            let is_needed = is_needed();
            let lock_state = b.if_else(is_needed, || self.try_lock().into_list(), || b.i32(0).into_list())[0];
            let update = || self.update_and_unlock(|old| combine(old.bitcast(ty)).to_bits()).into_list();
            let old = b.if_else(is_needed & lock_state.cmp_eq(0), update, || b.i64(0).into_list());
            // If a driver could derive the exit from the branch above, it could move the critical section behind the
            // loop, where the lock's owner would wait for the lanes that spin.
            (lock_state.cmp_ne(opaque_zero(b)), old)
        });
        results[0].bitcast(ty)
    }

    /// Returns 0 if it acquired the lock.
    fn try_lock(self) -> ValueRef<'b> {
        self.lock.atomic(AtomicKind::OrI, self.lock.index.const_like(1))
    }

    /// Reads the high word before the low word, the reverse of the order in which they are written.
    fn load_unlocked(self) -> ValueRef<'b> {
        let high = self.high.load(&Type::I32);
        join_words(order_after(self.low, high).load(&Type::I32), high)
    }

    /// The critical section. Returns the old bits.
    fn update_and_unlock(self, compute_bits: impl FnOnce(ValueRef<'b>) -> ValueRef<'b>) -> ValueRef<'b> {
        // Unlike a load, a read-modify-write cannot return a stale value or run ahead of the branch.
        let [old_low, old_high] = [self.low, self.high].map(|word| word.atomic(AtomicKind::OrI, word.index.b.i32(0)));
        let old = join_words(old_low, old_high);
        let [low, high] = low_and_high(compute_bits(old));
        let replaced_low = self.low.atomic(AtomicKind::Assign, low);
        let replaced_high = self.high.atomic(AtomicKind::Assign, high | derive_zero(replaced_low));
        self.lock.atomic(AtomicKind::Assign, derive_zero(replaced_high));
        old
    }
}
