//! Computes with 32 bits in place of 64 wherever that gives the same result. This is what keeps `index` cheap.
//!
//! A sum, product or bitwise op needs only the low words of its operands if its result fits in 32 bits, or if nothing
//! needs the high word of its result. An address is such a value, since a binding is smaller than 4 GiB. A comparison,
//! division or loop needs operands that fit, which range analysis proves from the sizes of the launch.
//!
//! A narrowed value is still replaced by an `i64`, the extension of its low word. The builder folds each truncation
//! of that, and the extension is then dead.

use crate::analysis::flow::{mark_reachable, visit_flows};
use crate::analysis::ranges::{Extension, Fact, to_unsigned_division};
use crate::diagnostic::Result;
use crate::ir::views::{AddressedOp, ForOp, IfOp, WhileOp};
use crate::ir::{Body, Op, OpKind, Scalar, Type, Value, ValueRef, ValueRefs, Values};
use crate::passes::address::Address;
use crate::passes::apply_facts::Assume;
use crate::passes::dce;
use crate::passes::rewriter::{self, Pass, Rewriter};

struct Narrow<'a> {
    facts: Assume<'a>,
    /// For each value, how to extend its low word; `None` if it keeps its type.
    extensions: Vec<Option<Extension>>,
}

/// Applies all `facts`, which range analysis has found for `body`.
pub fn run(body: &Body, facts: &[(Value, Fact)]) -> Result<Body> {
    let extensions = choose_extensions(body, Assume(facts));
    let mut body = rewriter::run(&Narrow { facts: Assume(facts), extensions }, body)?;
    dce::remove_dead(&mut body);
    Ok(body)
}

/// Whether the low word of the op's result depends only on the low words of its operands.
fn is_modular(values: &Values, op: &Op) -> bool {
    use OpKind::*;
    match op.kind {
        AddI | SubI | MulI | AndI | OrI | XorI | Select => true,
        ShlI => values.constant(op.operands[1]).is_some_and(|amount| amount < 32),
        _ => false,
    }
}

fn choose_extensions(body: &Body, facts: Assume) -> Vec<Option<Extension>> {
    let mut extensions = vec![None; body.values.len()];
    for &(value, fact) in facts.0 {
        if let Fact::Fits(extension) = fact {
            extensions[value.index()] = Some(extension);
        }
    }
    // An edge leads from a value to an operand whose high word it needs for its own.
    let (mut edges, mut roots) = (Vec::new(), Vec::new());
    body.block.walk(&mut |op| {
        let mut depend = |value: Value, operand: Value| {
            edges.extend(extensions[value.index()].is_none().then_some((value, operand)));
        };
        visit_flows(op, &mut depend);
        match op.kind {
            OpKind::If | OpKind::While | OpKind::Yield | OpKind::Condition => {}
            OpKind::For => {
                let for_op = ForOp::new(op);
                if facts.get_operand_extension(for_op.induction_variable()).is_none() {
                    roots.extend(for_op.bounds());
                    roots.push(for_op.induction_variable());
                }
            }
            OpKind::TruncI if body.values[op.result()].bits() <= Some(32) => {}
            _ if AddressedOp::matches(op) => roots.extend(AddressedOp::new(op).data_operands()),
            _ if is_modular(&body.values, op) => op.operands.iter().for_each(|&operand| depend(op.result(), operand)),
            _ if op.results.first().is_some_and(|&result| !facts.needs_wide_operands(result)) => {}
            _ => roots.extend(&op.operands),
        }
    });
    let needs_high_word = mark_reachable(body.values.len(), &edges, roots);
    for (extension, needs_high_word) in extensions.iter_mut().zip(needs_high_word) {
        if !needs_high_word {
            extension.get_or_insert(Extension::Sign);
        }
    }
    extensions
}

