//! The traversal of elementwise kernels, which read and write views of one shape in place, whatever their strides.

use std::ops::Range;

use super::access::{StridedArgument, StridedArray, VECTOR_BYTES, declare_sizes, delinearize, has_aligned_rows};
use super::axes::simplify_axes;
use super::chunks::{for_each_chunk, slice_views};
use super::inputs::InputLoader;
use super::tuning::Tuning;
use crate::api::{Argument, Kernel, Launch, View};
use crate::build::*;
use crate::diagnostic::Result;

/// Up to this length, one launch with a thread per element is faster than vector accesses plus a launch for the
/// remainder.
pub const MAX_SCALAR_LENGTH: usize = 4096;
/// If element sizes differ, the widest type has at most this many bytes per vector, so that its accesses coalesce.
const MAX_VECTOR_BYTES: usize = 2 * VECTOR_BYTES;
/// Without vector accesses, a thread has this many times as many accesses in flight.
const SCALAR_UNROLL_FACTOR: usize = 4;
/// The side of the squares in which the elements are visited if an input is transposed.
const SQUARE_SIDE: usize = 32;

/// A block processes `iterations` tiles, in each of which adjacent threads access adjacent vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MapConfig {
    pub threads: usize,
    /// The vectors per thread and tile.
    pub vectors: usize,
    pub iterations: usize,
    /// Whether the block prefetches the tiles of later iterations.
    pub uses_prefetch: bool,
}

impl MapConfig {
    pub const GPU: Self = Self { threads: 256, vectors: 2, iterations: 1, uses_prefetch: false };
    pub const SOFTWARE: Self = Self { threads: 8, vectors: 2, iterations: 256, uses_prefetch: true };
    const SMALL: Self = Self { threads: 64, vectors: 1, iterations: 1, uses_prefetch: false };

    fn count_block_vectors(self) -> usize {
        self.threads * self.vectors * self.iterations
    }
}

/// How the elements of one vector of an operand are accessed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Access {
    /// They all equal a scalar argument.
    Scalar,
    /// As a vector, at the row-major index.
    Dense,
    /// As a vector, in a row that the strides locate.
    Row,
    /// They are all one element.
    Broadcast,
    /// One by one.
    Gather,
}

impl Access {
    fn choose(view: &View, width: usize) -> Self {
        let last_axis = view.shape.len() - 1;
        match view.shape[last_axis].is_multiple_of(width) || last_axis == 0 {
            _ if view.is_contiguous() => Self::Dense,
            true if has_aligned_rows(view, width) => Self::Row,
            true if view.strides[last_axis] == 0 => Self::Broadcast,
            _ => Self::Gather,
        }
    }
}

/// What an elementwise kernel is specialized for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Traversal {
    config: MapConfig,
    /// The elements per vector.
    width: usize,
    rank: usize,
    /// Whether a vector may continue in the next row.
    crosses_rows: bool,
    /// Whether the last two axes have the constant size [`SQUARE_SIDE`].
    has_squares: bool,
    /// For each input, and then for the output.
    accesses: Vec<Access>,
}

/// The vectors that a thread loads before it stores any.
pub struct Tile {
    traversal: Traversal,
    /// The sizes of all axes but the first. The last counts vectors, unless they cross rows.
    inner_sizes: Vec<Val<usize>>,
    /// The row-major index of each vector.
    indices: Vec<Val<usize>>,
    /// The index of the block's first vector, if the operands are to be prefetched.
    prefetch_start: Option<Val<usize>>,
}

/// An input or the output, inside the kernel.
pub enum KernelOperand<T> {
    Scalar(Val<T>),
    Array(StridedArray<T>, usize),
}

impl Traversal {
    /// The number of strides and the vector width of an operand's [`StridedArray`].
    fn get_array_layout(&self, access: Access) -> (usize, usize) {
        match access {
            Access::Scalar | Access::Dense => (0, self.width),
            Access::Row => (self.rank - 1, self.width),
            Access::Broadcast | Access::Gather => (self.rank, 1),
        }
    }

    /// Declares the parameters of an operand. All operands must be declared in order, before [`emit`](Self::emit).
    pub fn declare_operand<T: Number>(&self, operand_index: usize) -> KernelOperand<T> {
        let access = self.accesses[operand_index];
        let (stride_count, width) = self.get_array_layout(access);
        match access {
            Access::Scalar => KernelOperand::Scalar(Val::declare()),
            _ => KernelOperand::Array(StridedArray::declare(stride_count, width), operand_index),
        }
    }

    pub fn declare_output<T: Number>(&self) -> KernelOperand<T> {
        self.declare_operand(self.accesses.len() - 1)
    }

