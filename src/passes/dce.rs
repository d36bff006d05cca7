//! Removes loop-invariant carried values and dead code.

use rustc_hash::FxHashMap;

use super::rewriter::{self, Pass, Rewriter};
use crate::analysis::flow::{get_control_operands, mark_reachable, visit_flows};
use crate::diagnostic::Result;
use crate::ir::table::Class;
use crate::ir::views::{AccessOp, ForOp, LoopOp, WhileOp};
use crate::ir::{Block, Body, Op, OpKind, Value, ValueRef, ValueRefs, Values};

pub fn run(body: Body) -> Result<Body> {
    let has_invariants = body.block.any(&|op| find_invariants(&body.values, op).is_some());
    let mut body = if has_invariants { rewriter::run(&ForwardInvariants, &body)? } else { body };
    remove_dead(&mut body);
    Ok(body)
}

/// Replaces each loop-invariant carried value with its initial value.
struct ForwardInvariants;

/// For each carried value, its value in the next iteration, in terms of the values of the loop's first region.
fn list_next_values(op: &Op) -> Vec<Value> {
    let Some(while_op) = WhileOp::try_new(op) else { return ForOp::new(op).body().yielded().to_vec() };
    let after = while_op.after();
    let resolve_forwarded = |&value: &Value| {
        after.args.iter().position(|&arg| arg == value).map_or(value, |index| while_op.forwarded()[index])
    };
    after.yielded().iter().map(resolve_forwarded).collect()
}

/// Maps each invariant carried value of a loop to its initial value. Returns `None` if `op` cannot be simplified.
fn find_invariants(values: &Values, op: &Op) -> Option<FxHashMap<Value, Value>> {
    let loop_op = LoopOp::try_new(op)?;
    let (args, inits, next) = (loop_op.carried(), loop_op.inits(), list_next_values(op));
    // Start with all values as invariant, and remove those that change until a fixed point is reached.
    let mut invariants: FxHashMap<Value, Value> = args.iter().copied().zip(inits.iter().copied()).collect();
    let changes = |invariants: &FxHashMap<Value, Value>, index: usize| {
        invariants.contains_key(&args[index]) && *invariants.get(&next[index]).unwrap_or(&next[index]) != inits[index]
    };
    loop {
        let changing: Vec<usize> = (0..args.len()).filter(|&index| changes(&invariants, index)).collect();
        if changing.is_empty() {
            break;
        }
        changing.iter().for_each(|&index| _ = invariants.remove(&args[index]));
    }
    let forwards_constant = WhileOp::try_new(op)
        .is_some_and(|while_op| while_op.forwarded().iter().any(|&value| values.constant(value).is_some()));
    (forwards_constant || !invariants.is_empty()).then_some(invariants)
}

