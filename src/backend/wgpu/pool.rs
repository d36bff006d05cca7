//! Freed buffers, kept for later allocations of the same size.
//!
//! A new buffer costs a driver allocation, and wgpu clears it before its first use. For a large result that takes
//! longer than the kernel that computes it.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use wgpu::BufferUsages;

use super::buffers::DeviceBuffer;

/// The pool may always have this many bytes.
const MIN_CAPACITY_BYTES: u64 = 512 << 20;
/// The number of distinct sizes in the pool. Even a tiny buffer costs the driver about a page.
const MAX_POOLED_SIZES: usize = 1024;

/// Decides how many bytes the pool may have.
pub struct PoolBudget {
    /// Whether the pool may keep the device's peak memory use. Otherwise its capacity is constant.
    retains_peak: bool,
    live_bytes: u64,
    peak_bytes: u64,
}

impl PoolBudget {
    pub fn new(retains_peak: bool) -> Self {
        Self { retains_peak, live_bytes: 0, peak_bytes: 0 }
    }

    pub fn add_live_bytes(&mut self, byte_count: u64) {
        self.live_bytes += byte_count;
        self.peak_bytes = self.peak_bytes.max(self.live_bytes);
    }

    pub fn remove_live_bytes(&mut self, byte_count: u64) {
        self.live_bytes -= byte_count;
    }

    /// The capacity once `added_bytes` more are live. Buffers of several sizes that are live in turn need the margin.
    pub fn get_capacity(&self, added_bytes: u64) -> u64 {
        if !self.retains_peak {
            return MIN_CAPACITY_BYTES;
        }
        let live_bytes = self.live_bytes + added_bytes;
        let peak_bytes = self.peak_bytes.max(live_bytes);
        peak_bytes - live_bytes + MIN_CAPACITY_BYTES.max(peak_bytes / 2)
    }
}

#[derive(Default)]
pub struct BufferPool {
    /// By size and usage, in the order in which they were freed.
    buffers: FxHashMap<(u64, BufferUsages), VecDeque<DeviceBuffer>>,
    pub byte_count: u64,
}

impl BufferPool {
    pub fn has_too_many_sizes(&self) -> bool {
        self.buffers.len() >= MAX_POOLED_SIZES
    }

    pub fn insert(&mut self, freed: DeviceBuffer) {
        self.byte_count += freed.buffer.size();
        self.buffers.entry((freed.buffer.size(), freed.buffer.usage())).or_default().push_back(freed);
    }

    /// The newest buffer is the most likely to have cached bind groups.
    pub fn take_newest(&mut self, size: u64, usage: BufferUsages) -> Option<DeviceBuffer> {
        self.buffers.get_mut(&(size, usage))?.pop_back().inspect(|_| self.byte_count -= size)
    }

    pub fn take_oldest_if(
        &mut self,
        size: u64,
        usage: BufferUsages,
        predicate: impl FnOnce(&DeviceBuffer) -> bool,
    ) -> Option<DeviceBuffer> {
        let buffers = self.buffers.get_mut(&(size, usage)).filter(|buffers| buffers.front().is_some_and(predicate))?;
        self.byte_count -= size;
        buffers.pop_front()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GIB: u64 = 1 << 30;

    #[test]
    fn only_a_gpu_keeps_a_large_result_for_reuse() {
        for (retains_peak, expected_capacity) in [(true, 4 * GIB), (false, MIN_CAPACITY_BYTES)] {
            let mut budget = PoolBudget::new(retains_peak);
            budget.add_live_bytes(4 * GIB);
            budget.remove_live_bytes(2 * GIB);
            assert_eq!(budget.get_capacity(0), expected_capacity);
        }
    }

    #[test]
    fn live_and_pooled_bytes_stay_within_one_and_a_half_times_the_peak() {
        let mut budget = PoolBudget::new(true);
        budget.add_live_bytes(4 * GIB);
        budget.remove_live_bytes(4 * GIB);
        assert_eq!(
            [0, 3 * GIB, 8 * GIB].map(|added_bytes| budget.get_capacity(added_bytes)),
            [6 * GIB, 3 * GIB, 4 * GIB]
        );
    }
}
