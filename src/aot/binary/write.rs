//! Compiles a `gpu.module` to the bytes of a binary.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::container::{self, Header, ShaderHeader};
use super::needs::DeviceRequirements;
use super::options::{BinaryFormat, BinaryOptions};
use super::shader::get_base_alignment;
use crate::abi::LaunchConfig;
use crate::aot::compile::{self, CompileOptions};
use crate::aot::manifest::ManifestEntry;
use crate::codegen::Language;
use crate::diagnostic::Result;
use crate::ir::{Block, Op, OpKind, Symbol};
use crate::passes::{Field, Kernel, ModuleIndex, constant_launches};
use crate::shader::SpecializationKey;
use crate::target::Target;
use crate::text::{self, Form};

/// Creates binaries from the `gpu.module`s of one program.
pub struct BinaryWriter<'a> {
    module_index: &'a ModuleIndex<'a>,
    options: &'a BinaryOptions,
    targets: Vec<Target>,
    launches: Vec<Vec<LaunchConfig<Option<i64>>>>,
}

/// The sections that have been written so far.
#[derive(Default)]
struct Contents {
    shaders: Vec<ShaderHeader>,
    code: Vec<u8>,
}

impl Contents {
    fn add_code(&mut self, code: &[u8]) -> Range<usize> {
        self.code.extend(code);
        self.code.len() - code.len()..self.code.len()
    }
}

fn list_default_targets(format: BinaryFormat) -> Vec<Target> {
    let with_subgroups = |sizes| Target { subgroup_sizes: Some(sizes), ..Target::DESKTOP };
    match format {
        BinaryFormat::Fatbin => {
            let subgroup_targets = [(32, 32), (32, 64), (8, 128)].map(with_subgroups);
            subgroup_targets.into_iter().chain([Target::DESKTOP, Target::WEBGPU]).collect()
        }
        _ => vec![Target::DESKTOP],
    }
}

impl<'a> BinaryWriter<'a> {
    pub fn new(module_index: &'a ModuleIndex<'a>, options: &'a BinaryOptions) -> Result<Self> {
        let root = &module_index.module.root;
        let declared: Result<Vec<_>> = Target::declared(&root.attrs).map(|(_, target)| target).collect();
        let choices = [
            options.targets.clone(),
            declared.map_err(|error| error.at(root.span))?,
            list_default_targets(options.format),
        ];
        // A stored shader has its parameters in a uniform buffer, and uses no experimental features.
        let restrict_target = |target| Target { immediate_bytes: 0, f16_matrix_side: 0, f32_matrix_side: 0, ..target };
        let targets = choices
            .into_iter()
            .find(|targets| !targets.is_empty())
            .into_iter()
            .flatten()
            .map(restrict_target)
            .collect();
        Ok(Self { module_index, options, targets, launches: constant_launches(module_index) })
    }

    pub fn write_binary(&self, module: Symbol) -> Result<Vec<u8>> {
        let (module_index, format, mut contents) = (self.module_index, self.options.format, Contents::default());
        let kernels = module_index
            .kernels
            .iter()
            .enumerate()
            .filter(|(_, kernel)| module_index.symbols.parent(kernel.symbol) == Some(module));
        for (kernel_index, _) in kernels {
            let kernel = Kernel::new(module_index, kernel_index)?;
            let mut targets: Vec<_> = self.targets.iter().collect();
            targets.dedup_by(|target, previous| !kernel.uses_lanes && target.differs_only_in_subgroups(previous));
            for target in targets.into_iter().filter(|_| format != BinaryFormat::Offload) {
                // If a shader of a fatbin cannot be compiled, its IR is the fallback.
                self.add_shaders(&mut contents, &kernel, kernel_index, target)
                    .or_else(|error| if format.is_portable() { Ok(()) } else { Err(error) })?;
            }
        }
        let (root, mut op_locations) = (self.extract_module(module), Vec::new());
        root.walk(&mut |op| op_locations.push(module_index.module.source.locate(op.span)));
        let faults = contents.shaders.iter().flat_map(|shader| &shader.manifest.faults).map(|fault| fault.line);
        let quoted_lines: FxHashSet<usize> = op_locations.iter().map(|&(line, _)| line).chain(faults).collect();
        let excerpt = module_index
            .module
            .source
            .text
            .lines()
            .zip(1..)
            .map(|(text, line)| if quoted_lines.contains(&line) { text } else { "" });
        let header = Header {
            file: module_index.module.source.name.clone(),
            excerpt: excerpt.collect::<Vec<_>>().join("\n").trim_end().into(),
            callers: module_index.module.source.callers.clone(),
            module: contents.add_code(text::print_with_root(module_index.module, &root, Form::Generic).as_bytes()),
            op_locations,
            portable: format.is_portable(),
            shaders: contents.shaders,
        };
        Ok(container::pack(&header, &contents.code))
    }

