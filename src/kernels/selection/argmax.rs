//! Finds the extremum of each segment of an axis, and then recursively the extremum of those.

use super::candidate::{Candidate, Extremum};
use crate::api::{Argument, Buffer, Kernel, View};
use crate::build::{self, *};
use crate::diagnostic::{Result, ensure};
use crate::kernels::access::{StridedArgument, StridedArray, VECTOR_BYTES, has_aligned_rows};
use crate::kernels::axes::{merge_into_rows, move_axis};
use crate::kernels::cache::get_or_generate;
use crate::kernels::chunks::get_launch_capacity;
use crate::kernels::copy::copy_to_new_view;
use crate::kernels::rows::layout::RowLayout;
use crate::kernels::rows::traversal::{Fragment, Group, Location, Reduction, RowSource, Tile, Tiling, Traversal};
use crate::kernels::tuning::Tuning;

/// From this many adjacent columns on, each thread searches its own column.
const MIN_COLUMNS_FOR_SERIAL_SEARCH: usize = 16;
const SERIAL_SEARCH_THREADS: usize = 64;

/// The index of the largest element along `axis`, in a buffer without that axis.
///
/// Ties go to the first index, and both zeros are equal. If there is a NaN, the result is the index of the first one.
/// The axis must have from 1 to `u32::MAX` elements.
///
/// ```
/// # use lanemap::{Device, kernels};
/// # let device = Device::new()?;
/// let table = device.buffer(&[1, 5, 5, 4, 2, 6])?.reshape(&[2, 3])?;
/// assert_eq!(kernels::argmax(&table, 1)?.read()?, [1, 2]);
/// assert_eq!(kernels::argmin(&table, 0)?.read()?, [0, 1, 0]);
/// # Ok::<(), lanemap::Error>(())
/// ```
pub fn argmax<T: Number>(input: &Buffer<T>, axis: usize) -> Result<Buffer<u32>> {
    find_indices(input, axis, Extremum::Maximum)
}

/// [`argmax`] for the smallest element. A NaN also takes precedence here.
pub fn argmin<T: Number>(input: &Buffer<T>, axis: usize) -> Result<Buffer<u32>> {
    find_indices(input, axis, Extremum::Minimum)
}

fn find_indices<T: Number>(input: &Buffer<T>, axis: usize, extremum: Extremum) -> Result<Buffer<u32>> {
    let shape = input.shape();
    ensure!(axis < shape.len(), "a buffer of shape {shape:?} has no axis {axis}");
    ensure!(shape[axis] > 0, "axis {axis} of a buffer of shape {shape:?} is empty, so it has no extremum");
    ensure!(u32::try_from(shape[axis]).is_ok(), Limit: "axis {axis} has {} elements, which exceeds the range of a 32-bit index", shape[axis]);
    let output_shape = [&shape[..axis], &shape[axis + 1..]].concat();
    if input.is_empty() {
        return input.device().allocate_uninitialized(&output_shape);
    }
    let mut search = Search::new(arrange_axes(input.view(), axis)?, extremum);
    loop {
        let (tiling, segment_length) = search.plan_segments::<T>();
        let indices = search.allocate_results(size_of::<u32>(), segment_length)?;
        if indices.shape[2] == 1 {
            search.launch::<T>(tiling, segment_length, &[None, Some(indices.clone())])?;
            return Buffer::from_view(indices).reshape(&output_shape);
        }
        let elements = search.allocate_results(size_of::<T>(), segment_length)?;
        search.launch::<T>(tiling, segment_length, &[Some(elements.clone()), Some(indices.clone())])?;
        search = Search { elements, offsets: Some(indices), span: search.span * segment_length, extremum };
    }
}

