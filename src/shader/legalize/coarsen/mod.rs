//! Maps threads to invocations as the [`WorkgroupLayout`](crate::shader::layout::WorkgroupLayout) specifies, and
//! lowers subgroup ops to the hardware's.
//!
//! Before this pass the body describes one thread. After it, the body describes one invocation.

mod invocation;
pub mod phases;
mod scans;
mod subgroup_ops;
pub mod thread_ids;

use std::cell::RefCell;

use invocation::{Invocation, Thread};
use phases::{Phase, split_at_barriers};
use thread_ids::InvocationPosition;

use crate::diagnostic::Result;
use crate::ir::{Body, Builder, ValueRef, ValueRefs};
use crate::passes::rewriter::Rewriter;
use crate::passes::threads::barrier;
use crate::shader::{Context, opaque_zero};

pub fn run(body: Body, context: &Context) -> Result<Body> {
    let layout = context.layout;
    let b = Builder::replacing(&body);
    let position = InvocationPosition::new(&b, context);
    let parameters: ValueRefs = body.block.args.iter().map(|&arg| b.parameter(body.values[arg].clone())).collect();
    let private_buffers = vec![RefCell::default(); layout.coarsening_factor as usize];

    let build_phase = |group: ValueRef, phase: &Phase| {
        let create_thread = |(thread_index, private_buffers)| {
            let id = position.get_thread_id(b.value_ref(group.value), thread_index);
            Thread::new(context, id, (thread_index > 0).then_some(private_buffers))
        };
        let passes: Vec<Thread> = (0..).zip(&private_buffers).map(create_thread).collect();
        let threads: Vec<_> = passes.iter().map(|pass| Rewriter::new(&b, &body.values, pass)).collect();
        let invocation = Invocation { b: &b, context, position, threads: &threads };
        invocation.bind(&body.block.args, &parameters.repeat(threads.len()));
        phase.recomputed_ops.iter().copied().chain(phase.ops).for_each(|op| invocation.build_op(op));
    };

    if layout.serial_trip_count == 1 {
        build_phase(position.group, &Phase { recomputed_ops: Vec::new(), ops: body.block.body() });
        return b.finish(&[]);
    }
    let phases = split_at_barriers(&body).expect("a layout is serialized only if the body can be split");
    for (phase_index, phase) in phases.iter().enumerate() {
        if phase_index > 0 {
            barrier(&b);
        }
        // The driver would unroll a loop with a constant trip count.
        let trip_count = opaque_zero(&b) + i64::from(layout.serial_trip_count);
        b.for_loop([b.i32(0), trip_count, b.i32(1)], false, &[], |iteration, _| {
            build_phase(iteration * i64::from(layout.group_count()) + position.group, phase);
            ValueRefs::new()
        });
    }
    b.finish(&[])
}
