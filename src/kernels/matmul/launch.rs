//! Generates and launches the kernel for a problem whose views fit in their bindings.

use std::any::type_name;

use super::chunks;
use super::cooperative::{pad_operands, should_pad};
use super::epilogue::{Convert, Epilogue, InputWidths};
use super::plan::{Plan, is_small, list_plans, should_transpose};
use super::problem::{A, Axis, B, Layout, OUTPUT, Problem, find_vector_width};
use super::product::{Batch, Geometry, Variant};
use crate::api::{Argument, Dynamic, Launch, View};
use crate::build::{self, Number};
use crate::diagnostic::Result;
use crate::kernels::autotune::select_fastest;
use crate::kernels::cache::get_or_generate_by_key;
use crate::kernels::inputs::UntypedInput;
use crate::kernels::tuning::Tuning;

/// A smaller depth takes less time than the launch that would sum its parts.
const MIN_DEPTH_FOR_SPLITTING: usize = 1024;
const MIN_PART_DEPTH: usize = 256;
/// The base-2 logarithm of the most rows of blocks in a group.
const MAX_GROUP_SHIFT: u32 = 3;

pub fn launch_fastest<T: Number>(problem: &Problem, epilogue: &dyn Epilogue<T::Wide>) -> Result<()> {
    let tuning = Tuning::of(problem.device());
    if should_transpose(problem, tuning.matmul) {
        return launch_fastest::<T>(&problem.transposed(), epilogue);
    }
    if tuning.matmul.uses_workgroup_memory && should_pad::<T>(problem) {
        return launch_fastest::<T>(&pad_operands(problem)?, epilogue);
    }
    let (is_small, plans) = (is_small(problem, tuning.matmul), list_plans::<T>(problem, tuning));
    let launch = |plan| launch_plan::<T>(problem, plan, is_small, epilogue);
    let size_classes = problem.get_sizes().map(usize::ilog2);
    let shape_class = (type_name::<T>(), size_classes, [A, B].map(|operand| problem.get_layout(operand)));
    launch(select_fastest(problem.device(), "matmul", shape_class, &plans, launch)?)
}

/// With `is_small`, the kernel has scalar accesses and accepts any depth.
pub fn launch_plan<T: Number>(
    problem: &Problem,
    plan: Plan,
    is_small: bool,
    epilogue: &dyn Epilogue<T::Wide>,
) -> Result<()> {
    let geometry = plan.get_geometry::<T>();
    let Some(steps_per_part) = choose_steps_per_part(problem, geometry) else {
        let variant = create_variant(problem, geometry, is_small, epilogue.get_inputs());
        return launch_kernel::<T>(problem, plan, variant, 0, epilogue);
    };
    let [batch_size, rows, columns, depth] = problem.get_sizes();
    let shape = [depth.div_ceil(steps_per_part * geometry.depth_step), batch_size, rows, columns];
    let partial_sums = problem.device().allocate_uninitialized::<T::Wide>(&shape)?;
    let parts = problem.with_output(partial_sums.view().clone());
    let variant = Variant { splits_depth: true, ..create_variant(&parts, geometry, is_small, &[]) };
    launch_kernel::<T>(&parts, plan, variant, steps_per_part, &Convert::<T::Wide>::new())?;
    chunks::multiply::<T::Wide>(&problem.sum_parts(partial_sums.view())?, epilogue)
}

/// The blocks along the rows, the columns and the batch.
fn count_blocks(problem: &Problem, geometry: Geometry) -> [usize; 3] {
    let [batch_size, rows, columns, _] = problem.get_sizes();
    [rows.div_ceil(geometry.tile[0]), columns.div_ceil(geometry.tile[1]), batch_size.div_ceil(geometry.threads[2])]
}

