//! Removes the barriers at the end of the kernel, which order nothing.

use crate::diagnostic::Result;
use crate::ir::{Block, Body, OpKind};
use crate::shader::Context;

pub fn run(mut body: Body, _: &Context) -> Result<Body> {
    remove_trailing_barriers(&mut body.block);
    Ok(body)
}

fn remove_trailing_barriers(block: &mut Block) {
    while let [.., last, _] = &mut block.ops[..] {
        match last.kind {
            OpKind::Barrier => _ = block.ops.remove(block.ops.len() - 2),
            OpKind::If => return last.blocks_mut().for_each(remove_trailing_barriers),
            _ => return,
        }
    }
}
