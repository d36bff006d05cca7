//! Emulates the atomics that the target lacks, with a compare-exchange loop or a lock.

use super::locks::Locks;
use super::memory_access::Alignment;
use crate::diagnostic::Result;
use crate::ir::keywords::AtomicKind;
use crate::ir::views::{AccessOp, AtomicOp, CompareExchangeOp};
use crate::ir::{Block, Body, Op, OpKind, Type, ValueRef, ValueRefs, Values, attr};
use crate::passes::address::Address;
use crate::passes::rewriter::{self, Pass, Rewriter};
use crate::shader::words::low_and_high;
use crate::shader::{BufferLocation, Context, accesses_by_buffer, buffer_of, element_of};

/// What is true of all accesses to one buffer.
struct Usage {
    /// They are aligned accesses to `f32`, and each atomic is an addition.
    only_adds_f32: bool,
    /// They are aligned and 64 bits wide.
    is_64_bit: bool,
    /// Each atomic is an integer addition whose result is unused.
    only_accumulates: bool,
    /// No atomic is an unsigned minimum or maximum.
    allows_signed: bool,
    /// All atomics have the same [`AtomicKind`].
    has_one_kind: bool,
}

#[derive(PartialEq, Eq)]
enum Lowering {
    Native,
    /// A plain load and store, for memory that no other thread can access.
    NonAtomic,
    /// A 64-bit addition as one atomic addition for each word.
    WordAdditions,
    CompareExchangeLoop,
    Lock,
}

struct EmulateAtomics<'a> {
    context: &'a Context<'a>,
    /// By buffer.
    usages: Vec<Usage>,
    /// By value.
    is_used: Vec<bool>,
    locks: Locks<'a>,
}

pub fn run(mut body: Body, context: &Context) -> Result<Body> {
    if !body.block.any(&is_atomic) {
        return Ok(body);
    }
    // SPIR-V has an atomic load. naga's HLSL has a plain one in its stead, which may read a stale cache line forever.
    if context.key.has_no_contraction {
        mark_atomic_loads(&mut body.block, &body.values);
    }
    let (is_used, alignment) = (body.used_values(), Alignment::new(&body));
    let accesses = accesses_by_buffer(&body, context.buffers.borrow().len());
    let usages = accesses.iter().map(|accesses| Usage::new(&body, accesses, &alignment, &is_used)).collect();
    let pass = EmulateAtomics { context, usages, is_used, locks: Locks::new(context) };
    if body.block.any(&|op| pass.choose_lowering(&body.values, op) != Lowering::Native) {
        rewriter::run(&pass, &body)
    } else {
        Ok(body)
    }
}

fn is_atomic(op: &Op) -> bool {
    matches!(op.kind, OpKind::Atomic | OpKind::CompareExchange)
}

/// Marks each `ori` of zero, which is how MLIR expresses an atomic load.
fn mark_atomic_loads(block: &mut Block, values: &Values) {
    let is_load = |op: AtomicOp| op.atomic_kind() == AtomicKind::OrI && values.constant(op.value()) == Some(0);
    for op in &mut block.ops {
        if AtomicOp::try_new(op).is_some_and(is_load) {
            op.attrs.insert(attr::READ_ONLY.flag());
        }
        op.blocks_mut().for_each(|inner| mark_atomic_loads(inner, values));
    }
}

fn is_min_or_max(kind: AtomicKind) -> bool {
    use AtomicKind::*;
    matches!(kind, MinS | MaxS | MinU | MaxU | MinimumF | MaximumF | MinNumF | MaxNumF)
}

