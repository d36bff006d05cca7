//! Gives each invocation four adjacent threads if these together store whole words of narrow elements.
//!
//! A store to a part of a word takes two atomics. `coarsen` applies the layout, and `vectorize-adjacent-threads` then
//! merges the stores.

use crate::analysis::linear::LinearForms;
use crate::analysis::ranges::Ranges;
use crate::diagnostic::Result;
use crate::ir::table::Class;
use crate::ir::views::AccessOp;
use crate::ir::{Body, Op, OpKind, Value, Values};
use crate::shader::builtin::is_thread_id;
use crate::shader::{BufferLocation, Context, buffer_of};

const COARSENING_FACTOR: u32 = 4;
/// The invocations must still fill whole hardware subgroups.
const INVOCATION_MULTIPLE: u32 = 32;
/// A larger body is not replicated.
const MAX_BODY_VALUES: usize = 256;

pub fn run(body: Body, context: &mut Context) -> Result<Body> {
    let layout = &context.layout;
    // Threads do not share a loop whose bounds differ, so their accesses in it would not be merged.
    let is_loop_or_collective =
        |op: &Op| matches!(op.kind, OpKind::For | OpKind::While) || op.kind.class() == Class::Collective;
    if layout.group_size().is_none()
        && layout.invocations.is_multiple_of(COARSENING_FACTOR * INVOCATION_MULTIPLE)
        && body.values.len() <= MAX_BODY_VALUES
        && body.block.any(&|op| is_partial_word_store(&body.values, op, context))
        && !body.block.any(&is_loop_or_collective)
        && has_adjacent_stores(&body, context)
    {
        context.layout.invocations /= COARSENING_FACTOR;
        context.layout.coarsening_factor = COARSENING_FACTOR;
        context.layout.has_adjacent_threads = true;
    }
    Ok(body)
}

/// Whether `op` stores one element that the target cannot store without atomics.
pub fn is_partial_word_store(values: &Values, op: &Op, context: &Context) -> bool {
    let Some(access) = AccessOp::try_new(op).filter(|_| op.kind == OpKind::Store) else { return false };
    access.element_count() == 1
        && values[access.accessed_value()].bytes() < Some(if context.target.i16 { 2 } else { 4 })
        && !matches!(context.get_location(buffer_of(values, op)), BufferLocation::Private { .. })
}

/// Whether the index of such a store is the thread id plus a multiple of the coarsening factor.
fn has_adjacent_stores(body: &Body, context: &Context) -> bool {
    let (forms, ranges) = (LinearForms::new(body), Ranges::new(body, &|_| None));
    let thread_id = body.block.ops.iter().find(|op| is_thread_id(op)).map(Op::result);
    let is_unaligned = |&(value, coefficient): &(Value, i32)| {
        ranges.of(value).zeros + coefficient.trailing_zeros() < COARSENING_FACTOR.ilog2()
    };
    let is_adjacent = |store: &Op| {
        let form = forms.of(AccessOp::new(store).index());
        let unaligned_terms = form.terms.into_iter().filter(is_unaligned);
        form.constant % COARSENING_FACTOR as i32 == 0 && unaligned_terms.eq(thread_id.map(|id| (id, 1)))
    };
    thread_id.is_some() && body.block.any(&|op| is_partial_word_store(&body.values, op, context) && is_adjacent(op))
}
