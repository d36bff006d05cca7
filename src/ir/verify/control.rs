//! The checks of functions, branches and loops (func, cf, scf and affine) that the op table cannot express.

use super::{Verifier, check_mixed_list};
use crate::diagnostic::{Error, Result, commas, ensure};
use crate::ir::affine::Map;
use crate::ir::keywords::{AtomicKind, Keyword};
use crate::ir::views::{
    AffineBasisOp, AffineForOp, AffineIfOp, AffineMapOp, AttrKey, CallIndirectOp, CallOp, ForOp, FunctionOp,
    IndexSwitchOp, ParallelLoopOp, SwitchOp,
};
use crate::ir::{Attr, DYNAMIC, FunctionType, Op, OpKind, OpKind::*, Type, Value, attr, format_mixed};

pub fn check(v: &Verifier, op: &Op) -> Result<()> {
    let check_block_args =
        |region: usize, types: &[Type]| v.check_types("the block's arguments", &op.block(region).args, types);
    let index_types = |count: usize| vec![Type::Index; count];
    let result_types = || v.values.types(&op.results);
    match op.kind {
        Module => check_block_args(0, &[]),
        Func | GpuFunc => check_function(v, op),
        Call => check_call(
            v,
            op,
            CallOp::new(op).args(),
            get_function_type(v.resolve(op, attr::CALLEE, &[Func, GpuFunc])?)?,
        ),
        CallIndirect => {
            let call = CallIndirectOp::new(op);
            check_call(v, op, call.args(), v.ty(call.callee()).as_function().expect("typed by the table"))
        }
        FuncConstant => v.check_types(
            "the result",
            &op.results,
            std::slice::from_ref(v.resolve(op, attr::FUNCTION_REFERENCE, &[Func])?.require(attr::FUNCTION_TYPE)),
        ),
        If | AffineIf | IndexSwitch | ExecuteRegion => {
            ensure!(
                op.results.is_empty() || op.regions.iter().all(|region| !region.blocks.is_empty()),
                "with results, it needs an else region"
            );
            (op.regions.iter().filter_map(|region| region.blocks.first()))
                .try_for_each(|block| v.check_types("the block's arguments", &block.args, &[]))?;
            match op.kind {
                AffineIf => check_map_inputs(op.attr(attr::CONDITION_SET), AffineIfOp::new(op).inputs()),
                IndexSwitch => {
                    let cases = IndexSwitchOp::new(op).cases();
                    check_case_count(cases, op.regions.len()).and(check_distinct_cases(cases))
                }
                _ => Ok(()),
            }
        }
        For => {
            let ty = v.ty(ForOp::new(op).lower());
            ensure!(ty.is_integer(), "its bounds must be integers, not {ty}");
            check_block_args(0, &[vec![ty.clone()], result_types()].concat())
        }
        AffineFor => {
            let for_op = AffineForOp::new(op);
            ensure!(for_op.step() > 0, "its step must be positive, not {}", op.attr(attr::STEP));
            check_bound(op, attr::LOWER_BOUND_MAP, for_op.lower_inputs())?;
            check_bound(op, attr::UPPER_BOUND_MAP, for_op.upper_inputs())?;
            check_block_args(0, &[index_types(1), result_types()].concat())
        }
        AffineParallel => {
            check_affine_parallel(v, op).and(check_block_args(0, &index_types(op.require(attr::STEPS).len())))
        }
        While => check_block_args(0, &v.values.types(&op.operands)).and(check_block_args(1, &result_types())),
        Forall => {
            let forall = ParallelLoopOp::new(op);
            let rank = check_mixed_list(op, forall.upper(), attr::STATIC_UPPER_BOUND)?;
            check_loop_rank(
                check_mixed_list(op, forall.lower(), attr::STATIC_LOWER_BOUND)?,
                rank,
                check_mixed_list(op, forall.step(), attr::STATIC_STEP)?,
            )?;
            check_block_args(0, &[index_types(rank), result_types()].concat())
        }
        Parallel => {
            let parallel = ParallelLoopOp::new(op);
            let rank = parallel.upper().len();
            ensure!(rank > 0, "it needs at least one dimension");
            check_loop_rank(parallel.lower().len(), rank, parallel.step().len())?;
            check_block_args(0, &index_types(rank))
        }
        Switch => {
            let counts = op.require(attr::CASE_OPERAND_SEGMENTS);
            let is_counted = counts.iter().all(|&count| count >= 0)
                && counts.iter().sum::<i64>() == SwitchOp::new(op).case_args().len() as i64;
            ensure!(
                is_counted && counts.len() + 1 == op.successors.len(),
                "'case_operand_segments' is {counts:?}, but it has {} case operands and {} successors",
                SwitchOp::new(op).case_args().len(),
                op.successors.len()
            );
            check_case_count(&op.get(attr::CASE_VALUES).unwrap_or_default(), op.successors.len())
        }
        AffineApply => {
            ensure!(
                op.require(attr::MAP).results.len() == 1,
                "its map must have one result, but is {}",
                op.require(attr::MAP)
            );
            check_map_inputs(op.attr(attr::MAP), AffineMapOp::new(op).inputs())
        }
        AffineMin | AffineMax => check_bound(op, attr::MAP, AffineMapOp::new(op).inputs()),
        AffineLoad | AffineStore | AffineVectorLoad | AffineVectorStore | AffinePrefetch => {
            let memref = v.ty(AffineMapOp::new(op).memref().expect("the op is an access"));
            ensure!(
                op.require(attr::MAP).results.len() == memref.shape().len(),
                "{memref} needs {} subscripts, not {}",
                memref.shape().len(),
                op.require(attr::MAP).results.len()
            );
            if matches!(op.kind, AffineVectorLoad | AffineVectorStore) {
                super::vector::check_element_type(op, v.values)?;
            }
            check_map_inputs(op.attr(attr::MAP), AffineMapOp::new(op).inputs())
        }
        AffineLinearize | AffineDelinearize => {
            let view = AffineBasisOp::new(op);
            let indices = if op.kind == AffineLinearize { view.indices().len() } else { op.results.len() };
            let basis = check_mixed_list(op, view.dynamic_basis(), attr::STATIC_BASIS)?;
            ensure!(
                indices > 0 && (basis == indices || basis + 1 == indices),
                "its basis must have {indices} entries, or one fewer, not {basis}"
            );
            ensure!(
                view.static_basis().iter().all(|&size| size > 0 || size == DYNAMIC),
                "its basis must be positive, but is {}",
                format_mixed(view.static_basis())
            );
            Ok(())
        }
        Return | GpuReturn | GpuTerminator | Yield | AffineYield | Condition | Reduce | ReduceReturn | InParallel => {
            check_terminator(v, op)
        }
        _ => Ok(()),
    }
}

