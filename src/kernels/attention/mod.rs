//! Fused attention. A block visits the keys in tiles, and keeps a running maximum, sum and result for each of its rows.
//!
//! A *row* is one query of one query head. The rows of a key head are ordered by query and then by query head, so the
//! heads of a group share each tile of keys and values. If there are too few rows to fill the device, the keys are
//! divided into *splits* with a block each, and a second kernel merges their results.

mod accumulator;
mod block;
mod broadcast;
mod config;
mod cooperative;
mod decode;
mod launch;
mod merge;
mod staging;
mod tiled;

pub use config::AttentionConfig;

use super::chunks::get_launch_capacity;
use crate::api::Buffer;
use crate::build::Float;
use crate::diagnostic::{Error, Result, ensure};
use launch::Problem;

/// The options of [`attention`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct AttentionOptions {
    /// The factor of the scores. The default is one over the square root of the head size.
    pub scale: Option<f32>,
    /// Whether each query ignores the keys after its own position. The last query has the position of the last key.
    pub is_causal: bool,
}

/// `softmax(scale * queries * keysᵀ) * values` for each head, without a matrix of scores in memory.
///
/// | Buffer | Shape |
/// |---|---|
/// | `queries` | `[batch.., heads, query_count, head_size]` |
/// | `keys` | `[batch.., key_heads, key_count, head_size]` |
/// | `values` | `[batch.., key_heads, key_count, value_size]` |
/// | The result | `[batch.., heads, query_count, value_size]` |
///
/// `heads` must be a multiple of `key_heads`: each group of consecutive query heads shares a key head. The batch axes
/// of `keys` and `values` are broadcast to those of `queries`. Views are read in place, so a cache is a slice of a
/// larger buffer. Kernels are compiled for each head size, and a growing `key_count` needs no other.
///
/// Scores and sums are in `f32`, with the device's native `exp2`. With cooperative matrices, the weights of `f16`
/// values are rounded to `f16`. A query that sees no key gives zeros, and a score of NaN or plus infinity gives NaN.
/// A masked key's value may be multiplied by zero, so it must be finite. One head must fit in a binding.
///
/// ```
/// # use lanemap::{Device, kernels::{self, AttentionOptions}};
/// # let device = Device::new()?;
/// // Two key heads of size 4, with room for 100 positions. Four query heads share them.
/// let (key_cache, value_cache) = (device.zeros::<f32>(&[2, 100, 4])?, device.zeros(&[2, 100, 4])?);
/// for position in 0..3 {
///     let (query, key) = (device.zeros(&[4, 1, 4])?, device.zeros::<f32>(&[2, 1, 4])?);
///     let value = device.buffer(&[position as f32; 8])?.reshape(&[2, 1, 4])?;
///     kernels::map_into(&key_cache.slice(1, position..=position)?, &key, |x| x)?;
///     kernels::map_into(&value_cache.slice(1, position..=position)?, &value, |x| x)?;
///
///     let (keys, values) = (key_cache.slice(1, ..=position)?, value_cache.slice(1, ..=position)?);
///     let output = kernels::attention(&query, &keys, &values, AttentionOptions::default())?;
///     assert!((output.read()?[0] - position as f32 / 2.0).abs() < 1e-6);
/// }
/// # Ok::<(), lanemap::Error>(())
/// ```
pub fn attention<T: Float<Wide = f32>>(
    queries: &Buffer<T>,
    keys: &Buffer<T>,
    values: &Buffer<T>,
    options: AttentionOptions,
) -> Result<Buffer<T>> {
    let device = queries.device();
    ensure!(keys.device() == device && values.device() == device, "the buffers belong to different devices");
    let (batch, [heads, query_count, head_size]) = split_shape("queries", queries.shape())?;
    let (_, key_shape @ [key_heads, key_count, key_size]) = split_shape("keys", keys.shape())?;
    let (_, value_shape @ [.., value_size]) = split_shape("values", values.shape())?;
    ensure!(
        head_size == key_size && head_size > 0,
        "attention requires one positive head size, but the queries have {head_size} and the keys have {key_size}"
    );
    ensure!(
        key_shape[..2] == value_shape[..2],
        "attention requires a value for each key, but the keys have shape {:?} and the values have shape {:?}",
        keys.shape(),
        values.shape()
    );
    ensure!(
        heads.is_multiple_of(key_heads),
        "the number of query heads, {heads}, is not a multiple of the number of key heads, {key_heads}"
    );
    let keys = keys.broadcast(&[batch, &key_shape].concat())?;
    let values = values.broadcast(&[batch, &value_shape].concat())?;
    let output_shape = [batch, &[heads, query_count, value_size]].concat();
    if key_count == 0 || output_shape.contains(&0) {
        return device.zeros(&output_shape);
    }
    let output = device.allocate_uninitialized(&output_shape)?;
    let scale = options.scale.unwrap_or_else(|| (head_size as f32).sqrt().recip());
    launch_batches([queries.clone(), keys, values, output.clone()], scale, options.is_causal).map(|()| output)
}

