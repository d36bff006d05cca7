//! Splits a problem until each of its views fits in one binding.

use std::ops::Range;

use super::epilogue::{Convert, Epilogue};
use super::launch::launch_fastest;
use super::problem::{Axis, OUTPUT, Problem, list_view_axes};
use crate::api::{Buffer, View};
use crate::build::Number;
use crate::diagnostic::Result;
use crate::kernels::chunks::get_launch_capacity;
use crate::kernels::copy::copy_to_new_buffer;

/// A long axis is split at a multiple of this, which keeps tiles whole and vectors aligned.
const SPLIT_ALIGNMENT: usize = 256;

/// Computes the output of `problem`, whatever the sizes of its views.
pub fn multiply<T: Number>(problem: &Problem, epilogue: &dyn Epilogue<T::Wide>) -> Result<()> {
    let capacity = get_launch_capacity(problem.device(), 1) as u64;
    if problem.views.iter().all(|view| view.storage.byte_count <= capacity) {
        return launch_fastest::<T>(problem, epilogue);
    }
    if let Some(axis) = find_split_axis::<T>(problem, capacity) {
        let halves = split_in_half(problem.get_size(axis));
        if axis == Axis::Depth {
            return multiply_depth_halves::<T>(problem, halves, epilogue);
        }
        return halves.into_iter().try_for_each(|range| multiply::<T>(&problem.slice(axis, range)?, epilogue));
    }
    let Some(view_index) = find_distant_alias(&problem.views, capacity) else {
        return launch_fastest::<T>(problem, epilogue);
    };
    let mut problem = problem.clone();
    problem.views[view_index] = copy_view(&problem.views[view_index])?;
    multiply::<T>(&problem, epilogue)
}

/// Returns `None` if each view spans at most `capacity` bytes.
fn find_split_axis<T: Number>(problem: &Problem, capacity: u64) -> Option<Axis> {
    let is_too_large = |view: &View| view.get_byte_range().end - view.get_byte_range().start > capacity;
    let view_index = problem.views.iter().rposition(is_too_large)?;
    let view = &problem.views[view_index];
    let widest_axis = (0..4).max_by_key(|&axis| (view.shape[axis] - 1) * view.strides[axis])?;
    let partial_sum_bytes = problem.views[OUTPUT].len() as u64 * 2 * size_of::<T::Wide>() as u64;
    match list_view_axes(view_index)[widest_axis] {
        // The partial sums need the outer batch axis, and must fit in a binding themselves.
        Axis::Depth if problem.get_size(Axis::OuterBatch) > 1 => Some(Axis::OuterBatch),
        Axis::Depth if partial_sum_bytes > capacity => {
            list_view_axes(OUTPUT).into_iter().max_by_key(|&axis| problem.get_size(axis))
        }
        axis => Some(axis),
    }
    .filter(|&axis| problem.get_size(axis) > 1)
}

fn split_in_half(size: usize) -> [Range<usize>; 2] {
    let middle = if size > SPLIT_ALIGNMENT { (size / 2).next_multiple_of(SPLIT_ALIGNMENT) } else { size / 2 };
    [0..middle, middle..size]
}

fn multiply_depth_halves<T: Number>(
    problem: &Problem,
    halves: [Range<usize>; 2],
    epilogue: &dyn Epilogue<T::Wide>,
) -> Result<()> {
    let [batch_size, rows, columns, _] = problem.get_sizes();
    let partial_sums = problem.device().allocate_uninitialized::<T::Wide>(&[2, batch_size, rows, columns])?;
    for (index, range) in halves.into_iter().enumerate() {
        let half = problem.slice(Axis::Depth, range)?.with_output(partial_sums.view().sliced(0, index..=index, 1)?);
        multiply::<T>(&half, &Convert::<T::Wide>::new())?;
    }
    multiply::<T::Wide>(&problem.sum_parts(partial_sums.view())?, epilogue)
}

/// Views of one buffer share a binding. Returns the index of one that is too far from another for that.
fn find_distant_alias(views: &[View], capacity: u64) -> Option<usize> {
    let is_distant_alias = |view: &View, other: &View| {
        let (range, other_range) = (view.get_byte_range(), other.get_byte_range());
        let union_bytes = range.end.max(other_range.end) - range.start.min(other_range.start);
        view.storage.id == other.storage.id && union_bytes > capacity
    };
    (0..views.len()).find(|&index| views[..index].iter().any(|other| is_distant_alias(&views[index], other)))
}

/// Copies the distinct elements of `view` to a new buffer. Broadcast axes remain broadcast.
fn copy_view(view: &View) -> Result<View> {
    fn copy_as<T: Number>(view: View) -> Result<View> {
        Ok(copy_to_new_buffer(&Buffer::<T>::from_view(view))?.view().clone())
    }
    let shape = view.shape.iter().zip(&view.strides).map(|(&size, &stride)| if stride == 0 { 1 } else { size });
    let distinct = View { shape: shape.collect(), ..view.clone() };
    let copy = match view.element_bytes {
        1 => copy_as::<u8>(distinct),
        2 => copy_as::<u16>(distinct),
        4 => copy_as::<u32>(distinct),
        _ => copy_as::<u64>(distinct),
    };
    copy?.broadcast(&view.shape)
}
