//! Finds the kernels that a check did not run.

use crate::aot::binary::ParsedBinary;
use crate::diagnostic::{Error, Span};
use crate::interp::check::{Checker, UnlaunchedKernel};
use crate::ir::OpKind;
use crate::passes::ModuleIndex;

/// A kernel that was not launched.
struct UncheckedKernel {
    name: String,
    span: Span,
    /// How to check the kernel from the command line.
    suggestion: String,
}

/// The kernels of a module that a checker did not observe.
pub struct Coverage<'a> {
    module_index: &'a ModuleIndex<'a>,
    unchecked: Vec<UncheckedKernel>,
}

impl<'a> Coverage<'a> {
    pub fn new(module_index: &'a ModuleIndex<'a>, checker: &Checker) -> Self {
        const FROM_HOST: &str = "pass --entry with a function that launches it";
        let mut unchecked = Vec::new();
        for kernel in module_index.kernels.iter().filter(|kernel| !checker.has_launched(&kernel.name, kernel.op.span)) {
            let suggestion = match kernel.op.kind {
                OpKind::GpuFunc => format!("pass --kernel {} with --grid, --block and --arg", kernel.name),
                _ => FROM_HOST.into(),
            };
            unchecked.push(UncheckedKernel { name: kernel.name.clone(), span: kernel.op.span, suggestion });
        }
        for (_, op) in module_index.symbols.all().filter(|(_, op)| op.kind == OpKind::GpuBinary) {
            // The kernels in another tool's object cannot be enumerated, and a launch of one is rejected.
            let Ok(binary) = ParsedBinary::from_op(op) else { continue };
            let kernels = ModuleIndex::new(&binary.module).kernels;
            let unlaunched = kernels.into_iter().filter(|kernel| !checker.has_launched(&kernel.name, kernel.op.span));
            unchecked.extend(unlaunched.map(|kernel| UncheckedKernel {
                name: kernel.name,
                span: op.span,
                suggestion: FROM_HOST.into(),
            }));
        }
        unchecked.sort_by_key(|kernel| kernel.span.start);
        Self { module_index, unchecked }
    }

    pub fn list_unlaunched_kernels(&self) -> Vec<UnlaunchedKernel> {
        let describe_kernel = |kernel: &UncheckedKernel| {
            let (line, column) = self.module_index.module.source.locate(kernel.span);
            UnlaunchedKernel { name: kernel.name.clone(), line, column }
        };
        self.unchecked.iter().map(describe_kernel).collect()
    }

    /// Returns an error unless the module has a `@main` and that launched every kernel.
    pub fn check_default_entry(&self) -> Option<Error> {
        let module = self.module_index.module;
        let error = match (self.module_index.function("main"), self.unchecked.first()) {
            (Some(_), None) => return None,
            (Some(_), Some(UncheckedKernel { name, span, suggestion })) => span.error(format!(
                "@main did not run kernel @{name}, so it was not checked; {suggestion}, \
                 or pass --entry main to check only what @main runs"
            )),
            (None, Some(UncheckedKernel { name, span, suggestion })) => {
                span.error(format!("the module has no @main, so kernel @{name} was not checked; {suggestion}"))
            }
            (None, None) => {
                let function =
                    self.module_index.host_functions().next().map(|symbol| self.module_index.symbols.op(symbol));
                let span = function.unwrap_or(&module.root).span;
                span.error("the module has no @main, so nothing was checked; pass --entry with the function to run")
            }
        };
        Some(error.within(&module.source))
    }
}
