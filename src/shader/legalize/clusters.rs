//! Partitions each workgroup buffer among the blocks of a cluster, if one workgroup runs all of them.

use crate::diagnostic::Result;
use crate::ir::views::AccessOp;
use crate::ir::{Body, Op, ValueRefs};
use crate::passes::address::Address;
use crate::passes::rewriter::{self, Pass, Rewriter};
use crate::shader::{BufferLocation, Builtin, Context, buffer_of};

struct Clusters<'a>(&'a Context<'a>);

/// Each block's partition starts at a multiple of the widest access.
fn get_partition_bytes(buffer_bytes: u64) -> u64 {
    buffer_bytes.next_multiple_of(16)
}

pub fn run(body: Body, context: &Context) -> Result<Body> {
    let body = rewriter::run(&Clusters(context), &body)?;
    for buffer in context.buffers.borrow_mut().iter_mut() {
        if let BufferLocation::Workgroup { bytes } = &mut buffer.location {
            *bytes = get_partition_bytes(*bytes) * u64::from(context.layout.block_count());
        }
    }
    Ok(body)
}

impl Pass for Clusters<'_> {
    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        let buffer = AccessOp::matches(op).then(|| buffer_of(r.old, op))?;
        let BufferLocation::Workgroup { bytes } = self.0.get_location(buffer) else { return None };
        let address = Address::of(r, op);
        let block_index = Builtin::LocalIndex.read(r.b) / i64::from(self.0.layout.block_stride);
        let base = address.base + block_index.zext(&address.base.ty()) * get_partition_bytes(bytes) as i64;
        Some(Address { base, ..address }.copy_access(r, op))
    }
}
