//! Buffer ids, the host's copy of each buffer, and which copy is current.

use std::ops::Range;

use crate::diagnostic::limits::{ALLOCATION_BYTES, LIVE_BUFFERS};
use crate::diagnostic::{Error, ErrorKind, Result, ensure};
use crate::support::headroom::{ensure_available, out_of_memory_error, reserve_elements};

/// A slot of [`Memory`] and a generation, so that the id of a freed buffer stays invalid when its slot is reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BufferId(u64);

impl BufferId {
    const FREED: Self = Self(u64::MAX);

    /// Core IR represents a buffer as a value of type `i64`.
    #[inline]
    pub fn from_word(word: u64) -> Self {
        Self(word)
    }

    #[inline]
    pub fn to_word(self) -> u64 {
        self.0
    }

    /// The buffer's index in [`Memory`] and in side tables.
    #[inline]
    pub fn slot(self) -> usize {
        self.0 as u32 as usize
    }
}

/// A byte of a buffer.
#[derive(Clone, Copy, Debug)]
pub struct BufferAddress {
    pub buffer: BufferId,
    pub byte_offset: u64,
}

impl BufferAddress {
    pub fn from_words(buffer: u64, byte_offset: u64) -> Self {
        Self { buffer: BufferId::from_word(buffer), byte_offset }
    }

    pub fn to_words(self) -> (u64, u64) {
        (self.buffer.to_word(), self.byte_offset)
    }
}

/// Which copy of a buffer has its current contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CoherenceState {
    /// The buffer has never been written, so every copy is zero.
    Zeroed,
    Host,
    Synchronized,
    Device,
    /// A launch that may have written the buffer has failed.
    Invalid,
}

pub struct HostBuffer {
    /// Empty for a buffer that exists only on the device.
    pub bytes: Vec<u8>,
    /// The size of the buffer in bytes.
    pub length: u64,
    pub state: CoherenceState,
    id: BufferId,
}

impl HostBuffer {
    /// Makes the host's copy the only current one, and returns it.
    pub fn begin_write(&mut self) -> &mut [u8] {
        self.state = CoherenceState::Host;
        &mut self.bytes
    }

    /// Whether the host can read, or write, its copy without a transfer or a change of state.
    #[inline]
    pub fn is_ready(&self, for_writing: bool) -> bool {
        self.state == CoherenceState::Host
            || !for_writing && matches!(self.state, CoherenceState::Zeroed | CoherenceState::Synchronized)
    }

    #[inline]
    pub fn check_valid(&self) -> Result<()> {
        if self.state == CoherenceState::Invalid { Err(invalid_buffer_error()) } else { Ok(()) }
    }
}

/// The live buffers of one device.
#[derive(Default)]
pub struct Memory {
    slots: Vec<HostBuffer>,
    free_slots: Vec<usize>,
    generation: u32,
}

impl Memory {
    /// Creates a buffer of `length` zero bytes on the host.
    pub fn allocate(&mut self, length: u64) -> Result<BufferId> {
        let id = self.register(length)?;
        let bytes = (usize::try_from(length).ok())
            .filter(|&length| ensure_available(length).is_ok())
            .and_then(|length| bytemuck::allocation::try_zeroed_vec(length).ok());
        let Some(bytes) = bytes else {
            return self.free(id).and(Err(out_of_memory_error(length)));
        };
        self.slots[id.slot()] = HostBuffer { bytes, length, state: CoherenceState::Zeroed, id };
        Ok(id)
    }

    /// Creates the id of a buffer that exists only on the device.
    pub fn register(&mut self, length: u64) -> Result<BufferId> {
        ensure!(
            length <= ALLOCATION_BYTES,
            Limit: "{length} bytes exceed the limit of {ALLOCATION_BYTES} for one allocation"
        );
        let slot = self.free_slots.pop().unwrap_or(self.slots.len());
        ensure!(slot < LIVE_BUFFERS, Limit: "this allocation exceeds the limit of {LIVE_BUFFERS} buffers at a time");
        if slot == self.slots.len() {
            reserve_elements(&mut self.slots, 1)?;
            // `free` then never allocates.
            reserve_elements(&mut self.free_slots, slot + 1)?;
        }
        self.generation = self.generation.wrapping_add(1).max(1);
        let id = BufferId(u64::from(self.generation) << 32 | slot as u64);
        let buffer = HostBuffer { bytes: Vec::new(), length, state: CoherenceState::Device, id };
        match self.slots.get_mut(slot) {
            Some(entry) => *entry = buffer,
            None => self.slots.push(buffer),
        }
        Ok(id)
    }

    pub fn free(&mut self, id: BufferId) -> Result<()> {
        *self.get(id)? =
            HostBuffer { bytes: Vec::new(), length: 0, state: CoherenceState::Invalid, id: BufferId::FREED };
        self.free_slots.push(id.slot());
        Ok(())
    }

    /// Fills the host's copy with zeros.
    pub fn clear(&mut self, id: BufferId) -> Result<()> {
        self.get(id).map(|buffer| buffer.bytes.fill(0))
    }

    #[inline]
    pub fn get(&mut self, id: BufferId) -> Result<&mut HostBuffer> {
        self.slots.get_mut(id.slot()).filter(|buffer| buffer.id == id).ok_or_else(deallocated_error)
    }

    /// Reads the host's copy, which must not be older than the device's.
    pub fn read(&mut self, id: BufferId, range: Range<u64>) -> Result<&[u8]> {
        let buffer = self.get(id)?;
        buffer.check_valid()?;
        Ok(&buffer.bytes[range.start as usize..range.end as usize])
    }

    /// Writes the host's copy, which must not be older than the device's.
    pub fn write(&mut self, address: BufferAddress, bytes: &[u8]) -> Result<()> {
        self.get(address.buffer)?.begin_write()[address.byte_offset as usize..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    pub fn list_ids(&self) -> Vec<BufferId> {
        self.slots.iter().map(|buffer| buffer.id).filter(|&id| id != BufferId::FREED).collect()
    }

    /// Makes reads of a buffer fail until all of it is overwritten. Does nothing if the buffer has been freed.
    pub fn invalidate(&mut self, id: BufferId) {
        if let Ok(buffer) = self.get(id) {
            buffer.state = CoherenceState::Invalid;
        }
    }
}

/// Decodes a little-endian element.
pub fn decode_element(element: &[u8]) -> u64 {
    element.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// Writes the low bytes of `value` to an element, which may end in padding.
pub fn encode_element(element: &mut [u8], value: u64) {
    element.iter_mut().zip(value.to_le_bytes()).for_each(|(byte, new_byte)| *byte = new_byte);
}

#[cold]
fn deallocated_error() -> Error {
    ErrorKind::KernelFault.error("this memref has been deallocated")
}

#[cold]
pub fn invalid_buffer_error() -> Error {
    ErrorKind::InvalidatedBuffer.error("this buffer was being written by a launch that failed")
}
