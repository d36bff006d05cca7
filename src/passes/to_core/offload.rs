//! Turns a mapped loop in host code into a launch and a kernel body.
//!
//! Every launch configuration runs each iteration once. The sizes chosen here assign one iteration to each unit where
//! possible. If the loop reduces, each thread writes its partial results to buffers, and the host combines them.

use super::loops::{emit_loop_nest, lookup_ranges};
use super::memrefs::{emit_allocation, emit_load, emit_store, make_memref_type};
use crate::diagnostic::limits::BLOCK_THREADS;
use crate::ir::views::ParallelLoopOp;
use crate::ir::{Attrs, DYNAMIC, Op, OpKind, Type, ValueRef, ValueRefs, Values, attr};
use crate::mapping::{Mapping, Unit, WARPS_IN_WARPGROUP, trips};
use crate::passes::rewriter::Rewriter;
use crate::passes::threads::{id, linear_id, threads_in_block};

/// The block size if the mapping does not determine it.
const DEFAULT_BLOCK_THREADS: i64 = 256;
/// Bounds the size of the buffers of partial results.
const MAX_REDUCING_BLOCKS: i64 = 256;
const MAX_BLOCKS: i64 = 1 << 20;
/// The index of the size that loops with linear ids require of the block, which all three of its axes contribute to.
const LINEAR_THREADS: usize = 6;

/// The buffers for a loop's partial results: whether each thread ran an iteration, and then one for each result.
pub fn partial_types(values: &Values, op: &Op) -> Vec<Type> {
    if op.kind != OpKind::Parallel || op.results.is_empty() {
        return Vec::new();
    }
    [Type::I1].iter().chain(&values.types(&op.results)).map(|element| make_memref_type(&[DYNAMIC], element)).collect()
}

/// Applies each of the loop's reductions to a pair of values.
fn emit_reductions<'b>(r: &Rewriter<'b>, op: &Op, sums: &[ValueRef<'b>], values: &[ValueRef<'b>]) -> ValueRefs<'b> {
    ParallelLoopOp::new(op)
        .body()
        .terminator()
        .blocks()
        .zip(sums.iter().zip(values))
        .flat_map(|(combiner, (&sum, &value))| r.block(combiner, &[sum, value]))
        .collect()
}

/// Raises `sizes` to what `op` and the mapped loops in it require. `sizes` has the grid size, the block size, and the
/// thread count at [`LINEAR_THREADS`].
fn require_launch_sizes<'b>(r: &Rewriter<'b>, op: &Op, sizes: &mut [ValueRef<'b>; 7]) {
    let b = r.b;
    if let Some(mapping) = Mapping::of_verified(op) {
        // The bounds of an inner loop may depend on the induction variables of outer loops.
        let trips = if op.operands.iter().all(|&operand| r.is_bound(operand)) {
            trips(&lookup_ranges(r, op))
        } else {
            vec![b.index(32); ParallelLoopOp::new(op).body().args.len()]
        };
        let (unit, total) = (mapping.unit(), || {
            trips
                .iter()
                .fold(b.index(1), |total, &trip| (total * trip.min_unsigned(1i64 << 31)).min_unsigned(1i64 << 31))
        });
        let (first_axis, width) = (if unit == Unit::Block { 0 } else { 3 }, unit.width(b.index(32)));
        let linear_axis = if unit == Unit::Block { 0 } else { LINEAR_THREADS };
        let mut require = |axis: usize, size: ValueRef<'b>| sizes[axis] = sizes[axis].max_signed(size);
        match &mapping {
            Mapping::Linear { unit: Unit::GridThread, .. } => {
                require(0, total().apply(OpKind::CeilDivUI, DEFAULT_BLOCK_THREADS));
                require(3, b.index(DEFAULT_BLOCK_THREADS));
            }
            Mapping::Linear { mask: Some(mask), .. } => require(linear_axis, width * i64::from(mask.physical_ids())),
            Mapping::Linear { .. } => require(
                linear_axis,
                width * total().min_signed(if unit == Unit::Lane { 32 } else { i64::from(i32::MAX) }),
            ),
            Mapping::Spatial { axes, .. } => {
                require(first_axis, width);
                axes.iter()
                    .zip(&trips)
                    .for_each(|(&axis, &trip)| require(first_axis + axis, if axis == 0 { trip * width } else { trip }));
            }
            Mapping::Processors(dims) => dims
                .iter()
                .zip(&trips)
                .filter_map(|(dim, &trip)| Some((dim.axis?, dim.bound.apply(b, &[trip])[0])))
                .for_each(|(axis, size)| require(axis, size)),
        }
    }
    for inner in op.blocks().flat_map(|block| &block.ops) {
        if inner.kind == OpKind::Constant && r.old[inner.result()] == Type::Index {
            r.ops(std::slice::from_ref(inner));
        }
        require_launch_sizes(r, inner, sizes);
    }
}

/// The multiple of threads along x with which each warp or warpgroup that `op` maps to is complete.
fn find_row_alignment(op: &Op) -> i64 {
    let mut alignment = 1;
    op.walk(&mut |inner| match Mapping::of_verified(inner) {
        Some(Mapping::Spatial { unit: Unit::Warpgroup, .. }) => alignment = 32 * WARPS_IN_WARPGROUP,
        Some(mapping) if matches!(mapping.unit(), Unit::Warp | Unit::Warpgroup) => alignment = alignment.max(32),
        _ => {}
    });
    alignment
}

