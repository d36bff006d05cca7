//! Selects the largest elements of each row.
//!
//! The first `k` elements of a row lie in the `k` segments whose maxima come first. So a long row is read once for
//! those maxima, and only the elements of `k` segments are sorted. A large `k` takes a full sort instead.

use super::argmax::find_row_maxima;
use super::bitonic::{Segments, get_slot_capacity, select_first};
use super::candidate::{Extremum, compute_rank};
use crate::api::{Buffer, Kernel, Launch, View};
use crate::build::*;
use crate::diagnostic::{Error, Result, ensure};
use crate::kernels::axes::merge_into_rows;
use crate::kernels::cache::get_or_generate;
use crate::kernels::chunks::{get_launch_capacity, split_into_chunks};
use crate::kernels::copy::copy_to_new_view;
use crate::kernels::map::zip;
use crate::kernels::sort::sort_by_low_bits;

/// Up to this length, a row is not worth two more launches.
const MAX_DIRECT_LENGTH: usize = 4096;
const MIN_SEGMENT_LENGTH: usize = 4;
const MAX_SEGMENT_LENGTH: usize = 1024;

/// The `k` largest elements along the last axis in descending order, and their indices.
///
/// Equal elements keep their order. As in [`argmax`](super::argmax()), both zeros are equal, and a NaN is larger than
/// any number. `k` may be up to the length of a row, and a row must fit in a binding. With `k` up to 512, a long row is
/// read about once; a larger `k` may take a full sort.
///
/// ```
/// # use lanemap::{Device, kernels};
/// # let device = Device::new()?;
/// let (values, indices) = kernels::top_k(&device.buffer(&[3, 9, 1, 9, 4])?, 3)?;
/// assert_eq!((values.read()?, indices.read()?), (vec![9, 9, 4], vec![1, 3, 4]));
/// # Ok::<(), lanemap::Error>(())
/// ```
pub fn top_k<T: Number>(input: &Buffer<T>, k: usize) -> Result<(Buffer<T>, Buffer<u32>)> {
    let (device, shape) = (input.device(), input.shape());
    let (&length, batch) =
        shape.split_last().ok_or_else(|| Error::new("top_k requires at least 1 axis, but the buffer has none"))?;
    ensure!(k <= length, "k is {k}, but the last axis of a buffer of shape {shape:?} has only {length} elements");
    ensure!(i32::try_from(length).is_ok(), Limit: "a row has {length} elements, but top_k takes at most {}", i32::MAX);
    let (row_count, output_shape) = (batch.iter().product(), [batch, &[k]].concat());
    let (values, indices) =
        (device.allocate_uninitialized(&[row_count, k])?, device.allocate_uninitialized(&[row_count, k])?);
    if !values.is_empty() {
        let matrix = Buffer::<T>::from_view(arrange_rows(input.view())?);
        let row_bytes = matrix.strides()[0].max(length).saturating_mul(size_of::<T>().max(size_of::<u32>()));
        for rows in split_into_chunks(row_count, get_launch_capacity(device, row_bytes), 1) {
            select_rows(&matrix.slice(0, rows.clone())?, &values.slice(0, rows.clone())?, &indices.slice(0, rows)?)?;
        }
    }
    Ok((values.reshape(&output_shape)?, indices.reshape(&output_shape)?))
}

/// Returns a matrix with contiguous rows. Copies only if the strides require it.
fn arrange_rows(view: &View) -> Result<View> {
    let rank = view.shape.len();
    merge_into_rows(view, &[0..rank - 1, rank - 1..rank]).map_or_else(|| arrange_rows(&copy_to_new_view(view)?), Ok)
}

