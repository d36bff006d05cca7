//! The generator of the kernels that summarize each row and then rescale its elements.

use std::hash::Hash;

use super::config::{DEFAULT_SUBGROUP_SIZE, MAX_SMALL_ELEMENTS, RowConfig};
use super::layout::RowLayout;
use super::matrix::{Matrix, create_matrix_argument};
use super::traversal::{Group, Location, Reduction, RowSource, Tile, Tiling, Traversal};
use crate::api::{Argument, Buffer, Kernel, View};
use crate::build::{self, *};
use crate::diagnostic::Result;
use crate::kernels::access::StridedArgument;
use crate::kernels::autotune::select_fastest;
use crate::kernels::axes::merge_into_rows;
use crate::kernels::cache::get_or_generate;
use crate::kernels::chunks::{get_launch_capacity, split_into_chunks};
use crate::kernels::copy::copy_to_new_view;
use crate::kernels::tuning::{Tuning, is_emulated_f64};

const MAX_BLOCK_THREADS: usize = 1024;
/// A GPU's core runs only one or two larger blocks, and loads nothing while they are at a barrier.
const MAX_PREFERRED_THREADS: usize = MAX_BLOCK_THREADS / 2;
/// Each block of a split row merges the summaries of all its segments, so there must be few.
const MAX_SEGMENT_COUNT: usize = 1024;
/// Smaller inputs take too little time to compare plans.
const MIN_AUTOTUNED_BYTES: usize = 64 << 20;

/// Computes the results for adjacent elements of one row, given the column of the first.
pub trait Normalizer<T>: Fn(Val<usize>, &[Val<T>]) -> Vec<Val<T>> {}

impl<T, F: Fn(Val<usize>, &[Val<T>]) -> Vec<Val<T>>> Normalizer<T> for F {}

/// An operation on rows of `T`, whose summary of a row has `N` numbers.
pub trait Normalization<T: Number, const N: usize>:
    Reduction<T::Wide, Accumulator = [Val<T::Wide>; N]> + Copy + Eq + Hash + Send + 'static
{
    const NAME: &'static str;
    type Parameters;

    fn declare_parameters() -> Self::Parameters;

    fn create_normalizer(
        self,
        parameters: &Self::Parameters,
        summary: [Val<T::Wide>; N],
        row_length: Val<usize>,
    ) -> impl Normalizer<T::Wide>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Pass {
    /// Holds each row in registers, and so reads it once.
    Resident,
    /// Reads each row twice.
    Streamed,
    /// Stores the summary of each segment of a row.
    SummarizeSegments,
    /// Merges the summaries of a row's segments, and normalizes one segment.
    NormalizeSegments,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Plan {
    tiling: Tiling,
    is_resident: bool,
}

/// Applies `operation`, with `arguments` for its parameters, along the last axis of `input`.
pub fn normalize_rows<T: Number, const N: usize, O: Normalization<T, N>>(
    input: &Buffer<T>,
    operation: O,
    arguments: &[Argument],
) -> Result<Buffer<T>> {
    let (device, output) = (input.device(), input.device().allocate_uninitialized::<T>(input.shape())?);
    if input.is_empty() {
        return Ok(output);
    }
    let (matrix, output_matrix) = (to_matrix(input.view())?, to_matrix(output.view())?);
    let mut config = Tuning::of(device).rows;
    if is_emulated_f64::<T>(device) {
        config = RowConfig { elements: 2, max_row_registers: 0, ..config };
    }
    let is_dense = matrix.is_contiguous();
    let get_kernel =
        |tiling, pass| get_or_generate(device, generate_kernel::<T, N, O>, (operation, tiling, pass, is_dense));
    let launcher = Launcher { config, arguments, summary_shape: [N, size_of::<T::Wide>()], get_kernel: &get_kernel };
    let plans = list_plans(config, &matrix, RowLayout::choose(&[&matrix, &output_matrix]), size_of::<T::Wide>() / 4);
    let shape_class = (std::any::type_name::<T>(), matrix.shape[1].ilog2());
    let launch = |plan| launcher.launch(plan, &matrix, &output_matrix);
    launch(select_fastest(device, O::NAME, shape_class, &plans, launch)?).map(|()| output)
}

/// Returns the rows along the last axis. They are copied only if they are not contiguous, or not evenly spaced.
fn to_matrix(view: &View) -> Result<View> {
    let (rank, last_axis) = (view.shape.len(), view.shape.len().saturating_sub(1));
    merge_into_rows(view, &[0..last_axis, last_axis..rank]).map_or_else(|| to_matrix(&copy_to_new_view(view)?), Ok)
}

/// The plans that are worth timing, best guess first.
fn list_plans(config: RowConfig, matrix: &View, layout: RowLayout, registers_per_element: usize) -> Vec<Plan> {
    let device_threads = matrix.storage.device.target().map_or(u32::MAX, |target| target.block_threads);
    let max_threads = 1 << MAX_BLOCK_THREADS.min(device_threads as usize).ilog2();
    let count_registers = |tiling: &Tiling| tiling.vectors * tiling.layout.width * registers_per_element;
    // A few long rows are faster if many blocks share them.
    let max_registers = match matrix.len() {
        ..=MAX_SMALL_ELEMENTS => config.max_row_registers.min(config.elements * registers_per_element),
        _ => config.max_row_registers,
    };
    let mut tilings = [config.elements, config.elements * 2, config.elements / 2]
        .map(|elements| RowConfig { elements, ..config }.cover_row(matrix, layout, max_threads));
    // Once a row takes a whole block, more threads with fewer registers each shorten its latency.
    if tilings[0].threads > DEFAULT_SUBGROUP_SIZE && tilings[2].threads <= MAX_PREFERRED_THREADS {
        tilings.rotate_right(1);
    }
    let candidate_count = if matrix.len() * matrix.element_bytes >= MIN_AUTOTUNED_BYTES { usize::MAX } else { 1 };
    let mut plans = Vec::new();
    for tiling in tilings.into_iter().take(candidate_count).filter(|tiling| count_registers(tiling) <= max_registers) {
        let plan = Plan { tiling, is_resident: true };
        plans.extend((!plans.contains(&plan)).then_some(plan));
    }
    // A device may have fewer registers than the longest rows need.
    if plans.first().is_none_or(|plan| count_registers(&plan.tiling) > max_registers / 2 && candidate_count > 1) {
        plans.push(Plan { tiling: config.stream_row(matrix, layout), is_resident: false });
    }
    plans
}

struct Launcher<'a> {
    config: RowConfig,
    arguments: &'a [Argument<'a>],
    /// The numbers in a summary, and the bytes of each.
    summary_shape: [usize; 2],
    get_kernel: &'a dyn Fn(Tiling, Pass) -> Result<Kernel>,
}

