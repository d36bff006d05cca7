//! Validates a launch, and passes it to the backend.

use std::sync::Arc;

use super::Engine;
use super::kernel::{KernelVariant, LoadedKernel};
use super::shader::BindingRanges;
use crate::abi::{KernelArgument, LaunchArguments, LaunchConfig, MemRefArgument, Memory};
use crate::aot::binary::StoredShader;
use crate::diagnostic::limits::UNTAKEN_PRINTED_BYTES;
use crate::diagnostic::{ErrorKind, Result, ensure};
use crate::interp::Checker;
use crate::ir::views::GlobalOp;
use crate::ir::{OpKind, row_major};

/// A validated launch.
pub struct KernelLaunch<'a> {
    pub kernel: &'a LoadedKernel,
    /// The precompiled shader to run, if the kernel comes from a binary and has no body.
    pub stored_shader: Option<&'a Arc<StoredShader>>,
    pub config: LaunchConfig,
    /// Byte offsets in these are relative to `binding_ranges`.
    pub arguments: &'a mut LaunchArguments,
    pub binding_ranges: BindingRanges,
}

/// The state of an [`Engine`] that a launch may change.
pub struct LaunchContext<'a> {
    pub memory: &'a mut Memory,
    pub printed: &'a mut Vec<u8>,
    pub checker: Option<&'a mut Checker>,
}

impl Engine {
    /// `arguments` has one entry for each parameter, and is used as scratch space.
    /// [`collect_output`](Self::collect_output) must be called next.
    pub fn launch(
        &mut self,
        kernel: &LoadedKernel,
        sizes: &LaunchConfig<i64>,
        arguments: &mut LaunchArguments,
    ) -> Result<()> {
        self.validate_and_launch(kernel, sizes, arguments).map_err(|error| error.within(&kernel.source))
    }

    fn validate_and_launch(
        &mut self,
        kernel: &LoadedKernel,
        sizes: &LaunchConfig<i64>,
        arguments: &mut LaunchArguments,
    ) -> Result<()> {
        let config =
            sizes.validate(kernel.core.body.index_bits, kernel.core.resolve_subgroup_size(self.subgroup_size))?;
        self.append_globals(kernel, arguments)?;
        let stored_shader = match kernel.select_variant(&*self.backend, &config, arguments)? {
            KernelVariant::Body => None,
            KernelVariant::Shader(shader) => Some(shader),
            KernelVariant::Portable(portable_kernel) => {
                arguments.truncate(kernel.parameters().len());
                return self.launch(portable_kernel, sizes, arguments);
            }
        };
        let binding_ranges = match self.backend.target() {
            Some(target) => BindingRanges::new(kernel, arguments, target.buffer_bytes)?,
            None => BindingRanges::default(),
        };
        if kernel.core.body.index_bits == 32 {
            check_32_bit_indices(kernel, arguments)?;
        }
        for &argument_index in &kernel.buffer_arguments {
            self.memory.get(arguments.get_memref(argument_index).buffer)?.check_valid()?;
        }
        if config.is_empty() {
            return Ok(());
        }
        if kernel.has_matrices {
            self.backend.prepare_matrices();
        }
        let mut launch = KernelLaunch { kernel, stored_shader, config, arguments, binding_ranges };
        check_untaken_output(&launch, self.printed.len())?;
        let (backend, context) = self.split();
        backend.launch(&mut launch, context)
    }

    fn append_globals(&mut self, kernel: &LoadedKernel, arguments: &mut LaunchArguments) -> Result<()> {
        for (symbol, global) in &kernel.core.globals {
            let id = self.get_global(&kernel.source, *symbol, global, &kernel.core.layout)?;
            let shape = GlobalOp::new(global).ty().shape();
            let [sizes, strides] =
                [shape, &row_major(shape)].map(|values| values.iter().map(|&value| value as u64).collect());
            let memref = MemRefArgument::new(id, self.memory.get(id)?.length, sizes, strides);
            arguments.push(KernelArgument::MemRef(memref));
        }
        Ok(())
    }
}

/// For a kernel whose data layout gives `index` 32 bits.
fn check_32_bit_indices(kernel: &LoadedKernel, arguments: &LaunchArguments) -> Result<()> {
    let input_values = arguments.to_input_values();
    let mut indices = kernel.narrow_inputs.iter().map(|&input_index| input_values[input_index] as i64);
    if let Some(index) = indices.find(|&index| i32::try_from(index).is_err()) {
        return Err(ErrorKind::Limit
            .error(format!("{index} does not fit in an index, which the data layout makes 32 bits wide")));
    }
    for &argument_index in &kernel.buffer_arguments {
        let scalar_bytes = kernel.core.arguments[argument_index].element().scalar_type().bytes().unwrap_or(1);
        let scalar_count = arguments.get_memref(argument_index).end_byte / scalar_bytes;
        ensure!(
            scalar_count <= i32::MAX as u64,
            Limit: "a buffer has {scalar_count} elements, which does not fit in an index of 32 bits"
        );
    }
    Ok(())
}

/// Rejects a kernel that prints while the output of earlier launches exceeds its limit.
fn check_untaken_output(launch: &KernelLaunch, untaken_bytes: usize) -> Result<()> {
    if untaken_bytes <= UNTAKEN_PRINTED_BYTES {
        return Ok(());
    }
    let core = &launch.kernel.core;
    let mut print_span = launch.stored_shader.filter(|shader| !shader.interface.prints.is_empty()).map(|_| core.span);
    core.body.block.walk(&mut |op| print_span = print_span.or((op.kind == OpKind::Printf).then_some(op.span)));
    let Some(span) = print_span else { return Ok(()) };
    let message = format!(
        "earlier launches have printed {untaken_bytes} bytes, which exceeds the limit of {UNTAKEN_PRINTED_BYTES}; \
         call Device::take_printed before launching another kernel that prints"
    );
    Err(ErrorKind::Limit.error(message).at(span))
}
