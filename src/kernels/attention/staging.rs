//! Copies tiles into workgroup memory in two steps, so that a block can compute while the loads are in flight.

use super::block::Block;
use crate::build::*;
use crate::kernels::access::{convert_elements, store_elements};

/// The vectors that one thread has loaded for a [`StagedTile`].
pub type LoadedVectors<T> = Vec<Vec<Val<T>>>;

/// The position of one of a thread's vectors in a tile.
pub struct Slot {
    pub row: Val<usize>,
    pub column: Val<usize>,
    /// False if the tile has ended before this vector.
    exists: Val<bool>,
}

/// A tile in workgroup memory. Adjacent threads copy adjacent vectors.
pub struct StagedTile<S> {
    pub memory: Mem<S, 2>,
    pub slots: Vec<Slot>,
}

/// The elements between the starts of two rows. With 16 bytes of padding, adjacent rows start in different banks.
pub fn get_padded_stride<S>(columns: usize) -> usize {
    columns + 16 / size_of::<S>()
}

/// The size of a padded tile.
pub fn count_tile_bytes<S>([rows, columns]: [usize; 2]) -> usize {
    rows * get_padded_stride::<S>(columns) * size_of::<S>()
}

pub fn declare_tile<S: Number>([rows, columns]: [usize; 2]) -> Mem<S, 2> {
    Mem::shared([rows, get_padded_stride::<S>(columns)])
}

impl<S: Number> StagedTile<S> {
    pub fn new(shape @ [rows, columns]: [usize; 2], vector_width: usize, threads: usize) -> Self {
        let vectors_per_row = columns / vector_width;
        let create_slot = |first_index: usize| {
            // This form shows the driver that the slots are a constant distance apart.
            let (row, vector) = if threads.is_multiple_of(vectors_per_row) {
                (thread_id(X) / vectors_per_row + first_index / vectors_per_row, thread_id(X) % vectors_per_row)
            } else {
                ((thread_id(X) + first_index) / vectors_per_row, (thread_id(X) + first_index) % vectors_per_row)
            };
            Slot { row, column: vector * vector_width, exists: row.lt(rows) }
        };
        let slots = (0..rows * vectors_per_row).step_by(threads).map(create_slot).collect();
        Self { memory: declare_tile(shape), slots }
    }

    /// Loads the keys from `first_key` on, and their columns from `first_column` on.
    pub fn load_keys<T: Float<Wide = f32>>(
        &self,
        block: &Block<T>,
        first_key: Val<usize>,
        first_column: Val<usize>,
    ) -> LoadedVectors<T> {
        self.slots.iter().map(|slot| block.load_key(first_key + slot.row, first_column + slot.column)).collect()
    }

    pub fn load_values<T: Float<Wide = f32>>(&self, block: &Block<T>, first_key: Val<usize>) -> LoadedVectors<T> {
        self.slots.iter().map(|slot| block.load_value(first_key + slot.row, slot.column)).collect()
    }

    pub fn store<T: Number>(&self, vectors: &LoadedVectors<T>) {
        for (slot, vector) in self.slots.iter().zip(vectors) {
            when(slot.exists, || store_elements(self.memory, (slot.row, slot.column), &convert_elements(vector)));
        }
    }

    /// Stores the result of [`load_values`](Self::load_values), with zeros after the last key.
    pub fn store_values<T: Float<Wide = f32>>(
        &self,
        block: &Block<T>,
        first_key: Val<usize>,
        vectors: &LoadedVectors<T>,
    ) {
        self.store(vectors);
        let zeros = vec![val(S::zeroed()); block.head.vector_width];
        let clear_slot = |slot: &Slot| {
            let is_padding = slot.exists & !block.has_key(first_key + slot.row);
            when(is_padding, || store_elements(self.memory, (slot.row, slot.column), &zeros));
        };
        let last_row = self.memory.dim(0) - 1;
        when(!block.has_key(first_key + last_row), || self.slots.iter().for_each(clear_slot));
    }
}
