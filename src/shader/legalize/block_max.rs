//! Lowers `lanemap.block_max` to an atomic maximum on one word of workgroup memory.

use crate::diagnostic::Result;
use crate::ir::keywords::AtomicKind;
use crate::ir::views::BlockMaxOp;
use crate::ir::{Block, Body, Builder, OpKind, Type, ValueRef, ValueRefs, attr};
use crate::passes::address::Address;
use crate::passes::threads::barrier;
use crate::shader::{BufferLocation, Builtin, Context};

/// The workgroup memory that the pass needs, with padding.
pub const SCRATCH_BYTES: u64 = 16;

/// A body has few such ops, so the pass replaces them in place and does not copy the body.
pub fn run(mut body: Body, context: &Context) -> Result<Body> {
    if !body.block.any(&BlockMaxOp::matches) {
        return Ok(body);
    }
    let buffer = context.add_named_buffer("block_maximum", BufferLocation::Workgroup { bytes: 4 });
    context.mark_scratch(buffer);
    let b = Builder::extending(&mut body);
    replace_ops(&b, &mut body.block, buffer);
    b.finish_prologue(&mut body)?;
    Ok(body)
}

fn replace_ops(b: &Builder, block: &mut Block, buffer: usize) {
    for index in (0..block.ops.len()).rev() {
        let op = &mut block.ops[index];
        op.blocks_mut().for_each(|inner| replace_ops(b, inner, buffer));
        let Some(block_max) = BlockMaxOp::try_new(op) else { continue };
        b.span.set(block_max.span);
        let mut ops = b.block(&[], OpKind::Yield, |_| emit_maximum(b.value_ref(block_max.value()), buffer)).ops;
        // Without the yield, the last op computes the maximum.
        ops.pop();
        ops.last_mut().expect("the load").results = op.results.clone();
        block.ops.splice(index..=index, ops);
    }
}

fn emit_maximum(value: ValueRef<'_>, buffer: usize) -> ValueRefs<'_> {
    let b = value.b;
    let maximum = Address::in_buffer(buffer, b.i32(0));
    b.when(Builtin::LocalIndex.read(b).cmp_eq(0), || maximum.store(b.i32(0)));
    barrier(b);
    maximum.atomic(AtomicKind::MaxU, value);
    // This is `workgroupUniformLoad`: it has a barrier on each side, and its result may control a barrier.
    b.emit(OpKind::Load, &maximum.operands(), &[Type::I32], [attr::UNIFORM.flag()])
}
