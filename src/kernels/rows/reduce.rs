//! Reduces along an axis: each segment of it to a partial result, and then the partial results recursively.

use super::columns::ColumnTiling;
use super::layout::RowLayout;
use super::matrix::{Matrix, create_matrix_argument};
use super::traversal::{Group, Location, Reduction, Tile, Tiling, Traversal};
use crate::api::{Buffer, Kernel, View};
use crate::build::{self, *};
use crate::diagnostic::{Result, ensure};
use crate::kernels::access::StridedArgument;
use crate::kernels::axes::{merge_into_rows, move_axis, simplify_axes};
use crate::kernels::cache::get_or_generate;
use crate::kernels::chunks::{get_launch_capacity, split_into_chunks};
use crate::kernels::copy::{copy_to_new_view, flatten};
use crate::kernels::tuning::Tuning;

/// Combines all elements, and returns a buffer of rank 0. The result for an empty buffer is the
/// [identity](Combine::identity).
pub fn reduce<T: Number>(input: &Buffer<T>, combine: Combine) -> Result<Buffer<T>> {
    // In memory order, a permuted view needs no copy.
    let mut views = [input.view().clone()];
    simplify_axes(&mut views);
    let [view] = views;
    reduce_axis(&flatten(&Buffer::<T>::from_view(view))?, 0, combine)
}

/// Combines the elements along one axis, and returns a buffer without that axis.
///
/// ```
/// # use lanemap::{Device, build::Combine, kernels};
/// # let device = Device::new()?;
/// let table = device.buffer(&[1, 5, 3, 4, 2, 6])?.reshape(&[2, 3])?;
/// assert_eq!(kernels::reduce_axis(&table, 0, Combine::Max)?.read()?, [4, 5, 6]);
/// # Ok::<(), lanemap::Error>(())
/// ```
pub fn reduce_axis<T: Number>(input: &Buffer<T>, axis: usize, combine: Combine) -> Result<Buffer<T>> {
    let shape = input.shape();
    ensure!(axis < shape.len(), "a buffer of shape {shape:?} has no axis {axis}");
    combine.check_type::<T>()?;
    let output_shape = [&shape[..axis], &shape[axis + 1..]].concat();
    if output_shape.contains(&0) {
        return input.device().allocate_uninitialized(&output_shape);
    }
    let output = reduce_second_axis::<T, T>(&arrange_axes(input.view(), axis)?, combine)?;
    Buffer::from_view(output).reshape(&output_shape)
}

/// Returns a view with a contiguous last axis, in which `axis` is axis 1: of rank 2 to reduce rows, or of rank 3 to
/// reduce columns. It copies the elements only if their strides allow neither.
fn arrange_axes(view: &View, axis: usize) -> Result<View> {
    let rank = view.shape.len();
    let arranged = merge_into_rows(&move_axis(view, axis, rank - 1), &[0..rank - 1, rank - 1..rank])
        .or_else(|| merge_into_rows(view, &[0..axis, axis..axis + 1, axis + 1..rank]).filter(|view| view.shape[2] > 1))
        .or_else(|| merge_into_rows(&move_axis(view, axis, 0), &[0..0, 0..1, 1..rank]));
    arranged.map_or_else(|| arrange_axes(&copy_to_new_view(view)?, axis), Ok)
}

#[derive(Clone, Copy)]
enum Strategy {
    Rows(Tiling),
    Columns(ColumnTiling),
}

/// Reduces axis 1 of a result of [`arrange_axes`] to length 1.
fn reduce_second_axis<I: Number, O: Number>(input: &View, combine: Combine) -> Result<View> {
    let (device, length) = (&input.storage.device, input.shape[1]);
    let config = Tuning::of(device).rows;
    let (strategy, tile_length, segment_length) = if input.shape.len() == 2 {
        let tiling = config.stream_row(input, RowLayout::choose(&[input]));
        let tile_length = tiling.count_tile_vectors() * tiling.layout.width;
        (Strategy::Rows(tiling), tile_length, config.choose_segment_length(input.shape[0], length, tile_length))
    } else {
        let tiling = ColumnTiling::choose(config, input);
        (Strategy::Columns(tiling), 1, tiling.choose_segment_length(config, input))
    };
    let max_length = get_launch_capacity(device, get_step_bytes(input, 1, size_of::<I::Wide>()));
    let segment_length = segment_length.min(max_length - max_length % tile_length).max(tile_length.max(2));
    if length <= segment_length {
        return reduce_segments::<I, O>(input, combine, strategy, segment_length);
    }
    let partial_results = reduce_segments::<I, I::Wide>(input, combine, strategy, segment_length)?;
    reduce_second_axis::<I::Wide, O>(&partial_results, combine)
}

