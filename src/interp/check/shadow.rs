//! The checker's shadow memory: which bytes of each buffer are defined, and which threads last accessed each cell.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::defined::DefinedBytes;
use super::races::AccessHistory;
use crate::abi::BufferId;
use crate::diagnostic::Result;
use crate::support::headroom::{ensure_available, ensure_table_growth, get_or_grow, reserve_elements};

const PAGE_CELLS: u64 = 64;

type Page = [AccessHistory; PAGE_CELLS as usize];

pub struct ShadowBuffer {
    buffer: u64,
    pub is_workgroup: bool,
    pub defined: DefinedBytes,
    /// A cell has `1 << cell_shift` bytes, the size of the narrowest access so far.
    cell_shift: u32,
    /// Only the pages that kernels access exist.
    pages: FxHashMap<u64, Box<Page>>,
}

/// Indexed by the slot of the buffer's id.
#[derive(Default)]
pub struct ShadowMemory(Vec<Option<ShadowBuffer>>);

impl ShadowBuffer {
    fn new(buffer: u64, is_workgroup: bool, is_defined: bool) -> Self {
        Self {
            buffer,
            is_workgroup,
            defined: DefinedBytes::new(is_defined),
            cell_shift: 3,
            pages: FxHashMap::default(),
        }
    }

    fn get_cell(&mut self, index: u64) -> Result<&mut AccessHistory> {
        let (page_count, capacity) = (self.pages.len(), self.pages.capacity());
        if page_count == capacity && !self.pages.contains_key(&(index / PAGE_CELLS)) {
            ensure_table_growth::<(u64, Box<Page>)>(page_count, capacity)?;
        }
        let page = match self.pages.entry(index / PAGE_CELLS) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                ensure_available(size_of::<Page>())?;
                entry.insert(Box::new([AccessHistory::default(); PAGE_CELLS as usize]))
            }
        };
        Ok(&mut page[(index % PAGE_CELLS) as usize])
    }

    /// Calls `visit` on each cell of an access, after splitting the cells so that the access covers whole ones.
    pub fn visit_cells(
        &mut self,
        byte_offset: u64,
        byte_count: u8,
        mut visit: impl FnMut(&mut AccessHistory),
    ) -> Result<()> {
        let end = byte_offset + u64::from(byte_count);
        let split_shift = self.cell_shift.saturating_sub((byte_offset | end).trailing_zeros());
        if split_shift > 0 {
            self.cell_shift -= split_shift;
            for (page_index, cells) in std::mem::take(&mut self.pages) {
                let first_cell = (page_index * PAGE_CELLS) << split_shift;
                for index in 0..PAGE_CELLS << split_shift {
                    *self.get_cell(first_cell + index)? = cells[(index >> split_shift) as usize];
                }
            }
        }
        let mut cells = byte_offset >> self.cell_shift..end >> self.cell_shift;
        cells.try_for_each(|index| self.get_cell(index).map(&mut visit))
    }
}

impl ShadowMemory {
    pub fn add_undefined(&mut self, buffer: u64, is_workgroup: bool) -> Result<()> {
        *get_or_grow(&mut self.0, BufferId::from_word(buffer).slot())? =
            Some(ShadowBuffer::new(buffer, is_workgroup, false));
        Ok(())
    }

    /// A buffer whose allocation was not observed comes from the caller, and is defined.
    pub fn get_buffer(&mut self, buffer: u64) -> Result<&mut ShadowBuffer> {
        let entry = get_or_grow(&mut self.0, BufferId::from_word(buffer).slot())?;
        entry.take_if(|shadow| shadow.buffer != buffer);
        Ok(entry.get_or_insert_with(|| ShadowBuffer::new(buffer, false, true)))
    }

    /// Marks `byte_count` bytes at `target` as defined, or copies their state from `source`.
    pub fn overwrite_range(&mut self, target: (u64, u64), source: Option<(u64, u64)>, byte_count: u64) -> Result<()> {
        let offsets = (0..byte_count).step_by(64);
        // The ranges may overlap, so the whole source is read first.
        let mut copied = Vec::new();
        if let Some((buffer, start)) = source {
            let defined = &self.get_buffer(buffer)?.defined;
            reserve_elements(&mut copied, byte_count.div_ceil(64) as usize)?;
            copied.extend(offsets.clone().map(|offset| defined.get_bits(start + offset)));
        }
        let (buffer, start) = target;
        let defined = &mut self.get_buffer(buffer)?.defined;
        for (offset, bits) in offsets.zip(copied.into_iter().chain(std::iter::repeat(u64::MAX))) {
            defined.set_bits(start + offset, (byte_count - offset).min(64) as u32, bits)?;
        }
        Ok(())
    }
}
