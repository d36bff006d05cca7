//! Lowers the affine dialect, parallel loops and `scf.index_switch` to `scf.for`, `scf.if` and arith.

use super::arithmetic::identity;
use crate::diagnostic::Result;
use crate::ir::affine::Map;
use crate::ir::keywords::{AtomicKind, Keyword};
use crate::ir::views::{
    AffineBasisOp, AffineForOp, AffineIfOp, AffineMapOp, AffineParallelOp, IndexSwitchOp, ParallelLoopOp,
};
use crate::ir::{Body, Op, OpKind, Type, Value, ValueRef, ValueRefs, attr};
use crate::passes::rewriter::{self, Pass, Rewriter};

struct LowerLoops;

pub fn run(body: Body) -> Result<Body> {
    rewriter::run_if(
        |op| {
            op.kind.dialect() == "affine" || matches!(op.kind, OpKind::Forall | OpKind::Parallel | OpKind::IndexSwitch)
        },
        &LowerLoops,
        body,
    )
}

/// The lower bound, upper bound and step of each dimension of an `scf.forall` or `scf.parallel`.
pub fn lookup_ranges<'b>(r: &Rewriter<'b>, op: &Op) -> Vec<[ValueRef<'b>; 3]> {
    op.loop_ranges().into_iter().map(|range| range.map(|bound| r.index(bound))).collect()
}

/// Emits nested loops, one for each of `ranges`. `body` receives the induction variables and the carried values.
pub fn emit_loop_nest<'b>(
    ranges: &[[ValueRef<'b>; 3]],
    carried: &[ValueRef<'b>],
    body: &dyn Fn(&[ValueRef<'b>], &[ValueRef<'b>]) -> ValueRefs<'b>,
) -> ValueRefs<'b> {
    let Some((range, inner)) = ranges.split_first().filter(|(range, _)| !range[0].b.has_failed()) else {
        return if ranges.is_empty() { body(&[], carried) } else { carried.into() };
    };
    range[0].b.for_loop(*range, false, carried, |induction_variable, carried| {
        emit_loop_nest(inner, carried, &|induction_variables, carried| {
            body(&[&[induction_variable], induction_variables].concat(), carried)
        })
    })
}

fn apply_map<'b>(r: &Rewriter<'b>, map: &Map, inputs: &[Value]) -> ValueRefs<'b> {
    map.apply(r.b, &r.lookup_all(inputs))
}

/// Emits the results of the map of an [`AffineMapOp`].
fn apply_op_map<'b>(r: &Rewriter<'b>, op: &Op) -> ValueRefs<'b> {
    let op = AffineMapOp::new(op);
    apply_map(r, op.affine_map(), op.inputs())
}

fn reduce_values<'b>(kind: OpKind, values: ValueRefs<'b>) -> ValueRef<'b> {
    values.into_iter().reduce(|a, b| a.apply(kind, b)).expect("the map has a result")
}

fn lookup_basis<'b>(r: &Rewriter<'b>, op: &Op) -> ValueRefs<'b> {
    AffineBasisOp::new(op).basis().into_iter().map(|size| r.index(size)).collect()
}

/// The value of a reduction over no iterations.
fn get_initial_value<'b>(r: &Rewriter<'b>, kind: AtomicKind, ty: &Type) -> ValueRef<'b> {
    match kind.to_combiner(ty.is_float()) {
        None => r.b.poison(ty),
        // MLIR starts this sum at +0.0, although the identity is -0.0.
        Some(_) if kind == AtomicKind::AddF => r.b.number(ty, 0),
        Some(combiner) => identity(combiner, r.b.number(ty, 0)),
    }
}

fn lower_affine_parallel<'b>(r: &Rewriter<'b>, op: AffineParallelOp) -> ValueRefs<'b> {
    let [lower, upper] = op.bounds().map(|(map, operands, groups)| {
        let results = apply_map(r, map, operands);
        groups.into_iter().map(move |group| ValueRefs::from(&results[group]))
    });
    let ranges: Vec<_> = (lower.zip(upper).zip(op.steps().iter()))
        .map(|((lower, upper), &step)| {
            [reduce_values(OpKind::MaxSI, lower), reduce_values(OpKind::MinSI, upper), r.b.index(step)]
        })
        .collect();
    let kinds: Vec<_> = op.reductions().iter().filter_map(AtomicKind::of).collect();
    // The arith ops require signless integers, so the accumulators have no sign.
    let initial_values: ValueRefs = kinds
        .iter()
        .zip(&op.results)
        .map(|(&kind, &result)| get_initial_value(r, kind, &r.old[result].signless()))
        .collect();
    let results = emit_loop_nest(&ranges, &initial_values, &|induction_variables, accumulators| {
        (kinds.iter().zip(accumulators).zip(r.block(op.body(), induction_variables)))
            .map(|((kind, accumulator), value)| {
                let value = cast_signedness(value, accumulator.ty());
                kind.op().map_or(value, |op| accumulator.apply(op, value))
            })
            .collect()
    });
    results.into_iter().zip(&op.results).map(|(value, &result)| cast_signedness(value, r.old[result].clone())).collect()
}

