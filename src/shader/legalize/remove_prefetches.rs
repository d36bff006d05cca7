//! Removes each `memref.prefetch`. No shading language has one.

use crate::diagnostic::Result;
use crate::ir::views::PrefetchAddressOp;
use crate::ir::{Block, Body};
use crate::passes::dce;
use crate::shader::Context;

pub fn run(mut body: Body, _: &Context) -> Result<Body> {
    if body.block.any(&PrefetchAddressOp::matches) {
        remove_prefetches(&mut body.block);
        dce::remove_dead(&mut body);
    }
    Ok(body)
}

fn remove_prefetches(block: &mut Block) {
    block.ops.retain(|op| !PrefetchAddressOp::matches(op));
    block.ops.iter_mut().for_each(|op| op.blocks_mut().for_each(remove_prefetches));
}