/// The largest element of each row of `rows`, which has three axes.
pub fn find_row_maxima<T: Number>(rows: View) -> Result<Buffer<T>> {
    let (search, length) = (Search::new(rows.clone(), Extremum::Maximum), rows.shape[2]);
    let maxima = search.allocate_results(size_of::<T>(), length)?;
    search.launch::<T>(search.plan_segments::<T>().0, length, &[Some(maxima.clone()), None])?;
    Buffer::from_view(maxima).reshape(&rows.shape[..2])
}

/// Merges the axes before `axis` and those after it, and puts `axis` last. Copies only if the strides require it.
fn arrange_axes(view: &View, axis: usize) -> Result<View> {
    let rank = view.shape.len();
    let as_rows = merge_into_rows(&move_axis(view, axis, rank - 1), &[0..axis, axis..rank - 1, rank - 1..rank]);
    let as_columns = || Some(merge_into_rows(view, &[0..axis, axis..axis + 1, axis + 1..rank])?.transposed());
    as_rows.or_else(as_columns).map_or_else(|| arrange_axes(&copy_to_new_view(view)?, axis), Ok)
}

/// One level of the recursion. All views have three axes, of which the first two select a row.
struct Search {
    elements: View,
    /// After the first level, each element is the extremum of `span` input elements, and has its offset among those.
    offsets: Option<View>,
    span: usize,
    extremum: Extremum,
}

/// Where to write each segment's extremum, and its offset in input elements.
type Results = [Option<View>; 2];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct SearchVariant {
    extremum: Extremum,
    tiling: Tiling,
    /// Whether the second axis has several indices.
    has_inner_axis: bool,
    has_contiguous_rows: bool,
    /// Whether each row ends in a part of a vector.
    has_remainder: bool,
    /// Whether there are input offsets, result elements and result offsets.
    has_array: [bool; 3],
}

impl Search {
    fn new(elements: View, extremum: Extremum) -> Self {
        Self { elements, offsets: None, span: 1, extremum }
    }

    /// Returns the tiling and the elements in a segment.
    fn plan_segments<T: Number>(&self) -> (Tiling, usize) {
        let (view, device) = (&self.elements, &self.elements.storage.device);
        let (config, row_count, length) = (Tuning::of(device).rows, view.shape[0] * view.shape[1], view.shape[2]);
        let tiling = if view.strides[2] != 1 && view.shape[1] >= MIN_COLUMNS_FOR_SERIAL_SEARCH {
            let vectors = config.count_vectors(1).min(length.next_power_of_two());
            Tiling {
                threads: 1,
                groups: SERIAL_SEARCH_THREADS,
                rows: 1,
                vectors,
                layout: RowLayout::SCALAR,
                uses_prefetch: false,
            }
        } else {
            let width = VECTOR_BYTES / size_of::<T>();
            let matrix = View::dense(view.storage.clone(), size_of::<T>(), &[row_count, length]);
            let width = if length >= width && has_aligned_rows(view, width) { width } else { 1 };
            // Edges would put a row's last elements in its first segment, and so reorder ties.
            config.stream_row(&matrix, RowLayout { width, has_edges: false })
        };
        let tile_length = tiling.count_tile_vectors() * tiling.layout.width;
        let block_count = (row_count * tiling.threads).div_ceil(config.threads);
        let max_length = get_launch_capacity(device, view.strides[2].saturating_mul(size_of::<T>().max(4)));
        let segment_length = config.choose_segment_length(block_count, length, tile_length);
        (tiling, segment_length.min(max_length - max_length % tile_length).max(tile_length.max(2)))
    }

    fn allocate_results(&self, element_bytes: usize, segment_length: usize) -> Result<View> {
        let shape = &self.elements.shape;
        let result_shape = [shape[0], shape[1], shape[2].div_ceil(segment_length)];
        View::allocate(&self.elements.storage.device, element_bytes, &result_shape, false)
    }

