//! Compiles everything that an entry function can reach, so that unsupported code is rejected before any runs.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::builtins::Builtin;
use crate::aot::binary::ParsedBinary;
use crate::api::Device;
use crate::backend::LoadedKernel;
use crate::diagnostic::limits::WORKGROUP_BYTES;
use crate::diagnostic::{Error, Result, commas, ensure};
use crate::interp::Code;
use crate::ir::views::FunctionOp;
use crate::ir::{Layout, Op, OpKind, Symbol, Type, attr};
use crate::passes::{self, BinaryKernel, LaunchSite, ModuleIndex};
use crate::target::Target;

pub enum Function {
    Defined(Code),
    Builtin(Builtin),
}

pub struct LinkedProgram {
    pub entry: Symbol,
    /// For each result of the entry function, its number of words and the function that prints them.
    pub result_printers: Vec<(usize, Builtin)>,
    pub functions: FxHashMap<Symbol, Function>,
    /// By kernel index.
    pub kernels: FxHashMap<usize, LoadedKernel>,
    /// Each binary is parsed once, so that its kernels share its globals.
    binaries: FxHashMap<Symbol, ParsedBinary>,
}

/// With `is_checked`, the host code reports its accesses to a checker.
pub fn link(device: &Device, module_index: &ModuleIndex, entry_name: &str, is_checked: bool) -> Result<LinkedProgram> {
    let entry = module_index
        .function(entry_name)
        .ok_or_else(|| Error::new(format!("{} has no function @{entry_name}", module_index.module.source.name)))?;
    let function = FunctionOp::new(module_index.symbols.op(entry));
    if !function.signature().inputs.is_empty() || function.body().blocks.is_empty() {
        return Err(function.span.error("the entry function needs a body, and can take no arguments"));
    }
    let mut program = LinkedProgram {
        entry,
        result_printers: Vec::new(),
        functions: FxHashMap::default(),
        kernels: FxHashMap::default(),
        binaries: FxHashMap::default(),
    };
    program.link_functions(module_index, device.target(), is_checked)?;
    let layout = module_index.memory_layout()?;
    for ty in function.signature().results.iter().map(Type::without_complex) {
        let printer = Builtin::new_result_printer(&ty, &layout).map_err(|error| error.at(function.span))?;
        program.result_printers.push((passes::part_count(&ty), printer));
    }
    Ok(program)
}

/// The references to functions in `op` that are outside any launch: each referring op and the symbol's path.
fn find_function_references<'m>(module_index: &ModuleIndex, op: &'m Op) -> Vec<(&'m Op, &'m [String])> {
    match op.kind {
        OpKind::Call => vec![(op, op.require(attr::CALLEE))],
        OpKind::FuncConstant => vec![(op, op.require(attr::FUNCTION_REFERENCE))],
        _ if module_index.position(op).is_some() => Vec::new(),
        _ => {
            let nested_ops = op.blocks().flat_map(|block| &block.ops);
            nested_ops.flat_map(|nested_op| find_function_references(module_index, nested_op)).collect()
        }
    }
}

impl LinkedProgram {
    fn link_functions(&mut self, module_index: &ModuleIndex, target: Option<&Target>, is_checked: bool) -> Result<()> {
        let symbols = &module_index.symbols;
        let mut worklist: Vec<(Symbol, &Op)> = vec![(self.entry, symbols.op(self.entry))];
        while let Some((symbol, user)) = worklist.pop() {
            if self.functions.contains_key(&symbol) {
                continue;
            }
            let function = symbols.op(symbol);
            if FunctionOp::new(function).body().blocks.is_empty() {
                let builtin = Builtin::find(function, &module_index.memory_layout()?);
                self.functions.insert(symbol, Function::Builtin(builtin.map_err(|error| error.at(user.span))?));
                continue;
            }
            let body = passes::lower_host_function(module_index, symbol)?;
            let references = find_function_references(module_index, function).into_iter();
            worklist.extend(references.filter_map(|(op, path)| Some((symbols.resolve(symbol, path)?, op))));
            let mut dispatches = Vec::new();
            body.block.walk(&mut |op| dispatches.extend((op.kind == OpKind::Dispatch).then_some(op)));
            for op in dispatches {
                let site = LaunchSite::of(&body, op);
                self.link_launch_site(module_index, &site, target).map_err(|error| error.at(op.span))?;
            }
            self.functions.insert(symbol, Function::Defined(Code::new(&body, false, is_checked)));
        }
        Ok(())
    }

    /// Loads the kernel, and checks the launch's constant sizes against the device.
    fn link_launch_site(
        &mut self,
        module_index: &ModuleIndex,
        site: &LaunchSite,
        target: Option<&Target>,
    ) -> Result<()> {
        if !self.kernels.contains_key(&site.kernel) {
            let kernel = match module_index.binary_kernel(site.kernel) {
                Some(reference) => self.load_from_binary(module_index, reference)?,
                None => LoadedKernel::new(passes::Kernel::new(module_index, site.kernel)?, &module_index.module.source),
            };
            self.kernels.insert(site.kernel, kernel);
        }
        let LoadedKernel { core, source, .. } = &self.kernels[&site.kernel];
        // The largest subgroup size needs the least workgroup memory.
        let config = site.sizes.fill_unknown_sizes().validate(core.body.index_bits, 64)?;
        let result = match target {
            Some(target) => core.check_workgroup_bytes(&config, target.workgroup_bytes.into()),
            None => core.check_workgroup_bytes(&config, WORKGROUP_BYTES),
        };
        result.map_err(|error| error.within(source))
    }

    /// Also checks the launch against the kernel's signature, which the verifier cannot see.
    fn load_from_binary(&mut self, module_index: &ModuleIndex, reference: &BinaryKernel) -> Result<LoadedKernel> {
        let binary = match self.binaries.entry(reference.binary) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(ParsedBinary::from_op(module_index.symbols.op(reference.binary))?),
        };
        let (kernel, layout) = (LoadedKernel::from_binary(binary, reference.name)?, module_index.memory_layout()?);
        ensure!(
            reference.arguments.iter().map(Type::without_complex).eq(kernel.parameters().iter().cloned()),
            Verify: "the arguments must have types ({}), not ({})",
            commas(kernel.parameters()),
            commas(&reference.arguments)
        );
        for element in kernel.parameters().iter().filter_map(|ty| Some(&ty.as_memref()?.element)) {
            let get_storage = |layout: &Layout| (layout.stride(element), layout.stored_type(element.scalar_type()));
            ensure!(
                get_storage(&layout) == get_storage(&kernel.core.layout),
                Verify: "the binary was compiled with another data layout for {element}"
            );
        }
        Ok(kernel)
    }
}
