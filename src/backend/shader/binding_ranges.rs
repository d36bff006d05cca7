//! A buffer that is too large for one binding is bound only from the first to the last byte that a launch can access.

use std::ops::Range;

use smallvec::SmallVec;

use super::{MAX_ACCESS_BYTES, OFFSET_ALIGNMENT};
use crate::abi::{BufferId, LaunchArguments, MemRefArgument};
use crate::backend::LoadedKernel;
use crate::diagnostic::{Result, commas, ensure};

/// The bound bytes of each buffer that is too large to bind whole.
#[derive(Default)]
pub struct BindingRanges(SmallVec<[(BufferId, Range<u64>); 2]>);

impl BindingRanges {
    /// Computes the ranges, and makes the byte offsets in `arguments` relative to their starts.
    pub fn new(kernel: &LoadedKernel, arguments: &mut LaunchArguments, max_binding_bytes: u64) -> Result<Self> {
        let is_too_large =
            |&index: &usize| arguments.get_memref(index).end_byte > max_binding_bytes.min(i32::MAX as u64);
        let large_arguments: SmallVec<[usize; 4]> =
            kernel.buffer_arguments.iter().copied().filter(is_too_large).collect();
        let mut ranges = Self::default();
        for &argument_index in &large_arguments {
            let memref = arguments.get_memref(argument_index);
            let element_bytes = kernel.core.layout.stride(kernel.core.arguments[argument_index].element()).unwrap_or(1);
            ranges.include(memref.buffer, compute_accessed_range(memref, element_bytes));
        }
        for (id, range) in &ranges.0 {
            let byte_count = range.end - range.start;
            let users = large_arguments.iter().filter(|&&index| arguments.get_memref(index).buffer == *id);
            ensure!(
                byte_count <= max_binding_bytes,
                Limit: "{byte_count} bytes of one buffer must be bound for {}, which exceeds the device's \
                 max_storage_buffer_binding_size ({max_binding_bytes} bytes)",
                commas(users.map(|&index| kernel.describe_argument(index)))
            );
        }
        for argument_index in large_arguments {
            let memref = arguments.get_memref_mut(argument_index);
            let range = ranges.get_range(memref.buffer, memref.end_byte);
            memref.end_byte = range.end - range.start;
            memref.base_byte -= range.start;
        }
        Ok(ranges)
    }

    fn include(&mut self, id: BufferId, added: Range<u64>) {
        match self.0.iter_mut().find(|(other_id, _)| *other_id == id) {
            Some((_, range)) => *range = range.start.min(added.start)..range.end.max(added.end),
            None => self.0.push((id, added)),
        }
    }

    /// The bytes to bind of a buffer that has `buffer_bytes` bytes.
    pub fn get_range(&self, id: BufferId, buffer_bytes: u64) -> Range<u64> {
        let entry = self.0.iter().find(|(other_id, _)| *other_id == id);
        entry.map_or(0..buffer_bytes, |(_, range)| range.start..range.end.min(buffer_bytes))
    }
}

/// The bytes from a memref's base to the end of its last element, aligned outward so that they can be bound.
fn compute_accessed_range(memref: &MemRefArgument, element_bytes: u64) -> Range<u64> {
    let end = memref.get_last_index().saturating_add(1).saturating_mul(element_bytes).saturating_add(memref.base_byte);
    // A negative offset or stride saturates `end`, and needs the whole buffer.
    let start = if end > memref.end_byte { 0 } else { memref.base_byte - memref.base_byte % OFFSET_ALIGNMENT as u64 };
    start..end.min(memref.end_byte).next_multiple_of(MAX_ACCESS_BYTES)
}