impl Launcher<'_> {
    fn launch(&self, plan: Plan, input: &View, output: &View) -> Result<()> {
        let row_bytes = input.shape[1].max(input.strides[0]).saturating_mul(input.element_bytes);
        let max_rows = get_launch_capacity(&input.storage.device, row_bytes);
        split_into_chunks(input.shape[0], max_rows, plan.tiling.layout.get_row_alignment()).try_for_each(|rows| {
            self.launch_chunk(plan, &input.sliced(0, rows.clone(), 1)?, &output.sliced(0, rows, 1)?)
        })
    }

    fn launch_chunk(&self, Plan { tiling, is_resident }: Plan, input: &View, output: &View) -> Result<()> {
        let (device, row_count) = (&input.storage.device, input.shape[0]);
        let (vector_count, tile_length) = (tiling.layout.count_vectors(input.shape[1]), tiling.count_tile_vectors());
        let segment_length = self.config.choose_segment_length(row_count, vector_count, tile_length);
        let segment_length = segment_length.max(vector_count.div_ceil(MAX_SEGMENT_COUNT).next_multiple_of(tile_length));
        let segment_count = vector_count.div_ceil(segment_length);

        let arrays = [input, output].map(|matrix| create_matrix_argument(matrix, tiling.layout));
        let sizes = tiling.list_arguments(input, segment_length);
        let launch_pass = |pass, summaries: Option<&View>| {
            let mut arguments: Vec<_> = arrays.iter().flat_map(StridedArgument::list_arguments).chain(sizes).collect();
            arguments.extend(self.arguments.iter().copied().chain(summaries.map(Argument::untyped)));
            let launch = tiling.create_launch(row_count, segment_count);
            device.launch(&(self.get_kernel)(tiling, pass)?, launch, &arguments[..])
        };
        if segment_count == 1 {
            return launch_pass(if is_resident { Pass::Resident } else { Pass::Streamed }, None);
        }
        let [field_count, field_bytes] = self.summary_shape;
        let summaries = View::allocate(device, field_bytes, &[row_count, field_count, segment_count], false)?;
        launch_pass(Pass::SummarizeSegments, Some(&summaries))?;
        launch_pass(Pass::NormalizeSegments, Some(&summaries))
    }
}

fn generate_kernel<T: Number, const N: usize, O: Normalization<T, N>>(
    (operation, tiling, pass, is_dense): (O, Tiling, Pass, bool),
) -> Result<Kernel> {
    build::trace(O::NAME, || {
        let [input, output] = [(); 2].map(|()| Matrix::<T>::declare(tiling.layout));
        let output = if is_dense { output.with_stride_of(&input) } else { output };
        let traversal = Traversal::declare(tiling);
        let generator = Generator { operation, parameters: O::declare_parameters(), traversal: &traversal };
        let store_results = |location, results: &[_]| output.store(location, results);
        let summarize_segment = || traversal.summarize_segment(&operation, &input);
        let summaries = match pass {
            Pass::Resident => return generator.normalize_resident_rows(&input, &store_results),
            Pass::SummarizeSegments => return generator.store_summaries(Mem::declare(), summarize_segment()),
            Pass::Streamed => summarize_segment(),
            Pass::NormalizeSegments => generator.merge_summaries(Mem::declare()),
        };
        generator.normalize_segment(&input, summaries, &store_results, &|start| traversal.prefetch(&output, start));
    })
}

