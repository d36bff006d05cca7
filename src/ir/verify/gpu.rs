//! The checks of the gpu dialect that the op table cannot express.

use super::{Verifier, control, matrix, memref};
use crate::diagnostic::{Result, ensure};
use crate::ir::keywords::BroadcastSource;
use crate::ir::views::{GpuReduceOp, LaunchOp, RotateOp, SubgroupBroadcastOp, WarpExecuteOp};
use crate::ir::{Attr, DYNAMIC, Op, OpKind::*, Space, Type, attr};

pub fn check(v: &Verifier, op: &Op) -> Result<()> {
    if let Some(launch) = LaunchOp::try_new(op) {
        let clusters = launch.cluster_size().map(|size| usize::from(size.is_some()));
        ensure!(
            clusters == [clusters[0]; 3],
            "a cluster needs a size in all three dimensions, not in {}",
            clusters.iter().sum::<usize>()
        );
        ensure!(v.ty(launch.grid_x()).is_integer(), "its sizes must be integers, not {}", v.ty(launch.grid_x()));
    }
    match op.kind {
        GpuModule => v.check_types("the block's arguments", &op.block(0).args, &[])?,
        Launch => {
            let (ids, args) = (op.count_launch_id_args(), &op.block(0).args);
            v.check_types("the ids and sizes", &args[..ids.min(args.len())], &vec![Type::Index; ids])?;
            check_attributions(v, op, ids)?;
        }
        GpuBinary => {
            let objects = op.require(attr::OBJECTS);
            ensure!(
                !objects.is_empty() && objects.iter().all(|object| matches!(object, Attr::Object(_))),
                "it needs a list of at least one #gpu.object, not {}",
                op.attr(attr::OBJECTS)
            );
        }
        // A binary's kernels are known only after it is parsed.
        LaunchFunc if v.symbols.binary_kernel(v.symbol, op).is_some() => {}
        LaunchFunc => {
            let kernel = v.resolve(op, attr::KERNEL, &[GpuFunc, Func, Unknown])?;
            if kernel.kind != Unknown {
                ensure!(
                    kernel.has(attr::GPU_KERNEL) || kernel.is_kernel(),
                    "{} is not marked as a kernel",
                    op.attr(attr::KERNEL)
                );
                v.check_types("the arguments", LaunchOp::new(op).args(), &control::get_function_type(kernel)?.inputs)?;
            }
        }
        DynamicShared => {
            let ty = v.ty(op.result());
            let is_valid = ty.shape() == [DYNAMIC]
                && *ty.element() == Type::I8
                && ty.as_memref().and_then(|memref| memref.space()) == Some(Space::Workgroup);
            ensure!(is_valid, "its type must be memref<?xi8, #gpu.address_space<workgroup>>, not {ty}");
        }
        Printf => {
            for ty in op.operands.iter().map(|&arg| &v.values[arg]) {
                ensure!(ty.bits().is_some(), "it prints only integers, indices and floats, not {ty}");
            }
        }
        GpuYield => control::check_terminator(v, op)?,
        Rotate => {
            let (offset, width) = (RotateOp::new(op).offset(), RotateOp::new(op).width());
            ensure!(
                is_power_of_two(width) && (0..width).contains(&offset),
                "the width ({width}) must be a power of two, and the offset ({offset}) must be less than the width"
            );
        }
        Ballot => ensure!(
            matches!(v.ty(op.result()), Type::Int(..)),
            "its result must be an integer, not {}",
            v.ty(op.result())
        ),
        SubgroupBroadcast => {
            let broadcast = SubgroupBroadcastOp::new(op);
            ensure!(
                (broadcast.source() == BroadcastSource::Specific) == broadcast.lane().is_some(),
                "it takes a lane operand only with specific_lane, but has {} lane operands for {}",
                usize::from(broadcast.lane().is_some()),
                broadcast.source()
            );
        }
        SubgroupReduce | AllReduce => check_reduction(v, op)?,
        WarpExecute => {
            let warp = WarpExecuteOp::new(op);
            let (block, lane_count) = (warp.body(), warp.warp_size());
            ensure!(
                warp.args().len() == block.args.len() && op.results.len() == block.yielded().len(),
                "its region must take {} arguments and yield {} results, not {} and {}",
                warp.args().len(),
                op.results.len(),
                block.args.len(),
                block.yielded().len()
            );
            for (&slice, &whole) in warp.args().iter().chain(&op.results).zip(block.args.iter().chain(block.yielded()))
            {
                let (slice, whole) = (&v.values[slice], &v.values[whole]);
                let divides = slice.shape().len() == whole.shape().len()
                    && slice.vector_shape().iter().zip(whole.shape()).all(|(part, size)| size % part == 0);
                let is_slice = divides
                    && slice.scalar_type() == whole.scalar_type()
                    && Some(whole.element_count() as i64) == lane_count.checked_mul(slice.element_count() as i64);
                ensure!(
                    slice == whole || is_slice,
                    "{slice} is not the per-lane slice of {whole} for {lane_count} lanes"
                );
            }
        }
        MmaLoad | MmaStore => matrix::check_access(v, op)?,
        MmaCompute => matrix::check_product(v, op)?,

        GpuAlloc => memref::check_allocation(v, op)?,
        Memcpy => memref::check_copy(v, op)?,

        _ => {}
    }
    Ok(())
}

