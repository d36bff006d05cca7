//! The manifest entry that describes how to launch a shader. `docs/manifest.md` documents its fields.
//!
//! Users store these in manifests and binaries, so a field never changes its name or its meaning. A field
//! that the first release did not write is an `Option`.

use serde::{Deserialize, Serialize};

use crate::abi::{BufferLocation, FaultSite, Source};
use crate::diagnostic;
use crate::ir::attr;
use crate::passes::{Field, Input, Kernel};
use crate::shader::{Bindings, Shader, SpecializationKey};
use crate::target::Target;

/// Shaders access 8-bit and 16-bit elements through 32-bit words.
const BINDING_SIZE_MULTIPLE: u64 = 4;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ManifestEntry {
    pub block: [u32; 3],
    pub cluster: [u32; 3],
    pub blocks_per_workgroup: [u32; 3],
    pub invocations: Option<u32>,
    pub dynamic_shared_bytes: u32,
    pub subgroup_size: u32,
    pub hardware_subgroup_sizes: Option<(u32, u32)>,
    pub arguments: Vec<ArgumentEntry>,
    pub bindings: Vec<BindingEntry>,
    pub parameters: Vec<ParameterEntry>,
    pub faults: Vec<FaultEntry>,
    pub prints: Vec<PrintEntry>,
    /// Present, and false, only if the user has opted out of bounds checks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bounds_checks: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ArgumentEntry {
    pub r#type: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub global: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "holds", rename_all = "snake_case")]
pub enum BindingEntry {
    Arguments { arguments: Vec<usize>, written: bool, min_bytes: Option<u64>, size_multiple: Option<u64> },
    Status { bytes: u64 },
    Parameters { bytes: usize },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ParameterEntry {
    #[serde(flatten)]
    pub source: ParameterSource,
    pub shift: u32,
}

/// The value that a parameter contains 32 bits of.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ParameterSource {
    value: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    argument: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    index: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FaultEntry {
    pub line: usize,
    pub column: usize,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PrintEntry {
    pub format: String,
    pub types: Vec<String>,
}

impl ManifestEntry {
    pub fn new(
        kernel: &Kernel,
        bindings: &Bindings,
        key: &SpecializationKey,
        shader: &Shader,
        target: &Target,
        text: &diagnostic::Source,
    ) -> Self {
        let (launch_config, interface) = (key.launch_config, &shader.interface);
        let fault = |site: &FaultSite| {
            let (line, column) = text.locate(site.span);
            FaultEntry { line, column, message: site.message.clone() }
        };
        let parameters = interface.parameters.iter().map(|parameter| ParameterEntry {
            source: ParameterSource::from_source(parameter.source, kernel)
                .expect("specialization replaces the other inputs with constants"),
            shift: parameter.shift,
        });
        let prints = interface.prints.iter().map(|(format, types)| PrintEntry {
            format: format.text.clone(),
            types: types.iter().map(ToString::to_string).collect(),
        });
        Self {
            block: launch_config.block,
            cluster: launch_config.cluster,
            blocks_per_workgroup: shader.layout.blocks,
            invocations: Some(shader.layout.invocations),
            dynamic_shared_bytes: launch_config.dynamic_shared_bytes,
            subgroup_size: launch_config.subgroup_size,
            hardware_subgroup_sizes: target.planned_subgroup_sizes().filter(|_| shader.uses_subgroups()),
            arguments: list_argument_entries(kernel),
            bindings: list_binding_entries(kernel, bindings, shader),
            parameters: parameters.collect(),
            faults: interface.sites.iter().map(fault).collect(),
            prints: prints.collect(),
            bounds_checks: kernel.assumptions.stays_in_bounds.then_some(false),
        }
    }
}

impl ParameterSource {
    /// `None` for an input that is constant in every specialization.
    pub fn from_source(source: Source, kernel: &Kernel) -> Option<Self> {
        let (value, argument, index) = match source {
            Source::FirstWorkgroup(dim) => ("first_workgroup", None, Some(dim)),
            Source::Workgroups(dim) => ("workgroups", None, Some(dim)),
            Source::Input(input) => {
                let (value, index) = match kernel.inputs[input] {
                    Input::Scalar { lane, .. } => ("scalar", Some(lane)),
                    Input::Field { field: Field::Size(dim), .. } => ("size", Some(dim)),
                    Input::Field { field: Field::Stride(dim), .. } => ("stride", Some(dim)),
                    Input::Field { field: Field::Offset, .. } => ("offset", None),
                    Input::Field { field: Field::Base, .. } => ("first_byte", None),
                    Input::Field { field: Field::Bytes, .. } => ("end_byte", None),
                    Input::Field { field: Field::Rank, .. } => ("rank", None),
                    _ => return None,
                };
                (value, kernel.inputs[input].argument(), index)
            }
        };
        Some(Self { value: value.into(), argument, index })
    }
}

fn list_argument_entries(kernel: &Kernel) -> Vec<ArgumentEntry> {
    let names = std::iter::repeat_n(None, kernel.arguments.len() - kernel.globals.len())
        .chain(kernel.globals.iter().map(|(_, global)| Some(global.require(attr::SYM_NAME).into())));
    kernel.arguments.iter().zip(names).map(|(ty, global)| ArgumentEntry { r#type: ty.to_string(), global }).collect()
}

fn list_binding_entries(kernel: &Kernel, bindings: &Bindings, shader: &Shader) -> Vec<BindingEntry> {
    let interface = &shader.interface;
    let storage = interface.bindings.iter().map(|buffer| match buffer.location {
        BufferLocation::Storage(binding) => {
            let inputs =
                bindings.inputs.iter().filter(|(_, position)| binding == bindings.unpacked_count.min(*position));
            let arguments: Vec<usize> = inputs.filter_map(|&(input, _)| kernel.inputs[input].argument()).collect();
            BindingEntry::Arguments {
                min_bytes: Some(compute_min_bytes(kernel, &arguments, shader, buffer.location)),
                size_multiple: Some(BINDING_SIZE_MULTIPLE),
                arguments,
                written: buffer.is_written,
            }
        }
        _ => BindingEntry::Status { bytes: interface.status_bytes() },
    });
    storage
        .chain(
            (!interface.uses_immediates)
                .then_some(BindingEntry::Parameters { bytes: (interface.parameters.len() * 4).next_multiple_of(16) }),
        )
        .collect()
}

/// A binding contains its statically sized memrefs. It is never empty, because a load that is out of bounds reads
/// the first element instead.
fn compute_min_bytes(kernel: &Kernel, arguments: &[usize], shader: &Shader, location: BufferLocation) -> u64 {
    let static_sizes = arguments.iter().filter_map(|&argument| kernel.get_static_bytes(argument));
    let static_bytes = static_sizes.fold(0, u64::saturating_add);
    let scalar_sizes = arguments.iter().map(|&argument| kernel.get_scalar_bytes(argument));
    let declarations = shader.buffers.iter().filter(|buffer| buffer.location == location);
    let element_sizes = declarations.filter_map(|buffer| buffer.storage_type.as_ref()?.bytes());
    let min_bytes = scalar_sizes.chain(element_sizes).fold(static_bytes, u64::max);
    min_bytes.checked_next_multiple_of(BINDING_SIZE_MULTIPLE).unwrap_or(u64::MAX)
}