fn select_rows<T: Number>(matrix: &Buffer<T>, values: &Buffer<T>, indices: &Buffer<u32>) -> Result<()> {
    let (length, k, capacity) = (matrix.shape()[1], values.shape()[1], get_slot_capacity::<T>(matrix.device()));
    if length > capacity && k > capacity / 2 {
        let order = if T::BITS > 32 { sort_rows::<T, u64>(matrix)? } else { sort_rows::<T, u32>(matrix)? };
        let kernel = get_or_generate(matrix.device(), generate_gather::<T>, ())?;
        return matrix.device().launch(&kernel, Launch::threads(values.len()), (matrix, &order, values, indices));
    }
    // The square root gives the selection of segments and that of elements equal work.
    let segment_length = (length / k).isqrt().next_power_of_two().min(MAX_SEGMENT_LENGTH);
    let has_segments = length > MAX_DIRECT_LENGTH && segment_length >= MIN_SEGMENT_LENGTH;
    let segments = has_segments.then(|| select_segments(matrix, k, segment_length)).transpose()?;
    select_first(matrix, segments, values, indices)
}

/// Finds the `k` whole segments of each row whose maxima come first.
fn select_segments<T: Number>(matrix: &Buffer<T>, k: usize, length: usize) -> Result<Segments> {
    let shape = [matrix.shape()[0], matrix.shape()[1] / length, length];
    let strides = [matrix.strides()[0], length, 1];
    let maxima =
        find_row_maxima::<T>(View { shape: shape[..].into(), strides: strides[..].into(), ..matrix.view().clone() })?;
    Ok(Segments { indices: top_k(&maxima, k)?.1, length })
}

/// For each row, the row-major indices in `matrix` of its elements, in the order of selection. `K` holds a rank.
fn sort_rows<T: Number, K: Integer>(matrix: &Buffer<T>) -> Result<Buffer<u32>> {
    let (device, row_count, length) = (matrix.device(), matrix.shape()[0], matrix.shape()[1]);
    let (keys, order) =
        (device.allocate_uninitialized::<K>(&[matrix.len()])?, device.allocate_uninitialized(&[matrix.len()])?);
    let kernel = get_or_generate(device, generate_sort_keys::<T, K>, ())?;
    device.launch(&kernel, Launch::threads(matrix.len()), (matrix, &keys, &order))?;
    let (_, mut order) = sort_by_low_bits(&keys, &order, T::BITS)?;
    if row_count > 1 {
        let rows = zip((&order, length as u32), |(index, length)| index / length)?;
        (_, order) = sort_by_low_bits(&rows, &order, row_count.next_power_of_two().ilog2())?;
    }
    order.reshape(matrix.shape())
}

type SortKeyKernel<T, K> = Kernel<(Mem<T, 2>, Mem<K>, Mem<u32>)>;

/// Writes keys whose low `T::BITS` bits ascend in the order of selection, and their row-major indices.
fn generate_sort_keys<T: Number, K: Integer>((): ()) -> Result<SortKeyKernel<T, K>> {
    Kernel::new("top_k_keys", |matrix: Mem<T, 2>, keys: Mem<K>, order: Mem<u32>| {
        Over::Grid.for_each(matrix.shape(), |[row, column]| {
            let (rank, index) =
                (compute_rank(matrix.get((row, column)), Extremum::Maximum), row * matrix.dim(1) + column);
            let rank = rank.into_iter().fold(val(0u64), |high, word| high << 32 | word.to::<u64>());
            keys.set(index, (!rank & (u64::MAX >> (64 - T::BITS))).to::<K>());
            order.set(index, index.to::<u32>());
        })
    })
}

type GatherKernel<T> = Kernel<(Mem<T, 2>, Mem<u32, 2>, Mem<T, 2>, Mem<u32, 2>)>;

fn generate_gather<T: Number>((): ()) -> Result<GatherKernel<T>> {
    Kernel::new("top_k_gather", |matrix: Mem<T, 2>, order: Mem<u32, 2>, values: Mem<T, 2>, indices: Mem<u32, 2>| {
        Over::Grid.for_each(values.shape(), |position @ [row, _]| {
            let index = order.get(position) - (row * matrix.dim(1)).to::<u32>();
            values.set(position, matrix.get((row, index.to::<usize>())));
            indices.set(position, index);
        })
    })
}