fn is_power_of_two(value: i64) -> bool {
    value > 0 && value.count_ones() == 1
}

fn check_reduction(v: &Verifier, op: &Op) -> Result<()> {
    let (ty, kind) = (v.ty(GpuReduceOp::new(op).value()), GpuReduceOp::new(op).combiner());
    if let Some(kind) = kind {
        ensure!(kind.op(ty.scalar_type().is_float()).is_some(), "the kind '{kind}' cannot combine values of type {ty}");
    }
    for key in [attr::CLUSTER_SIZE, attr::CLUSTER_STRIDE] {
        let value = op.get(key).unwrap_or(1);
        ensure!(is_power_of_two(value), "'{}' must be a power of two, not {value}", key.name());
    }
    let stride = op.get(attr::CLUSTER_STRIDE).unwrap_or(1);
    ensure!(op.has(attr::CLUSTER_SIZE) || stride == 1, "a 'cluster_stride' of {stride} needs a 'cluster_size'");
    ensure!(op.kind == SubgroupReduce || !ty.is_vector(), "it reduces scalars, not {ty}");
    ensure!(
        kind.is_some() == op.blocks().next().is_none(),
        "it needs either a kind or a region, but has {}",
        if kind.is_some() { "both" } else { "neither" }
    );
    op.blocks()
        .take(1)
        .try_for_each(|block| v.check_types("the block's arguments", &block.args, &[ty.clone(), ty.clone()]))
}

/// Checks the workgroup and private buffers that follow the first `first_index` arguments of the body.
pub fn check_attributions(v: &Verifier, op: &Op, first_index: usize) -> Result<()> {
    let (attributions, workgroup_count) =
        (&op.block(0).args[first_index..], op.get(attr::WORKGROUP_ATTRIBUTIONS).unwrap_or(0) as i64);
    ensure!(
        (0..=attributions.len() as i64).contains(&workgroup_count),
        "'workgroup_attributions' is {workgroup_count}, but it has {} attributions",
        attributions.len()
    );
    for (index, &buffer) in attributions.iter().enumerate() {
        let (ty, (space, name)) = (
            &v.values[buffer],
            if (index as i64) < workgroup_count {
                (Space::Workgroup, "workgroup")
            } else {
                (Space::Private, "private")
            },
        );
        let is_named = |attr: &Attr| attr.dialect_body("gpu.address_space").is_some();
        let is_valid = ty.as_memref().is_some_and(|memref| {
            memref.ranked && (memref.space() == Some(space) || !memref.space.as_ref().is_some_and(is_named))
        });
        ensure!(is_valid, "a {name} attribution must be a memref in {name} memory, not {ty}");
    }
    Ok(())
}
