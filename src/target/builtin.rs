//! The built-in targets: what wgpu reports for each vendor's current GPUs.
//!
//! On Vulkan, wgpu passes on the driver's features and limits, so each target has the lowest values among the
//! vendor's Linux and Windows drivers. Only recent GPUs have cooperative matrices, so no target lists them.

use super::Target;

/// What the three vendors' Vulkan drivers have in common.
const VULKAN: Target = Target {
    i16: true,
    i64: true,
    f16: true,
    block_threads: 1024,
    workgroup_bytes: 32 << 10,
    // A lower bound: the drivers report between this and millions.
    storage_buffers: 64,
    // wgpu caps a binding at `i32::MAX` bytes, and lanemap rounds that down to 16.
    buffer_bytes: (1 << 31) - 16,
    immediate_bytes: 128,
    lacks_float_controls: false,
    ..Target::WEBGPU
};

impl Target {
    /// NVIDIA GPUs since Turing, on Vulkan. Subgroups have 32 lanes.
    pub const NVIDIA: Self = Self {
        f64: true,
        i64_atomics: true,
        f32_atomics: true,
        fused_fma: true,
        subgroup_sizes: Some((32, 32)),
        workgroup_bytes: 48 << 10,
        immediate_bytes: 256,
        ..VULKAN
    };

    /// AMD RDNA GPUs, on Vulkan. The driver chooses subgroups of 32 or 64 lanes.
    pub const AMD: Self = Self { f64: true, i64_atomics: true, subgroup_sizes: Some((32, 64)), ..VULKAN };

    /// Intel Xe GPUs, on Vulkan. The driver chooses subgroups of 8, 16 or 32 lanes. They have no native `f64`.
    pub const INTEL: Self = Self { subgroup_sizes: Some((8, 32)), ..VULKAN };

    /// Apple silicon, on Metal 3. wgpu reports subgroups of 4 to 64 lanes; the hardware runs 32.
    pub const APPLE: Self = Self {
        i16: true,
        i64: true,
        f16: true,
        f32_atomics: true,
        subgroup_sizes: Some((4, 64)),
        expected_subgroup_size: 32,
        block_threads: 1024,
        workgroup_bytes: 32 << 10,
        // Metal has 31 buffer arguments, of which wgpu reserves two.
        storage_buffers: 29,
        buffer_bytes: (1 << 32) - 16,
        immediate_bytes: 256,
        ..Self::WEBGPU
    };

    /// The built-in targets, with the names that `--target` accepts.
    pub const BUILTIN: &[(&str, Self)] = &[
        ("nvidia", Self::NVIDIA),
        ("amd", Self::AMD),
        ("intel", Self::INTEL),
        ("apple", Self::APPLE),
        ("webgpu", Self::WEBGPU),
    ];

    /// The target in [`BUILTIN`](Self::BUILTIN) that has this `name`.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::BUILTIN.iter().find(|(builtin_name, _)| *builtin_name == name).map(|(_, target)| target.clone())
    }

    /// The name of this target in [`BUILTIN`](Self::BUILTIN).
    pub(crate) fn get_builtin_name(&self) -> Option<&'static str> {
        Self::BUILTIN.iter().find(|(_, target)| target == self).map(|&(name, _)| name)
    }

    /// Whether this is a built-in target that wgpu reaches through Vulkan.
    pub(crate) fn is_builtin_vulkan(&self) -> bool {
        [Self::NVIDIA, Self::AMD, Self::INTEL].contains(self)
    }

    /// The hardware subgroup sizes that a driver may choose: the powers of two in `subgroup_sizes`.
    pub fn list_subgroup_sizes(&self) -> Vec<u32> {
        let is_in_range = |size: &u32| self.subgroup_sizes.is_some_and(|(min, max)| (min..=max).contains(size));
        [4, 8, 16, 32, 64, 128].into_iter().filter(is_in_range).collect()
    }
}