/// The low word of an `i64`. Any other value stays as it is.
fn truncate(value: ValueRef<'_>) -> ValueRef<'_> {
    if value.ty() == Type::I64 { value.zext(&Type::I32) } else { value }
}

fn extend(word: ValueRef<'_>, extension: Extension) -> ValueRef<'_> {
    word.resize(&Type::I64, extension == Extension::Sign)
}

/// The op that computes the same on 32-bit operands that represent their extensions.
fn narrow_scalar(scalar: Scalar, extension: Extension) -> Scalar {
    let kind = match (scalar.kind, extension) {
        (_, Extension::Sign) => return scalar,
        (OpKind::CmpI, _) => return Scalar::comparing(scalar.int_predicate().unsigned()),
        (OpKind::MinSI, _) => OpKind::MinUI,
        (OpKind::MaxSI, _) => OpKind::MaxUI,
        (OpKind::ShrSI, _) => OpKind::ShrUI,
        (OpKind::SIToFP, _) => OpKind::UIToFP,
        (kind, _) => to_unsigned_division(kind).unwrap_or(kind),
    };
    Scalar { kind, ..scalar }
}

impl Narrow<'_> {
    fn get_extension(&self, r: &Rewriter, value: Value) -> Option<Extension> {
        self.extensions[value.index()].filter(|_| r.old[value] == Type::I64)
    }

    /// Converts `values` to the types in which control flow forwards them to `targets`.
    fn pack<'b>(&self, r: &Rewriter<'b>, targets: &[Value], values: &[ValueRef<'b>]) -> ValueRefs<'b> {
        let pack = |(&target, &value)| if self.get_extension(r, target).is_some() { truncate(value) } else { value };
        targets.iter().zip(values).map(pack).collect()
    }

    /// The inverse of [`pack`](Self::pack).
    fn unpack<'b>(&self, r: &Rewriter<'b>, targets: &[Value], values: &[ValueRef<'b>]) -> ValueRefs<'b> {
        let unpack =
            |(&target, &value)| self.get_extension(r, target).map_or(value, |extension| extend(value, extension));
        targets.iter().zip(values).map(unpack).collect()
    }

    fn rewrite_for<'b>(&self, r: &Rewriter<'b>, op: ForOp) -> ValueRefs<'b> {
        let (induction_variable, carried) = (op.induction_variable(), op.carried());
        let extension = self.facts.get_operand_extension(induction_variable);
        let bounds = op.bounds().map(|bound| r.lookup_single(bound));
        let bounds = if extension.is_some() { bounds.map(truncate) } else { bounds };
        let is_unsigned = op.is_unsigned() || extension == Some(Extension::Zero);
        let inits = self.pack(r, carried, &r.lookup_all(op.inits()));
        let results = self.facts.build_for(induction_variable, bounds, is_unsigned, &inits, |index, state| {
            let index = extension.map_or(index, |extension| extend(index, extension));
            let args = [&[index], &self.unpack(r, carried, state)[..]].concat();
            self.pack(r, carried, &r.block(op.body(), &args))
        });
        self.unpack(r, carried, &results)
    }

    fn rewrite_while<'b>(&self, r: &Rewriter<'b>, op: WhileOp) -> ValueRefs<'b> {
        let carried = op.carried();
        let before = |state: &[ValueRef<'b>]| {
            let yielded = r.block(op.before(), &self.unpack(r, carried, state));
            (yielded[0], self.pack(r, &op.results, &yielded[1..]))
        };
        let after = |state: &[ValueRef<'b>]| {
            // The condition may bound an argument although the result that shares its variable is unbounded.
            let unpack = |(index, &value): (usize, &ValueRef<'b>)| {
                let argument_extension = self.get_extension(r, op.after().args[index]);
                self.get_extension(r, op.results[index])
                    .map_or(value, |shared| extend(value, argument_extension.unwrap_or(shared)))
            };
            self.pack(r, carried, &r.block(op.after(), &state.iter().enumerate().map(unpack).collect::<ValueRefs>()))
        };
        let results = r.b.while_loop(&self.pack(r, carried, &r.lookup_all(op.inits())), before, after);
        self.unpack(r, &op.results, &results)
    }

    fn rewrite_scalar<'b>(&self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRef<'b>> {
        let result = *op.results.first()?;
        let low_words = || r.lookup_all(&op.operands).into_iter().map(truncate).collect::<ValueRefs>();
        if let Some(extension) = self.facts.get_operand_extension(result) {
            let mut scalar = narrow_scalar(Scalar::of(op), extension);
            if self.facts.holds(result, Fact::Unsigned) {
                scalar = narrow_scalar(scalar, Extension::Zero);
            }
            return Some(match &r.old[result] {
                &Type::I64 => extend(r.b.scalar(scalar, &low_words(), Type::I32), extension),
                ty => r.b.scalar(scalar, &low_words(), ty.clone()),
            });
        }
        if op.kind == OpKind::TruncI && r.old[result].bits() <= Some(32) {
            return Some(low_words()[0].zext(&r.old[result]));
        }
        let extension = self.get_extension(r, result)?;
        let low_word = match op.kind {
            OpKind::ExtSI | OpKind::ExtUI => {
                r.lookup_single(op.operands[0]).resize(&Type::I32, op.kind == OpKind::ExtSI)
            }
            _ if is_modular(r.old, op) => r.scalar(op, &low_words(), Type::I32),
            _ => return None,
        };
        Some(extend(low_word, extension))
    }
}

impl Pass for Narrow<'_> {
    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        match op.kind {
            OpKind::For => Some(self.rewrite_for(r, ForOp::new(op))),
            OpKind::While => Some(self.rewrite_while(r, WhileOp::new(op))),
            OpKind::If => {
                let build_arm = |arm| self.pack(r, &op.results, &r.inline_region(op, arm));
                let results = r.b.if_else(r.lookup_single(IfOp::new(op).condition()), || build_arm(0), || build_arm(1));
                Some(self.unpack(r, &op.results, &results))
            }
            _ if AddressedOp::matches(op) => {
                let address = Address::of(r, op);
                let narrowed = Address { base: truncate(address.base), index: truncate(address.index), ..address };
                Some(narrowed.copy_access(r, op))
            }
            OpKind::CmpI if self.facts.get_constant(op.result()).is_some() => self.facts.rewrite(r, op),
            _ => self.rewrite_scalar(r, op).map(ValueRef::into_list).or_else(|| self.facts.rewrite(r, op)),
        }
    }
}
