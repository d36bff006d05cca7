//! Runs [uniformity analysis](crate::analysis::uniformity) on a shader's body.

use super::builtin::is_thread_id;
use super::{BufferLocation, Context, buffer_of};
use crate::analysis::uniformity::{Uniformity, UniformityInputs};
use crate::ir::views::AccessOp;
use crate::ir::{Body, Op, OpKind};

pub fn analyze_uniformity(body: &Body, context: &Context) -> Uniformity {
    let mut is_written = vec![false; context.buffers.borrow().len()];
    let mut thread_ids = Vec::new();
    body.block.walk(&mut |op| {
        if is_thread_id(op) {
            thread_ids.push(op.result());
        } else if AccessOp::matches(op) && op.kind != OpKind::Load {
            is_written[buffer_of(&body.values, op)] = true;
        }
    });
    let reads_constant_memory = &|load: &Op| {
        let buffer = buffer_of(&body.values, load);
        !is_written[buffer] && matches!(context.get_location(buffer), BufferLocation::Storage(_))
    };
    let subgroup_size = context.key.launch_config.subgroup_size;
    Uniformity::new(body, &UniformityInputs { subgroup_size, thread_ids: &thread_ids, reads_constant_memory })
}

pub fn is_loop_with_barrier(op: &Op) -> bool {
    matches!(op.kind, OpKind::For | OpKind::While) && op.any(&|op| op.kind == OpKind::Barrier)
}
