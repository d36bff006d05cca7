//! Splits data that exceeds one binding into chunks, with one launch for each.

use std::ops::Range;

use crate::api::{Device, View};
use crate::diagnostic::Result;

/// The maximum number of items of `item_bytes` bytes that one launch can bind.
pub fn get_launch_capacity(device: &Device, item_bytes: usize) -> usize {
    // A binding starts at a multiple of 256 bytes and ends at a multiple of 16. A 32-bit index must address all of it.
    let bytes = device.target().map_or(u64::MAX, |target| target.buffer_bytes.saturating_sub(512)).min(1 << 30);
    bytes as usize / item_bytes.max(1)
}

/// Splits `0..length` into the fewest ranges that have at most `capacity` items and start at multiples of `alignment`.
/// Returns at least one range.
pub fn split_into_chunks(length: usize, capacity: usize, alignment: usize) -> impl Iterator<Item = Range<usize>> {
    let step = if length <= capacity { length.max(1) } else { (capacity / alignment).max(1) * alignment };
    (0..length.max(1)).step_by(step).map(move |start| start..length.min(start + step))
}

/// Calls `launch` for slices of `views`, which have one shape, that each fit in a binding and together cover them.
pub fn for_each_chunk(views: &[View], launch: &impl Fn(&[View]) -> Result<()>) -> Result<()> {
    /// A cut at a multiple of this keeps vectors and tiles whole.
    const CUT_ALIGNMENT: usize = 256;
    let capacity = get_launch_capacity(&views[0].storage.device, 1) as u64;
    let is_too_large = |view: &&View| view.get_byte_range().end - view.start_byte > capacity;
    let Some(view) = views.iter().filter(|view| view.len() > 1).find(is_too_large) else { return launch(views) };
    let get_extent = |&axis: &usize| (view.shape[axis] - 1) * view.strides[axis];
    let axis = (0..view.shape.len()).max_by_key(get_extent).expect("a view with several elements has an axis");
    let size = view.shape[axis];
    let cut = if size > 2 * CUT_ALIGNMENT { (size / 2).next_multiple_of(CUT_ALIGNMENT) } else { size / 2 };
    [0..cut, cut..size].into_iter().try_for_each(|range| for_each_chunk(&slice_views(views, axis, range)?, launch))
}

pub fn slice_views(views: &[View], axis: usize, range: Range<usize>) -> Result<Vec<View>> {
    views.iter().map(|view| view.sliced(axis, range.clone(), 1)).collect()
}
