//! Turns branches that only load into guarded loads and selects, so that all loads issue before the first is awaited.

use rustc_hash::FxHashSet;

use crate::diagnostic::Result;
use crate::ir::views::IfOp;
use crate::ir::{Block, Body, Op, OpKind, ValueRefs, attr};
use crate::passes::address::Address;
use crate::passes::rewriter::{self, Pass, Rewriter};
use crate::shader::{BufferLocation, Context, buffer_of};

/// A branch with more ops stays, since skipping it saves more than overlapping its loads does.
const MAX_OPS: usize = 12;

struct SpeculateLoads {
    branches: FxHashSet<*const Op>,
}

pub fn run(body: Body, context: &Context) -> Result<Body> {
    let mut branches = FxHashSet::default();
    let mut visit_block = |block: &Block| {
        let candidates = block.ops.iter().filter(|op| only_loads(&body, op, context));
        // A single branch has no other to overlap with.
        if candidates.clone().nth(1).is_some() {
            branches.extend(candidates.map(std::ptr::from_ref));
        }
    };
    visit_block(&body.block);
    body.block.walk(&mut |op| op.blocks().for_each(&mut visit_block));
    if branches.is_empty() { Ok(body) } else { rewriter::run(&SpeculateLoads { branches }, &body) }
}

/// Whether `op` is a short branch that loads scalars if its condition is true, and does nothing otherwise.
fn only_loads(body: &Body, op: &Op, context: &Context) -> bool {
    use OpKind::*;
    let Some(if_op) = IfOp::try_new(op).filter(|if_op| if_op.else_block().body().is_empty()) else { return false };
    let is_speculatable = |op: &Op| match op.kind {
        Load => {
            let location = context.get_location(buffer_of(&body.values, op));
            matches!(location, BufferLocation::Storage(_) | BufferLocation::Workgroup { .. })
                && op.attrs.0.len() == usize::from(op.has(attr::VECTOR))
        }
        kind => matches!(
            kind,
            AddI | SubI
                | MulI
                | AndI
                | OrI
                | XorI
                | ShlI
                | ShrUI
                | ShrSI
                | CmpI
                | Select
                | ExtSI
                | ExtUI
                | TruncI
                | ExtF
                | Bitcast
        ),
    };
    let ops = if_op.then_block().body();
    ops.len() <= MAX_OPS
        && ops.iter().any(|op| op.kind == Load)
        && ops.iter().all(is_speculatable)
        && op.results.iter().all(|&result| body.values[result].mma_operand().is_none())
}

impl Pass for SpeculateLoads {
    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        let if_op = IfOp::try_new(op).filter(|_| self.branches.contains(&std::ptr::from_ref(op)))?;
        let condition = r.lookup_single(if_op.condition());
        for op in if_op.then_block().body() {
            if op.kind != OpKind::Load {
                r.ops(std::slice::from_ref(op));
                continue;
            }
            let address = Address::of(r, op);
            r.bind(&op.results, &Address { in_bounds: condition & address.in_bounds, ..address }.copy_access(r, op));
        }
        let [loaded, defaults] = [if_op.then_block(), if_op.else_block()].map(|block| r.lookup_all(block.yielded()));
        Some(loaded.into_iter().zip(defaults).map(|(loaded, default)| condition.select(loaded, default)).collect())
    }
}
