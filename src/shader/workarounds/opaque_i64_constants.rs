//! Works around a crash in lavapipe with 16 lanes, by making the constants of 64-bit masks and shifts opaque.
//!
//! The driver splits such an op into 32-bit words, and overflows a stack buffer when it recombines them.

use crate::diagnostic::Result;
use crate::ir::{Body, Op, OpKind, Type, ValueRefs};
use crate::passes::rewriter::{self, Pass, Rewriter};
use crate::shader::{Context, opaque_zero};

struct OpaqueConstants;

pub fn run(body: Body, _: &Context) -> Result<Body> {
    rewriter::run(&OpaqueConstants, &body)
}

impl Pass for OpaqueConstants {
    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        use OpKind::*;
        if !matches!(op.kind, AndI | OrI | XorI | ShlI | ShrUI | ShrSI) || r.old[op.result()] != Type::I64 {
            return None;
        }
        let [lhs, rhs] = op.operands[..] else { return None };
        let [lhs, rhs] = [lhs, rhs].map(|value| match r.old.constant(value) {
            Some(_) => r.lookup_single(value) + opaque_zero(r.b).zext(&Type::I64),
            None => r.lookup_single(value),
        });
        Some(lhs.apply(op.kind, rhs).into_list())
    }
}
