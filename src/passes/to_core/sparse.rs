//! Prepares the sparse ops of a host function for the run-time library.
//!
//! A handle becomes an `i64`. Later passes split the operands, so each op records their types in `operand_types`.

use smallvec::smallvec;

use crate::diagnostic::Result;
use crate::ir::table::signature::Types;
use crate::ir::{Attr, Body, Op, Type, ValueRefs, attr};
use crate::passes::rewriter::{self, Pass, Rewriter};

struct LowerSparse;

pub fn run(body: Body) -> Result<Body> {
    rewriter::run_if(|op| op.kind.is_sparse(), &LowerSparse, body)
}

impl Pass for LowerSparse {
    fn convert_type(&self, ty: &Type) -> Types {
        smallvec![if matches!(ty, Type::Handle(_)) { Type::I64 } else { ty.clone() }]
    }

    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        op.kind.is_sparse().then(|| {
            let (mut attrs, types) = (op.attrs.clone(), r.old.types(&op.operands));
            let types = types.into_iter().filter(|ty| *ty != Type::Token).map(Attr::Type);
            attrs.insert(attr::OPERAND_TYPES.with(types.collect()));
            r.b.emit(op.kind, &r.lookup_all(&op.operands), &r.part_types(&op.results), attrs)
        })
    }
}
