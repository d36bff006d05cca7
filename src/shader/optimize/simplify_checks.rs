//! Gives an aligned vector access one comparison in place of two.
//!
//! A vector is checked at its first and its last element, since the index of the last one may wrap around. That
//! cannot happen if the first index is a multiple of the vector's length.

use crate::analysis::linear::find_definitions;
use crate::analysis::ranges::Ranges;
use crate::diagnostic::Result;
use crate::ir::keywords::IntPredicate;
use crate::ir::views::AccessOp;
use crate::ir::{Body, Op, OpKind, Scalar, Value, ValueRefs};
use crate::passes::rewriter::{self, Pass, Rewriter};
use crate::shader::Context;
use crate::shader::legalize::faults::can_fault;

struct SimplifyChecks<'a> {
    body: &'a Body,
    definitions: Vec<Option<&'a Op>>,
    ranges: Ranges<'a>,
}

pub fn run(body: Body, _: &Context) -> Result<Body> {
    let is_checked_vector =
        |op: &Op| AccessOp::try_new(op).is_some_and(|access| access.element_count() > 1) && can_fault(&body.values, op);
    if !body.block.any(&is_checked_vector) {
        return Ok(body);
    }
    let (definitions, ranges) = (find_definitions(&body), Ranges::new(&body, &|_| None));
    rewriter::run(&SimplifyChecks { body: &body, definitions, ranges }, &body)
}

impl SimplifyChecks<'_> {
    /// The index and the limit of a comparison `index < limit` of unsigned integers.
    fn match_bound(&self, condition: Value) -> Option<(Value, Value)> {
        let op = self.definitions[condition.index()].filter(|op| op.kind == OpKind::CmpI)?;
        (Scalar::of(op).int_predicate() == IntPredicate::Ult).then(|| (op.operands[0], op.operands[1]))
    }

    /// Splits `value` into a value and a constant that is added to it.
    fn split_constant(&self, value: Value) -> (Value, u64) {
        let sum = self.definitions[value.index()].filter(|op| op.kind == OpKind::AddI);
        sum.and_then(|op| Some((op.operands[0], self.body.values.constant(op.operands[1])?))).unwrap_or((value, 0))
    }

    /// Whether `first_check` is true whenever `last_check` is.
    fn is_implied(&self, first_check: Value, last_check: Value) -> bool {
        let Some(((first, limit), (last, last_limit))) =
            self.match_bound(first_check).zip(self.match_bound(last_check))
        else {
            return false;
        };
        let [(variable, first_offset), (last_variable, last_offset)] =
            [first, last].map(|index| self.split_constant(index));
        let alignment = 1 << self.ranges.of(first).zeros.min(16);
        (variable, limit) == (last_variable, last_limit) && last_offset.wrapping_sub(first_offset) < alignment
    }
}

impl Pass for SimplifyChecks<'_> {
    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        (op.kind == OpKind::AndI && self.is_implied(op.operands[0], op.operands[1])).then(|| r.lookup(op.operands[1]))
    }
}
