//! Prevents drivers from reassociating float arithmetic, which every shader language allows by default.
//!
//! SPIR-V has the `NoContraction` decoration for that, which is free. Elsewhere each result passes through an
//! optimization barrier, which is one XOR. A chain of multiply-adds gets one only at its end, so that a dot product
//! costs nothing more; its order is then that of a reduction, which devices may choose.

use rustc_hash::FxHashSet;

use super::ieee::insert_optimization_barrier;
use crate::analysis::flow::{mark_reachable, visit_flows};
use crate::diagnostic::Result;
use crate::ir::views::AccessOp;
use crate::ir::{Body, Builder, Op, OpKind, Scalar, Value, ValueRefs, Values};
use crate::passes::dce;
use crate::passes::rewriter::{Pass, Rewriter};
use crate::shader::Context;

/// The index of the addend among the operands of a multiply-add.
const ADDEND_INDEX: usize = 2;

struct PreventReassociation {
    has_no_contraction: bool,
    /// For each value, whether it may be a result of arithmetic that has no barrier yet.
    is_unprotected: Vec<bool>,
    /// For each value, whether it may reach an extension to a wider float. Empty unless `has_no_contraction`.
    is_extended: Vec<bool>,
}

pub fn run(mut body: Body, context: &Context) -> Result<Body> {
    let has_no_contraction = context.key.has_no_contraction;
    if !body.block.any(&|op| op.kind == OpKind::TruncF || !has_no_contraction && is_arithmetic(op)) {
        return Ok(body);
    }
    dce::remove_dead(&mut body);
    let is_extended = if has_no_contraction { find_extended_values(&body) } else { Vec::new() };
    let mut pass = PreventReassociation { has_no_contraction, is_unprotected: Vec::new(), is_extended };
    let (mut edges, mut sources) = (Vec::new(), Vec::new());
    body.block.walk(&mut |op| {
        visit_flows(op, |to, from| edges.push((from, to)));
        let is_deferred = pass.needs_protection(op) && may_join_chain(&body.values, op);
        sources.extend(is_deferred.then(|| op.result()));
    });
    pass.is_unprotected = mark_reachable(body.values.len(), &edges, sources);
    let b = Builder::replacing(&body);
    let r = Rewriter::new(&b, &body.values, &pass);
    let mut results = r.block(&body.block, &r.parameters(&body.block.args));
    // A chain ends where it leaves a helper function.
    pass.protect_uses(body.block.yielded(), &mut results, |_| true);
    b.finish(&results)
}

fn is_arithmetic(op: &Op) -> bool {
    use OpKind::*;
    matches!(op.kind, AddF | SubF | MulF | DivF | Fma | Sqrt | Rsqrt)
}

/// For each value, whether it may reach an `ExtF` with no arithmetic in between. That includes a store that a driver
/// could forward to a load, and any argument or result of a helper function.
fn find_extended_values(body: &Body) -> Vec<bool> {
    let (mut edges, mut roots) = (Vec::new(), body.block.yielded().to_vec());
    // In the graph, the constant that identifies a buffer stands for its contents.
    let mut written_buffers = FxHashSet::default();
    let note_write = |op: &Op, buffers: &mut FxHashSet<Value>| {
        buffers.extend(AccessOp::try_new(op).filter(|_| op.kind != OpKind::Load).map(AccessOp::buffer));
    };
    body.block.walk(&mut |op| {
        visit_flows(op, |to, from| edges.push((to, from)));
        note_write(op, &mut written_buffers);
        if let Some(access) = AccessOp::try_new(op) {
            edges.extend(access.data_operands().iter().map(|&stored| (access.buffer(), stored)));
            if written_buffers.contains(&access.buffer()) {
                edges.extend(op.results.iter().map(|&loaded| (loaded, access.buffer())));
            }
        } else if matches!(op.kind, OpKind::For | OpKind::While) {
            // A load may follow a store of the previous iteration.
            op.walk(&mut |inner| note_write(inner, &mut written_buffers));
        } else if matches!(op.kind, OpKind::ExtF | OpKind::CallHelper) {
            roots.extend(&op.operands);
        } else if !is_arithmetic(op) && op.kind != OpKind::If {
            edges.extend(
                op.results.iter().flat_map(|&result| op.operands.iter().map(move |&operand| (result, operand))),
            );
        }
    });
    mark_reachable(body.values.len(), &edges, roots)
}

/// A constant factor does not count: with a factor of 1, a multiply-add is a plain sum.
fn is_dot_product_step(values: &Values, op: &Op) -> bool {
    op.kind == OpKind::Fma && op.operands[..ADDEND_INDEX].iter().all(|&factor| values.constant(factor).is_none())
}

/// Whether the op's result may reach some of its uses without a barrier.
fn may_join_chain(values: &Values, op: &Op) -> bool {
    Scalar::of(op).fast.allows_reassociation() || is_dot_product_step(values, op)
}

impl PreventReassociation {
    fn needs_protection(&self, op: &Op) -> bool {
        if self.has_no_contraction {
            // The decoration does not apply to conversions, and drivers remove a truncation that is extended again.
            op.kind == OpKind::TruncF && self.is_extended[op.result().index()]
        } else {
            op.kind == OpKind::TruncF || is_arithmetic(op)
        }
    }

    /// Adds a barrier to each of `replacements` whose old value is unprotected and whose index satisfies `ends_chain`.
    fn protect_uses(&self, old_values: &[Value], replacements: &mut ValueRefs, ends_chain: impl Fn(usize) -> bool) {
        for (index, (old_value, replacement)) in old_values.iter().zip(replacements).enumerate() {
            if self.is_unprotected[old_value.index()] && ends_chain(index) {
                *replacement = insert_optimization_barrier(*replacement);
            }
        }
    }
}

impl Pass for PreventReassociation {
    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        if !op.regions.is_empty() {
            return None;
        }
        let mut operands = r.lookup_all(&op.operands);
        self.protect_uses(&op.operands, &mut operands, |index| {
            !(Scalar::of(op).fast.allows_reassociation() || index == ADDEND_INDEX && is_dot_product_step(r.old, op))
        });
        let mut results = r.copy_with_operands(op, operands);
        if self.needs_protection(op) && !may_join_chain(r.old, op) {
            results[0] = insert_optimization_barrier(results[0]);
        }
        Some(results)
    }
}