/// The sizes of the grid and the block for the loop `op`, before any limit applies.
fn compute_launch_sizes<'b>(r: &Rewriter<'b>, op: &Op) -> [ValueRef<'b>; 6] {
    let mut required_sizes = [r.b.index(1); 7];
    require_launch_sizes(r, op, &mut required_sizes);
    let [mut sizes @ .., linear_threads] = required_sizes;
    let [x, y, z] = [3, 4, 5].map(|axis| sizes[axis].min_signed(i64::from(BLOCK_THREADS)));
    let alignment = find_row_alignment(op);
    let row_threads = x.max_signed(linear_threads.apply(OpKind::CeilDivUI, y * z));
    sizes[3] = row_threads.apply(OpKind::CeilDivUI, alignment) * alignment;
    sizes
}

/// Emits the host code. `dispatch` launches the kernel, given the sizes and the buffers of partial results.
pub fn emit_host_launch<'b>(
    r: &Rewriter<'b>,
    op: &Op,
    dispatch: impl FnOnce(&[ValueRef<'b>], &[ValueRef<'b>]),
) -> ValueRefs<'b> {
    let (b, mut sizes) = (r.b, compute_launch_sizes(r, op));
    let mut remaining = [if op.results.is_empty() { MAX_BLOCKS } else { MAX_REDUCING_BLOCKS }, BLOCK_THREADS.into()]
        .map(|limit| b.index(limit));
    for (axis, size) in sizes.iter_mut().enumerate() {
        *size = size.min_signed(remaining[axis / 3]);
        remaining[axis / 3] = remaining[axis / 3] / *size;
    }
    let threads = sizes.iter().fold(b.index(1), |threads, &size| threads * size);
    let partials: ValueRefs =
        partial_types(r.old, op).into_iter().map(|ty| emit_allocation(b, OpKind::Alloc, ty, &[threads])).collect();
    dispatch(&[&sizes[..], &[0, 1, 1, 1].map(|size| b.index(size))].concat(), &partials);
    let Some((&has_partials, values)) = partials.split_first() else { return ValueRefs::new() };
    let results = emit_loop_nest(
        &[[b.index(0), threads, b.index(1)]],
        &r.lookup_all(ParallelLoopOp::new(op).inits()),
        &|thread, sums| {
            b.if_else(
                emit_load(has_partials, thread),
                || {
                    emit_reductions(
                        r,
                        op,
                        sums,
                        &values.iter().map(|&values| emit_load(values, thread)).collect::<ValueRefs>(),
                    )
                },
                || sums.into(),
            )
        },
    );
    partials.into_iter().for_each(|buffer| _ = b.emit(OpKind::Dealloc, &[buffer], &[], []));
    results
}

/// Emits the loop, and the stores of the thread's results to `partials`.
pub fn emit_kernel_body<'b>(r: &Rewriter<'b>, op: &Op, partials: &[ValueRef<'b>]) {
    let b = r.b;
    if partials.is_empty() {
        return r.ops(std::slice::from_ref(op));
    }
    if ParallelLoopOp::new(op).body().any(&Mapping::is_mapped) {
        return b.refuse("a mapped loop that reduces cannot contain another mapped loop");
    }
    let accumulators: ValueRefs = partials
        .iter()
        .map(|partial| emit_allocation(b, OpKind::Alloca, make_memref_type(&[], partial.ty().element()), &[]))
        .collect();
    let sums = || accumulators[1..].iter().map(|&sum| emit_load(sum, &[])).collect::<ValueRefs>();
    emit_store(b.bool(false), accumulators[0], &[]);
    let body = b.block(&r.part_types(&ParallelLoopOp::new(op).body().args), OpKind::Reduce, |induction_variables| {
        let values = r.block(ParallelLoopOp::new(op).body(), induction_variables);
        let next =
            b.if_else(emit_load(accumulators[0], &[]), || emit_reductions(r, op, &sums(), &values), || values.clone());
        accumulators
            .iter()
            .zip([b.bool(true)].into_iter().chain(next))
            .for_each(|(&accumulator, value)| emit_store(value, accumulator, &[]));
        ValueRefs::new()
    });
    let (rank, mut attrs): (_, Attrs) = (ParallelLoopOp::new(op).step().len() as i64, op.attrs.clone());
    attrs.insert(attr::OPERAND_SEGMENTS.with(&[rank, rank, rank, 0]));
    b.emit_with_regions(op.kind, &r.lookup_all(&op.operands[..3 * rank as usize]), &[], attrs, [body.into()].into());
    let block =
        (0..3).rev().fold(b.index(0), |outer, dim| outer * id(b, OpKind::GridDim, dim) + id(b, OpKind::BlockId, dim));
    let (thread, has_partials) = ([block * threads_in_block(b) + linear_id(b)], emit_load(accumulators[0], &[]));
    emit_store(has_partials, partials[0], &thread);
    b.when(has_partials, || {
        sums().into_iter().zip(&partials[1..]).for_each(|(sum, &partial)| emit_store(sum, partial, &thread))
    });
}
