//! Copies the unaligned operands of a large product into buffers with aligned lines.
//!
//! Tensor cores would wait for 2-byte loads, and each element is loaded many times, so one more pass is faster.

use half::f16;

use super::find_matrix_side;
use crate::api::{Buffer, Kernel, Launch, View};
use crate::build::*;
use crate::diagnostic::Result;
use crate::kernels::access::VECTOR_BYTES;
use crate::kernels::cache::get_or_generate;
use crate::kernels::matmul::problem::{A, Axis, B, Problem};

const WIDTH: usize = VECTOR_BYTES / size_of::<f16>();
/// A multiple of every kernel's depth step, so that none needs to mask its loads.
const DEPTH_MULTIPLE: usize = 64;
/// With fewer rows or columns, an element of the other operand is not loaded often enough to repay its copy.
const MIN_SIDE: usize = 384;
const MIN_MULTIPLICATIONS: usize = 1 << 29;

pub fn should_pad<T: Number>(problem: &Problem) -> bool {
    let [_, rows, columns, depth] = problem.get_sizes();
    let max_bytes = problem.device().target().map_or(0, |target| target.buffer_bytes);
    let fits_binding = |operand| {
        let shape = get_padded_shape(problem, operand);
        shape.into_iter().fold(size_of::<f16>() as u64, |bytes, size| bytes.saturating_mul(size as u64)) <= max_bytes
    };
    rows.min(columns) >= MIN_SIDE
        && depth >= DEPTH_MULTIPLE
        && problem.count_multiplications() >= MIN_MULTIPLICATIONS
        && [A, B].into_iter().any(|operand| is_unaligned(problem, operand))
        && [A, B].into_iter().all(fits_binding)
        && find_matrix_side::<T>(problem).is_some()
}

/// Returns a problem with the same results, whose operands allow vector loads. They must have `f16` elements.
pub fn pad_operands(problem: &Problem) -> Result<Problem> {
    let mut padded = problem.clone();
    for operand in [A, B] {
        let shape = get_padded_shape(problem, operand);
        if is_unaligned(problem, operand) || shape[3] != problem.get_size(Axis::Depth) {
            let is_depth_contiguous = problem.get_layout(operand).is_depth_contiguous;
            padded.views[operand] = copy_operand(&problem.views[operand], shape, is_depth_contiguous)?;
        }
    }
    Ok(padded)
}

fn is_unaligned(problem: &Problem, operand: usize) -> bool {
    problem.get_layout(operand).width == 1
}

/// The shape of the operand's copy, in which a broadcast batch axis has the size 1.
fn get_padded_shape(problem: &Problem, operand: usize) -> [usize; 4] {
    let (view, depth) = (&problem.views[operand], problem.get_size(Axis::Depth));
    let has_contiguous_depth = [A, B].into_iter().any(|operand| problem.get_layout(operand).is_depth_contiguous);
    // Both operands get zeros along the depth if either needs them, since the other's elements may be infinite.
    let pads_depth = has_contiguous_depth && !depth.is_multiple_of(WIDTH);
    let [outer_batch_size, batch_size] = [0, 1].map(|axis| if view.strides[axis] == 0 { 1 } else { view.shape[axis] });
    let depth = if pads_depth { depth.next_multiple_of(DEPTH_MULTIPLE) } else { depth };
    [outer_batch_size, batch_size, view.shape[2].next_multiple_of(WIDTH), depth]
}

fn copy_operand(view: &View, shape: [usize; 4], is_depth_contiguous: bool) -> Result<View> {
    let device = &view.storage.device;
    let (source, mut copy_shape) = (if is_depth_contiguous { view.clone() } else { view.transposed() }, shape);
    if !is_depth_contiguous {
        copy_shape.swap(2, 3);
    }
    let copy = device.allocate_uninitialized::<f16>(&copy_shape)?;
    let launch = Launch::covering([copy_shape[3] / WIDTH, copy_shape[2], shape[0] * shape[1]], [32, 8, 1]);
    device.launch(&get_or_generate(device, generate_copy, ())?, launch, (&Buffer::from_view(source), &copy))?;
    let copy = if is_depth_contiguous { copy } else { copy.transposed() };
    copy.view().broadcast(&[view.shape[0], view.shape[1], shape[2], shape[3]])
}

/// The kernel fills its destination with the source, and with zeros beyond that.
fn generate_copy((): ()) -> Result<Kernel<(Mem<f16, 4>, Mem<f16, 4>)>> {
    Kernel::new("pad_operand", |source: Mem<f16, 4>, destination: Mem<f16, 4>| {
        let ([.., line_count, line_length], batch_size) = (source.shape(), destination.dim(1));
        let (outer_batch, batch) = (block_id(Z) / batch_size, block_id(Z) % batch_size);
        let (line, start) = (global_id(Y), global_id(X) * WIDTH);
        let load_element = |offset: usize| {
            let index = start + offset;
            let element = source.get([outer_batch, batch, line.min(line_count - 1), index.min(line_length - 1)]);
            (line.lt(line_count) & index.lt(line_length)).select(element, f16::ZERO)
        };
        when(line.lt(destination.dim(2)) & start.lt(destination.dim(3)), || {
            let vector = Val::<[f16; WIDTH]>::from_array(std::array::from_fn(load_element));
            destination.write([outer_batch, batch, line, start], vector);
        });
    })
}
