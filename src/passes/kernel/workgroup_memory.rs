//! How much workgroup memory a launch of a kernel needs.

use super::Kernel;
use crate::abi::LaunchConfig;
use crate::diagnostic::{Result, ensure};
use crate::passes::inputs::{Input, Variable};

impl Kernel {
    /// The number of blocks in one workgroup, along each axis. The blocks of a cluster that synchronizes share one.
    pub fn get_workgroup_blocks(&self, config: &LaunchConfig) -> [u32; 3] {
        if self.syncs_cluster { config.cluster } else { [1; 3] }
    }

    pub fn count_workgroup_blocks(&self, config: &LaunchConfig) -> u32 {
        self.get_workgroup_blocks(config).iter().product()
    }

    /// The size of `input` for one block, if it is a buffer in workgroup memory.
    pub fn get_workgroup_bytes(&self, input: Input, config: &LaunchConfig) -> Option<u64> {
        match input {
            Input::Variable(index) if self.variables[index].is_shared => {
                let Variable { bytes, partition, .. } = self.variables[index];
                Some(bytes.saturating_mul(partition.count_groups(config).into()))
            }
            Input::DynamicShared => Some(config.dynamic_shared_bytes.into()),
            Input::Scratch { bytes, per_thread, .. } => {
                let threads_per_slot = if per_thread { 1 } else { config.subgroup_size };
                let slot_count = config.count_block_threads().div_ceil(threads_per_slot) + 1;
                Some((bytes * slot_count).into())
            }
            _ => None,
        }
    }

    /// Rejects a launch in which one workgroup needs more than `limit` bytes.
    pub fn check_workgroup_bytes(&self, config: &LaunchConfig, limit: u64) -> Result<()> {
        let inputs = self.inputs.iter().zip(&self.is_used);
        // Scratch memory can overlay the kernel's own buffers, so it does not count.
        let counted_inputs = inputs.filter(|&(input, &is_used)| is_used && !matches!(input, Input::Scratch { .. }));
        let sizes = counted_inputs.filter_map(|(&input, _)| self.get_workgroup_bytes(input, config));
        let bytes = sizes.map(u128::from).sum::<u128>() * u128::from(self.count_workgroup_blocks(config));
        ensure!(
            bytes <= limit.into(),
            Limit: "the kernel needs {bytes} bytes of workgroup memory, and the device's limit is {limit}"
        );
        Ok(())
    }
}
