//! Lowers bounds checks, assertions and printf to writes to the status buffer, which [`StatusLayout`] describes.
//!
//! A shader cannot trap, so a thread records its first fault, skips the access, and reports the fault when it ends.
//! Within a workgroup, the fault after the fewest barriers takes priority, and then the lowest fault number.

use std::cell::{Cell, RefCell};

use indexmap::IndexSet;
use rustc_hash::FxHashSet;

use super::block_max;
use crate::abi::{FaultSite, StatusLayout};
use crate::diagnostic::Result;
use crate::diagnostic::limits::PRINT_BYTES;
use crate::ir::keywords::AtomicKind;
use crate::ir::printf::Format;
use crate::ir::views::{AccessOp, AssertOp, WhileOp};
use crate::ir::{Block, Body, Builder, Op, OpKind, Type, Value, ValueRef, ValueRefs, Values, attr};
use crate::passes::address::Address;
use crate::passes::rewriter::{Pass, Rewriter};
use crate::passes::{OUT_OF_BOUNDS, PRINT_IDS};
use crate::shader::uniformity::is_loop_with_barrier;
use crate::shader::words::words;
use crate::shader::{BufferLocation, Context, opaque_zero};

const TRUNCATED_LOOP_MESSAGE: &str =
    "the driver ended a loop early: this version of llvmpipe stops a thread's loops after 65,535 iterations in all";

/// The format and the argument types of each print number.
pub type Prints = Vec<(Format, Vec<Type>)>;

struct LowerFaults<'a> {
    context: &'a Context<'a>,
    /// The private word that contains the complement of this thread's first fault number, or 0.
    first_fault_buffer: usize,
    /// The private word that counts the barriers in loops that this thread has passed before its first fault.
    barrier_count_buffer: Option<usize>,
    /// By fault number.
    sites: RefCell<IndexSet<FaultSite>>,
    /// Whether a check has been emitted so far.
    has_checks: Cell<bool>,
    prints: RefCell<Prints>,
    is_in_loop: Cell<bool>,
    /// The accesses whose check an earlier access has already made.
    repeated_checks: FxHashSet<*const Op>,
}

/// `reserved_site`, if any, gets fault number 0, for a later pass to report.
pub fn run(body: &Body, context: &Context, reserved_site: Option<FaultSite>) -> Result<(Body, Vec<FaultSite>, Prints)> {
    let add_private_word = |name| context.add_named_buffer(name, BufferLocation::Private { bytes: 4 });
    let mut repeated_checks = FxHashSet::default();
    find_repeated_checks(&body.block, &mut IndexSet::new(), &mut repeated_checks);
    let pass = LowerFaults {
        context,
        first_fault_buffer: add_private_word("first_fault"),
        barrier_count_buffer: needs_barrier_count(body, context).then(|| add_private_word("barrier_count")),
        sites: RefCell::new(reserved_site.into_iter().collect()),
        has_checks: Cell::new(false),
        prints: RefCell::default(),
        is_in_loop: Cell::new(false),
        repeated_checks,
    };
    let b = Builder::replacing(body);
    let r = Rewriter::new(&b, &body.values, &pass);
    r.block(&body.block, &r.parameters(&body.block.args));
    // Later passes add loops of their own.
    pass.detect_truncated_loops(&b);
    if pass.has_checks.get() {
        pass.report_first_fault(&b);
    }
    Ok((b.finish(&[])?, pass.sites.take().into_iter().collect(), pass.prints.take()))
}

pub fn can_fault(values: &Values, op: &Op) -> bool {
    op.kind == OpKind::Assert
        || AccessOp::try_new(op).is_some_and(|access| values.constant(access.in_bounds()) != Some(1))
}

/// `checked` contains the conditions of the accesses that always precede `block`.
fn find_repeated_checks(block: &Block, checked: &mut IndexSet<Value>, repeated: &mut FxHashSet<*const Op>) {
    let outer_count = checked.len();
    for op in block.body() {
        if AccessOp::try_new(op).is_some_and(|access| !checked.insert(access.in_bounds())) {
            repeated.insert(op);
        }
        op.blocks().for_each(|inner| find_repeated_checks(inner, checked, repeated));
    }
    checked.truncate(outer_count);
}

