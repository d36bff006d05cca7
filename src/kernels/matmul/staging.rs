//! Copies tiles of the operands to workgroup memory, one depth step ahead of the multiplication.

use super::operand::Operand;
use super::product::Product;
use super::runs::{Patch, Runs, transpose_patch};
use crate::build::*;
use crate::kernels::access::{VECTOR_BYTES, store_elements};

/// The most elements of one row that adjacent threads load, if they store them transposed. More would cause more than
/// two-way bank conflicts.
const MAX_TRANSPOSED_SPAN: usize = 16;

/// The tile of one operand in workgroup memory.
#[derive(Clone, Copy)]
pub struct TileShape {
    pub outer: usize,
    pub depth: usize,
    /// Whether the lines of the tile extend along the depth. The operand may have the other order.
    pub is_depth_contiguous: bool,
    /// With two buffers, an iteration needs only one barrier.
    pub buffer_count: usize,
}

impl TileShape {
    /// The buffers, the lines and the elements of a line. Lines are padded by 16 bytes, against bank conflicts.
    pub fn get_memory_shape(self, element_bytes: usize) -> [usize; 3] {
        let [lines, elements] =
            if self.is_depth_contiguous { [self.outer, self.depth] } else { [self.depth, self.outer] };
        [self.buffer_count, lines, elements + VECTOR_BYTES / element_bytes]
    }

    pub fn count_bytes(self, element_bytes: usize) -> usize {
        self.get_memory_shape(element_bytes).iter().product::<usize>() * element_bytes
    }
}

/// An operand of type `T` that a block stages as type `E`.
pub struct StagedOperand<T, E> {
    /// It has the shape of [`TileShape::get_memory_shape`].
    pub memory: Mem<E, 3>,
    shape: TileShape,
    operand: Operand<T>,
    /// The outer index of the tile in the operand.
    origin: Val<usize>,
    /// The indices in the tile that this thread copies.
    outer: Runs,
    depth: Runs,
}

impl<T: Number, E: Number> StagedOperand<T, E> {
    /// The block has `thread_count` threads along x. That is a power of two, and at most the elements of the tile.
    pub fn new(operand: Operand<T>, origin: Val<usize>, shape: TileShape, thread_count: usize) -> Self {
        let is_depth_contiguous = operand.layout.is_depth_contiguous;
        let [line_count, line_length] =
            if is_depth_contiguous { [shape.outer, shape.depth] } else { [shape.depth, shape.outer] };
        let width = operand.layout.width.min(line_length).min(line_count * line_length / thread_count);
        let is_transposed = is_depth_contiguous != shape.is_depth_contiguous;
        let span = if is_transposed { line_length.min(MAX_TRANSPOSED_SPAN) } else { line_length };
        let element_lanes = (span / width).clamp(thread_count.div_ceil(line_count), thread_count);
        let line_lanes = thread_count / element_lanes;
        let mut line_lane = thread_id(X) / element_lanes;
        if !is_transposed && line_length * size_of::<E>() == 64 && line_lanes >= 8 {
            // Eight threads store two lines at once. With the padding, lines that are four apart use different banks.
            line_lane = line_lane / 8 * 8 + line_lane % 2 * 4 + line_lane / 2 % 4;
        }
        let lines = Runs::interleave(line_lane, line_lanes, line_count / line_lanes, 1);
        let elements =
            Runs::interleave(thread_id(X) % element_lanes, element_lanes, line_length / element_lanes, width);
        let (outer, depth) = if is_depth_contiguous { (lines, elements) } else { (elements, lines) };
        Self { memory: Mem::shared(shape.get_memory_shape(size_of::<E>())), shape, operand, origin, outer, depth }
    }

    fn get_depth_indices(&self, step: Val<usize>) -> Runs {
        self.depth.offset_by(step * self.shape.depth)
    }

    fn load(&self, step: Val<usize>) -> Patch<T> {
        self.operand.load_unmasked(&self.outer.offset_by(self.origin), &self.get_depth_indices(step))
    }

    /// `loaded` is the result of [`load`](Self::load) for `step`.
    fn store(&self, loaded: &Patch<T>, step: Val<usize>, buffer: Val<usize>) {
        let depth = self.get_depth_indices(step);
        let keeps_vectors = self.operand.layout.is_depth_contiguous == self.shape.is_depth_contiguous;
        let Some(limit) = self.operand.depth_limit.filter(|_| keeps_vectors && size_of::<E>() < 4) else {
            return self.store_patch(self.operand.mask(loaded, &depth), buffer);
        };
        // Masking would unpack narrow elements from their words in every step.
        self.store_patch(Operand { depth_limit: None, ..self.operand }.mask(loaded, &depth), buffer);
        when(((step + 1) * self.shape.depth).gt(limit), || {
            self.zero_from_depth(limit - step * self.shape.depth, buffer)
        });
    }

    /// Zeroes this thread's vectors whose depth index in the tile is at least `first`.
    fn zero_from_depth(&self, first: Val<usize>, buffer: Val<usize>) {
        let is_depth_contiguous = self.shape.is_depth_contiguous;
        let (lines, elements) =
            if is_depth_contiguous { (&self.outer, &self.depth) } else { (&self.depth, &self.outer) };
        let zeros = vec![val(E::zeroed()); elements.length];
        for line in lines.list_vector_starts(1) {
            for &start in &elements.starts {
                let depth = if is_depth_contiguous { start } else { line };
                when(depth.ge(first), || store_elements(self.memory, [buffer, line, start], &zeros));
            }
        }
    }

    fn store_patch(&self, patch: Patch<E>, buffer: Val<usize>) {
        let (patch, lines, elements) = match self.shape.is_depth_contiguous {
            true => (patch, &self.outer, &self.depth),
            false => (transpose_patch(&patch), &self.depth, &self.outer),
        };
        let width = elements.length.min(VECTOR_BYTES / size_of::<E>());
        for (line, values) in lines.list_vector_starts(1).into_iter().zip(&patch) {
            for (start, vector) in elements.list_vector_starts(width).into_iter().zip(values.chunks(width)) {
                store_elements(self.memory, [buffer, line, start], vector);
            }
        }
    }
}

/// Folds `multiply` over the block's depth steps. It gets the index of the buffer that contains the step's tiles.
///
/// The loads of the next tiles are issued before `multiply`, and first used after it. The last iteration loads its own
/// tiles again, which is cheaper than a branch. Each iteration ends with a barrier.
pub fn fold_staged_tiles<T: Number, E: Number, S: State>(
    product: &Product<T>,
    operands: [&StagedOperand<T, E>; 2],
    initial: S,
    multiply: impl Fn(S, Val<usize>) -> S,
) -> S {
    let buffer_count = operands[0].shape.buffer_count;
    let get_buffer = |step: Val<usize>| if buffer_count == 1 { val(0) } else { step % buffer_count };
    let load_tiles = |step| operands.map(|operand| operand.load(step));
    let publish_tiles = |loaded: [Patch<T>; 2], step, buffer| {
        operands[0].store(&loaded[0], step, buffer);
        operands[1].store(&loaded[1], step, buffer);
        barrier();
    };
    publish_tiles(load_tiles(product.first_step), product.first_step, get_buffer(product.first_step));
    range(product.first_step, product.end_step).fold(initial, |state, step| {
        let next_step = (step + 1).min(product.end_step - 1);
        let loaded = load_tiles(next_step);
        let state = multiply(state, get_buffer(step));
        if buffer_count == 1 {
            barrier();
        }
        publish_tiles(loaded, next_step, get_buffer(step + 1));
        state
    })
}