/// Returns the batch axes, and the last three.
fn split_shape<'a>(name: &str, shape: &'a [usize]) -> Result<(&'a [usize], [usize; 3])> {
    let create_error = || {
        Error::new(format!(
            "attention requires axes [batch.., heads, length, size], but the {name} have shape {shape:?}"
        ))
    };
    shape.split_last_chunk().map(|(batch, &last_axes)| (batch, last_axes)).ok_or_else(create_error)
}

/// The queries, keys, values and output.
type Operands<T> = [Buffer<T>; 4];

fn map_operands<T>(operands: &Operands<T>, f: impl Fn(&Buffer<T>) -> Result<Buffer<T>>) -> Result<Operands<T>> {
    let [queries, keys, values, output] = operands.each_ref().map(f);
    Ok([queries?, keys?, values?, output?])
}

/// Reduces `operands` to problems that have one batch axis and fit in a binding, and launches each.
fn launch_batches<T: Float<Wide = f32>>(operands: Operands<T>, scale: f32, is_causal: bool) -> Result<()> {
    let launch = |operands: Result<Operands<T>>| launch_batches(operands?, scale, is_causal);
    let key_shape = operands[1].shape();
    if key_shape.len() == 3 {
        return launch(map_operands(&operands, |operand| operand.broadcast(&[&[1], operand.shape()].concat())));
    }
    if key_shape.len() > 4 {
        if let [Some(queries), Some(keys), Some(values), Some(output)] = operands.each_ref().map(merge_leading_axes) {
            return launch(Ok([queries, keys, values, output]));
        }
        return (0..key_shape[0]).try_for_each(|index| launch(map_operands(&operands, |part| part.index(0, index))));
    }
    let capacity = get_launch_capacity(operands[0].device(), 1) as u64;
    let exceeds_binding = |operand: &Buffer<T>| {
        let bytes = operand.view().get_byte_range();
        bytes.end - bytes.start > capacity
    };
    if operands.iter().any(exceeds_binding)
        && let Some(axis) = (0..2).find(|&axis| key_shape[axis] > 1)
    {
        let get_middle = |operand: &Buffer<T>| key_shape[axis] / 2 * (operand.shape()[axis] / key_shape[axis]);
        launch(map_operands(&operands, |operand| operand.slice(axis, ..get_middle(operand))))?;
        return launch(map_operands(&operands, |operand| operand.slice(axis, get_middle(operand)..)));
    }
    let [queries, keys, values, output] = operands;
    Problem { queries, keys, values, output, scale, is_causal }.launch()
}

/// Returns `buffer` with its first two axes as one, if their strides allow it.
fn merge_leading_axes<T: Float>(buffer: &Buffer<T>) -> Option<Buffer<T>> {
    let mut view = buffer.view().clone();
    let (outer_size, outer_stride) = (view.shape.remove(0), view.strides.remove(0));
    if view.shape[0] == 1 {
        view.strides[0] = outer_stride;
    } else if outer_size > 1 && outer_stride != view.shape[0] * view.strides[0] {
        return None;
    }
    view.shape[0] *= outer_size;
    Some(Buffer::from_view(view))
}
