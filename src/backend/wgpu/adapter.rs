//! Finds adapters, and describes each as a [`Target`].

use std::sync::OnceLock;

use wgpu::{AdapterInfo, Backends, CooperativeScalarType, DeviceType, Features};

use super::float_support::FloatSupport;
use super::subgroups::get_subgroup_sizes;
use crate::backend::{Choice, FeatureMode};
use crate::diagnostic::{Error, ErrorKind, Result, commas};
use crate::target::{MatrixSides, Target};

pub(super) const MATRIX_FEATURES: Features =
    Features::EXPERIMENTAL_COOPERATIVE_MATRIX.union(Features::SUBGROUP_BARRIER);

/// Which of an adapter's capabilities a device uses. [`DeviceOptions`](crate::DeviceOptions) describes each field.
#[derive(Clone, Copy, Debug, Default)]
pub struct Profile {
    pub core_webgpu: bool,
    pub as_hardware: bool,
    pub matrices: FeatureMode,
}

/// A hardware or software GPU that kernels can run on.
#[derive(Clone, Debug)]
pub struct Adapter(wgpu::Adapter);

/// The adapters of some backends, best first. `WGPU_BACKEND` narrows the choice.
async fn enumerate_adapters(backends: Backends) -> Vec<Adapter> {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle_from_env();
    (descriptor.backends, descriptor.flags) = (descriptor.backends & backends, wgpu::InstanceFlags::empty().with_env());
    let mut adapters = wgpu::Instance::new(descriptor).enumerate_adapters(backends).await;
    adapters
        .retain(|adapter| adapter.get_downlevel_capabilities().flags.contains(wgpu::DownlevelFlags::COMPUTE_SHADERS));
    let ranking = [
        DeviceType::DiscreteGpu,
        DeviceType::IntegratedGpu,
        DeviceType::VirtualGpu,
        DeviceType::Other,
        DeviceType::Cpu,
    ];
    let mut adapters: Vec<Adapter> = adapters.into_iter().map(Adapter).collect();
    adapters.sort_by_key(|adapter| {
        (ranking.iter().position(|&kind| kind == adapter.0.get_info().device_type), cuts_loops(&adapter.0.get_info()))
    });
    adapters
}

/// Every adapter, best first. OpenGL is slow to start, so its adapters are enumerated only when the iterator reaches them.
/// A browser lists none here; [`Device::open_async`](crate::Device::open_async) finds its adapter.
pub fn adapters() -> impl Iterator<Item = Adapter> {
    // A process enumerates only once: a second instance may fail to load a driver that the first could.
    static CACHES: [OnceLock<Vec<Adapter>>; 2] = [const { OnceLock::new() }; 2];
    CACHES
        .iter()
        .zip([Backends::PRIMARY, Backends::SECONDARY])
        .flat_map(|(cache, backends)| {
            cache.get_or_init(|| {
                crate::support::wait::block_on(async { Ok(enumerate_adapters(backends).await) }).unwrap_or_default()
            })
        })
        .cloned()
}

/// The adapter with this index in [`adapters`].
pub(super) fn get_adapter(index: u32) -> Result<Adapter> {
    adapters().nth(index as usize).ok_or_else(|| {
        ErrorKind::DeviceUnavailable.error(format!("there is no adapter {index}; `lanemap devices` lists them"))
    })
}

/// Returns `None` if `choice` is an interpreter, or if it has no name and there is no adapter.
pub(super) async fn choose_adapter(choice: &Choice) -> Result<Option<Adapter>> {
    match choice {
        Choice::Best | Choice::Gpu => Ok(find_adapter(|_| true).await),
        Choice::Named(name) => {
            let adapter = find_adapter(|adapter| adapter.name().to_lowercase().contains(&name.to_lowercase())).await;
            adapter.map(Some).ok_or_else(|| {
                let names = commas(adapters().map(|adapter| adapter.name()));
                let names = if names.is_empty() { "none" } else { &names };
                let message = format!("no adapter name contains '{name}'; available adapters: {names}");
                ErrorKind::DeviceUnavailable.error(message)
            })
        }
        _ => Ok(None),
    }
}

/// The best adapter that satisfies `predicate`.
async fn find_adapter(predicate: impl FnMut(&Adapter) -> bool) -> Option<Adapter> {
    // A browser's adapter can create only one device, so none is cached.
    if cfg!(target_family = "wasm") {
        enumerate_adapters(Backends::all()).await.into_iter().find(predicate)
    } else {
        adapters().find(predicate)
    }
}

