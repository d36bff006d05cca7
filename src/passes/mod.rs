//! The pass manager, the rewriter, and the passes that do not depend on a target.
//!
//! [`pipeline`] lowers a function to core IR, which the interpreter runs. [`crate::shader`] continues to legal IR.

pub mod address;
pub mod apply_facts;
pub mod dce;
pub mod descriptor;
pub mod inputs;
pub mod instrumentation;
pub mod kernel;
mod launches;
pub mod manager;
pub mod matrices;
mod module_index;
pub mod partition;
pub mod pipeline;
pub mod rewriter;
pub mod source;
pub mod threads;
pub mod to_core;

pub use descriptor::Field;
pub use inputs::Input;
pub use kernel::{DEFAULT_SUBGROUP_SIZE, Kernel};
pub use launches::{LaunchSite, constant_launches};
pub use module_index::{BinaryKernel, ModuleIndex};
pub use to_core::arithmetic::identity;
pub use to_core::distribute::Levels;
pub use to_core::lower_memrefs::{OUT_OF_BOUNDS, PRINT_IDS, part_count};

use crate::diagnostic::{ErrorKind, Result};
use crate::ir::stage::CoreBody;
use crate::ir::table::advice;
use crate::ir::{Body, Module, Op, OpKind, Symbol, Type, attr};
use crate::mapping::Mapping;
use to_core::inline;

const HOST_INDEX_BITS: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Host,
    Device,
}

/// Checks the IR, and what MLIR's verifier checks of each mapping. Its other errors are reported when its loop is compiled.
pub fn verify(module: &Module) -> Result<()> {
    crate::ir::verify::verify(module)
        .and_then(|()| module.root.try_walk(&|op| Mapping::verify(op).map_err(|error| error.at(op.span))))
        .map_err(|error| error.or_kind(ErrorKind::Verify))
}

/// Lowers a host function to core IR.
pub fn lower_host_function(module_index: &ModuleIndex, symbol: Symbol) -> Result<CoreBody> {
    let name = module_index.symbols.op(symbol).get(attr::SYM_NAME).unwrap_or_default();
    let body = pipeline::INLINE.run(name, || inline::host_function(module_index, symbol))?;
    pipeline::PIPELINE.run(body, &mut pipeline::Context::new(name, Side::Host, false, module_index.memory_layout()?))
}

/// Returns a kernel in source IR, which still contains its mapped loops, and the levels of those loops.
pub fn inline_kernel(module_index: &ModuleIndex, kernel_index: usize) -> Result<(Body, Levels)> {
    let source = &module_index.kernels[kernel_index];
    let (mut body, _) = inline::kernel(module_index, source, HOST_INDEX_BITS)?;
    let levels = Levels::new(&mut body, source.is_launch())?;
    Ok((body, levels))
}

/// Returns an error message for the first of `types` that lanemap parses and prints but cannot compute with.
fn find_unsupported_type<'t>(types: impl IntoIterator<Item = &'t Type>) -> Option<String> {
    let is_supported = |ty: &Type| match ty.as_memref().map_or(ty, |memref| &memref.element) {
        Type::Opaque(_) | Type::MemRef(_) | Type::Tensor(_) => false,
        element => element.scalar_type().bits().is_none_or(|bits| (1..=64).contains(&bits)),
    };
    let ty = types.into_iter().find(|ty| !is_supported(ty))?;
    Some(format!("lanemap cannot compute with values of type {ty}{}", advice::on_types([ty])))
}

fn describe_unsupported_op(op: &Op) -> String {
    let advice = if op.kind == OpKind::Unknown { advice::on_op(op.name()) } else { String::new() };
    format!("lanemap cannot run {}{advice}", op.name())
}
