//! Asks a Vulkan driver what it guarantees about floats. wgpu does not report that.

use crate::target::Target;

/// The default is a driver that guarantees nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct FloatSupport {
    has_float_controls: bool,
    preserves_f16_subnormals: bool,
    has_fused_fma: bool,
}

impl FloatSupport {
    pub fn apply_to(self, target: Target) -> Target {
        Target {
            lacks_float_controls: !self.has_float_controls,
            lacks_f16_denorm_preserve: !self.preserves_f16_subnormals,
            fused_fma: self.has_fused_fma,
            ..target
        }
    }
}

#[cfg(not(any(windows, target_os = "linux", target_os = "android", target_os = "freebsd")))]
impl FloatSupport {
    pub fn of_adapter(_: &wgpu::Adapter) -> Self {
        Self::default()
    }

    pub fn of_device(_: &wgpu::Device) -> Self {
        Self::default()
    }
}

/// The systems on which wgpu has its Vulkan backend.
#[cfg(any(windows, target_os = "linux", target_os = "android", target_os = "freebsd"))]
mod vulkan {
    use ash::vk;
    use wgpu::Features;
    use wgpu::hal::api::Vulkan;
    use wgpu::hal::vulkan::InstanceShared;

    use super::super::shader_module::SPIRV_PASSTHROUGH_FEATURES;
    use super::FloatSupport;

    const NVIDIA: u32 = 0x10DE;
    const AMD: u32 = 0x1002;

    impl FloatSupport {
        pub fn of_adapter(adapter: &wgpu::Adapter) -> Self {
            // SAFETY: the handles are only queried, while `adapter` keeps them alive.
            let raw = unsafe { adapter.as_hal::<Vulkan>() };
            raw.and_then(|raw| query_support(raw.shared_instance(), raw.raw_physical_device(), adapter.features()))
                .unwrap_or_default()
        }

        pub fn of_device(device: &wgpu::Device) -> Self {
            // SAFETY: the handles are only queried, while `device` keeps them alive.
            let raw = unsafe { device.as_hal::<Vulkan>() };
            raw.and_then(|raw| query_support(raw.shared_instance(), raw.raw_physical_device(), device.features()))
                .unwrap_or_default()
        }
    }

    /// `None` unless shaders with these `features` can use float controls.
    fn query_support(
        instance: &InstanceShared,
        device: vk::PhysicalDevice,
        features: Features,
    ) -> Option<FloatSupport> {
        // SAFETY: `device` belongs to `instance`.
        let properties = unsafe { instance.raw_instance().get_physical_device_properties(device) };
        // Earlier versions need a device extension, which wgpu does not enable.
        let api_version = properties.api_version.min(instance.instance_api_version());
        if api_version < vk::API_VERSION_1_2 || !features.contains(SPIRV_PASSTHROUGH_FEATURES) {
            return None;
        }
        let mut controls = vk::PhysicalDeviceFloatControlsProperties::default();
        let mut chain = vk::PhysicalDeviceProperties2::default().push_next(&mut controls);
        // SAFETY: `device` belongs to `instance`, and Vulkan 1.2 has this function and this structure.
        unsafe { instance.raw_instance().get_physical_device_properties2(device, &mut chain) };

        // The instructions of these vendors have always behaved as the extension specifies.
        let has_ieee_functions = matches!(properties.vendor_id, NVIDIA | AMD) || has_float_controls2(instance, device);
        (has_ieee_functions && has_modes(&controls, features)).then_some(FloatSupport {
            has_float_controls: true,
            preserves_f16_subnormals: controls.shader_denorm_preserve_float16 == vk::TRUE,
            // AMD's drivers split `Fma` on GPUs before RDNA 2.
            has_fused_fma: properties.vendor_id == NVIDIA,
        })
    }

    /// Whether the driver has `SignedZeroInfNanPreserve` and `RoundingModeRTE` for each float type in `features`.
    fn has_modes(controls: &vk::PhysicalDeviceFloatControlsProperties, features: Features) -> bool {
        let f16 = controls.shader_signed_zero_inf_nan_preserve_float16 & controls.shader_rounding_mode_rte_float16;
        let f32 = controls.shader_signed_zero_inf_nan_preserve_float32 & controls.shader_rounding_mode_rte_float32;
        let f64 = controls.shader_signed_zero_inf_nan_preserve_float64 & controls.shader_rounding_mode_rte_float64;
        [(Features::SHADER_F16, f16), (Features::empty(), f32), (Features::SHADER_F64, f64)]
            .into_iter()
            .all(|(feature, is_supported)| is_supported == vk::TRUE || !features.contains(feature))
    }

    fn has_float_controls2(instance: &InstanceShared, device: vk::PhysicalDevice) -> bool {
        // SAFETY: `device` belongs to `instance`.
        let extensions = unsafe { instance.raw_instance().enumerate_device_extension_properties(device) };
        let name = Some(ash::khr::shader_float_controls2::NAME);
        extensions.iter().flatten().any(|extension| extension.extension_name_as_c_str().ok() == name)
    }
}