pub(super) fn format_name(info: &AdapterInfo) -> String {
    // A browser reports no driver, and seldom a name.
    if info.backend == wgpu::Backend::BrowserWebGpu {
        return format!("{} on webgpu", if info.name.is_empty() { "the browser's GPU" } else { &info.name });
    }
    format!("{} on {} ({})", info.name, info.backend, [&*info.driver, &*info.driver_info].join(" ").trim())
}

/// The value of [`Target::llvmpipe_version`]. An unknown version counts as the oldest, so it gets every workaround.
fn get_llvmpipe_version(info: &AdapterInfo) -> u32 {
    let version =
        info.driver_info.split_once("Mesa ").and_then(|(_, version)| version.split('.').next()?.parse::<u32>().ok());
    if info.name.contains("llvmpipe") { version.unwrap_or(1) } else { 0 }
}

/// Mesa 22 does and Mesa 26 does not. Those between are assumed to, which costs only a test.
fn cuts_loops(info: &AdapterInfo) -> bool {
    (1..26).contains(&get_llvmpipe_version(info))
}

/// Describes an adapter or a device. A browser is limited to core WebGPU's features.
pub(super) fn create_target(info: &AdapterInfo, features: Features, limits: &wgpu::Limits) -> Target {
    let has = |required| info.backend != wgpu::Backend::BrowserWebGpu && features.contains(required);
    let reported_sizes = (info.subgroup_min_size, info.subgroup_max_size);
    let can_query_size = has(Features::SUBGROUP | Features::COMPUTE_PIPELINE_SUBGROUP_SIZE);
    let subgroup_sizes = get_subgroup_sizes(info.backend, &info.name, reported_sizes, can_query_size);
    Target {
        i16: has(Features::SHADER_I16),
        i64: has(Features::SHADER_INT64),
        f16: has(Features::SHADER_F16 | Features::SHADER_I16),
        f64: has(Features::SHADER_F64 | Features::SHADER_INT64),
        i64_atomics: has(Features::SHADER_INT64_ATOMIC_ALL_OPS | Features::SHADER_INT64),
        f32_atomics: has(Features::SHADER_FLOAT32_ATOMIC),
        subgroup_sizes: has(Features::SUBGROUP).then_some(subgroup_sizes.range),
        expected_subgroup_size: subgroup_sizes.expected,
        f16_matrix_side: 0,
        f32_matrix_side: 0,
        block_threads: limits
            .max_compute_invocations_per_workgroup
            .min(limits.max_compute_workgroup_size_x)
            .min(crate::diagnostic::limits::BLOCK_THREADS),
        workgroup_bytes: limits.max_compute_workgroup_storage_size,
        dispatch_blocks: limits.max_compute_workgroups_per_dimension,
        storage_buffers: limits.max_storage_buffers_per_shader_stage,
        // Shaders address bytes with 32 bits.
        buffer_bytes: limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(u32::MAX.into()) / 16 * 16,
        is_software: info.device_type == DeviceType::Cpu,
        immediate_bytes: if has(Features::IMMEDIATES) { limits.max_immediate_size } else { 0 },
        lacks_float_controls: true,
        lacks_f16_denorm_preserve: true,
        fused_fma: false,
        cuts_loops: cuts_loops(info),
        llvmpipe_version: get_llvmpipe_version(info),
    }
}

impl Adapter {
    /// The device, its backend and its driver.
    pub fn name(&self) -> String {
        format_name(&self.0.get_info())
    }

    /// The adapter's features and limits.
    pub fn target(&self) -> Target {
        FloatSupport::of_adapter(&self.0).apply_to(create_target(
            &self.0.get_info(),
            self.0.features(),
            &self.0.limits(),
        ))
    }

    pub(super) fn list_matrix_sides(&self) -> MatrixSides {
        let [f16, f32] = [CooperativeScalarType::F16, CooperativeScalarType::F32].map(|ty| self.get_matrix_side(ty));
        MatrixSides { f16, f32 }
    }