    /// Emits the loops, which call `process` for each tile.
    pub fn emit(&self, process: &dyn Fn(&Tile)) {
        let (config, mut inner_sizes) = (self.config, declare_sizes(self.rank - 1));
        if self.has_squares {
            inner_sizes.splice(self.rank - 3.., [val(SQUARE_SIDE), val(SQUARE_SIDE / self.width)]);
        }
        let (first, end) = (Val::<usize>::declare(), Val::<usize>::declare());
        let process_vectors = |indices, prefetch_start| {
            process(&Tile { traversal: self.clone(), inner_sizes: inner_sizes.clone(), indices, prefetch_start })
        };
        let block_start = first + block_id(X) * config.count_block_vectors();
        if config.count_block_vectors() == config.threads {
            let index = block_start + thread_id(X);
            return when(index.lt(end), || process_vectors(vec![index], None));
        }
        let process_tile = |iteration: Val<usize>| {
            let start = block_start + iteration * (config.threads * config.vectors);
            let indices = (0..config.vectors).map(|vector| start + thread_id(X) + vector * config.threads);
            process_vectors(indices.collect(), config.uses_prefetch.then_some(start));
        };
        // Only the last block tests each index.
        if_else(
            (block_start + config.count_block_vectors()).le(end),
            || {
                if config.iterations == 1 {
                    process_tile(val(0))
                } else {
                    range(0, config.iterations).for_each(process_tile)
                }
            },
            || {
                range(block_start + thread_id(X), end)
                    .step(config.threads)
                    .for_each(|index| process_vectors(vec![index], None))
            },
        );
    }
}

impl InputLoader for Traversal {
    type Operand<T: Number> = KernelOperand<T>;
    type Position = Tile;

    fn declare_input<T: Number>(&self, input_index: usize) -> KernelOperand<T> {
        self.declare_operand(input_index)
    }

    fn load_input<T: Number>(operand: &KernelOperand<T>, tile: &Tile) -> Vec<Val<T>> {
        tile.load(operand)
    }
}

impl Tile {
    /// The position of element `lane` of the vector at `index`.
    fn locate_element(&self, index: Val<usize>, lane: usize) -> Vec<Val<usize>> {
        let Traversal { width, rank, crosses_rows, .. } = self.traversal;
        if crosses_rows {
            return delinearize(index * width + lane, &self.inner_sizes);
        }
        let mut position = delinearize(index, &self.inner_sizes);
        position[rank - 1] = position[rank - 1] * width + lane;
        position
    }

    /// The position of the vector at `index` in an operand's array.
    fn locate_vector(&self, access: Access, index: Val<usize>) -> Vec<Val<usize>> {
        if access == Access::Dense { vec![index] } else { delinearize(index, &self.inner_sizes) }
    }

    fn prefetch<T: Number>(&self, array: &StridedArray<T>, access: Access) {
        let config = self.traversal.config;
        if let (Some(start), Access::Dense) = (self.prefetch_start, access) {
            array.prefetch_ahead(&[start], config.threads * config.vectors);
        }
    }

    /// Returns the elements of all vectors.
    pub fn load<T: Number>(&self, operand: &KernelOperand<T>) -> Vec<Val<T>> {
        let width = self.traversal.width;
        let (array, access) = match operand {
            KernelOperand::Scalar(value) => return vec![*value; self.indices.len() * width],
            KernelOperand::Array(array, operand_index) => (array, self.traversal.accesses[*operand_index]),
        };
        self.prefetch(array, access);
        let load_vector = |&index: &Val<usize>| match access {
            Access::Gather => (0..width).flat_map(|lane| array.load(&self.locate_element(index, lane))).collect(),
            Access::Broadcast => array.load(&self.locate_vector(access, index)).repeat(width),
            _ => array.load(&self.locate_vector(access, index)),
        };
        self.indices.iter().flat_map(load_vector).collect()
    }

    pub fn store<T: Number>(&self, output: &KernelOperand<T>, elements: &[Val<T>]) {
        let KernelOperand::Array(array, operand_index) = output else { unreachable!("the output is a buffer") };
        let access = self.traversal.accesses[*operand_index];
        self.prefetch(array, access);
        for (&index, vector) in self.indices.iter().zip(elements.chunks(self.traversal.width)) {
            array.store(&self.locate_vector(access, index), vector);
        }
    }
}

/// The launches of one elementwise operation.
pub struct Elementwise<'a> {
    /// For each input, its value if it is a scalar.
    pub scalars: &'a [Option<Argument<'static>>],
    pub get_kernel: &'a dyn Fn(&Traversal) -> Result<Kernel>,
}

