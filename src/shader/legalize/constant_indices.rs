//! Replaces each constant index that is out of bounds with 0.
//!
//! Such an access is guarded and never runs, but shader compilers reject it. The pass follows all that fold constants.

use crate::diagnostic::Result;
use crate::ir::views::AccessOp;
use crate::ir::{Body, Op, Type, ValueRefs, Values};
use crate::passes::address::Address;
use crate::passes::rewriter::{self, Pass, Rewriter};
use crate::shader::{Buffer, BufferLocation, Context, buffer_of};

struct ClampIndices<'a> {
    buffers: &'a [Buffer],
}

pub fn run(body: Body, context: &Context) -> Result<Body> {
    let pass = ClampIndices { buffers: &context.buffers.borrow() };
    if body.block.any(&|op| pass.is_out_of_bounds(&body.values, op)) { rewriter::run(&pass, &body) } else { Ok(body) }
}

impl ClampIndices<'_> {
    fn is_out_of_bounds(&self, values: &Values, op: &Op) -> bool {
        let Some(index) = AccessOp::try_new(op).and_then(|access| values.constant(access.index())) else {
            return false;
        };
        let buffer = &self.buffers[buffer_of(values, op)];
        let element_bytes = buffer.storage_type.as_ref().and_then(Type::bytes);
        match (buffer.location, element_bytes) {
            (BufferLocation::Private { bytes } | BufferLocation::Workgroup { bytes }, Some(element_bytes)) => {
                index * element_bytes >= bytes
            }
            _ => index > i32::MAX as u64,
        }
    }
}

impl Pass for ClampIndices<'_> {
    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        if !self.is_out_of_bounds(r.old, op) {
            return None;
        }
        Some(Address { index: r.b.i32(0), ..Address::of(r, op) }.copy_access(r, op))
    }
}
