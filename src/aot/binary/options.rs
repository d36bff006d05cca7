//! The options for creating a binary.

use std::str::FromStr;

use crate::diagnostic::{Error, Result};
use crate::target::{SubgroupSize, Target};

/// The contents of a binary.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BinaryFormat {
    /// Portable IR, which is compiled for the device at the first launch. It runs on any device, with any launch.
    Offload,
    /// WGSL.
    Assembly,
    /// SPIR-V.
    Bin,
    /// Shaders for several targets, and portable IR for the devices and launches that those do not support.
    #[default]
    Fatbin,
}

impl BinaryFormat {
    pub(super) fn is_portable(self) -> bool {
        matches!(self, Self::Offload | Self::Fatbin)
    }
}

/// Accepts the names in a `#gpu.object`, and those of `mlir-opt --gpu-module-to-binary`.
impl FromStr for BinaryFormat {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "offload" | "offloading" | "llvm" => Ok(Self::Offload),
            "assembly" | "isa" => Ok(Self::Assembly),
            "bin" | "binary" => Ok(Self::Bin),
            "fatbin" | "fatbinary" => Ok(Self::Fatbin),
            _ => Err(Error::new(format!("unknown binary format '{name}'; expected offload, assembly, bin or fatbin"))),
        }
    }
}

/// The options for creating a binary.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BinaryOptions {
    /// The contents of the binary.
    pub format: BinaryFormat,
    /// The targets to compile for, in order of preference. If empty, they are the GPUs in the module's
    /// `dlti.target_system_spec`, or else any desktop GPU; a fatbin then adds GPUs with subgroups, and core WebGPU.
    pub targets: Vec<Target>,
    /// The block size of every shader, which overrides those of launches and attributes.
    pub block: Option<[u32; 3]>,
    /// The subgroup size that the kernels observe.
    pub subgroup_size: SubgroupSize,
}
