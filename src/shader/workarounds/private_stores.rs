//! Works around an abort in lavapipe's compiler on processors with AVX-512.
//!
//! A store to a private array at a run-time index tests each lane's bit of the execution mask. If two such stores in
//! different basic blocks share a mask, LLVM keeps the bits in mask registers, and fails to copy them ("Cannot emit
//! physreg copy instruction"). An opaque branch around each store gives it a separate mask.

use std::cell::Cell;

use crate::analysis::flow::{get_control_operands, mark_reachable, visit_flows};
use crate::diagnostic::Result;
use crate::ir::views::AccessOp;
use crate::ir::{Body, Op, OpKind, ValueRefs, Values};
use crate::passes::rewriter::{self, Pass, Rewriter};
use crate::shader::{BufferLocation, Builtin, Context, buffer_of, opaque_zero};

struct PrivateStores<'a> {
    context: &'a Context<'a>,
    is_dynamic: Vec<bool>,
    store_count: Cell<i64>,
}

pub fn run(body: Body, context: &Context) -> Result<Body> {
    let may_be_affected = |op: &Op| {
        is_private_store(&body.values, op, context) && body.values.constant(AccessOp::new(op).index()).is_none()
    };
    if !body.block.any(&may_be_affected) {
        return Ok(body);
    }
    rewriter::run(&PrivateStores { context, is_dynamic: find_dynamic_values(&body), store_count: Cell::new(0) }, &body)
}

fn is_private_store(values: &Values, op: &Op, context: &Context) -> bool {
    op.kind == OpKind::Store && matches!(context.get_location(buffer_of(values, op)), BufferLocation::Private { .. })
}

/// For each value, whether it is still unknown after the driver has unrolled the loops with constant bounds.
/// An array that is indexed only by other values can live in registers, where a branch would cost time.
fn find_dynamic_values(body: &Body) -> Vec<bool> {
    let (mut edges, mut sources) = (Vec::new(), body.block.args.clone());
    body.block.walk(&mut |op| {
        let defined = op.results.iter().chain(op.blocks().flat_map(|block| &block.args)).copied();
        if matches!(op.kind, OpKind::Builtin | OpKind::While) || AccessOp::matches(op) {
            sources.extend(defined);
        } else {
            edges.extend(
                defined.flat_map(|value| get_control_operands(op).iter().map(move |&control| (control, value))),
            );
        }
        visit_flows(op, |to, from| edges.push((from, to)));
    });
    mark_reachable(body.values.len(), &edges, sources)
}

impl Pass for PrivateStores<'_> {
    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        if !is_private_store(r.old, op, self.context) || !self.is_dynamic[AccessOp::new(op).index().index()] {
            return None;
        }
        self.store_count.set(self.store_count.get() + 1);
        // The condition is always true. It depends on the index so that it differs between unrolled iterations.
        let zero = (r.lookup_single(AccessOp::new(op).index()) ^ Builtin::LocalIndex.read(r.b)) & opaque_zero(r.b);
        r.b.when(zero.cmp_ne(self.store_count.get()), || _ = r.copy(op));
        Some(ValueRefs::new())
    }
}
