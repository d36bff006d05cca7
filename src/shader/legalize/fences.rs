//! Marks the barriers that must order accesses to storage buffers. Every barrier orders those to workgroup memory.

use crate::diagnostic::Result;
use crate::ir::{Block, Body, OpKind, attr};
use crate::shader::Context;

pub fn run(mut body: Body, context: &Context) -> Result<Body> {
    if context.buffers.borrow().iter().any(|buffer| buffer.is_coherent) {
        add_storage_fences(&mut body.block);
    }
    Ok(body)
}

fn add_storage_fences(block: &mut Block) {
    for op in &mut block.ops {
        if op.kind == OpKind::Barrier {
            op.attrs.insert(attr::STORAGE_FENCE.flag());
        }
        op.blocks_mut().for_each(add_storage_fences);
    }
}
