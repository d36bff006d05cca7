//! A stable radix sort with 8-bit digits, least significant digit first.
//!
//! Data that exceeds one binding is read in chunks and written in *windows*. A key may move to any window, so each pass
//! has one launch for each chunk and window.

mod keys;
mod look_back;
mod onesweep;
mod ranking;
mod serial;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub(super) use keys::to_ordered_words;
use onesweep::OnesweepConfig;
use serial::SerialConfig;

use super::chunks::{get_launch_capacity, split_into_chunks};
use super::copy::flatten;
use super::tuning::Tuning;
use crate::api::Buffer;
use crate::build::Number;
use crate::diagnostic::{Result, ensure};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SortConfig {
    Onesweep(OnesweepConfig),
    Serial(SerialConfig),
}

impl SortConfig {
    pub const GPU: Self = Self::Onesweep(OnesweepConfig::DEFAULT);
    pub const SOFTWARE: Self = Self::Serial(SerialConfig { threads: 8, keys_per_thread: 2000 });
}

/// The elements in ascending order, with one axis. Floats are ordered as by [`f32::total_cmp`].
///
/// There must be fewer than 2³² elements. For data that needs `n` bindings, each element takes `n` times as long.
pub fn sort<T: Number>(keys: &Buffer<T>) -> Result<Buffer<T>> {
    radix_sort::<T, u32>(keys, None, T::BITS).map(|(keys, _)| keys)
}

/// Sorts the keys as [`sort`] does, and moves each value with its key. Equal keys keep their order.
///
/// ```
/// # use lanemap::{Device, kernels};
/// # let device = Device::new()?;
/// let (keys, values) = kernels::sort_by_key(&device.buffer(&[7, -2, 7])?, &device.buffer(&[0.5, 1.5, 2.5f32])?)?;
/// assert_eq!((keys.read()?, values.read()?), (vec![-2, 7, 7], vec![1.5, 0.5, 2.5]));
/// # Ok::<(), lanemap::Error>(())
/// ```
pub fn sort_by_key<T: Number, V: Number>(keys: &Buffer<T>, values: &Buffer<V>) -> Result<(Buffer<T>, Buffer<V>)> {
    ensure!(
        keys.len() == values.len(),
        "sort_by_key requires as many values as keys, but got {} keys and {} values",
        keys.len(),
        values.len()
    );
    ensure!(keys.device() == values.device(), "the buffers belong to different devices");
    radix_sort(keys, Some(values), T::BITS)
}

/// [`sort_by_key`] in fewer passes, for unsigned keys of at most `bits` bits.
pub fn sort_by_low_bits<T: Number, V: Number>(
    keys: &Buffer<T>,
    values: &Buffer<V>,
    bits: u32,
) -> Result<(Buffer<T>, Buffer<V>)> {
    radix_sort(keys, Some(values), bits)
}

fn radix_sort<T: Number, V: Number>(
    keys: &Buffer<T>,
    values: Option<&Buffer<V>>,
    bits: u32,
) -> Result<(Buffer<T>, Buffer<V>)> {
    let (device, length) = (keys.device(), keys.len());
    ensure!(u32::try_from(length).is_ok(), Limit: "there are {length} keys, which exceeds the range of a 32-bit index");
    let values = values.map_or_else(|| device.allocate_uninitialized(&[0]), flatten)?;
    let input = Pairs { keys: flatten(keys)?, values };
    let pass_count = bits.div_ceil(keys::DIGIT_BITS);
    let sorted = match Tuning::of(device).sort {
        _ if length == 0 => input,
        SortConfig::Onesweep(config) => onesweep::select_and_sort(&input, config, pass_count)?,
        SortConfig::Serial(config) => serial::sort(&input, config, pass_count)?,
    };
    Ok((sorted.keys, sorted.values))
}

/// Buffers of rank 1. `values` is empty if only keys are sorted.
struct Pairs<T, V> {
    keys: Buffer<T>,
    values: Buffer<V>,
}

impl<T: Number, V: Number> Pairs<T, V> {
    fn has_values(&self) -> bool {
        !self.values.is_empty()
    }

    fn allocate_like(&self) -> Result<Self> {
        let device = self.keys.device();
        let keys = device.allocate_uninitialized(self.keys.shape())?;
        Ok(Self { keys, values: device.allocate_uninitialized(self.values.shape())? })
    }

    fn slice(&self, range: &Range<usize>) -> Result<Self> {
        let values = if self.has_values() { self.values.slice(0, range.clone())? } else { self.values.clone() };
        Ok(Self { keys: self.keys.slice(0, range.clone())?, values })
    }

    /// The ranges that one launch can bind. Each has fewer than 2³⁰ keys, and starts at a multiple of `alignment`.
    fn list_chunks(&self, alignment: usize) -> Vec<Range<usize>> {
        let element_bytes = size_of::<T>().max(if self.has_values() { size_of::<V>() } else { 0 });
        let capacity = get_launch_capacity(self.keys.device(), element_bytes).min(1 << 29);
        split_into_chunks(self.keys.len(), capacity, alignment).collect()
    }
}
