//! What SPIR-V may assume about a Vulkan driver's floating point.

use super::Target;

/// The guarantees with which a shader uses the hardware's own float ops, and not expansions that operate on bits.
///
/// The execution modes `SignedZeroInfNanPreserve` and `RoundingModeRTE` apply to each float type of the shader. As in
/// `VK_KHR_shader_float_controls2`, special values also pass through comparisons and the `GLSL.std.450` functions,
/// and `NMin` and `NMax` order -0 below +0.
#[derive(Clone, Copy, Debug)]
pub struct FloatControls {
    /// Whether the shader also declares `DenormPreserve` for f16.
    pub preserves_f16_subnormals: bool,
}

impl Target {
    /// The float controls of a shader that reaches the driver as lanemap's own SPIR-V.
    pub(crate) fn float_controls(&self) -> Option<FloatControls> {
        let controls = FloatControls { preserves_f16_subnormals: !self.lacks_f16_denorm_preserve };
        (!self.lacks_float_controls).then_some(controls)
    }
}