impl Pass for ForwardInvariants {
    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        let invariants = find_invariants(r.old, op)?;
        let (args, inits) = (LoopOp::new(op).carried(), r.lookup_all(LoopOp::new(op).inits()));
        let substitute = |old_values: &[Value], new_values: &[ValueRef<'b>]| -> ValueRefs<'b> {
            let constant = |old: &Value| r.old.constant(*old).map(|_| r.lookup_single(*old));
            old_values
                .iter()
                .zip(new_values)
                .map(|(old, &new)| {
                    invariants.get(old).map(|&init| r.lookup_single(init)).or(constant(old)).unwrap_or(new)
                })
                .collect()
        };
        if let Some(for_op) = ForOp::try_new(op) {
            let body = |induction_variable, carried: &[ValueRef<'b>]| {
                r.block(for_op.body(), &[&[induction_variable], &substitute(args, carried)[..]].concat())
            };
            let bounds = for_op.bounds().map(|bound| r.lookup_single(bound));
            return Some(substitute(args, &r.b.for_loop(bounds, for_op.is_unsigned(), &inits, body)));
        }
        let while_op = WhileOp::new(op);
        let before = |carried: &[ValueRef<'b>]| {
            let mut yielded = r.block(while_op.before(), &substitute(args, carried));
            (yielded.remove(0), yielded)
        };
        let after =
            |forwarded: &[ValueRef<'b>]| r.block(while_op.after(), &substitute(while_op.forwarded(), forwarded));
        Some(substitute(while_op.forwarded(), &r.b.while_loop(&inits, before, after)))
    }
}

/// Whether `op` is live even if its results are unused. An `scf.while` is, because it may not terminate.
fn has_effect(body: &Body, op: &Op) -> bool {
    match op.kind {
        OpKind::Load => body.values.constant(AccessOp::new(op).in_bounds()) != Some(1),
        OpKind::While => true,
        OpKind::ReadLane | OpKind::ReduceLanes | OpKind::ScanLanes | OpKind::BallotLanes => false,
        kind => matches!(kind.class(), Class::Effect | Class::Collective),
    }
}

pub fn remove_dead(body: &mut Body) {
    fn collect_dependencies(
        body: &Body,
        block: &Block,
        dependencies: &mut Vec<(Value, Value)>,
        roots: &mut Vec<Value>,
    ) -> bool {
        block.body().iter().fold(false, |any_effect, op| {
            let effect = op.blocks().fold(has_effect(body, op), |effect, block| {
                collect_dependencies(body, block, dependencies, roots) | effect
            });
            if effect {
                roots.extend(get_control_operands(op));
            }
            for &result in &op.results {
                dependencies.extend(get_control_operands(op).iter().map(|&operand| (result, operand)));
            }
            visit_flows(op, |to, from| dependencies.push((to, from)));
            any_effect | effect
        })
    }
    let (mut dependencies, mut roots) = (Vec::with_capacity(2 * body.values.len()), body.block.yielded().to_vec());
    collect_dependencies(body, &body.block, &mut dependencies, &mut roots);
    let live = mark_reachable(body.values.len(), &dependencies, roots);
    let mut block = std::mem::take(&mut body.block);
    remove_dead_in_block(body, &mut block, &live);
    body.block = block;
}

fn remove_dead_in_block(body: &Body, block: &mut Block, live: &[bool]) {
    fn retain_live<L: std::ops::Deref<Target = [Value]> + FromIterator<Value>>(
        list: &mut L,
        fixed_count: usize,
        is_live: &[bool],
    ) {
        *list = list
            .iter()
            .enumerate()
            .filter(|(index, _)| *index < fixed_count || is_live[index - fixed_count])
            .map(|(_, &value)| value)
            .collect();
    }
    fn get_yielded_mut(op: &mut Op, region: usize) -> &mut smallvec::SmallVec<[Value; 4]> {
        &mut op.regions[region].blocks[0].ops.last_mut().expect("the terminator").operands
    }
    let are_live = |values: &[Value]| values.iter().map(|value| live[value.index()]).collect::<Vec<_>>();
    block.ops.retain_mut(|op| {
        let is_used = op.results.iter().any(|result| live[result.index()]);
        op.blocks_mut().for_each(|block| remove_dead_in_block(body, block, live));
        match op.kind {
            OpKind::If => {
                let is_live = are_live(&op.results);
                (0..2).for_each(|region| retain_live(get_yielded_mut(op, region), 0, &is_live));
                retain_live(&mut op.results, 0, &is_live);
            }
            OpKind::For => {
                let is_live = are_live(ForOp::new(op).carried());
                retain_live(get_yielded_mut(op, 0), 0, &is_live);
                retain_live(&mut op.regions[0].blocks[0].args, 1, &is_live);
                retain_live(&mut op.operands, 3, &is_live);
                retain_live(&mut op.results, 0, &is_live);
            }
            OpKind::While => {
                let (carried, forwarded) = (are_live(WhileOp::new(op).carried()), are_live(&op.results));
                retain_live(&mut op.operands, 0, &carried);
                retain_live(&mut op.regions[0].blocks[0].args, 0, &carried);
                retain_live(get_yielded_mut(op, 1), 0, &carried);
                retain_live(get_yielded_mut(op, 0), 1, &forwarded);
                retain_live(&mut op.regions[1].blocks[0].args, 0, &forwarded);
                retain_live(&mut op.results, 0, &forwarded);
            }
            _ => {}
        }
        is_used || op.kind.class() == Class::Terminator || op.any(&|inner| has_effect(body, inner))
    });
}
