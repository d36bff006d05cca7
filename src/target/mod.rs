//! What a device can do, as plain data.
//!
//! Legalization reads a [`Target`]'s features and limits. Driver workarounds read its [`Quirks`](quirks::Quirks), and
//! tuning reads its [`CostModel`](cost_model::CostModel); both are derived from the fields that identify the driver.

mod builtin;
mod cost_model;
mod dlti;
mod float_controls;
mod matrices;
mod quirks;
mod subgroups;

pub(crate) use float_controls::FloatControls;
pub(crate) use matrices::MatrixSides;
pub use subgroups::SubgroupSize;

/// The features and limits for which a kernel is compiled. A missing feature is emulated.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Target {
    // Features.
    /// 16-bit integers in buffers.
    pub i16: bool,
    /// 64-bit integers.
    pub i64: bool,
    /// Half-precision floats. Requires `i16`.
    pub f16: bool,
    /// Double-precision floats. Requires `i64`.
    pub f64: bool,
    /// Every atomic operation on 64-bit integers, in buffers and in workgroup memory.
    pub i64_atomics: bool,
    /// Atomic addition of `f32` in buffers.
    pub f32_atomics: bool,
    /// The smallest and largest hardware subgroup size, if shaders can use subgroups and the sizes are known.
    pub subgroup_sizes: Option<(u32, u32)>,
    /// The size within `subgroup_sizes` that pipelines are expected to get, or 0 if the driver may choose any.
    ///
    /// Shaders are compiled for only this size. If a pipeline gets another, a [`Device`](crate::Device) recompiles it,
    /// and a shader that was compiled ahead of time reports a fault.
    pub expected_subgroup_size: u32,
    /// The side of the square cooperative matrices that multiply `f16` into `f32`: 8, 16, or 0 for none.
    pub f16_matrix_side: u32,
    /// The side of the square cooperative matrices that multiply `f32`: 8, 16, or 0 for none.
    pub f32_matrix_side: u32,

    // Limits.
    /// The maximum number of invocations in a workgroup.
    pub block_threads: u32,
    /// The maximum size of workgroup memory, in bytes.
    pub workgroup_bytes: u32,
    /// The maximum number of workgroups along one axis of a dispatch. A larger grid takes several dispatches.
    pub dispatch_blocks: u32,
    /// The maximum number of storage buffers in a shader. Further buffers share a binding.
    pub storage_buffers: u32,
    /// The maximum size of a buffer that a kernel uses, in bytes.
    pub buffer_bytes: u64,
    /// The maximum size of the parameters that can be passed without a uniform buffer, in bytes.
    pub immediate_bytes: u32,

    // The driver.
    /// Whether SPIR-V must do without Vulkan's float controls, and handle NaN, infinities, signed zeros and rounding
    /// to `f16` with integer instructions, as the other languages do. True for a device that does not report them.
    pub lacks_float_controls: bool,
    /// Whether float controls must do without `DenormPreserve` for `f16`, so that the driver may flush subnormals.
    pub lacks_f16_denorm_preserve: bool,
    /// Whether SPIR-V's `Fma` of `f32` rounds only once, and the reciprocal is as accurate as NVIDIA's.
    /// With float controls, that makes division cheaper.
    pub fused_fma: bool,
    /// Whether the driver exits long loops early with no error, as old versions of llvmpipe do.
    pub cuts_loops: bool,
    /// Whether kernels are tuned for an adapter that runs on the CPU.
    pub is_software: bool,
    /// The major version of Mesa, if the driver is llvmpipe; 0 for any other driver. It selects driver workarounds,
    /// which do not depend on `is_software`.
    pub llvmpipe_version: u32,
}

impl Target {
    /// Core WebGPU: no optional feature, and the default limits.
    pub const WEBGPU: Self = Self {
        i16: false,
        i64: false,
        f16: false,
        f64: false,
        i64_atomics: false,
        f32_atomics: false,
        subgroup_sizes: None,
        expected_subgroup_size: 0,
        f16_matrix_side: 0,
        f32_matrix_side: 0,
        block_threads: 256,
        workgroup_bytes: 16 << 10,
        dispatch_blocks: 65_535,
        storage_buffers: 8,
        buffer_bytes: 128 << 20,
        immediate_bytes: 0,
        lacks_float_controls: true,
        lacks_f16_denorm_preserve: false,
        fused_fma: false,
        cuts_loops: false,
        is_software: false,
        llvmpipe_version: 0,
    };

    /// Any desktop GPU with Vulkan 1.2.
    pub const DESKTOP: Self = Self {
        i64: true,
        f64: true,
        block_threads: 1024,
        workgroup_bytes: 32 << 10,
        storage_buffers: 16,
        lacks_float_controls: false,
        ..Self::WEBGPU
    };
}
