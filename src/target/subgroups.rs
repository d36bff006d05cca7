//! Subgroup sizes: the one that kernels see, and the hardware sizes that shaders are compiled for.

use super::Target;
use crate::diagnostic::{Result, ensure};

/// The number of lanes that kernels see in a subgroup, whatever the hardware has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SubgroupSize {
    /// The value of `"subgroup_size"` in the module's `dlti.map`, or 32 if it has none.
    #[default]
    Declared,
    /// A power of two from 4 to 64.
    Lanes(u32),
    /// The device's [expected](Target::expected_subgroup_size) subgroup size, or else its smallest.
    /// It is 32 on a device without hardware subgroups.
    Native,
}

impl SubgroupSize {
    /// The number of lanes on `target`; `None` if the module decides.
    pub(crate) fn lanes(self, target: Option<&Target>) -> Result<Option<u32>> {
        let lanes = match self {
            Self::Declared => return Ok(None),
            Self::Lanes(lanes) => lanes,
            Self::Native => {
                let hardware_sizes = target.and_then(Target::planned_subgroup_sizes);
                hardware_sizes.map_or(32, |(smallest, _)| smallest.clamp(4, 64))
            }
        };
        ensure!(
            lanes.is_power_of_two() && (4..=64).contains(&lanes),
            "a subgroup has 4, 8, 16, 32 or 64 lanes, not {lanes}"
        );
        Ok(Some(lanes))
    }
}

impl Target {
    /// The smallest and largest hardware subgroup size that a shader must be correct for.
    /// A shader that uses hardware subgroups reports a fault at any other size.
    pub(crate) fn planned_subgroup_sizes(&self) -> Option<(u32, u32)> {
        let (smallest, largest) = self.subgroup_sizes?;
        let expected = self.expected_subgroup_size;
        let is_valid = expected.is_power_of_two() && (smallest..=largest).contains(&expected);
        Some(if is_valid { (expected, expected) } else { (smallest, largest) })
    }

    /// Whether a kernel without subgroup ops compiles to the same shader for `self` and `other`.
    pub(crate) fn differs_only_in_subgroups(&self, other: &Self) -> bool {
        // The cost model and the quirks of a software adapter depend on its subgroup size.
        let Self { subgroup_sizes, expected_subgroup_size, .. } = *other;
        !self.is_software
            && self.llvmpipe_version == 0
            && Self { subgroup_sizes, expected_subgroup_size, ..self.clone() } == *other
    }
}