fn check_affine_parallel(v: &Verifier, op: &Op) -> Result<()> {
    let steps = op.require(attr::STEPS);
    ensure!(steps.iter().all(|&step| step > 0), "its steps must be positive, not {steps:?}");
    let mut input_count = 0;
    for (side, map, groups) in [
        ("lower", attr::LOWER_BOUNDS_MAP, attr::LOWER_BOUNDS_GROUPS),
        ("upper", attr::UPPER_BOUNDS_MAP, attr::UPPER_BOUNDS_GROUPS),
    ] {
        let (sizes, result_count) = (op.require(groups), op.require(map).results.len() as i64);
        ensure!(sizes.len() == steps.len(), "it has {} {side} bounds for {} steps", sizes.len(), steps.len());
        ensure!(
            sizes.iter().all(|size| (1..=result_count).contains(size)) && sizes.iter().sum::<i64>() == result_count,
            "'{}' must be positive and sum to the {result_count} results of '{}', but is {sizes:?}",
            groups.name(),
            map.name()
        );
        input_count += op.require(map).inputs();
    }
    ensure!(op.operands.len() == input_count, "its bounds need {input_count} operands, not {}", op.operands.len());
    let kinds = op.require(attr::REDUCTIONS);
    ensure!(kinds.len() == op.results.len(), "it has {} reductions for {} results", kinds.len(), op.results.len());
    kinds.iter().zip(&op.results).try_for_each(|(kind, &result)| {
        let kind = AtomicKind::of(kind).ok_or_else(|| Error::new(format!("{kind} is not a reduction kind")))?;
        super::memref::check_atomic_kind(kind, &v.values[result])
    })
}

pub fn get_function_type(function: &Op) -> Result<&FunctionType> {
    let ty = function.require(attr::FUNCTION_TYPE);
    ty.as_function().ok_or_else(|| Error::new(format!("'function_type' must be a function type, not {ty}")))
}

