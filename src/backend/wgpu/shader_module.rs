//! Creates the wgpu shader module for a compiled shader.

use std::borrow::Cow;

use super::driver_cache::hash_code;
use super::status::StatusBindings;
use crate::aot::binary::StoredShader;
use crate::codegen::{self, Language};
use crate::diagnostic::Result;
use crate::shader::Shader;

pub const LABEL: Option<&str> = Some("lanemap");
pub const SPIRV_PASSTHROUGH_FEATURES: wgpu::Features =
    wgpu::Features::PASSTHROUGH_SHADERS.union(wgpu::Features::SUBGROUP);

pub struct ShaderModule {
    pub raw: wgpu::ShaderModule,
    /// Whether the shader does not zero its workgroup memory itself, so that the pipeline must request that.
    pub needs_zero_init: bool,
    /// `None` if the pipeline is not cached on disk.
    pub code_hash: Option<u64>,
}

/// Whether the device accepts lanemap's own SPIR-V. That has version 1.3, which any driver with subgroups supports.
pub fn supports_spirv_passthrough(device: &wgpu::Device) -> bool {
    device.features().contains(SPIRV_PASSTHROUGH_FEATURES) && device.adapter_info().backend == wgpu::Backend::Vulkan
}

fn supports_coherent(device: &wgpu::Device) -> bool {
    device.features().contains(wgpu::Features::MEMORY_DECORATION_COHERENT)
}

/// A stored shader is not trusted, so it keeps all of wgpu's run-time checks.
pub fn load_module(device: &wgpu::Device, shader: &StoredShader) -> Result<ShaderModule> {
    let mut module = shader.language.read(&shader.code).map_err(|error| error.at(shader.interface.span))?;
    codegen::set_coherence(&mut module, supports_coherent(device));
    StatusBindings::move_to_own_group(&mut module, &shader.interface);
    let source = wgpu::ShaderSource::Naga(Cow::Owned(module));
    let raw = device.create_shader_module(wgpu::ShaderModuleDescriptor { label: LABEL, source });
    Ok(ShaderModule { raw, needs_zero_init: true, code_hash: Some(hash_code(&shader.code)) })
}

fn lower_shader(shader: &Shader, options: codegen::Options) -> naga::Module {
    let mut module = codegen::lower(shader, options);
    StatusBindings::move_to_own_group(&mut module, &shader.interface);
    module
}

pub fn create_module(device: &wgpu::Device, shader: &Shader, uses_wgsl: bool) -> Result<ShaderModule> {
    let create_descriptor = |source| wgpu::ShaderModuleDescriptor { label: LABEL, source };
    if uses_wgsl {
        let module = lower_shader(shader, codegen::Options::for_language(Language::Wgsl));
        let text = String::from_utf8_lossy(&Language::Wgsl.write(&module, shader)?).into_owned();
        let raw = device.create_shader_module(create_descriptor(wgpu::ShaderSource::Wgsl(text.into())));
        return Ok(ShaderModule { raw, needs_zero_init: true, code_hash: None });
    }
    // wgpu adds nothing to lanemap's own SPIR-V. In GLSL it assigns whole arrays, which llvmpipe compiles for minutes.
    let needs_zero_init = shader.prefers_driver_zero_init
        && !shader.needs_no_contraction
        && device.adapter_info().backend != wgpu::Backend::Gl;
    let options =
        codegen::Options { allows_coherent: supports_coherent(device), zeroes_workgroup_memory: !needs_zero_init };
    let module = lower_shader(shader, options);
    if shader.needs_no_contraction {
        let words: Vec<u32> = bytemuck::pod_collect_to_vec(&Language::Spirv.write(&module, shader)?);
        let code_hash = Some(hash_code(bytemuck::cast_slice(&words)));
        let entry_point = wgpu::PassthroughShaderEntryPoint {
            name: codegen::ENTRY_POINT.into(),
            workgroup_size: (shader.layout.invocations, 1, 1),
        };
        let descriptor = wgpu::ShaderModuleDescriptorPassthrough {
            label: LABEL,
            entry_points: vec![entry_point].into(),
            spirv: Some(words.into()),
            ..Default::default()
        };
        // SAFETY: naga has validated the module, which uses only features of the target. Its bindings count from 0 in
        // the order of the pipeline's layout, as wgpu numbers them for Vulkan. Its accesses are guarded as below.
        let raw = unsafe { device.create_shader_module_passthrough(descriptor) };
        return Ok(ShaderModule { raw, needs_zero_init, code_hash });
    }
    let checks =
        wgpu::ShaderRuntimeChecks { force_loop_bounding: !shader.is_finite, ..wgpu::ShaderRuntimeChecks::unchecked() };
    // SAFETY: each access is guarded by the shader itself, or proven in bounds for the launches that this
    // pipeline is chosen for, or the user has promised that in `unsafe` code.
    // Divisors are never zero. Without loop bounding, each loop is counted or performs an
    // atomic in every iteration, so none is an infinite loop without side effects, which is undefined behavior.
    let raw = unsafe {
        device.create_shader_module_trusted(create_descriptor(wgpu::ShaderSource::Naga(Cow::Owned(module))), checks)
    };
    Ok(ShaderModule { raw, needs_zero_init, code_hash: None })
}