    /// Halves the search until each part fits in a binding.
    fn launch<T: Number>(&self, tiling: Tiling, segment_length: usize, results: &Results) -> Result<()> {
        let (shape, capacity) = (&self.elements.shape, get_launch_capacity(&self.elements.storage.device, 1) as u64);
        let mut views = [&self.elements].into_iter().chain(&self.offsets).chain(results.iter().flatten());
        let steps = [1, 1, segment_length];
        let large_view = views.find(|view| view.get_byte_range().end - view.start_byte > capacity);
        let divisible_axes = (0..3).filter(|&axis| shape[axis] > steps[axis]);
        let Some(axis) =
            large_view.and_then(|view| divisible_axes.max_by_key(|&axis| view.shape[axis] * view.strides[axis]))
        else {
            return self.launch_chunk::<T>(tiling, segment_length, results);
        };
        let step_count = shape[axis].div_ceil(steps[axis]);
        for part in [0..step_count / 2, step_count / 2..step_count] {
            let range = part.start * steps[axis]..shape[axis].min(part.end * steps[axis]);
            let slice_input = |view: &View| view.sliced(axis, range.clone(), 1);
            let offsets = self.offsets.as_ref().map(slice_input).transpose()?;
            let chunk = Self { elements: slice_input(&self.elements)?, offsets, ..*self };
            let [elements, offsets] =
                results.each_ref().map(|view| view.as_ref().map(|view| view.sliced(axis, part.clone(), 1)).transpose());
            chunk.launch::<T>(tiling, segment_length, &[elements?, offsets?])?;
        }
        Ok(())
    }

    fn launch_chunk<T: Number>(&self, tiling: Tiling, segment_length: usize, results: &Results) -> Result<()> {
        let (view, width) = (&self.elements, tiling.layout.width);
        let (device, row_count, length) = (&view.storage.device, view.shape[0] * view.shape[1], view.shape[2]);
        let optional_views = [&self.offsets, &results[0], &results[1]];
        let variant = SearchVariant {
            extremum: self.extremum,
            tiling,
            has_inner_axis: view.shape[1] > 1,
            has_contiguous_rows: view.strides[2] == 1,
            has_remainder: !length.is_multiple_of(width),
            has_array: optional_views.map(Option::is_some),
        };
        let mut arrays = vec![StridedArgument::new(view, variant.count_input_strides(), width)];
        arrays.extend(optional_views.into_iter().flatten().map(|view| StridedArgument::from_rows(view, 1)));
        let sizes = [view.shape[1], length, segment_length, self.span];
        let matrix = View::dense(view.storage.clone(), size_of::<T>(), &[row_count, length]);
        let traversal_sizes = tiling.list_arguments(&matrix, segment_length.div_ceil(width));
        let scalars = sizes.map(Argument::from).into_iter().chain(traversal_sizes);
        let arguments: Vec<_> = arrays.iter().flat_map(StridedArgument::list_arguments).chain(scalars).collect();
        let kernel = get_or_generate(device, generate_search::<T>, variant)?;
        device.launch(&kernel, tiling.create_launch(row_count, length.div_ceil(segment_length)), &arguments[..])
    }
}

impl SearchVariant {
    fn count_input_strides(self) -> usize {
        if self.has_contiguous_rows { 2 } else { 3 }
    }
}

impl<T: Number> Reduction<T> for Extremum {
    type Accumulator = Candidate;

    fn create_empty(&self) -> Candidate {
        Candidate::create_padding::<T>()
    }

    fn summarize(&self, tile: &Tile<T>, _: Val<usize>, group: Group) -> Candidate {
        let mut candidates = Vec::new();
        for Fragment { location, elements, .. } in &tile.0 {
            let first_index = location.column;
            candidates.extend(
                (0..).zip(elements).map(|(offset, &element)| Candidate::new(element, first_index + offset, *self)),
            );
        }
        // The indices ascend, except that the row's last vector may repeat, so ties need no comparison of indices.
        let best = candidates.into_iter().reduce(|best, next| best.replace_if(next.outranks(&best), &next));
        Reduction::<T>::merge(self, best.as_slice(), group)
    }