fn check_function(v: &Verifier, op: &Op) -> Result<()> {
    let ty = get_function_type(op)?;
    ensure!(
        !op.has(attr::SYM_VISIBILITY)
            || ["public", "private", "nested"].contains(&op.get(attr::SYM_VISIBILITY).unwrap_or_default()),
        "its visibility must be public, private or nested, not '{}'",
        op.get(attr::SYM_VISIBILITY).unwrap_or_default()
    );
    for (key, count) in [(attr::ARG_ATTRS, ty.inputs.len()), (attr::RES_ATTRS, ty.results.len())] {
        let is_valid = op
            .get(key)
            .is_none_or(|list| list.len() == count && list.iter().all(|entry| matches!(entry, Attr::Dict(_))));
        ensure!(is_valid, "'{}' must contain {count} dictionaries, but is {}", key.name(), op.attr(key));
    }
    let Some(entry) = FunctionOp::new(op).body().blocks.first() else { return Ok(()) };
    if op.kind == Func {
        return v.check_types("the arguments", &entry.args, &ty.inputs);
    }
    ensure!(!op.get(attr::SYM_NAME).unwrap_or_default().is_empty(), "it needs a name");
    let parent = v.parents.last().expect("the root is a module");
    ensure!(parent.kind == GpuModule, "it belongs in a gpu.module, not in a {}", parent.name());
    ensure!(!op.is_kernel() || ty.results.is_empty(), "a kernel returns nothing, not ({})", commas(&ty.results));
    v.check_types("the arguments", &entry.args[..ty.inputs.len().min(entry.args.len())], &ty.inputs)?;
    super::gpu::check_attributions(v, op, ty.inputs.len())
}

fn check_call(v: &Verifier, op: &Op, args: &[Value], ty: &FunctionType) -> Result<()> {
    v.check_types("the arguments", args, &ty.inputs).and(v.check_types("the results", &op.results, &ty.results))
}

fn check_loop_rank(lower_count: usize, upper_count: usize, step_count: usize) -> Result<()> {
    ensure!(
        lower_count == upper_count && step_count == upper_count,
        "it has {lower_count} lower bounds and {step_count} steps for {upper_count} upper bounds"
    );
    Ok(())
}

fn check_case_count(cases: &[i64], target_count: usize) -> Result<()> {
    ensure!(
        cases.len() + 1 == target_count,
        "it needs a default and a target for each of {} cases, but has {target_count} targets",
        cases.len()
    );
    Ok(())
}

pub fn check_distinct_cases(cases: &[i64]) -> Result<()> {
    let mut seen = rustc_hash::FxHashSet::default();
    let repeated = cases.iter().find(|&case| !seen.insert(case));
    repeated.map_or(Ok(()), |case| Err(Error::new(format!("case {case} is repeated"))))
}

/// `map` is an affine map or an integer set.
fn check_map_inputs(map: &Attr, inputs: &[Value]) -> Result<()> {
    let expected = map.as_map().expect("typed by the table").inputs();
    ensure!(expected == inputs.len(), "{map} needs {expected} operands, not {}", inputs.len());
    Ok(())
}

fn check_bound(op: &Op, map: AttrKey<Map>, inputs: &[Value]) -> Result<()> {
    ensure!(!op.require(map).results.is_empty(), "its map {} needs a result", op.require(map));
    check_map_inputs(op.attr(map), inputs)
}

/// Checks that a terminator is valid in its parent op, and that its operands have the types that the parent expects.
pub fn check_terminator(v: &Verifier, op: &Op) -> Result<()> {
    let parent = v.parents.last().expect("the root is a module");
    let results = v.values.types(&parent.results);
    let expected = match (op.kind, parent.kind) {
        (_, Unknown) | (GpuTerminator, Launch) | (InParallel, Forall) => return Ok(()),
        (Return, Func) | (GpuReturn, GpuFunc) => parent.function_type().results.clone(),
        (Yield, While) => v.values.types(&parent.operands),
        (Condition, While) => [vec![Type::I1], results].concat(),
        (ReduceReturn, Reduce) => {
            let block = parent
                .blocks()
                .find(|block| std::ptr::eq(block.terminator(), op))
                .expect("the op terminates a block of its parent");
            v.values.types(&block.args[..1])
        }
        (GpuYield, WarpExecute) => return Ok(()),
        (Reduce, Parallel) => {
            ensure!(
                op.regions.len() == op.operands.len(),
                "it has {} regions for {} values",
                op.regions.len(),
                op.operands.len()
            );
            op.blocks().zip(&results).try_for_each(|(block, ty)| {
                v.check_types("the block's arguments", &block.args, &[ty.clone(), ty.clone()])
            })?;
            results
        }
        (Yield, If | For | IndexSwitch | ExecuteRegion)
        | (AffineYield, AffineIf | AffineFor | AffineParallel)
        | (AllocaScopeReturn, AllocaScope)
        | (AtomicYield, GenericAtomicRmw)
        | (GpuYield, AllReduce)
        | (VectorYield, Mask) => results,
        _ => return Err(Error::new(format!("it cannot end a region of {}", OpKind::name(parent.kind)))),
    };
    v.check_types("its operands", &op.operands, &expected)
}
