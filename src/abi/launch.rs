//! The sizes of a launch.

use crate::diagnostic::limits::{BLOCK_THREADS, CLUSTER_BLOCKS};
use crate::diagnostic::{Error, Result, ensure};

/// The sizes of one launch.
///
/// `T` is `u32` for validated sizes, `i64` for those that a launch requests, and `Option<i64>` for those that are
/// constants in the IR.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct LaunchConfig<T = u32> {
    pub grid: [T; 3],
    pub block: [T; 3],
    /// The size of dynamic workgroup memory, in bytes.
    pub dynamic_shared_bytes: T,
    pub cluster: [T; 3],
    /// A launch does not request this; [`validate`](LaunchConfig::validate) sets it.
    pub subgroup_size: T,
}

impl<T: Default> LaunchConfig<T> {
    /// Reads the leading [`OPERAND_COUNT`](LaunchConfig::OPERAND_COUNT) operands of a `lanemap.dispatch`.
    pub fn from_operands(get_operand: impl Fn(usize) -> T) -> Self {
        let get_sizes = |first_index: usize| std::array::from_fn(|axis| get_operand(first_index + axis));
        Self {
            grid: get_sizes(0),
            block: get_sizes(3),
            dynamic_shared_bytes: get_operand(6),
            cluster: get_sizes(7),
            subgroup_size: T::default(),
        }
    }
}

impl LaunchConfig<Option<i64>> {
    /// Replaces each unknown size with the smallest valid one.
    pub fn fill_unknown_sizes(&self) -> LaunchConfig<i64> {
        LaunchConfig {
            grid: self.grid.map(|size| size.unwrap_or(0)),
            block: self.block.map(|size| size.unwrap_or(0)),
            dynamic_shared_bytes: self.dynamic_shared_bytes.unwrap_or(0),
            cluster: self.cluster.map(|size| size.unwrap_or(1)),
            subgroup_size: 0,
        }
    }
}

impl LaunchConfig<i64> {
    /// Checks the sizes against the limits that apply on every device.
    pub fn validate(&self, index_bits: u32, subgroup_size: u32) -> Result<LaunchConfig> {
        let narrow_all = |[x, y, z]: [i64; 3]| Ok::<_, Error>([narrow_size(x)?, narrow_size(y)?, narrow_size(z)?]);
        let (grid, block, cluster) = (narrow_all(self.grid)?, narrow_all(self.block)?, narrow_all(self.cluster)?);
        let [thread_count, block_count] =
            [block, cluster].map(|sizes| sizes.into_iter().map(u128::from).product::<u128>());
        ensure!(
            thread_count <= BLOCK_THREADS.into(),
            Limit: "the block has {thread_count} threads, and the limit is {BLOCK_THREADS}"
        );
        ensure!(
            (1..=CLUSTER_BLOCKS.into()).contains(&block_count),
            Limit: "the cluster has {block_count} blocks, and the limit is {CLUSTER_BLOCKS}"
        );
        ensure!(
            (0..3).all(|axis| grid[axis].is_multiple_of(cluster[axis])),
            "the grid {grid:?} is not made of whole clusters of {cluster:?}"
        );
        let dynamic_shared_bytes = narrow_size(self.dynamic_shared_bytes)?;
        let config = LaunchConfig { grid, block, dynamic_shared_bytes, cluster, subgroup_size };
        // Kernels rely on this when they compute a linear id in 64 bits.
        let grid_thread_count = grid.into_iter().map(u128::from).product::<u128>() * thread_count;
        ensure!(
            grid_thread_count <= i64::MAX as u128,
            Limit: "the launch has {grid_thread_count} threads, which does not fit in an index"
        );
        let axis_thread_count = config.count_widest_axis_threads();
        ensure!(
            index_bits == 64 || axis_thread_count <= 1 << 31,
            Limit: "the launch has {axis_thread_count} threads along one axis, so a global id does not fit in an index of 32 bits"
        );
        Ok(config)
    }
}

fn narrow_size(size: i64) -> Result<u32> {
    ensure!((0..=i32::MAX.into()).contains(&size), "a launch cannot have a size of {size}");
    Ok(size as u32)
}

impl LaunchConfig {
    /// The number of operands of a `lanemap.dispatch` that precede the kernel's arguments.
    pub const OPERAND_COUNT: usize = 10;

    /// The largest number of threads along one axis of the whole grid.
    pub fn count_widest_axis_threads(&self) -> u64 {
        (0..3).map(|axis| u64::from(self.grid[axis]) * u64::from(self.block[axis])).max().unwrap_or(0)
    }

    pub fn count_block_threads(&self) -> u32 {
        self.block.iter().product()
    }

    /// Whether the launch has no thread.
    pub fn is_empty(&self) -> bool {
        self.grid.contains(&0) || self.block.contains(&0)
    }
}
