//! Compiles a module's kernels ahead of time.

use indexmap::IndexSet;
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use serde::Serialize;

use super::manifest::ManifestEntry;
use crate::abi::LaunchConfig;
use crate::codegen::{self, KernelNames, Language, Requirements};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::passes::{Field, Input, Kernel, ModuleIndex, constant_launches};
use crate::shader::{Bindings, Shader, SpecializationKey, Specialized};
use crate::target::{SubgroupSize, Target};

/// The options for compiling shaders.
#[derive(Clone, Debug)]
pub struct CompileOptions {
    /// The language of the shaders.
    pub language: Language,
    /// The features and limits that the shaders may use.
    pub target: Target,
    /// The block size of every kernel, which overrides those of its launches and attributes.
    pub block: Option<[u32; 3]>,
    /// The subgroup size that kernels observe.
    pub subgroup_size: SubgroupSize,
}

impl Default for CompileOptions {
    fn default() -> Self {
        Self { language: Language::Wgsl, target: Target::DESKTOP, block: None, subgroup_size: SubgroupSize::default() }
    }
}

/// The shaders of a module. It serializes as the manifest that `docs/manifest.md` describes.
#[derive(Debug, Serialize)]
pub struct Compiled {
    version: u32,
    /// One for each kernel and block size.
    #[serde(rename = "kernels")]
    pub shaders: Vec<CompiledShader>,
}

/// One kernel at one block size.
#[derive(Debug, Serialize)]
pub struct CompiledShader {
    /// The kernel's name.
    pub name: String,
    /// A file name that is valid on every system, and unique among the module's shaders.
    pub file: String,
    /// The shader's text or binary.
    #[serde(skip)]
    pub code: Vec<u8>,
    entry_point: &'static str,
    #[serde(flatten)]
    entry: ManifestEntry,
    /// The members of `VkPhysicalDeviceFloatControlsProperties` that SPIR-V requires.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    float_controls: Vec<String>,
    #[serde(flatten)]
    requirements: Option<Requirements>,
}

impl Compiled {
    /// The manifest, as JSON.
    pub fn manifest(&self) -> String {
        serde_json::to_string_pretty(self).expect("the manifest has only strings and numbers") + "\n"
    }
}

pub(crate) fn compile(module_index: &ModuleIndex, options: &CompileOptions) -> Result<Compiled> {
    let language = options.language;
    let target = language.restrict_target(Target { immediate_bytes: 0, ..options.target.clone() });
    let options = &CompileOptions { target, ..options.clone() };
    let target = &options.target;
    let compile_kernel = |(kernel_index, launches): (usize, &Vec<LaunchConfig<Option<i64>>>)| {
        let kernel = Kernel::new(module_index, kernel_index)?;
        let (bindings, keys) = list_specializations(&kernel, launches, options)?;
        let names = KernelNames::new(module_index, kernel_index, &kernel);
        let compile_specialization = |key: &SpecializationKey| {
            let key = &SpecializationKey { has_no_contraction: options.language == Language::Spirv, ..key.clone() };
            let shader = compile_for_any_launch(&kernel, key, target)?;
            let (code, requirements) = language.publish(&shader, &names).map_err(|error| error.at(kernel.span))?;
            Ok(CompiledShader {
                name: kernel.name.clone(),
                file: String::new(),
                float_controls: if language == Language::Spirv {
                    codegen::list_required_properties(&code)
                } else {
                    Vec::new()
                },
                code,
                requirements,
                entry_point: if options.language == Language::Msl { "main_" } else { codegen::ENTRY_POINT },
                entry: ManifestEntry::new(&kernel, &bindings, key, &shader, target, &module_index.module.source),
            })
        };
        keys.iter().map(compile_specialization).collect()
    };
    // The results are collected before any is checked, so that the error is always the first one in the text.
    let results: Vec<Result<Vec<_>>> = match &constant_launches(module_index)[..] {
        // Starting the thread pool takes as long as compiling one kernel.
        [only] => vec![compile_kernel((0, only))],
        all => all.par_iter().enumerate().map(compile_kernel).collect(),
    };
    let (mut shaders, mut files) = (Vec::new(), FxHashSet::default());
    for result in results {
        shaders.extend(result?.into_iter().map(|shader| {
            let file = format!("{}.{}", choose_file_stem(&shader.name, &mut files), options.language.extension());
            CompiledShader { file, ..shader }
        }));
    }
    if shaders.is_empty() {
        Err(Error::new(format!("{} has no kernel", module_index.module.source.name)))
    } else {
        Ok(Compiled { version: 1, shaders })
    }
}