    fn merge(&self, parts: &[Candidate], group: Group) -> Candidate {
        let mut best =
            parts[1..].iter().fold(parts[0].clone(), |best, next| best.replace_if(next.precedes(&best), next));
        if matches!(group, Group::Lanes(1)) {
            return best;
        }
        let mut is_tied = val(true);
        for word in &mut best.words {
            let maximum = group.reduce(Combine::Max, is_tied.select(*word, 0));
            is_tied &= word.eq(maximum);
            *word = maximum;
        }
        best
    }
}

/// The elements of a search, inside a kernel.
struct Rows<T> {
    array: StridedArray<T>,
    /// The size of the second axis, unless it is 1.
    inner_size: Option<Val<usize>>,
}

impl<T> Rows<T> {
    fn locate(&self, row: Val<usize>, index: Val<usize>) -> [Val<usize>; 3] {
        self.inner_size.map_or([row, val(0), index], |size| [row / size, row % size, index])
    }
}

impl<T: Number> Rows<T> {
    fn load_element(&self, row: Val<usize>, index: Val<usize>, width: usize) -> Val<T> {
        self.array.load_element(&self.locate(row, index / width), index % width)
    }
}

impl<T: Number> RowSource<T> for Rows<T> {
    fn load(&self, location: Location) -> Vec<Val<T>> {
        self.array.load(&self.locate(location.row, location.vector_index.expect("the layout has no edges")))
    }

    fn prefetch_next(&self, row: Val<usize>, first_vector: Val<usize>, vector_count: usize) {
        self.array.prefetch_ahead(&self.locate(row, first_vector), vector_count);
    }
}

fn generate_search<T: Number>(variant: SearchVariant) -> Result<Kernel> {
    let SearchVariant { extremum, tiling, has_array, .. } = variant;
    build::trace("argmax", || {
        let array = StridedArray::<T>::declare(variant.count_input_strides(), tiling.layout.width);
        let offsets = has_array[0].then(|| StridedArray::<u32>::declare(2, 1));
        let result_elements = has_array[1].then(|| StridedArray::<T>::declare(2, 1));
        let result_offsets = has_array[2].then(|| StridedArray::<u32>::declare(2, 1));
        let [inner_size, length, segment_length, span] = [(); 4].map(|()| Val::<usize>::declare());
        let (rows, traversal) =
            (Rows { array, inner_size: variant.has_inner_axis.then_some(inner_size) }, Traversal::declare(tiling));
        let segment_start = block_id(Y) * segment_length;

        let search_remainder = |row: Val<usize>| {
            let end = if variant.has_remainder { length.min(segment_start + segment_length) } else { val(0) };
            let indices =
                range(traversal.vector_count * tiling.layout.width + traversal.lane, end).step(tiling.threads);
            indices.fold(Candidate::create_padding::<T>(), |best, index| {
                let next = Candidate::new(rows.load_element(row, index, tiling.layout.width), index, extremum);
                best.replace_if(next.precedes(&best), &next)
            })
        };
        let store_result = |row: Val<usize>, index: Val<usize>| {
            let position = rows.locate(row, block_id(Y));
            if let Some(result_elements) = &result_elements {
                result_elements.store(&position, &[rows.load_element(row, index, tiling.layout.width)]);
            }
            if let Some(result_offsets) = &result_offsets {
                let offset = offsets.as_ref().map_or(val(0), |offsets| offsets.load(&rows.locate(row, index))[0]);
                result_offsets.store(&position, &[(index - segment_start).to::<u32>() * span.to::<u32>() + offset]);
            }
        };
        let initial = traversal.rows.iter().map(|row| search_remainder(row.clamped)).collect();
        for (row, best) in traversal.rows.iter().zip(traversal.accumulate_vectors(&extremum, &rows, initial)) {
            when(row.is_valid & traversal.lane.eq(0), || store_result(row.clamped, best.get_index().min(length - 1)));
        }
    })
}
