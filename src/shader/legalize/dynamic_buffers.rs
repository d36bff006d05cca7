//! Gives every access a constant buffer operand.
//!
//! WGSL cannot select between pointers, so an access whose buffer is chosen at run time becomes one branch for each
//! buffer that it may name.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::flow::visit_flows;
use crate::diagnostic::Result;
use crate::ir::views::{AccessOp, SelectOp};
use crate::ir::{Body, Op, Value, ValueRefs, Values};
use crate::passes::address::Address;
use crate::passes::rewriter::{self, Pass, Rewriter};

struct DynamicBuffers {
    /// For each value, those that a select or control flow may copy into it.
    sources: FxHashMap<Value, Vec<Value>>,
}

pub fn run(body: Body) -> Result<Body> {
    let is_dynamic = |access: AccessOp| body.values.constant(access.buffer()).is_none();
    if !body.block.any(&|op| AccessOp::try_new(op).is_some_and(is_dynamic)) {
        return Ok(body);
    }
    let mut sources = FxHashMap::<_, Vec<_>>::default();
    body.block.walk(&mut |op| match SelectOp::try_new(op) {
        Some(select) => sources.entry(op.result()).or_default().extend([select.true_value(), select.false_value()]),
        None => visit_flows(op, |to, from| sources.entry(to).or_default().push(from)),
    });
    rewriter::run(&DynamicBuffers { sources }, &body)
}

impl DynamicBuffers {
    /// The constants that `buffer` may equal.
    fn list_candidates(&self, values: &Values, buffer: Value) -> Vec<u64> {
        let (mut worklist, mut visited, mut candidates) = (vec![buffer], FxHashSet::default(), Vec::new());
        while let Some(value) = worklist.pop() {
            candidates.extend(values.constant(value));
            worklist.extend(self.sources.get(&value).into_iter().flatten().filter(|&&source| visited.insert(source)));
        }
        candidates
    }
}

impl Pass for DynamicBuffers {
    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        let access = AccessOp::try_new(op)?;
        let candidates = self.list_candidates(r.old, access.buffer());
        // Only a poison memref has no candidate, and every access to one is out of bounds.
        r.b.assert(r.b.bool(!candidates.is_empty()), crate::passes::OUT_OF_BOUNDS);
        let address = Address::of(r, op);
        Some(candidates.into_iter().fold(r.poison(&op.results), |other_results, candidate| {
            let buffer = r.b.i64(candidate as i64);
            let build_access = || Address { buffer, ..address }.copy_access(r, op);
            r.b.if_else(address.buffer.cmp_eq(buffer), build_access, || other_results)
        }))
    }
}