impl Usage {
    fn new(body: &Body, accesses: &[&Op], alignment: &Alignment, is_used: &[bool]) -> Self {
        let atomics = || accesses.iter().filter(|op| is_atomic(op));
        let kinds = || atomics().map(|op| AccessOp::new(op).atomic_kind());
        let all_have_kind = |expected: AtomicKind| kinds().all(|kind| kind == Some(expected));
        let is_aligned = accesses.iter().all(|op| alignment.is_aligned(op));
        let types = || accesses.iter().map(|op| element_of(body, op));
        Self {
            only_adds_f32: is_aligned && types().all(|ty| *ty == Type::F32) && all_have_kind(AtomicKind::AddF),
            is_64_bit: is_aligned && types().all(|ty| ty.bits() == Some(64)),
            only_accumulates: all_have_kind(AtomicKind::AddI) && atomics().all(|op| !is_used[op.result().index()]),
            allows_signed: !kinds().any(|kind| matches!(kind, Some(AtomicKind::MinU | AtomicKind::MaxU))),
            has_one_kind: kinds().next().flatten().is_some_and(all_have_kind),
        }
    }
}

/// The final sum is correct if each word is added separately, with the carry of the low word.
fn add_by_words<'b>(address: Address<'b>, value: ValueRef<'b>) {
    let [low_address, high_address] = [0, 1].map(|word| Address { index: address.index * 2 + word, ..address });
    let [low, high] = low_and_high(value);
    let carry = (low_address.atomic(AtomicKind::AddI, low) + low).cmp_ult(low);
    high_address.atomic(AtomicKind::AddI, high + carry.zext(&Type::I32));
}

impl EmulateAtomics<'_> {
    fn choose_lowering(&self, values: &Values, op: &Op) -> Lowering {
        if !is_atomic(op) {
            return Lowering::Native;
        }
        let (target, buffer, ty) = (self.context.target, buffer_of(values, op), &values[op.result()]);
        let (location, usage) = (self.context.get_location(buffer), &self.usages[buffer]);
        if matches!(location, BufferLocation::Private { .. }) {
            return Lowering::NonAtomic;
        }
        if ty.bits() == Some(64) && !(target.i64_atomics && usage.is_64_bit) {
            return if *ty == Type::I64 && usage.only_accumulates { Lowering::WordAdditions } else { Lowering::Lock };
        }
        let is_native = match (AccessOp::new(op).atomic_kind(), ty) {
            (None, _) => true,
            (Some(AtomicKind::MulI), _) => false,
            // A buffer is declared either signed or unsigned.
            (Some(AtomicKind::MinS | AtomicKind::MaxS), _) if !usage.allows_signed => false,
            (_, &Type::I32 | &Type::I64) => true,
            _ => target.f32_atomics && matches!(location, BufferLocation::Storage(_)) && usage.only_adds_f32,
        };
        if is_native { Lowering::Native } else { Lowering::CompareExchangeLoop }
    }
}

impl Pass for EmulateAtomics<'_> {
    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        let access = AccessOp::try_new(op).filter(|_| is_atomic(op))?;
        let (address, value, kind) =
            (Address::of(r, op), r.lookup_single(access.accessed_value()), access.atomic_kind());
        let (ty, buffer) = (value.ty(), buffer_of(r.old, op));
        let combine = |old| kind.and_then(AtomicKind::op).map_or(value, |op| r.b.scalar(op, &[old, value], ty.clone()));
        Some(match self.choose_lowering(r.old, op) {
            Lowering::Native => return None,
            Lowering::NonAtomic => {
                // With no other thread, a compare-exchange never fails.
                let old = address.load(&ty);
                address.store(combine(old));
                [old, r.b.bool(true)][..op.results.len()].into()
            }
            Lowering::WordAdditions => {
                add_by_words(address, value);
                r.poison(&op.results)
            }
            Lowering::CompareExchangeLoop => address.update(&ty, combine).into_list(),
            Lowering::Lock => {
                let element = self.locks.get_element(buffer, address);
                let is_monotonic = kind.is_some_and(is_min_or_max) && self.usages[buffer].has_one_kind;
                if let Some(exchange) = CompareExchangeOp::try_new(op) {
                    element.compare_exchange(value, r.lookup_single(exchange.expected()))
                } else if is_monotonic && !self.is_used[op.result().index()] {
                    element.update_monotonic(&ty, combine);
                    r.poison(&op.results)
                } else {
                    element.update(&ty, combine).into_list()
                }
            }
        })
    }
}
