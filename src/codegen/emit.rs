//! Writes a naga module in one of the shader languages, and parses WGSL and SPIR-V.

use naga::back::spv;
use naga::valid::{Capabilities, ModuleInfo};

use super::{KernelNames, Naming, Options, Requirements, hlsl, lower_with_naming, msl, wgsl};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::passes::instrumentation::time_pass;
use crate::shader::Shader;
use crate::target::{FloatControls, Target};

/// A language that a shader can be written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Language {
    /// The WebGPU Shading Language.
    Wgsl,
    /// A SPIR-V 1.3 binary for Vulkan.
    Spirv,
    /// The Metal Shading Language. Buffer `n` is binding `n`.
    Msl,
    /// HLSL for shader model 6.0 or later. Register `n` is binding `n`.
    Hlsl,
    /// A dump of naga's IR, for debugging.
    Naga,
}

impl Language {
    /// The usual file extension, without the dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Wgsl => "wgsl",
            Self::Spirv => "spv",
            Self::Msl => "metal",
            Self::Hlsl => "hlsl",
            Self::Naga => "naga",
        }
    }

    /// Removes the features that this language cannot express, so that they are emulated or refused.
    pub(crate) fn restrict_target(self, target: Target) -> Target {
        match self {
            Self::Msl => msl::restrict_target(target),
            Self::Hlsl => hlsl::restrict_target(target),
            _ => target,
        }
    }

    fn get_capabilities(self) -> Capabilities {
        match self {
            Self::Msl => naga::back::msl::supported_capabilities(),
            Self::Hlsl => naga::back::hlsl::supported_capabilities(),
            _ => Capabilities::all(),
        }
    }

    fn list_requirements(self, module: &naga::Module) -> Result<Option<Requirements>> {
        Ok(match self {
            Self::Msl => Some(msl::list_requirements(module)?),
            Self::Hlsl => Some(hlsl::list_requirements(module)),
            _ => None,
        })
    }

    /// Returns the contents of a shader file, with the names of the source, and its language-specific requirements.
    pub(crate) fn publish(self, shader: &Shader, names: &KernelNames) -> Result<(Vec<u8>, Option<Requirements>)> {
        let naming = match self {
            Self::Spirv => Naming::None,
            _ => Naming::Source { names, has_comments: self == Self::Wgsl },
        };
        let module = lower_with_naming(shader, Options::for_language(self), naming);
        let mut code = self.write(&module, shader)?;
        if self == Self::Wgsl {
            let text = wgsl::annotate_text(&String::from_utf8_lossy(&code), &module, names.source);
            code = wgsl::add_directives(text, shader).into();
        }
        Ok((code, self.list_requirements(&module)?))
    }

    /// Returns a shader for a binary, as SPIR-V or else as WGSL. When it is loaded, wgpu bounds its loops and zeroes
    /// its workgroup memory.
    pub(crate) fn store(self, shader: &Shader) -> Result<Vec<u8>> {
        if self != Self::Spirv {
            let module = lower_with_naming(shader, Options::for_language(Self::Wgsl), Naming::Generic);
            let code = Self::Wgsl.write(&module, shader)?;
            return Ok(wgsl::add_directives(String::from_utf8_lossy(&code).into_owned(), shader).into());
        }
        let options = Options { allows_coherent: true, zeroes_workgroup_memory: false };
        let module = lower_with_naming(shader, options, Naming::None);
        write_spirv(&module, &super::validate(&module, Capabilities::all())?, false, None)
    }

    /// Parses and validates what [`store`](Self::store) has written.
    pub(crate) fn read(self, code: &[u8]) -> Result<naga::Module> {
        let convert_error = |error: &dyn std::error::Error| Error::caused_by("the shader cannot be read", error);
        let parsed = if self == Self::Spirv {
            naga::front::spv::parse_u8_slice(code, &Default::default()).map_err(|error| convert_error(&error))
        } else {
            let text = String::from_utf8_lossy(code).replacen(wgsl::SUBGROUP_DIRECTIVES, "", 1);
            naga::front::wgsl::parse_str(&text).map_err(|error| convert_error(&error))
        };
        parsed
            .and_then(|module| super::validate(&module, Capabilities::all()).map(|_| module))
            .map_err(|error| error.with_kind(ErrorKind::Parse))
    }

    /// Shaders check their own accesses and divisions, so naga adds no checks. It bounds the loops that may not end.
    pub(crate) fn write(self, module: &naga::Module, shader: &Shader) -> Result<Vec<u8>> {
        time_pass("write-shader", || self.validate_and_write(module, shader))
    }

    fn validate_and_write(self, module: &naga::Module, shader: &Shader) -> Result<Vec<u8>> {
        let info = super::validate(module, self.get_capabilities())?;
        let force_loop_bounding = !shader.is_finite;
        let text = match self {
            Self::Spirv => return write_spirv(module, &info, force_loop_bounding, shader.float_controls),
            Self::Wgsl => naga::back::wgsl::write_string(module, &info, naga::back::wgsl::WriterFlags::empty())
                .map_err(|error| self.convert_writer_error(&error))?,
            Self::Msl => msl::write_shader(module, &info, force_loop_bounding)
                .map_err(|error| self.convert_writer_error(&error))?,
            Self::Hlsl => hlsl::write_shader(module, &info, force_loop_bounding)
                .map_err(|error| self.convert_writer_error(&error))?,
            Self::Naga => format!("{module:#?}\n"),
        };
        Ok(text.into())
    }

    fn convert_writer_error(self, error: &dyn std::error::Error) -> Error {
        let message = format!("the shader cannot be written as .{}", self.extension());
        Error::caused_by(&message, error).with_kind(ErrorKind::Internal)
    }
}

fn write_spirv(
    module: &naga::Module,
    info: &ModuleInfo,
    force_loop_bounding: bool,
    float_controls: Option<FloatControls>,
) -> Result<Vec<u8>> {
    let options = spv::Options {
        lang_version: (1, 3),
        flags: spv::WriterFlags::empty(),
        force_loop_bounding,
        emit_int_div_checks: false,
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
        ..Default::default()
    };
    let mut words =
        spv::write_vec(module, info, &options, None).map_err(|error| Language::Spirv.convert_writer_error(&error))?;
    super::spirv_matrices::complete_module(&mut words);
    super::aliases::decorate_aliases(&mut words);
    super::no_contraction::decorate_arithmetic(&mut words);
    if let Some(controls) = float_controls {
        super::float_controls::apply_float_controls(&mut words, controls);
    }
    Ok(words.into_iter().flat_map(u32::to_le_bytes).collect())
}