/// Returns the depth steps of each block, if there are too few blocks for each to sum over the whole depth.
fn choose_steps_per_part(problem: &Problem, geometry: Geometry) -> Option<usize> {
    let (block_count, depth) =
        (count_blocks(problem, geometry).iter().product::<usize>(), problem.get_size(Axis::Depth));
    let can_split = depth >= MIN_DEPTH_FOR_SPLITTING && problem.get_size(Axis::OuterBatch) == 1 && !problem.is_sum;
    if !can_split || block_count >= geometry.min_block_count {
        return None;
    }
    let step_count = depth.div_ceil(geometry.depth_step);
    let part_count = 2 * geometry.min_block_count / block_count;
    let steps_per_part = step_count.div_ceil(part_count).max(MIN_PART_DEPTH.div_ceil(geometry.depth_step));
    (steps_per_part < step_count).then_some(steps_per_part)
}

pub fn create_variant(problem: &Problem, geometry: Geometry, is_small: bool, inputs: &[UntypedInput]) -> Variant {
    let get_layout = |operand| {
        let layout = problem.get_layout(operand);
        Layout { width: if is_small { 1 } else { layout.width }, ..layout }
    };
    let get_result_width = |view| if is_small { 1 } else { find_vector_width(view, 3).min(geometry.output_width) };
    let mut buffer_widths = problem.views[OUTPUT + 1..].iter().map(get_result_width);
    let has_depth_remainder = !problem.get_size(Axis::Depth).is_multiple_of(geometry.depth_step);
    Variant {
        layouts: [A, B].map(get_layout),
        output_width: get_result_width(&problem.views[OUTPUT]),
        input_widths: InputWidths(
            inputs.iter().map(|input| input.as_view().and_then(|_| buffer_widths.next())).collect(),
        ),
        is_sum: problem.is_sum,
        has_outer_batch: problem.views[B].shape[0] > 1,
        masks_depth: geometry.may_exceed_depth && (is_small || has_depth_remainder),
        splits_depth: false,
    }
}

fn launch_kernel<T: Number>(
    problem: &Problem,
    plan: Plan,
    variant: Variant,
    steps_per_part: usize,
    epilogue: &dyn Epilogue<T::Wide>,
) -> Result<()> {
    let (device, geometry) = (problem.device(), plan.get_geometry::<T>());
    let emit_kernel = || Batch::<T>::declare(geometry, &variant, epilogue).emit_product(|product| plan.emit(product));
    let key = (plan, variant.clone(), epilogue.get_key());
    let kernel = get_or_generate_by_key::<T, _, _>(device, key, || build::trace::<Dynamic>("matmul", emit_kernel))?;

    let [block_rows, block_columns, block_layers] = count_blocks(problem, geometry);
    let group_shift = if geometry.groups_blocks { block_rows.trailing_zeros().min(MAX_GROUP_SHIFT) } else { 0 };
    let grid = [block_columns << group_shift, block_rows >> group_shift, block_layers];
    let launch = Launch { block: geometry.threads.map(|count| count as u32), ..Launch::covering(grid, [1; 3]) };

    let is_transposed = |index: usize| variant.layouts.get(index).is_some_and(|layout| !layout.is_depth_contiguous);
    let views: Vec<_> =
        problem.views.iter().enumerate().map(|(index, view)| orient_view(view, is_transposed(index))).collect();
    // In the order of `Batch::declare`. Each `None` is the next view.
    let fixed_scalars = [None, None, Some(group_shift.into()), Some(steps_per_part.into()), None];
    let scalars = fixed_scalars.into_iter().chain(epilogue.get_inputs().iter().map(UntypedInput::as_scalar));
    let mut buffers = views.iter().map(Argument::untyped);
    let arguments: Vec<Argument> = scalars.filter_map(|scalar| scalar.or_else(|| buffers.next())).collect();
    device.launch(&kernel, launch, &arguments[..])
}

/// Returns `view` with its contiguous axis last. Unused strides become zero, which does not hide the alignment.
fn orient_view(view: &View, is_transposed: bool) -> View {
    let mut view = if is_transposed { view.transposed() } else { view.clone() };
    for axis in 0..3 {
        if view.shape[axis] == 1 {
            view.strides[axis] = 0;
        }
    }
    view
}
