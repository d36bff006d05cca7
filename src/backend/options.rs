//! How to open a device.

use crate::target::{SubgroupSize, Target};

/// Which device to open.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Choice {
    /// The best adapter, software ones included, or else the interpreter.
    #[default]
    Best,
    /// The best adapter, and never the interpreter.
    Gpu,
    /// The reference interpreter.
    Interpreter,
    /// The interpreter, in which a launch also fails on a race, a divergent barrier or undefined behaviour.
    Checker,
    /// The first adapter whose name contains this text, ignoring case.
    Named(String),
}

/// How to open a [`Device`](crate::Device).
#[derive(Clone, Debug, Default)]
pub struct DeviceOptions {
    /// Which device.
    pub choice: Choice,
    /// Use no more than core WebGPU offers, and send kernels through WGSL text, as a browser would.
    pub core_webgpu: bool,
    /// Compile exactly as for a real GPU with this adapter's features, also on a software adapter: no pass and no
    /// library tuning for CPUs applies. Driver workarounds stay.
    pub as_hardware: bool,
    /// The number of lanes in a subgroup, as kernels see it.
    pub subgroup_size: SubgroupSize,
    /// Whether subgroup matrices use the adapter's cooperative matrices. By default they do if a check on first use,
    /// whose result is cached on disk, finds those correct and faster.
    pub cooperative_matrices: Experimental,
    /// Compile kernels for this target, such as [`Target::AMD`], and run the result in the interpreter.
    /// `choice` must be [`Choice::Best`] or [`Choice::Interpreter`]; `core_webgpu` and `as_hardware` have no effect.
    pub target: Option<Target>,
    /// The subgroup size of the hardware that the interpreter emulates for `target`: one of
    /// [`Target::list_subgroup_sizes`]. The default is the one nearest to 32.
    pub hardware_subgroup_size: Option<u32>,
}

/// Whether to use an experimental wgpu feature. By default it is used where lanemap's own check of it passes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Experimental(pub(crate) FeatureMode);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum FeatureMode {
    #[default]
    Checked,
    Enabled,
    Disabled,
}

impl Experimental {
    /// Enables the feature without a check.
    ///
    /// # Safety
    ///
    /// wgpu warns that its experimental features may have bugs that lead to undefined behaviour.
    /// The caller accepts that, as with `wgpu::ExperimentalFeatures::enabled`.
    pub const unsafe fn allowed() -> Self {
        Self(FeatureMode::Enabled)
    }

    /// Disables the feature, and does not request it from wgpu.
    pub const fn disabled() -> Self {
        Self(FeatureMode::Disabled)
    }
}
