//! How the threads of a launch map to the invocations of a workgroup.

use super::key::SpecializationKey;
use crate::passes::kernel::Kernel;
use crate::target::Target;

/// The threads that one workgroup runs: those of a block, or of a cluster whose blocks synchronize.
///
/// An invocation runs several threads if the device has too few invocations, or if hardware subgroups may be smaller
/// than the kernel's. In the second case all lanes of a subgroup are then within one hardware subgroup.
#[derive(Clone, Copy, Debug)]
pub struct WorkgroupLayout {
    /// The number of blocks along each axis.
    pub blocks: [u32; 3],
    /// The number of threads in a block, including the inactive ones that pad its last subgroup.
    pub block_stride: u32,
    pub invocations: u32,
    /// The number of threads that an invocation runs interleaved, op by op.
    pub coarsening_factor: u32,
    /// The trip count of a loop around the body, each iteration of which runs other threads.
    pub serial_trip_count: u32,
    /// The number of invocations that run one subgroup; `None` if subgroup ops do not use the hardware's.
    pub hardware_lanes: Option<u32>,
    /// If set, every hardware subgroup has exactly this many invocations. Thread ids are then computed from the
    /// hardware's subgroup id, which the driver knows to be uniform.
    pub vector_lanes: Option<u32>,
    /// Whether the threads of an invocation have consecutive ids, rather than ids that are a group apart.
    pub has_adjacent_threads: bool,
}

impl WorkgroupLayout {
    /// The layout with the smallest coarsening factor that `target` allows.
    pub fn new(kernel: &Kernel, key: &SpecializationKey, target: &Target) -> Self {
        let config = &key.launch_config;
        let subgroup_size = config.subgroup_size;
        let block_stride =
            config.count_block_threads().next_multiple_of(if kernel.uses_lanes { subgroup_size } else { 1 });
        let blocks = kernel.get_workgroup_blocks(config);
        let thread_count = block_stride * blocks.iter().product::<u32>();

        let hardware_sizes = target.planned_subgroup_sizes().filter(|_| kernel.uses_lanes);
        let hardware_lanes = hardware_sizes
            .map(|(smallest, _)| smallest.min(subgroup_size))
            .filter(|lanes| thread_count / (subgroup_size / lanes) <= target.block_threads);
        let coarsening_factor = match hardware_lanes {
            Some(lanes) => subgroup_size / lanes,
            None => thread_count.div_ceil(target.block_threads),
        };
        Self {
            blocks,
            block_stride,
            invocations: thread_count.div_ceil(coarsening_factor),
            coarsening_factor,
            serial_trip_count: 1,
            hardware_lanes,
            vector_lanes: None,
            has_adjacent_threads: false,
        }
    }

    pub fn block_count(&self) -> u32 {
        self.blocks.iter().product()
    }

    /// The number of threads, including inactive ones.
    pub fn thread_count(&self) -> u32 {
        self.invocations * self.coarsening_factor * self.serial_trip_count
    }

    /// The size of a *group*: consecutive invocations over which `coarsen` distributes consecutive threads.
    /// `None` if each invocation is simply one thread.
    pub fn group_size(&self) -> Option<u32> {
        let whole_workgroup = (self.coarsening_factor > 1).then_some(self.invocations);
        self.hardware_lanes.or(self.vector_lanes).or(whole_workgroup)
    }

    pub fn group_count(&self) -> u32 {
        self.invocations.div_ceil(self.group_size().unwrap_or(self.invocations))
    }

    /// How many of an invocation's threads are in the same subgroup. Without hardware subgroups, all of them count.
    pub fn threads_per_subgroup(&self, subgroup_size: u32) -> u32 {
        self.hardware_lanes.map_or(self.coarsening_factor, |lanes| subgroup_size / lanes)
    }
}