    fn add_shaders(
        &self,
        contents: &mut Contents,
        kernel: &Kernel,
        kernel_index: usize,
        target: &Target,
    ) -> Result<()> {
        let BinaryOptions { format, block, subgroup_size, .. } = *self.options;
        let language = if format == BinaryFormat::Bin { Language::Spirv } else { Language::Wgsl };
        let options = CompileOptions { language, target: target.clone(), block, subgroup_size };
        let (bindings, keys) = compile::list_specializations(kernel, &self.launches[kernel_index], &options)?;
        for key in keys {
            // The shader must support any grid, and any slice of a buffer.
            let mut key = SpecializationKey { is_tiled: true, ..key };
            for input in kernel.list_buffer_inputs() {
                key.assume_aligned(input + Field::BASE_AFTER_BUFFER, get_base_alignment(kernel, input));
            }
            let shader = compile::compile_for_any_launch(kernel, &key, target)?;
            let code = language.store(&shader).map_err(|error| error.at(kernel.span))?;
            // A shader that cannot be loaded must fail now, and not at a later launch.
            let module = language.read(&code).map_err(|error| error.at(kernel.span))?;
            let manifest =
                ManifestEntry::new(kernel, &bindings, &key, &shader, target, &self.module_index.module.source);
            let is_same = |other: &ShaderHeader| {
                other.kernel == kernel.name && other.manifest == manifest && contents.code[other.code.clone()] == code
            };
            if !contents.shaders.iter().any(is_same) {
                let (language, code) = (language.extension().into(), contents.add_code(&code));
                let needs = DeviceRequirements::of(&shader, &module, target);
                contents.shaders.push(ShaderHeader { kernel: kernel.name.clone(), language, code, needs, manifest });
            }
        }
        Ok(())
    }

    /// Returns `module` inside copies of its enclosing modules, which keep only their DLTI attributes.
    fn extract_module(&self, module: Symbol) -> Op {
        let symbols = &self.module_index.symbols;
        let mut gpu_module = symbols.op(module).clone();
        if !self.options.format.is_portable() {
            strip_bodies(&mut gpu_module);
        }
        symbols.ancestry(module).skip(1).map(|outer| symbols.op(outer)).fold(gpu_module, |inner, outer| Op {
            attrs: outer.attrs.filtered(|name, _| name.starts_with("dlti.")),
            ..Op::with_block(OpKind::Module, outer.span, Block { args: Vec::new(), ops: vec![inner] })
        })
    }
}

/// Removes everything but the globals and the kernels' signatures.
fn strip_bodies(module: &mut Op) {
    let ops = &mut module.regions[0].blocks[0].ops;
    ops.retain(|op| op.is_kernel() || op.kind == OpKind::Global);
    for kernel in ops.iter_mut().filter(|op| op.is_kernel()) {
        let body = Block { args: kernel.block(0).args.clone(), ops: vec![Op::new(OpKind::Unreachable, kernel.span)] };
        kernel.regions = [body.into()].into();
    }
}
