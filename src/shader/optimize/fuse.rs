//! Fuses a float product with the sum that is its only use.
//!
//! Drivers do this themselves, but not after `prevent-reassociation`.

use crate::diagnostic::Result;
use crate::ir::{Body, Op, OpKind, Value, ValueRefs};
use crate::passes::rewriter::{self, Pass, Rewriter};
use crate::shader::Context;

/// For each value that is a product with one use, its factors.
struct Fuse(Vec<Option<[Value; 2]>>);

pub fn run(body: Body, _: &Context) -> Result<Body> {
    let (mut factors, mut is_used) = (vec![None; body.values.len()], vec![false; body.values.len()]);
    body.block.walk(&mut |op| {
        for operand in &op.operands {
            if std::mem::replace(&mut is_used[operand.index()], true) {
                factors[operand.index()] = None;
            }
        }
        if let (OpKind::MulF, &[lhs, rhs]) = (op.kind, &op.operands[..]) {
            factors[op.result().index()] = Some([lhs, rhs]);
        }
    });
    let pass = Fuse(factors);
    rewriter::run_if(|op| pass.find_product(op).is_some(), &pass, body)
}

impl Fuse {
    /// The index of an operand of a sum or difference that can be fused, and its factors.
    fn find_product(&self, op: &Op) -> Option<(usize, [Value; 2])> {
        matches!(op.kind, OpKind::AddF | OpKind::SubF).then_some(())?;
        // The second is the newer term of a running sum.
        [1, 0].into_iter().find_map(|index| Some((index, self.0[op.operands[index].index()]?)))
    }
}

impl Pass for Fuse {
    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        let (index, factors) = self.find_product(op)?;
        let ([lhs, rhs], addend) =
            (factors.map(|factor| r.lookup_single(factor)), r.lookup_single(op.operands[1 - index]));
        let fused = match (op.kind, index) {
            (OpKind::AddF, _) => lhs.fma(rhs, addend),
            (_, 0) => lhs.fma(rhs, -addend),
            _ => (-lhs).fma(rhs, addend),
        };
        Some(fused.into_list())
    }
}
