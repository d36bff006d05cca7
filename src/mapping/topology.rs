//! The blocks, warps and threads of one launch.

use super::share::WARPS_IN_WARPGROUP;
use crate::ir::coordinates;

/// The sizes of a launch. Linear ids count with x fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Topology {
    /// The number of blocks along x, y and z.
    pub grid: [u32; 3],
    /// The number of threads of a block along x, y and z.
    pub block: [u32; 3],
    /// The number of lanes in a warp.
    pub subgroup_size: u32,
}

/// The ids of a thread within its block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// The thread id along x, y and z.
    pub id: [u32; 3],
    /// The thread's index in its warp.
    pub lane: u32,
    /// The warp's index in the block.
    pub warp: u32,
    /// The warpgroup's index in the block.
    pub warpgroup: u32,
}

/// The linear index of a position, given the id and size of each dimension, slowest first.
pub(super) fn linearize(dims: impl IntoIterator<Item = (u64, u64)>) -> u64 {
    dims.into_iter().fold(0, |linear, (id, size)| linear.wrapping_mul(size).wrapping_add(id))
}

fn linearize_xyz(id: [u32; 3], sizes: [u32; 3]) -> u64 {
    linearize([2, 1, 0].map(|axis| (id[axis].into(), sizes[axis].into())))
}

impl Topology {
    /// The number of warps in a warpgroup.
    pub const WARPGROUP: u32 = WARPS_IN_WARPGROUP as u32;

    /// The number of blocks in the grid.
    pub fn blocks(&self) -> u64 {
        self.grid.into_iter().map(u64::from).fold(1, u64::saturating_mul)
    }

    /// The number of threads in a block.
    pub fn threads(&self) -> u32 {
        self.block.into_iter().fold(1, u32::saturating_mul)
    }

    /// The number of warps in a block. The last may be partial.
    pub fn warps(&self) -> u32 {
        self.threads().div_ceil(self.subgroup_size)
    }

    /// A block's id along x, y and z.
    pub fn block_id(&self, linear: u64) -> [u32; 3] {
        coordinates(linear, self.grid)
    }

    /// Clamps `id` to the grid.
    pub fn nearest_block(&self, id: [u32; 3]) -> [u32; 3] {
        std::array::from_fn(|axis| id[axis].min(self.grid[axis].saturating_sub(1)))
    }

    /// A block's linear id.
    pub fn linear_block(&self, id: [u32; 3]) -> u64 {
        linearize_xyz(id, self.grid)
    }

    /// A thread's linear id.
    pub fn linear_thread(&self, id: [u32; 3]) -> u32 {
        linearize_xyz(id, self.block) as u32
    }

    /// The thread in a lane of a warp, if the block has it.
    pub fn thread_at(&self, warp: u32, lane: u32) -> Option<u32> {
        warp.checked_mul(self.subgroup_size)?.checked_add(lane).filter(|&thread| thread < self.threads())
    }

    /// The ids of the thread with the linear id `thread`.
    pub fn place(&self, thread: u32) -> Place {
        let (warp, lane) = (thread / self.subgroup_size, thread % self.subgroup_size);
        Place { id: coordinates(thread.into(), self.block), lane, warp, warpgroup: warp / Self::WARPGROUP }
    }
}
