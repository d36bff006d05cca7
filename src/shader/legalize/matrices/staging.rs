//! Converts between tiles and fragments through workgroup memory, since the hardware's layout of a tile is unknown.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::hardware::Tile;
use super::tiling::Tiling;
use crate::ir::{Attrs, Builder, OpKind, Type, ValueRef, ValueRefs, attr};
use crate::passes::address::Address;
use crate::passes::matrices::{Fragments, LaneGrid};
use crate::shader::{BufferLocation, Builtin, Context};

pub struct Staging<'a> {
    context: &'a Context<'a>,
    fragments: &'a Fragments,
    tiling: Tiling,
    /// For each element type that has been staged, a workgroup buffer with one tile for each subgroup.
    buffers: RefCell<FxHashMap<Type, usize>>,
}

/// A subgroup's tile in a staging buffer.
struct StagedTile<'b> {
    start: Address<'b>,
    /// For each of the lane's elements in the tile: its address, and its index in the fragment of the whole matrix.
    elements: Vec<(Address<'b>, usize)>,
}

fn emit_subgroup_barrier(b: &Builder) {
    b.emit(OpKind::HardwareFence, &[], &[], []);
}

impl<'a> Staging<'a> {
    pub fn new(context: &'a Context<'a>, fragments: &'a Fragments, tiling: Tiling) -> Self {
        Self { context, fragments, tiling, buffers: RefCell::default() }
    }

    /// The size of the buffers that have been added so far.
    pub fn count_bytes(&self) -> u64 {
        self.buffers.borrow().keys().map(|element_type| self.get_buffer_bytes(element_type)).sum()
    }

    pub fn convert_to_tiles<'b>(&self, fragment: &[ValueRef<'b>], matrix_type: &Type) -> ValueRefs<'b> {
        let origins = self.tiling.list_origins(matrix_type);
        origins.flat_map(|origin| self.convert_to_tile(fragment, matrix_type, origin)).collect()
    }

    /// Returns the tile that starts at the row and column `origin`.
    pub fn convert_to_tile<'b>(&self, fragment: &[ValueRef<'b>], matrix_type: &Type, origin: [i64; 2]) -> Tile<'b> {
        let b = fragment[0].b;
        let StagedTile { start, elements } = self.get_staged_tile(b, matrix_type, origin);
        elements.into_iter().for_each(|(address, index)| address.store(fragment[index]));
        emit_subgroup_barrier(b);
        let tile = self.tiling.hardware.load(start, &self.tiling.get_tile_type(matrix_type), &self.get_access_attrs());
        emit_subgroup_barrier(b);
        tile
    }

    pub fn convert_to_fragment<'b>(&self, tiles: &[ValueRef<'b>], matrix_type: &Type) -> ValueRefs<'b> {
        let (b, hardware) = (tiles[0].b, self.tiling.hardware);
        let mut fragment: ValueRefs = self.fragments.convert_type(matrix_type).iter().map(|ty| b.poison(ty)).collect();
        for (origin, tile) in self.tiling.list_origins(matrix_type).zip(tiles.chunks(hardware.count_subgroups())) {
            let StagedTile { start, elements } = self.get_staged_tile(b, matrix_type, origin);
            hardware.store(start, tile, &self.get_access_attrs());
            emit_subgroup_barrier(b);
            elements.into_iter().for_each(|(address, index)| fragment[index] = address.load(matrix_type.element()));
            emit_subgroup_barrier(b);
        }
        fragment
    }

    fn get_buffer_bytes(&self, element_type: &Type) -> u64 {
        let subgroup_count = self.context.layout.thread_count() / self.context.key.launch_config.subgroup_size;
        u64::from(subgroup_count) * self.tiling.side.pow(2) as u64 * element_type.bytes().expect("a tile has floats")
    }

    fn add_buffer(&self, element_type: &Type) -> usize {
        let buffer = self.context.add_buffer(BufferLocation::Workgroup { bytes: self.get_buffer_bytes(element_type) });
        self.context.buffers.borrow_mut()[buffer].is_written_before_read = true;
        buffer
    }

    fn get_staged_tile<'b>(
        &self,
        b: &'b Builder,
        matrix_type: &Type,
        [first_row, first_column]: [i64; 2],
    ) -> StagedTile<'b> {
        let (side, element_type) = (self.tiling.side, matrix_type.element());
        let add_buffer = || self.add_buffer(element_type);
        let buffer = *self.buffers.borrow_mut().entry(element_type.clone()).or_insert_with(add_buffer);
        let thread_id = Builtin::LocalIndex.read(b);
        let start = Address::in_buffer(buffer, thread_id / self.fragments.subgroup_size * (side * side));

        let matrix_grid = self.fragments.get_grid(matrix_type);
        let tile_grid = LaneGrid { matrix_shape: [side; 2], ..matrix_grid };
        let addresses = self.fragments.list_addresses(start, tile_grid, [side, 1], thread_id);
        let fragment_indices = tile_grid
            .list_origins()
            .map(|[row, column]| matrix_grid.get_fragment_index([first_row + row, first_column + column]));
        StagedTile { start, elements: addresses.map(|(address, _)| address).zip(fragment_indices).collect() }
    }

    fn get_access_attrs(&self) -> Attrs {
        [attr::LEAD_DIMENSION.with(self.tiling.side)].into()
    }
}
