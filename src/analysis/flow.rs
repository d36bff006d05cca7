//! Data flow through `scf.if`, `scf.for` and `scf.while`.

use crate::ir::views::{ForOp, WhileOp};
use crate::ir::{Op, OpKind, Value};

/// Calls `visit(to, from)` for each result or block argument `to` of `op` that may receive the value `from`.
pub fn visit_flows(op: &Op, mut visit: impl FnMut(Value, Value)) {
    let mut flow = |to: &[Value], from: &[Value]| to.iter().zip(from).for_each(|(&to, &from)| visit(to, from));
    match op.kind {
        OpKind::If => op.blocks().for_each(|block| flow(&op.results, block.yielded())),
        OpKind::For => {
            let for_op = ForOp::new(op);
            flow(for_op.carried(), for_op.inits());
            flow(for_op.carried(), for_op.body().yielded());
            flow(&op.results, for_op.carried());
        }
        OpKind::While => {
            let while_op = WhileOp::new(op);
            flow(while_op.carried(), while_op.inits());
            flow(while_op.carried(), while_op.after().yielded());
            flow(&op.results, while_op.forwarded());
            flow(&while_op.after().args, &op.results);
        }
        _ => {}
    }
}

/// The operands that decide which of an op's regions run, and how often; for other ops, all of them.
pub fn get_control_operands(op: &Op) -> &[Value] {
    match op.kind {
        OpKind::For => &op.operands[..op.operands.len() - ForOp::new(op).inits().len()],
        OpKind::While => &WhileOp::new(op).before().yielded()[..1],
        _ => &op.operands,
    }
}

/// Returns, for each of `value_count` values, whether it is reachable from `roots` along `edges`.
pub fn mark_reachable(value_count: usize, edges: &[(Value, Value)], mut roots: Vec<Value>) -> Vec<bool> {
    // The outgoing edges of each value form a linked list of indices into `edges`.
    let mut last_edge = vec![None; value_count];
    let previous_edge: Vec<_> =
        (0u32..).zip(edges).map(|(index, edge)| last_edge[edge.0.index()].replace(index)).collect();
    let mut is_reachable = vec![false; value_count];
    while let Some(value) = roots.pop() {
        is_reachable[value.index()] = true;
        let outgoing = std::iter::successors(last_edge[value.index()].take(), |&index| previous_edge[index as usize]);
        outgoing.for_each(|index| roots.push(edges[index as usize].1));
    }
    is_reachable
}
