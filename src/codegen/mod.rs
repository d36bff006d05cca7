//! Translates a [`Shader`] to naga IR, and naga IR to shader source.
//!
//! Passes have already replaced whatever the target lacks, so each op has one translation. Integers are unsigned in
//! naga, and are bitcast for the few ops that need a sign.

mod aliases;
mod builtins;
mod coherence;
mod emit;
mod float_controls;
mod function;
mod helpers;
mod hlsl;
mod matrix;
mod memory;
mod msl;
mod names;
mod no_contraction;
mod requirements;
mod scalar;
mod source_text;
mod spirv_matrices;
mod spirv_words;
mod statements;
mod wgsl;

pub use coherence::set_coherence;
pub use emit::Language;
pub use float_controls::list_required_properties;
use function::FunctionBuilder;
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
pub use names::KernelNames;
use names::Naming;
pub use requirements::Requirements;
pub use source_text::find_result_list;

use crate::diagnostic::{Error, ErrorKind, Result};
use crate::passes::instrumentation::time_pass;
use crate::shader::Shader;

/// The name of every shader's entry point. A kernel's own name may be any string, so shaders do not use it.
pub const ENTRY_POINT: &str = "main";

/// What depends on the consumer of a module, and not on the target.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Whether storage buffers may have the `coherent` decoration.
    pub allows_coherent: bool,
    /// Whether the shader zeroes its workgroup memory. If not, the consumer must.
    pub zeroes_workgroup_memory: bool,
}

impl Options {
    /// For a file in this language. WGSL has no `coherent` attribute, and its implementations zero workgroup memory.
    /// In MSL and HLSL, a barrier alone publishes storage writes to the workgroup.
    pub fn for_language(language: Language) -> Self {
        Self {
            allows_coherent: matches!(language, Language::Spirv | Language::Naga),
            zeroes_workgroup_memory: language != Language::Wgsl,
        }
    }
}

/// Translates a shader that only a driver reads, and so has no source names.
pub fn lower(shader: &Shader, options: Options) -> naga::Module {
    let is_written_as_spirv = shader.needs_no_contraction;
    lower_with_naming(shader, options, if is_written_as_spirv { Naming::None } else { Naming::Generic })
}

fn lower_with_naming(shader: &Shader, options: Options, naming: Naming) -> naga::Module {
    time_pass("codegen", || build_module(shader, options, naming))
}

fn build_module(shader: &Shader, options: Options, naming: Naming) -> naga::Module {
    let mut builder = FunctionBuilder::new(shader, &shader.body, naming);
    let has_matrices = shader.has_cooperative_matrices();
    if has_matrices {
        builder.allow_matrices_under_branches();
    }
    // Cooperative matrices select the Vulkan memory model, which forbids the decoration.
    builder.declare_buffers(options.allows_coherent && !has_matrices);
    builder.load_parameters();
    builder.emit_ops(shader.list_ops(options.zeroes_workgroup_memory));
    builder.finish_entry_point()
}

/// Validates a module for a device that has these capabilities.
pub fn validate(module: &naga::Module, capabilities: Capabilities) -> Result<ModuleInfo> {
    let mut flags = ValidationFlags::all();
    flags.set(ValidationFlags::BINDINGS, !aliases::has_aliased_bindings(module));
    let mut validator = Validator::new(flags, capabilities);
    validator
        .subgroup_stages(naga::valid::ShaderStages::COMPUTE)
        .subgroup_operations(naga::valid::SubgroupOperationSet::all());
    validator
        .validate(module)
        .map_err(|error| Error::caused_by("the shader is not valid", error.as_inner()).with_kind(ErrorKind::Internal))
}