    /// The side of the largest square cooperative matrices that multiply this type into `f32`; 0 if there are none.
    fn get_matrix_side(&self, operand_type: CooperativeScalarType) -> u32 {
        let info = self.0.get_info();
        // lavapipe lists them at every subgroup size, and crashes at all but one.
        if !self.0.features().contains(MATRIX_FEATURES) || info.name.contains("llvmpipe") && info.subgroup_max_size != 8
        {
            return 0;
        }
        let listed = self.0.cooperative_matrix_properties();
        let is_listed = |&side: &u32| {
            listed.iter().any(|properties| {
                (properties.ab_type, properties.cr_type) == (operand_type, CooperativeScalarType::F32)
                    && [properties.m_size, properties.n_size, properties.k_size] == [side; 3]
            })
        };
        [16, 8].into_iter().find(is_listed).unwrap_or(0)
    }

    /// Devices of one OpenGL adapter share a context, and wgpu panics if a thread waits long for it. So each gets a new adapter.
    async fn get_unshared_adapter(&self) -> wgpu::Adapter {
        let others = if self.0.get_info().backend == wgpu::Backend::Gl {
            enumerate_adapters(Backends::GL).await
        } else {
            Vec::new()
        };
        others.iter().find(|other| other.name() == self.name()).unwrap_or(self).0.clone()
    }

    pub(super) async fn open(&self, profile: Profile) -> Result<(wgpu::Device, wgpu::Queue, Target)> {
        let Profile { core_webgpu, as_hardware, matrices } = profile;
        let native = self.target();
        let mut optional_features = Features::SHADER_I16
            | Features::SHADER_INT64
            | Features::SHADER_F16
            | Features::SHADER_F64
            | Features::SHADER_INT64_ATOMIC_ALL_OPS
            | Features::SHADER_FLOAT32_ATOMIC
            | Features::SUBGROUP
            | Features::COMPUTE_PIPELINE_SUBGROUP_SIZE
            | Features::IMMEDIATES
            | Features::PASSTHROUGH_SHADERS
            | Features::MEMORY_DECORATION_COHERENT
            | Features::PIPELINE_CACHE
            | Features::TIMESTAMP_QUERY;
        // A software adapter that runs as hardware also transfers data as a discrete GPU does.
        let has_unified_memory =
            self.0.get_info().device_type == DeviceType::IntegratedGpu || native.is_software && !as_hardware;
        optional_features.set(Features::MAPPABLE_PRIMARY_BUFFERS, has_unified_memory);
        let (required_features, required_limits, mut target) = if core_webgpu {
            (
                Features::empty(),
                wgpu::Limits::default().or_worse_values_from(&self.0.limits()),
                Target { cuts_loops: native.cuts_loops, llvmpipe_version: native.llvmpipe_version, ..Target::WEBGPU },
            )
        } else {
            (
                self.0.features() & optional_features,
                self.0.limits(),
                Target { is_software: native.is_software && !as_hardware, ..native },
            )
        };
        let mut descriptor =
            wgpu::DeviceDescriptor { label: Some("lanemap"), required_features, required_limits, ..Default::default() };
        let matrix_sides = match matrices {
            FeatureMode::Enabled if !core_webgpu => self.list_matrix_sides(),
            // A software adapter emulates them, more slowly than it runs fragments.
            FeatureMode::Checked if !core_webgpu && !native.is_software => self.list_matrix_sides(),
            _ => MatrixSides::NONE,
        };
        if matrix_sides != MatrixSides::NONE {
            descriptor.required_features |= MATRIX_FEATURES;
            // SAFETY: the only experimental feature is cooperative matrices. Shaders use them with guarded, aligned
            // accesses by whole subgroups, after the user's consent or after a check on a separate device.
            descriptor.experimental_features = unsafe { wgpu::ExperimentalFeatures::enabled() };
        }
        if matrices == FeatureMode::Enabled {
            target.set_matrix_sides(matrix_sides);
        }
        let adapter = self.get_unshared_adapter().await;
        let mut result = adapter.request_device(&descriptor).await;
        if result.is_err() && matrices == FeatureMode::Checked && matrix_sides != MatrixSides::NONE {
            descriptor.required_features.remove(MATRIX_FEATURES);
            result = adapter.request_device(&descriptor).await;
        }
        let (device, queue) = result.map_err(|error| {
            Error::caused_by(&format!("{} cannot be opened", self.name()), &error)
                .with_kind(ErrorKind::DeviceUnavailable)
        })?;
        Ok((device, queue, target))
    }
}
