//! Kernels that are ready to launch, from a program or from a binary.

use std::sync::{Arc, OnceLock};

use super::Backend;
use crate::abi::{KernelArgument, LaunchArguments, LaunchConfig, MemRefArgument};
use crate::aot::binary::{ParsedBinary, StoredShader};
use crate::codegen::find_result_list;
use crate::diagnostic::{Error, ErrorKind, Result, Source};
use crate::interp::Code;
use crate::ir::{Module, Type, attr};
use crate::passes::{Field, Input, Kernel, ModuleIndex, part_count};

/// A kernel in core IR, with what is computed once for all of its launches.
pub struct LoadedKernel {
    pub core: Arc<Kernel>,
    /// For a kernel from a binary, this is not the source of the program that launches it.
    pub source: Arc<Source>,
    /// The indices of the memref arguments whose buffers the kernel uses.
    pub(super) buffer_arguments: Vec<usize>,
    /// The indices of the inputs that must fit in an `index` of 32 bits.
    pub(super) narrow_inputs: Vec<usize>,
    pub(super) has_matrices: bool,
    /// For each parameter, the number of scalars that represent it in core IR.
    parameter_word_counts: Vec<usize>,
    binary: Option<Box<BinaryContents>>,
    /// The interpreter's code, without and with checks, for each subgroup size.
    interpreter_code: [[OnceLock<Result<Code>>; 5]; 2],
}

/// What a binary contains for one kernel.
#[derive(Default)]
struct BinaryContents {
    /// In order of preference. Empty if the kernel was compiled from the binary's IR.
    shaders: Vec<Arc<StoredShader>>,
    /// The module that has the kernel's body, and the kernel's index in it.
    portable_ir: Option<(Arc<Module>, usize)>,
    /// Compiled from `portable_ir` when a launch first matches no shader.
    portable_kernel: OnceLock<Result<LoadedKernel>>,
}