/// Fault numbers follow the order of execution except in loops. There, one thread's fault can make another thread
/// fault after a barrier, at an earlier line.
fn needs_barrier_count(body: &Body, context: &Context) -> bool {
    // Overlaying the kernel's workgroup memory for this would slow down launches that have no fault.
    context.spare_workgroup_bytes() >= block_max::SCRATCH_BYTES
        && body.block.any(&|op| is_loop_with_barrier(op) && op.any(&|op| can_fault(&body.values, op)))
}

/// `fault` is the complement of the fault's number.
pub fn report_fault(fault: ValueRef) {
    // For an address that it knows to be uniform, a driver adds a subgroup reduction, which only enlarges the shader.
    let zero = !fault >> 31;
    get_status_word(zero + StatusLayout::FAULT_WORD as i64).atomic(AtomicKind::MaxU, fault);
}

fn get_status_word(index: ValueRef<'_>) -> Address<'_> {
    Address::in_buffer(Context::STATUS, index)
}

fn get_private_word(b: &Builder, buffer: usize) -> Address<'_> {
    Address::in_buffer(buffer, b.i32(0))
}

impl LowerFaults<'_> {
    fn load_first_fault<'b>(&self, b: &'b Builder) -> ValueRef<'b> {
        get_private_word(b, self.first_fault_buffer).load(&Type::I32)
    }

    fn count_barrier(&self, b: &Builder) {
        if let Some(buffer) = self.barrier_count_buffer {
            let count = get_private_word(b, buffer);
            let has_no_fault = self.load_first_fault(b).cmp_eq(0);
            count.store(count.load(&Type::I32) + has_no_fault.zext(&Type::I32));
        }
    }

    fn report_first_fault(&self, b: &Builder) {
        let fault = self.load_first_fault(b);
        let has_fault = fault.cmp_ne(0);
        let is_earliest = self.barrier_count_buffer.map_or(b.bool(true), |buffer| {
            let priority = has_fault.select(!get_private_word(b, buffer).load(&Type::I32), 0);
            priority.cmp_eq(b.emit(OpKind::BlockMax, &[priority], &[Type::I32], [])[0])
        });
        let has_one_site = self.sites.borrow().len() == 1;
        b.when(has_fault & is_earliest, || {
            if has_one_site {
                // Every thread that reports it stores the same value.
                get_status_word(b.i32(StatusLayout::FAULT_WORD as i64)).store(b.i32(!0));
            } else {
                report_fault(fault);
            }
        });
    }

    /// Records a fault with `message` if `condition` is false and the thread has no earlier fault.
    fn emit_check(&self, condition: ValueRef, message: &str) {
        if condition.as_constant() == Some(1) {
            return;
        }
        let b = condition.b;
        self.has_checks.set(true);
        let (number, _) =
            self.sites.borrow_mut().insert_full(FaultSite { span: b.span.get(), message: message.into() });
        let earlier_fault = self.load_first_fault(b);
        let first_fault = earlier_fault.replace_if(earlier_fault.cmp_eq(0) & !condition, !(number as i64));
        get_private_word(b, self.first_fault_buffer).store(first_fault);
    }

    /// After such a driver's iteration limit, every loop runs once. This emits a loop that has more iterations than a
    /// compiler would peel, and checks its result.
    fn detect_truncated_loops(&self, b: &Builder) {
        const ITERATION_COUNT: u32 = 8;
        if self.context.target.quirks().truncates_long_loops {
            let iteration_count = opaque_zero(b) + i64::from(ITERATION_COUNT);
            let results = b.do_while(&[b.i32(0), b.i32(0)], |state| {
                let (next_index, checksum) = (state[0] + 1, state[1]);
                (next_index.cmp_ult(iteration_count), [next_index, checksum * 3 + 1][..].into())
            });
            self.emit_check(results[1].cmp_eq((3i64.pow(ITERATION_COUNT) - 1) / 2), TRUNCATED_LOOP_MESSAGE);
        }
    }

    /// An access that is out of bounds is skipped, and its results are zero.
    fn guard_access<'b>(&self, r: &Rewriter<'b>, access: AccessOp) -> ValueRefs<'b> {
        let (b, address, types) = (r.b, Address::of(r, &access), r.part_types(&access.results));
        if !self.repeated_checks.contains(&std::ptr::from_ref::<Op>(&access)) {
            self.emit_check(address.in_bounds, OUT_OF_BOUNDS);
        }
        if access.kind == OpKind::Load {
            // `legalize-memory-access` guards it without a branch.
            return address.copy_access(r, &access);
        }
        b.if_else(
            address.in_bounds,
            || Address { in_bounds: b.bool(true), ..address }.copy_access(r, &access),
            || types.iter().map(|ty| b.number(ty, 0)).collect(),
        )
    }

    fn lower_printf(&self, r: &Rewriter, op: &Op) {
        let (b, operands) = (r.b, r.lookup_all(&op.operands));
        let (ids, values) = operands.split_at(PRINT_IDS);
        let types: Vec<Type> = values.iter().map(|value| value.ty()).collect();
        let format = Format::new(op.require(attr::FORMAT), &types).expect("lower-memrefs has checked the format");
        let mut record = vec![b.i32(self.prints.borrow().len() as i64)];
        self.prints.borrow_mut().push((format, types));
        record.extend(ids.iter().map(|id| id.zext(&Type::I32)));
        record.extend(values.iter().copied().flat_map(words));
        self.append_record(b, &record);
    }

    fn append_record<'b>(&self, b: &'b Builder, record: &[ValueRef<'b>]) {
        let cursor = get_status_word(b.i32(StatusLayout::PRINT_CURSOR_WORD as i64));
        let capacity = (PRINT_BYTES / 4) as i64;
        // The cursor stops once it exceeds the capacity, so that it cannot wrap around.
        let has_capacity = !cursor.load(&Type::I32).cmp_ugt(capacity);
        // After a fault, a thread's values may depend on the zeros that skipped loads have returned.
        b.when(has_capacity & self.load_first_fault(b).cmp_eq(0), || {
            let start = cursor.atomic(AtomicKind::AddI, b.i32(record.len() as i64));
            let fits = !(start + record.len() as i64).cmp_ugt(capacity);
            self.emit_check(fits, &format!("the launch printed more than the limit of {PRINT_BYTES} bytes of values"));
            b.when(fits, || {
                for (offset, &word) in (StatusLayout::HEADER_WORD_COUNT as i64..).zip(record) {
                    get_status_word(start + offset).store(word);
                }
            });
        });
    }

    fn lower_loop<'b>(&self, r: &Rewriter<'b>, op: &Op) -> ValueRefs<'b> {
        let may_follow_fault = |op: &WhileOp| self.has_checks.get() || op.any(&|op| can_fault(r.old, op));
        let was_in_loop = self.is_in_loop.replace(true);
        let results = match WhileOp::try_new(op).filter(may_follow_fault) {
            Some(while_op) => self.exit_loop_after_fault(r, while_op),
            None => r.copy(op),
        };
        self.is_in_loop.set(was_in_loop);
        if !was_in_loop {
            self.detect_truncated_loops(r.b);
        }
        results
    }

    /// A loop might never end on the zeros that skipped loads return, so a thread that has a fault exits it.
    fn exit_loop_after_fault<'b>(&self, r: &Rewriter<'b>, op: WhileOp) -> ValueRefs<'b> {
        let before = |args: &[ValueRef]| {
            let mut forwarded = r.block(op.before(), args);
            (forwarded.remove(0) & self.load_first_fault(r.b).cmp_eq(0), forwarded)
        };
        r.b.while_loop(&r.lookup_all(op.inits()), before, |args| r.block(op.after(), args))
    }
}

impl Pass for LowerFaults<'_> {
    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        match op.kind {
            OpKind::Assert => {
                let assertion = AssertOp::new(op);
                self.emit_check(r.lookup_single(assertion.condition()), assertion.message());
                Some(ValueRefs::new())
            }
            OpKind::Printf => {
                self.lower_printf(r, op);
                Some(ValueRefs::new())
            }
            // Later passes must see the value that the shader computes with.
            OpKind::Poison => Some(r.b.number(&r.old[op.result()], 0).into_list()),
            OpKind::Barrier if self.is_in_loop.get() => {
                self.count_barrier(r.b);
                None
            }
            OpKind::For | OpKind::While => Some(self.lower_loop(r, op)),
            _ => Some(self.guard_access(r, AccessOp::try_new(op)?)),
        }
    }
}
