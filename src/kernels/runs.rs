//! Accesses to a thread's run of consecutive elements, 16 bytes at a time.

use super::access::{VECTOR_BYTES, load_elements, store_elements};
use crate::build::*;

pub const MIN_RUN_LENGTH: usize = 4;

/// The length of the shortest run that consists of whole 16-byte vectors.
pub fn get_vector_length<T>() -> usize {
    (VECTOR_BYTES / size_of::<T>()).max(MIN_RUN_LENGTH)
}

/// `length` is a power of two, and at least [`MIN_RUN_LENGTH`].
#[derive(Clone, Copy)]
pub struct Run {
    pub start: Val<usize>,
    pub length: usize,
    /// Whether the run may extend past the end of the array. Loads then repeat the last element.
    pub is_clamped: bool,
}

impl Run {
    pub fn load<T: Number>(self, array: Mem<T>) -> Vec<Val<T>> {
        if self.is_clamped {
            return (0..self.length).map(|offset| array.get((self.start + offset).min(array.len() - 1))).collect();
        }
        let width = get_vector_length::<T>().min(self.length);
        (0..self.length).step_by(width).flat_map(|offset| load_elements(array, self.start + offset, width)).collect()
    }
}

/// Stores a run that is in bounds.
pub fn store_run<T: Number>(array: Mem<T>, start: Val<usize>, elements: &[Val<T>]) {
    let width = get_vector_length::<T>().min(elements.len());
    for (index, elements) in elements.chunks(width).enumerate() {
        store_elements(array, start + index * width, elements);
    }
}

/// `tile`, or the last whole tile of `length` elements if it is past that. Range analysis can then prove at launch that
/// the tile is in bounds, which it cannot infer from a branch.
pub fn clamp_to_whole_tiles(tile: Val<usize>, tile_length: usize, length: Val<usize>) -> Val<usize> {
    tile.min((length / tile_length).max(1) - 1)
}

/// Stores `value` if `condition` is true and `index` is in `window`, a part of an output that is not empty. An index
/// before the window has wrapped around.
pub fn store_in_window<T: Number>(window: Mem<T>, index: Val<u32>, condition: Val<bool>, value: Val<T>) {
    let last_index = (window.len() - 1).to::<u32>();
    // The minimum lets range analysis remove the bounds check.
    when(condition & index.le(last_index), || window.set(index.min(last_index).to::<usize>(), value));
}
