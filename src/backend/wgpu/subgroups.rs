//! The subgroup sizes that an adapter's pipelines can get.
//!
//! - Vulkan: wgpu creates every pipeline with `ALLOW_VARYING_SUBGROUP_SIZE`, so the driver may choose any size in the
//!   reported range. There is no query, and shaders must be correct for the whole range.
//! - DirectX 12: the same, but Intel's drivers report a narrower range than they use.
//! - Metal: wgpu reports 4 to 64 for every GPU, and can query the size of each pipeline.

use wgpu::Backend;

#[derive(Debug, PartialEq, Eq)]
pub struct SubgroupSizes {
    /// See [`Target::subgroup_sizes`](crate::Target::subgroup_sizes).
    pub range: (u32, u32),
    /// See [`Target::expected_subgroup_size`](crate::Target::expected_subgroup_size).
    pub expected: u32,
}

const APPLE_SIZE: u32 = 32;
const AMD_RANGE: (u32, u32) = (32, 64);
const INTEL_RANGE: (u32, u32) = (8, 32);

/// `can_query` is whether the device has `COMPUTE_PIPELINE_SUBGROUP_SIZE`. Metal reports no vendor id, so the vendor
/// is read from `adapter_name`.
pub fn get_subgroup_sizes(
    backend: Backend,
    adapter_name: &str,
    reported: (u32, u32),
    can_query: bool,
) -> SubgroupSizes {
    let is_from = |vendor| adapter_name.starts_with(vendor);
    let (range, expected) = match backend {
        Backend::Metal if is_from("Apple") && can_query => (reported, APPLE_SIZE),
        Backend::Metal if is_from("AMD") => (AMD_RANGE, 0),
        Backend::Metal if is_from("Intel") => (INTEL_RANGE, 0),
        Backend::Dx12 if is_from("Intel") => ((reported.0.min(INTEL_RANGE.0), reported.1.max(INTEL_RANGE.1)), 0),
        _ => (reported, 0),
    };
    SubgroupSizes { range, expected }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn size_is_expected_only_if_pipelines_can_be_queried() {
        for (backend, adapter_name, reported, can_query, range, expected) in [
            (Backend::Metal, "Apple M2", (4, 64), true, (4, 64), 32),
            (Backend::Metal, "Apple M2", (4, 64), false, (4, 64), 0),
            (Backend::Metal, "AMD Radeon Pro 5500M", (4, 64), true, (32, 64), 0),
            (Backend::Metal, "Intel(R) UHD Graphics 630", (4, 64), true, (8, 32), 0),
            (Backend::Dx12, "Intel(R) Iris(R) Xe Graphics", (16, 16), false, (8, 32), 0),
            (Backend::Vulkan, "AMD Radeon RX 6800", (32, 64), false, (32, 64), 0),
        ] {
            let sizes = get_subgroup_sizes(backend, adapter_name, reported, can_query);
            assert_eq!(sizes, SubgroupSizes { range, expected }, "{adapter_name} on {backend}");
        }
    }
}