/// The form of a kernel that a launch runs.
pub enum KernelVariant<'a> {
    Body,
    Shader(&'a Arc<StoredShader>),
    Portable(&'a LoadedKernel),
}

impl LoadedKernel {
    pub fn new(core: Kernel, source: &Arc<Source>) -> Self {
        // A size that the kernel never reads still bounds the offsets that it computes.
        let is_size = |index: usize| matches!(core.inputs[index], Input::Field { field: Field::Size(_), .. });
        let is_narrow = |&index: &usize| {
            core.body.index_bits == 32 && core.is_index_argument(index) && (core.is_used[index] || is_size(index))
        };
        let parameter_count = core.arguments.len() - core.globals.len();
        Self {
            source: source.clone(),
            buffer_arguments: core.list_buffer_inputs().filter_map(|index| core.inputs[index].argument()).collect(),
            narrow_inputs: (0..core.inputs.len()).filter(is_narrow).collect(),
            has_matrices: core.uses_lanes && crate::passes::matrices::has_matrices(&core.body),
            parameter_word_counts: core.arguments[..parameter_count].iter().map(part_count).collect(),
            binary: None,
            interpreter_code: Default::default(),
            core: Arc::new(core),
        }
    }

    pub fn from_binary(binary: &ParsedBinary, name: &str) -> Result<Self> {
        let (module, module_index) = (&binary.module, ModuleIndex::new(&binary.module));
        let kernel_index = (module_index.kernels.iter())
            .position(|kernel| kernel.name == name && kernel.op.is_kernel())
            .ok_or_else(|| Error::new(format!("the binary has no kernel @{name}")))?;
        let precompiled = binary.load_precompiled(&module_index, kernel_index);
        let Some(precompiled) = precompiled.map_err(|error| error.within(&module.source))? else {
            return Self::from_portable_ir(module, kernel_index);
        };
        let contents = BinaryContents {
            shaders: precompiled.shaders,
            portable_ir: binary.is_portable.then(|| (module.clone(), kernel_index)),
            portable_kernel: OnceLock::new(),
        };
        Ok(Self { binary: Some(Box::new(contents)), ..Self::new(precompiled.signature, &module.source) })
    }

    fn from_portable_ir(module: &Arc<Module>, kernel_index: usize) -> Result<Self> {
        let core =
            Kernel::new(&ModuleIndex::new(module), kernel_index).map_err(|error| error.within(&module.source))?;
        Ok(Self { binary: Some(Box::default()), ..Self::new(core, &module.source) })
    }

    /// The types of the arguments that the caller of a launch passes.
    pub fn parameters(&self) -> &[Type] {
        &self.core.arguments[..self.parameter_word_counts.len()]
    }

    /// Appends the arguments that host code passes as the scalars `words`.
    pub fn decode_arguments(&self, mut words: &[u64], arguments: &mut LaunchArguments) {
        for (ty, &word_count) in self.parameters().iter().zip(&self.parameter_word_counts) {
            arguments.push(match (ty, words.split_off(..word_count).expect("the launch has been verified")) {
                (Type::MemRef(_), fields) => KernelArgument::MemRef(MemRefArgument::from_words(fields)),
                (_, &[bits]) => KernelArgument::Scalar(bits),
                (_, elements) => KernelArgument::Vector(elements.into()),
            });
        }
    }

    pub(super) fn get_interpreter_code(&self, subgroup_size: u32, is_checked: bool) -> Result<&Code> {
        let compile = || self.core.lower_matrices(subgroup_size).map(|body| Code::new(&body, true, is_checked));
        let entry = &self.interpreter_code[usize::from(is_checked)][(subgroup_size / 4).ilog2() as usize];
        entry.get_or_init(compile).as_ref().map_err(Clone::clone)
    }

    pub(crate) fn is_from_binary(&self) -> bool {
        self.binary.is_some()
    }

    /// Prefers the first stored shader that is compatible with the backend and the launch.
    pub(super) fn select_variant(
        &self,
        backend: &dyn Backend,
        config: &LaunchConfig,
        arguments: &LaunchArguments,
    ) -> Result<KernelVariant<'_>> {
        let Some(binary) = self.binary.as_ref().filter(|binary| !binary.shaders.is_empty()) else {
            return Ok(KernelVariant::Body);
        };
        let mut incompatibility = None;
        if let Some(target) = backend.target().filter(|_| backend.can_load_shaders()) {
            let input_values = arguments.to_input_values();
            for shader in &binary.shaders {
                match shader.check(&self.core, target, config, &input_values) {
                    Ok(()) => return Ok(KernelVariant::Shader(shader)),
                    Err(error) => incompatibility = Some(error),
                }
            }
        }
        let Some((module, kernel_index)) = &binary.portable_ir else {
            let reason = incompatibility
                .as_ref()
                .map_or("the interpreter runs only offload and fatbin binaries", Error::message);
            let message = format!("the binary's shader for @{} cannot run: {reason}", self.core.name);
            return Err(ErrorKind::Unsupported.error(message));
        };
        let portable_kernel = binary.portable_kernel.get_or_init(|| Self::from_portable_ir(module, *kernel_index));
        portable_kernel.as_ref().map(KernelVariant::Portable).map_err(Clone::clone)
    }

    /// Names an argument for an error message, such as `argument 1 (%x) of @saxpy`.
    pub fn describe_argument(&self, argument_index: usize) -> String {
        let Self { core, source, .. } = self;
        if let Some(global_index) = argument_index.checked_sub(self.parameters().len()) {
            return format!("the global @{}", core.globals[global_index].1.get(attr::SYM_NAME).unwrap_or_default());
        }
        let name = if core.definitions.is_empty() {
            source.declared_value(core.span, argument_index)
        } else {
            let definition = core.definitions.get(argument_index).copied().flatten();
            definition.and_then(|span| find_result_list(&source.text, span)?.rsplit('%').next())
        };
        let name = name.map_or(String::new(), |name| format!(" (%{name})"));
        format!("argument {argument_index}{name} of @{}", core.name)
    }
}