/// An upper bound on the bytes that one index along `axis` adds to a launch, in the input or in the output.
fn get_step_bytes(view: &View, axis: usize, element_bytes: usize) -> usize {
    let dense_stride: usize = view.shape[axis + 1..].iter().map(|&size| size.max(1)).product();
    let extents = (axis + 1..view.shape.len()).map(|inner| view.shape[inner].saturating_mul(view.strides[inner]));
    extents.fold(dense_stride.max(view.strides[axis]), usize::max).saturating_mul(element_bytes)
}

/// Reduces each `segment_length` elements along axis 1.
fn reduce_segments<I: Number, O: Number>(
    input: &View,
    combine: Combine,
    strategy: Strategy,
    segment_length: usize,
) -> Result<View> {
    let (device, length) = (&input.storage.device, input.shape[1]);
    let mut output_shape = input.shape.clone();
    output_shape[1] = length.div_ceil(segment_length).max(1);
    let output = View::allocate(device, size_of::<O>(), &output_shape, false)?;
    let element_bytes = size_of::<I>().max(size_of::<O>());
    let get_capacity = |axis| get_launch_capacity(device, get_step_bytes(input, axis, element_bytes));
    let row_alignment = match strategy {
        Strategy::Rows(tiling) => tiling.layout.get_row_alignment(),
        Strategy::Columns(_) => 1,
    };
    for outer_chunk in split_into_chunks(input.shape[0], get_capacity(0), row_alignment) {
        for chunk in split_into_chunks(length, get_capacity(1), segment_length) {
            let segments = chunk.start / segment_length..chunk.end.div_ceil(segment_length).max(1);
            let source = input.sliced(0, outer_chunk.clone(), 1)?.sliced(1, chunk, 1)?;
            let destination = output.sliced(0, outer_chunk.clone(), 1)?.sliced(1, segments, 1)?;
            match strategy {
                Strategy::Rows(tiling) => launch_rows::<I, O>(&source, &destination, combine, tiling, segment_length)?,
                Strategy::Columns(tiling) => tiling.launch::<I, O>(&source, &destination, combine, segment_length)?,
            }
        }
    }
    Ok(output)
}

fn launch_rows<I: Number, O: Number>(
    input: &View,
    output: &View,
    combine: Combine,
    tiling: Tiling,
    segment_length: usize,
) -> Result<()> {
    let device = &input.storage.device;
    let matrices = [create_matrix_argument(input, tiling.layout), create_matrix_argument(output, RowLayout::SCALAR)];
    let sizes = tiling.list_arguments(input, segment_length / tiling.layout.width);
    let arguments: Vec<_> = matrices.iter().flat_map(StridedArgument::list_arguments).chain(sizes).collect();
    let kernel = get_or_generate(device, generate_rows::<I, O>, (combine, tiling))?;
    device.launch(&kernel, tiling.create_launch(input.shape[0], output.shape[1]), &arguments[..])
}

impl<T: Number> Reduction<T> for Combine {
    type Accumulator = Val<T>;

    fn create_empty(&self) -> Val<T> {
        self.identity()
    }

    fn summarize(&self, tile: &Tile<T>, _: Val<usize>, group: Group) -> Val<T> {
        group.reduce(*self, tile.reduce(*self, |element| element))
    }

    fn merge(&self, parts: &[Val<T>], group: Group) -> Val<T> {
        group.reduce_parts(*self, parts, |&part| part)
    }
}

fn generate_rows<I: Number, O: Number>((combine, tiling): (Combine, Tiling)) -> Result<Kernel> {
    build::trace("reduce", || {
        let (input, output) = (Matrix::<I>::declare(tiling.layout), Matrix::<O>::declare(RowLayout::SCALAR));
        let traversal = Traversal::declare(tiling);
        for (row, total) in traversal.rows.iter().zip(traversal.summarize_segment(&combine, &input)) {
            // The minimum of no elements is the largest value of `I`, not that of the accumulator.
            let total = combine.apply(total, combine.identity::<I>().to::<I::Wide>());
            let location = Location { row: row.clamped, column: block_id(Y), vector_index: None };
            when(row.is_valid & traversal.lane.eq(0), || output.store(location, &[total]));
        }
    })
}