/// Consumes the results of one fragment.
type StoreResults<'a, T> = &'a dyn Fn(Location, &[Val<T>]);

struct Generator<'a, T: Number, const N: usize, O: Normalization<T, N>> {
    operation: O,
    parameters: O::Parameters,
    traversal: &'a Traversal,
}

impl<T: Number, const N: usize, O: Normalization<T, N>> Generator<'_, T, N, O> {
    fn normalize_resident_rows(&self, source: &impl RowSource<T::Wide>, store_results: StoreResults<T::Wide>) {
        let (tiles, row_length) = (self.traversal.load_rows(source), self.traversal.get_row_length());
        let summaries = tiles.iter().map(|tile| self.operation.summarize(tile, row_length, self.traversal.group));
        self.store_tiles(&tiles, &self.create_normalizers(summaries.collect()), store_results);
    }

    /// Reads this block's segment again. `prefetch_output` gets the start of each tile.
    fn normalize_segment(
        &self,
        source: &impl RowSource<T::Wide>,
        summaries: Vec<[Val<T::Wide>; N]>,
        store_results: StoreResults<T::Wide>,
        prefetch_output: &dyn Fn(Val<usize>),
    ) {
        let normalizers = self.create_normalizers(summaries);
        self.store_tiles(&self.traversal.load_edges(source), &normalizers, store_results);
        self.traversal.list_tile_starts().for_each(|start| {
            prefetch_output(start);
            self.store_tiles(&self.traversal.load_tiles(source, start), &normalizers, store_results);
        });
    }

    fn create_normalizers(&self, summaries: Vec<[Val<T::Wide>; N]>) -> Vec<impl Normalizer<T::Wide>> {
        let row_length = self.traversal.get_row_length();
        let create_normalizer = |summary| self.operation.create_normalizer(&self.parameters, summary, row_length);
        summaries.into_iter().map(create_normalizer).collect()
    }

    fn store_tiles(
        &self,
        tiles: &[Tile<T::Wide>],
        normalizers: &[impl Normalizer<T::Wide>],
        store_results: StoreResults<T::Wide>,
    ) {
        for ((row, tile), normalize) in self.traversal.rows.iter().zip(tiles).zip(normalizers) {
            for fragment in &tile.0 {
                let results = normalize(fragment.location.column, &fragment.elements);
                when(row.is_valid & fragment.is_valid, || store_results(fragment.location, &results));
            }
        }
    }

    /// The axes of `memory` are the row, the field and the segment.
    fn store_summaries(&self, memory: Mem<T::Wide, 3>, summaries: Vec<[Val<T::Wide>; N]>) {
        for (row, summary) in self.traversal.rows.iter().zip(summaries) {
            when(row.is_valid & self.traversal.lane.eq(0), || {
                (0..N).for_each(|field| memory.set((row.clamped, field, block_id(Y)), summary[field]));
            });
        }
    }

    fn merge_summaries(&self, memory: Mem<T::Wide, 3>) -> Vec<[Val<T::Wide>; N]> {
        self.traversal.rows.iter().map(|row| self.merge_row_summaries(memory, row.clamped)).collect()
    }

    fn merge_row_summaries(&self, memory: Mem<T::Wide, 3>, row: Val<usize>) -> [Val<T::Wide>; N] {
        let segments = range(self.traversal.lane, memory.dim(2)).step(self.traversal.tiling.threads);
        let thread_total = segments.fold(self.operation.create_empty(), |total, segment| {
            let summary = std::array::from_fn(|field| memory.get((row, field, segment)));
            self.operation.merge(&[total, summary], Group::THREAD)
        });
        self.operation.merge(&[thread_total], self.traversal.group)
    }
}

/// A constant that `f32` represents exactly.
pub fn create_float<T: Number>(value: f32) -> Val<T> {
    val(value).to()
}

pub fn get_lowest_finite<T: Float>() -> Val<T> {
    if T::BITS == 64 { val(f64::MIN).to() } else { create_float(f32::MIN) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Device;

    /// The plans that are timed against each other differ in these two fields.
    #[test]
    fn every_candidate_plan_normalizes_rows() -> Result<()> {
        let (device, length) = (Device::checker(), 1001);
        let logits: Vec<f32> = (0..2 * length).map(|index| ((index % length + 1) as f32).ln()).collect();
        let input = device.buffer(&logits)?.reshape(&[2, length])?;
        for (elements, max_row_registers) in [(8, 56), (32, 56), (16, 0)] {
            Tuning { rows: RowConfig { elements, max_row_registers, ..RowConfig::GPU }, ..Tuning::GPU }.apply(&device);
            for (index, actual) in crate::kernels::softmax(&input)?.read()?.into_iter().enumerate() {
                let expected = (index % length + 1) as f32 / (length * (length + 1) / 2) as f32;
                assert!((actual / expected - 1.0).abs() < 1e-5, "element {index} is {actual}, expected {expected}");
            }
        }
        Ok(())
    }
}
