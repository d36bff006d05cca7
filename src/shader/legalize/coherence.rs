//! Finds the storage buffers whose accesses a barrier must order.
//!
//! Such a buffer is written, and is accessed on both sides of a barrier. Only these are declared coherent, and a
//! shader without any needs no storage fence.

use crate::diagnostic::Result;
use crate::ir::views::AccessOp;
use crate::ir::{Block, Body, Op, OpKind, Space, attr};
use crate::shader::{BufferLocation, Context, buffer_of};

#[derive(Clone, Copy, Default)]
struct Usage {
    /// The number of barriers that precede the first access in the text.
    first_phase: Option<usize>,
    spans_barrier: bool,
    is_written: bool,
}

struct Analysis<'a> {
    body: &'a Body,
    usages: Vec<Usage>,
    phase: usize,
}

/// Runs before the passes that add barriers for scratch memory, which need not order the kernel's accesses.
pub fn run(body: Body, context: &Context) -> Result<Body> {
    let mut buffers = context.buffers.borrow_mut();
    let mut analysis = Analysis { body: &body, usages: vec![Usage::default(); buffers.len()], phase: 0 };
    analysis.visit_block(&body.block, false);
    for (buffer, usage) in buffers.iter_mut().zip(analysis.usages) {
        buffer.is_coherent =
            matches!(buffer.location, BufferLocation::Storage(_)) && usage.is_written && usage.spans_barrier;
    }
    Ok(body)
}

/// Whether `op` is a barrier whose `memfence` clause, if any, may include storage buffers.
fn orders_storage(op: &Op) -> bool {
    let is_workgroup = |space| Space::of(space) == Some(Space::Workgroup);
    op.kind == OpKind::Barrier && op.get(attr::ADDRESS_SPACES).is_none_or(|spaces| !spaces.iter().all(is_workgroup))
}

impl Analysis<'_> {
    fn visit_block(&mut self, block: &Block, in_loop_with_barrier: bool) {
        for op in block.body() {
            if orders_storage(op) {
                self.phase += 1;
            } else if AccessOp::matches(op) {
                let usage = &mut self.usages[buffer_of(&self.body.values, op)];
                let first_phase = *usage.first_phase.get_or_insert(self.phase);
                usage.spans_barrier |= in_loop_with_barrier || first_phase != self.phase;
                usage.is_written |= !matches!(op.kind, OpKind::Load | OpKind::LoadMatrix);
            } else {
                let is_loop = matches!(op.kind, OpKind::For | OpKind::While);
                let repeats_barrier = in_loop_with_barrier || is_loop && op.any(&orders_storage);
                op.blocks().for_each(|inner| self.visit_block(inner, repeats_barrier));
            }
        }
    }
}