/// Casts `value` to `ty`, which differs from its type at most in signedness.
fn cast_signedness(value: ValueRef<'_>, ty: Type) -> ValueRef<'_> {
    if value.ty() == ty { value } else { value.b.emit(OpKind::UnrealizedCast, &[value], &[ty], [])[0] }
}

impl Pass for LowerLoops {
    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        use OpKind::*;
        let b = r.b;
        Some(match op.kind {
            AffineApply => apply_op_map(r, op),
            AffineMin => reduce_values(MinSI, apply_op_map(r, op)).into_list(),
            AffineMax => reduce_values(MaxSI, apply_op_map(r, op)).into_list(),
            AffineLoad | AffineStore | AffineVectorLoad | AffineVectorStore => {
                let kind = [MemRefLoad, MemRefStore, VectorLoad, VectorStore][op.kind as usize - AffineLoad as usize];
                let access = AffineMapOp::new(op);
                let mut operands: ValueRefs = access
                    .stored_value()
                    .into_iter()
                    .chain(access.memref())
                    .flat_map(|value| r.lookup(value))
                    .collect();
                operands.extend(apply_op_map(r, op));
                b.emit(kind, &operands, &r.part_types(&op.results), [])
            }
            AffinePrefetch => {
                let operands = [r.lookup(AffineMapOp::new(op).memref()?), apply_op_map(r, op)].concat();
                b.emit(Prefetch, &operands, &[], op.attrs.filtered(|name, _| name != attr::MAP.name()))
            }
            AffineLinearize => {
                let linearize = AffineBasisOp::new(op);
                let (indices, basis) = (r.lookup_all(linearize.indices()), lookup_basis(r, op));
                indices[1..]
                    .iter()
                    .zip(&basis[basis.len() + 1 - indices.len()..])
                    .fold(indices[0], |linear, (&index, &size)| linear * size + index)
                    .into_list()
            }
            AffineDelinearize => {
                let (mut rest, basis) = (r.lookup_single(AffineBasisOp::new(op).linear_index()?), lookup_basis(r, op));
                let mut indices = ValueRefs::new();
                for &size in basis.iter().rev().take(op.results.len() - 1) {
                    indices.push(rest.modulo(size));
                    rest = rest.floor_div(size);
                }
                indices.into_iter().chain([rest]).rev().collect()
            }
            AffineFor => {
                let for_op = AffineForOp::new(op);
                let range = [
                    reduce_values(MaxSI, apply_map(r, for_op.lower_map(), for_op.lower_inputs())),
                    reduce_values(MinSI, apply_map(r, for_op.upper_map(), for_op.upper_inputs())),
                    b.index(for_op.step()),
                ];
                emit_loop_nest(&[range], &r.lookup_all(for_op.inits()), &|induction_variables, carried| {
                    r.block(for_op.body(), &[induction_variables, carried].concat())
                })
            }
            AffineParallel => lower_affine_parallel(r, AffineParallelOp::new(op)),
            AffineIf => {
                let (set, inputs) = (AffineIfOp::new(op).condition(), AffineIfOp::new(op).inputs());
                let constraints = apply_map(r, &set.map, inputs).into_iter().zip(&set.equalities);
                let is_in_set = constraints.fold(b.bool(true), |all, (value, &equal)| {
                    all & if equal { value.cmp_eq(0) } else { value.cmp_ge(0) }
                });
                b.if_else(is_in_set, || r.inline_region(op, 0), || r.inline_region(op, 1))
            }
            Forall | Parallel => {
                let parallel = ParallelLoopOp::new(op);
                emit_loop_nest(
                    &lookup_ranges(r, op),
                    &r.lookup_all(parallel.inits()),
                    &|induction_variables, carried| {
                        let yielded = r.block(parallel.body(), induction_variables);
                        let combiners = parallel.body().terminator().blocks();
                        combiners
                            .zip(carried.iter().zip(yielded))
                            .flat_map(|(combiner, (&sum, value))| r.block(combiner, &[sum, value]))
                            .collect()
                    },
                )
            }
            // The cases become consecutive branches, so that a long switch does not nest deeply.
            IndexSwitch => {
                let switch = IndexSwitchOp::new(op);
                let matches: Vec<ValueRef> = switch
                    .cases()
                    .iter()
                    .map(|&case| r.lookup_single(switch.selector()).cmp_eq(b.index(case)))
                    .collect();
                let is_default = matches.iter().fold(b.bool(true), |none, &matched| none & !matched);
                [is_default].iter().chain(&matches).enumerate().fold(r.poison(&op.results), |results, (arm, &taken)| {
                    b.if_else(taken, || r.inline_region(op, arm), || results)
                })
            }
            _ => return None,
        })
    }
}
