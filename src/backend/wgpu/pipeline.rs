//! Compute pipelines and their bind groups.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::batch::{Batch, MAX_UNIFORM_PARAMETER_BYTES};
use super::driver_cache::DriverCache;
use super::errors::Errors;
use super::shader_module::{LABEL, ShaderModule, create_module, load_module};
use super::status::{FaultSites, get_slot_offset};
use crate::abi::{BufferLocation, ShaderInterface};
use crate::aot::binary::StoredShader;
use crate::backend::background::BackgroundTask;
use crate::codegen;
use crate::diagnostic::{Result, Source, ensure};
use crate::shader::Shader;
use crate::target::Target;

/// The bytes of a buffer that a shader can access.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct BufferBinding {
    pub buffer: wgpu::Buffer,
    pub range: Range<u64>,
}

impl BufferBinding {
    pub fn new_whole(buffer: wgpu::Buffer) -> Self {
        Self { range: 0..buffer.size(), buffer }
    }

    fn as_resource(&self) -> wgpu::BindingResource<'_> {
        let size = wgpu::BufferSize::new(self.range.end - self.range.start);
        wgpu::BindingResource::Buffer(wgpu::BufferBinding { buffer: &self.buffer, offset: self.range.start, size })
    }
}

pub struct Pipeline {
    /// Unique in the process.
    pub id: u64,
    pub interface: ShaderInterface,
    /// `None` if the shader has no status binding.
    pub fault_sites: Option<Arc<FaultSites>>,
    pub raw: wgpu::ComputePipeline,
    layout: wgpu::BindGroupLayout,
    /// Writes the driver's code to disk.
    _store_task: Option<BackgroundTask<()>>,
}

/// Creates the pipelines of one device, on any thread.
#[derive(Clone)]
pub struct PipelineBuilder {
    device: wgpu::Device,
    status_layout: wgpu::BindGroupLayout,
    /// Whether shaders are passed as WGSL and keep wgpu's run-time checks, as in a browser.
    uses_wgsl: bool,
    pub supports_background_thread: bool,
}

impl PipelineBuilder {
    pub fn new(batch: &Batch, target: &Target, core_webgpu: bool) -> Self {
        let backend = batch.device.adapter_info().backend;
        Self {
            device: batch.device.clone(),
            status_layout: batch.status_bindings.layout.clone(),
            uses_wgsl: backend == wgpu::Backend::BrowserWebGpu || core_webgpu,
            // OpenGL compiles under the lock of its only context, and a software adapter at the first dispatch.
            supports_background_thread: !cfg!(target_family = "wasm")
                && backend != wgpu::Backend::Gl
                && !target.is_software,
        }
    }

    pub fn compile(&self, errors: &mut Errors, shader: Shader, source: &Arc<Source>) -> Result<Pipeline> {
        self.build(errors, &shader.interface, source, || create_module(&self.device, &shader, self.uses_wgsl))
    }

    pub fn load(&self, errors: &mut Errors, shader: &StoredShader, source: &Arc<Source>) -> Result<Pipeline> {
        self.build(errors, &shader.interface, source, || load_module(&self.device, shader))
    }

    fn build(
        &self,
        errors: &mut Errors,
        interface: &ShaderInterface,
        source: &Arc<Source>,
        create_module: impl FnOnce() -> Result<ShaderModule>,
    ) -> Result<Pipeline> {
        let parameter_bytes = interface.parameter_bytes();
        ensure!(
            parameter_bytes <= MAX_UNIFORM_PARAMETER_BYTES,
            Limit: "the kernel has {parameter_bytes} bytes of parameters, and the limit is {MAX_UNIFORM_PARAMETER_BYTES}"
        );
        let create = || create_module().map(|module| self.create_pipeline(interface, source, &module));
        errors.catch(&self.device, create).map_err(|error| error.at(interface.span))?
    }

    fn create_pipeline(&self, interface: &ShaderInterface, source: &Arc<Source>, module: &ShaderModule) -> Pipeline {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let layout = create_bind_group_layout(&self.device, interface);
        let layouts = [Some(&layout), Some(&self.status_layout)];
        let pipeline_layout = self.device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label: LABEL,
            bind_group_layouts: if interface.has_status_buffer() { &layouts } else { &layouts[..1] },
            immediate_size: if interface.uses_immediates { interface.parameter_bytes() as u32 } else { 0 },
        });
        let cache = module.code_hash.and_then(|code_hash| DriverCache::load(&self.device, code_hash));
        let raw = self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: LABEL,
            layout: Some(&pipeline_layout),
            module: &module.raw,
            entry_point: Some(codegen::ENTRY_POINT),
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: module.needs_zero_init,
                ..Default::default()
            },
            cache: cache.as_ref().map(|cache| &cache.raw),
        });
        let create_fault_sites = || Arc::new(FaultSites { sites: interface.sites.clone(), source: source.clone() });
        Pipeline {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            interface: interface.clone(),
            fault_sites: interface.has_status_buffer().then(create_fault_sites),
            raw,
            layout,
            _store_task: cache.and_then(DriverCache::store),
        }
    }
}