impl Elementwise<'_> {
    /// `views` has the inputs that are not scalars, and then the output.
    pub fn launch(&self, views: &mut [View]) -> Result<()> {
        if views[0].len() == 0 {
            return Ok(());
        }
        simplify_axes(views);
        for_each_chunk(views, &|views| self.launch_chunk(views))
    }

    fn launch_chunk(&self, views: &[View]) -> Result<()> {
        let Some(axis) = find_transposed_axis(views) else { return self.launch_in_order(views) };
        let mut views = views.to_vec();
        for cut_axis in [axis, views[0].shape.len() - 1] {
            let size = views[0].shape[cut_axis];
            let cut = size - size % SQUARE_SIDE;
            if cut < size {
                self.launch_in_order(&slice_views(&views, cut_axis, cut..size)?)?;
            }
            views = slice_views(&views, cut_axis, 0..cut)?;
        }
        views.iter_mut().for_each(|view| divide_into_squares(view, axis));
        self.launch_in_order(&views)
    }

    /// Visits the elements in row-major order.
    fn launch_in_order(&self, views: &[View]) -> Result<()> {
        let length = views[0].len();
        if length <= MAX_SCALAR_LENGTH {
            return self.launch_range(views, MapConfig::SMALL, 1, 0..length);
        }
        let (mut config, width) = (Tuning::of(&views[0].storage.device).map, choose_width(views));
        if width == 1 {
            config.vectors *= SCALAR_UNROLL_FACTOR;
        }
        self.launch_range(views, config, width, 0..length / width)?;
        let remainder = length - length % width..length;
        if remainder.is_empty() { Ok(()) } else { self.launch_range(views, MapConfig::SMALL, 1, remainder) }
    }

    /// `indices` counts vectors of `width` elements.
    fn launch_range(&self, views: &[View], config: MapConfig, width: usize, indices: Range<usize>) -> Result<()> {
        let mut view_accesses = views.iter().map(|view| Access::choose(view, width));
        let choose_access = |scalar: &Option<Argument>| scalar.map(|_| Access::Scalar).or_else(|| view_accesses.next());
        let accesses = self.scalars.iter().chain([&None]).filter_map(choose_access).collect();
        let mut inner_sizes = views[0].shape[1..].to_vec();
        let crosses_rows = inner_sizes.last().is_some_and(|size| !size.is_multiple_of(width));
        inner_sizes.last_mut().into_iter().filter(|_| !crosses_rows).for_each(|size| *size /= width);
        let has_squares = views[0].shape[1..].ends_with(&[SQUARE_SIDE; 2]);
        let traversal = Traversal { config, width, rank: views[0].shape.len(), crosses_rows, has_squares, accesses };

        let create_array = |view: &View| {
            let (stride_count, width) = traversal.get_array_layout(Access::choose(view, width));
            StridedArgument::new(view, stride_count, width)
        };
        let arrays: Vec<_> = views.iter().map(create_array).collect();
        let (mut remaining_arrays, mut arguments) = (arrays.iter(), Vec::new());
        for scalar in self.scalars.iter().chain([&None]) {
            match scalar {
                Some(scalar) => arguments.push(*scalar),
                None => arguments.extend(remaining_arrays.next().expect("each buffer has a view").list_arguments()),
            }
        }
        arguments.extend(inner_sizes.into_iter().chain([indices.start, indices.end]).map(Argument::from));
        let block_count = indices.len().div_ceil(config.count_block_vectors());
        let launch = Launch::covering([block_count * config.threads], [config.threads as u32]);
        views[0].storage.device.launch(&(self.get_kernel)(&traversal)?, launch, &arguments[..])
    }
}

/// The elements per vector: 1 unless the output, which is the last of `views`, can be stored in aligned vectors.
fn choose_width(views: &[View]) -> usize {
    let element_sizes = || views.iter().map(|view| view.element_bytes);
    let widest = VECTOR_BYTES / element_sizes().fold(VECTOR_BYTES, usize::min);
    let width = widest.min(MAX_VECTOR_BYTES / element_sizes().fold(1, usize::max));
    let output = &views[views.len() - 1];
    let is_aligned = output.start_byte.is_multiple_of((width * output.element_bytes).min(VECTOR_BYTES) as u64);
    if is_aligned && matches!(Access::choose(output, width), Access::Dense | Access::Row) { width } else { 1 }
}

/// An axis other than the last along which one of `views` is contiguous, if squares fit along both.
fn find_transposed_axis(views: &[View]) -> Option<usize> {
    let (shape, last_axis) = (&views[0].shape, views[0].shape.len() - 1);
    let is_transposed = |&axis: &usize| {
        shape[axis].min(shape[last_axis]) >= SQUARE_SIDE
            && views.iter().any(|view| view.strides[axis] == 1 && view.strides[last_axis] > 1)
    };
    (0..last_axis).find(is_transposed).filter(|_| views[0].len() > MAX_SCALAR_LENGTH)
}

/// Makes `axis` and the last axis count squares, and appends two axes for the position in a square. A block then uses
/// whole cache lines of every view.
fn divide_into_squares(view: &mut View, axis: usize) {
    for axis in [axis, view.shape.len() - 1] {
        view.shape.push(SQUARE_SIDE);
        view.strides.push(view.strides[axis]);
        view.shape[axis] /= SQUARE_SIDE;
        view.strides[axis] *= SQUARE_SIDE;
    }
}