/// Compiles a shader that keeps every check that `key` alone does not prove redundant.
pub(crate) fn compile_for_any_launch(kernel: &Kernel, key: &SpecializationKey, target: &Target) -> Result<Shader> {
    // The few indices that may exceed 32 bits are emulated, so that they alone do not make the shader need i64.
    let target = &Target { i64: target.i64 && (kernel.has_wide_types || kernel.declares_wide_index), ..target.clone() };
    let specialized = Specialized::new(kernel, key.clone(), target)?;
    specialized.legalize(&specialized.facts(None, &[]), target)
}

/// The specializations for a kernel's launches in the text. If it has none, the one that its attributes declare.
pub(crate) fn list_specializations(
    kernel: &Kernel,
    launches: &[LaunchConfig<Option<i64>>],
    options: &CompileOptions,
) -> Result<(Bindings, IndexSet<SpecializationKey>)> {
    let subgroup_size = kernel.resolve_subgroup_size(options.subgroup_size.lanes(Some(&options.target))?);
    let bindings = Bindings::new(kernel, &options.target, |input| input as u64);
    let declared_cluster = kernel.declared_cluster.unwrap_or([1; 3]).map(|size| Some(size.into()));
    let unlaunched = [LaunchConfig { cluster: declared_cluster, ..Default::default() }];
    let mut keys = IndexSet::new();
    for sizes in if launches.is_empty() { &unlaunched } else { launches } {
        let launched = sizes.block[0].zip(sizes.block[1]).zip(sizes.block[2]).map(|((x, y), z)| [x, y, z]);
        let block = options
            .block
            .map(|block| block.map(i64::from))
            .or(launched)
            .or(kernel.declared_block.map(|block| block.map(i64::from)));
        let block = block.filter(|block| !block.contains(&0)).ok_or_else(|| {
            kernel.span.error("the kernel's block size is not known; give it with --block, or as known_block_size")
        })?;
        if sizes.dynamic_shared_bytes.is_none() && kernel.inputs.contains(&Input::DynamicShared) {
            let message = "the kernel uses dynamic shared memory, so it needs a launch with a constant size for that";
            return Err(ErrorKind::Unsupported.error(message).at(kernel.span));
        }
        if sizes.cluster.contains(&None) {
            let message = "the kernel is launched in clusters whose size is not a constant";
            return Err(ErrorKind::Unsupported.error(message).at(kernel.span));
        }
        let launch_config = LaunchConfig { block, ..sizes.fill_unknown_sizes() }
            .validate(kernel.body.index_bits, subgroup_size)
            .map_err(|error| error.at(kernel.span))?;
        let mut key = SpecializationKey::new(kernel, &launch_config, &options.target, &bindings, None);
        assume_unpadded_bindings(&mut key, kernel, &bindings);
        keys.insert(key);
    }
    Ok((bindings, keys))
}

/// Unlike lanemap's runtime, an external launcher may bind each memref at its exact size, and pack them without gaps.
fn assume_unpadded_bindings(key: &mut SpecializationKey, kernel: &Kernel, bindings: &Bindings) {
    let get_argument = |input: usize| kernel.inputs[input].argument().expect("a buffer belongs to an argument");
    for &(input, binding) in &bindings.inputs {
        if !kernel.get_static_bytes(get_argument(input)).is_some_and(|bytes| bytes.is_multiple_of(16)) {
            key.unpadded_bindings.push(binding);
        }
    }
    let scalar_sizes = bindings.packed().map(|(input, _)| kernel.get_scalar_bytes(get_argument(input)));
    let packed_alignment = scalar_sizes.min().unwrap_or(1);
    for (input, _) in bindings.packed() {
        key.assume_aligned(input + Field::BASE_AFTER_BUFFER, packed_alignment);
    }
}

/// Returns a name of letters, digits and underscores that is not in `used_stems`, ignoring case, and adds it.
fn choose_file_stem(name: &str, used_stems: &mut FxHashSet<String>) -> String {
    let safe: String = name.chars().take(100).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    let numbered = (used_stems.len() + 1..).map(|number| format!("{safe}_{number}"));
    // Windows reserves these names for devices, with any extension.
    let letters = safe.trim_end_matches(|c: char| c.is_ascii_digit()).to_lowercase();
    let is_reserved = ["aux", "com", "con", "lpt", "nul", "prn"].contains(&&*letters);
    std::iter::once(safe.clone())
        .filter(|_| !is_reserved)
        .chain(numbered)
        .find(|stem| used_stems.insert(stem.to_lowercase()))
        .expect("some number is free")
}
