//! Simplifies a body with the facts that range analysis has found for it.

use super::dce;
use super::rewriter::{self, Pass, Rewriter};
use crate::analysis::ranges::{Extension, Fact, to_unsigned_division};
use crate::diagnostic::Result;
use crate::ir::views::ForOp;
use crate::ir::{Body, Op, OpKind, Value, ValueRef, ValueRefs};

/// The pass that applies a list of facts, which is sorted by value.
#[derive(Clone, Copy)]
pub struct Assume<'a>(pub &'a [(Value, Fact)]);

pub fn assume(body: &Body, facts: &[(Value, Fact)]) -> Result<Body> {
    let mut body = rewriter::run(&Assume(facts), body)?;
    dce::remove_dead(&mut body);
    Ok(body)
}

impl Assume<'_> {
    fn list_facts(self, value: Value) -> impl Iterator<Item = Fact> {
        let start = self.0.partition_point(|&(other, _)| other < value);
        self.0[start..].iter().take_while(move |&&(other, _)| other == value).map(|&(_, fact)| fact)
    }

    pub fn holds(self, value: Value, fact: Fact) -> bool {
        self.list_facts(value).any(|other| other == fact)
    }

    /// The payload of the value's [`Fact::Constant`].
    pub fn get_constant(self, value: Value) -> Option<bool> {
        self.list_facts(value).find_map(|fact| if let Fact::Constant(constant) = fact { Some(constant) } else { None })
    }

    /// The payload of the value's [`Fact::OperandsFit`].
    pub fn get_operand_extension(self, value: Value) -> Option<Extension> {
        self.list_facts(value)
            .find_map(|fact| if let Fact::OperandsFit(extension) = fact { Some(extension) } else { None })
    }

    /// Whether the op that has this result may depend on the high words of its operands.
    pub fn needs_wide_operands(self, result: Value) -> bool {
        !self.list_facts(result).any(|fact| matches!(fact, Fact::Constant(_) | Fact::OperandsFit(_)))
    }

    /// Builds the loop that replaces the one with this `induction_variable`, or a branch if it has at most one iteration.
    pub fn build_for<'b>(
        self,
        induction_variable: Value,
        bounds: [ValueRef<'b>; 3],
        is_unsigned: bool,
        inits: &[ValueRef<'b>],
        body: impl FnOnce(ValueRef<'b>, &[ValueRef<'b>]) -> ValueRefs<'b>,
    ) -> ValueRefs<'b> {
        let [lower, upper, _] = bounds;
        if !self.holds(induction_variable, Fact::SingleIteration) {
            return lower.b.for_loop(bounds, is_unsigned, inits, body);
        }
        let has_iteration = match (self.get_constant(induction_variable), is_unsigned) {
            (Some(has_iteration), _) => lower.b.bool(has_iteration),
            (None, true) => lower.cmp_ult(upper),
            (None, false) => lower.cmp_lt(upper),
        };
        lower.b.if_else(has_iteration, || body(lower, inits), || inits.into())
    }
}

impl Pass for Assume<'_> {
    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        if let Some(for_op) = ForOp::try_new(op) {
            let body = |induction_variable, carried: &[ValueRef<'b>]| {
                r.block(for_op.body(), &[&[induction_variable], carried].concat())
            };
            let (bounds, inits) = (for_op.bounds().map(|bound| r.lookup_single(bound)), r.lookup_all(for_op.inits()));
            return Some(self.build_for(for_op.induction_variable(), bounds, for_op.is_unsigned(), &inits, body));
        }
        if op.kind == OpKind::CmpI {
            return self.get_constant(op.result()).map(|constant| r.b.bool(constant).into_list());
        }
        let kind = to_unsigned_division(op.kind).filter(|_| self.holds(op.result(), Fact::Unsigned))?;
        let [dividend, divisor] = r.operands(op);
        Some(dividend.apply(kind, divisor).into_list())
    }
}