impl Pipeline {
    pub fn has_prints(&self) -> bool {
        !self.interface.prints.is_empty()
    }

    /// Returns the bind group with the status buffer for the next dispatch, if the shader has one.
    pub fn bind_status_buffer(&self, batch: &mut Batch) -> Result<Option<wgpu::BindGroup>> {
        let Some(sites) = &self.fault_sites else { return Ok(None) };
        if self.has_prints() {
            let binding = BufferBinding::new_whole(batch.get_print_buffer()?);
            return create_status_group(batch, &binding).map(Some);
        }
        let slot_index = batch.reports.open.allocate_slot(sites);
        if batch.status_bindings.slot_groups[slot_index].is_none() {
            let range = get_slot_offset(slot_index)..get_slot_offset(slot_index + 1);
            let binding = BufferBinding { buffer: batch.status_buffer.clone(), range };
            batch.status_bindings.slot_groups[slot_index] = Some(create_status_group(batch, &binding)?);
        }
        Ok(batch.status_bindings.slot_groups[slot_index].clone())
    }

    /// `buffers` has all storage bindings but the status buffer's.
    pub fn create_bind_group(&self, batch: &mut Batch, buffers: &[BufferBinding]) -> Result<wgpu::BindGroup> {
        self.create_bind_group_with_uniforms(batch, buffers, batch.uniforms.clone())
    }

    /// Creates a bind group for one dispatch, with a new uniform buffer that contains `parameters`.
    pub fn create_bind_group_with_parameters(
        &self,
        batch: &mut Batch,
        buffers: &[BufferBinding],
        parameters: &[u32],
    ) -> Result<wgpu::BindGroup> {
        let padded_parameters = [parameters, &[0; 3]].concat();
        let uniforms =
            batch.create_buffer_init(bytemuck::cast_slice(&padded_parameters), wgpu::BufferUsages::UNIFORM)?;
        self.create_bind_group_with_uniforms(batch, buffers, uniforms)
    }

    fn create_bind_group_with_uniforms(
        &self,
        batch: &mut Batch,
        buffers: &[BufferBinding],
        uniforms: wgpu::Buffer,
    ) -> Result<wgpu::BindGroup> {
        let parameters = (!self.interface.uses_immediates).then(|| BufferBinding {
            buffer: uniforms,
            range: 0..self.interface.parameter_bytes().next_multiple_of(16),
        });
        create_bind_group(batch, &self.layout, buffers.iter().chain(&parameters))
    }
}

fn create_status_group(batch: &mut Batch, binding: &BufferBinding) -> Result<wgpu::BindGroup> {
    let layout = batch.status_bindings.layout.clone();
    create_bind_group(batch, &layout, [binding])
}

fn create_bind_group<'a>(
    batch: &mut Batch,
    layout: &wgpu::BindGroupLayout,
    buffers: impl IntoIterator<Item = &'a BufferBinding>,
) -> Result<wgpu::BindGroup> {
    let create_entry =
        |(binding, buffer): (u32, &'a BufferBinding)| wgpu::BindGroupEntry { binding, resource: buffer.as_resource() };
    let entries: Vec<_> = (0..).zip(buffers).map(create_entry).collect();
    let descriptor = wgpu::BindGroupDescriptor { label: None, layout, entries: &entries };
    batch.errors.catch(&batch.device, || batch.device.create_bind_group(&descriptor))
}

fn create_bind_group_layout(device: &wgpu::Device, interface: &ShaderInterface) -> wgpu::BindGroupLayout {
    let create_type =
        |ty, has_dynamic_offset| wgpu::BindingType::Buffer { ty, has_dynamic_offset, min_binding_size: None };
    let storage_types = (interface.bindings.iter())
        .filter(|binding| binding.location != BufferLocation::Status)
        .map(|binding| create_type(wgpu::BufferBindingType::Storage { read_only: !binding.is_written }, false));
    let uniform_type = (!interface.uses_immediates).then(|| create_type(wgpu::BufferBindingType::Uniform, true));
    let visibility = wgpu::ShaderStages::COMPUTE;
    let entries: Vec<_> = (0..)
        .zip(storage_types.chain(uniform_type))
        .map(|(binding, ty)| wgpu::BindGroupLayoutEntry { binding, visibility, ty, count: None })
        .collect();
    device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: LABEL, entries: &entries })
}
