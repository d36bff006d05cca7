//! Finds a module's kernels: its `gpu.func`s that are marked as such, the bodies of its `gpu.launch`es,
//! and the mapped loops in its host code.

use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::diagnostic::{Result, Span};
use crate::ir::views::{CallOp, FunctionOp, LaunchOp};
use crate::ir::{Layout, Module, Op, OpKind, Symbol, Symbols, Type, Value, attr};
use crate::mapping::Mapping;

/// The definition of a kernel in its module.
pub struct KernelSource<'m> {
    pub name: String,
    /// A `gpu.func`, a `gpu.launch` or a mapped loop.
    pub op: &'m Op,
    /// The function that is, or contains, the kernel.
    pub symbol: Symbol,
    /// A function's parameters, or the values that a launch captures from the host.
    pub arguments: Vec<Value>,
    /// For each argument of a launch that is a memref and the only result of an op, the span of that op.
    pub definitions: Vec<Option<Span>>,
    /// The host's constants that a launch uses. They are copied into it, so that they fold.
    pub constants: Vec<&'m Op>,
}

impl KernelSource<'_> {
    /// Whether the program specifies the launch sizes. It does not for a mapped loop in host code.
    pub fn is_launch(&self) -> bool {
        matches!(self.op.kind, OpKind::Launch | OpKind::GpuFunc)
    }
}

/// A kernel in a `gpu.binary`, with the types that its launches pass.
#[derive(PartialEq, Eq, Hash)]
pub struct BinaryKernel<'m> {
    pub binary: Symbol,
    pub name: &'m str,
    pub arguments: Vec<Type>,
}

/// A module with its symbol table and its list of kernels.
pub struct ModuleIndex<'m> {
    pub module: &'m Module,
    pub symbols: Symbols<'m>,
    pub kernels: Vec<KernelSource<'m>>,
    /// Their kernel indices follow those of `kernels`.
    binary_kernels: IndexSet<BinaryKernel<'m>>,
    device_functions: FxHashSet<Symbol>,
    /// Maps the address of an op to its kernel index.
    kernel_indices: FxHashMap<usize, usize>,
}

/// Collects the launches and mapped loops that are not nested in another.
fn collect_outermost_kernels<'m>(op: &'m Op, found: &mut Vec<&'m Op>) {
    if op.kind == OpKind::Launch || Mapping::is_mapped(op) {
        return found.push(op);
    }
    op.blocks().flat_map(|block| &block.ops).for_each(|inner| collect_outermost_kernels(inner, found));
}

/// The host values that a launch or mapped loop uses, including a loop's bounds.
fn list_captures(op: &Op) -> Vec<Value> {
    let bounds = if op.kind == OpKind::Launch { &[] } else { &op.operands[..op.operands.len() - op.results.len()] };
    bounds.iter().copied().chain(op.find_captured_values()).collect::<IndexSet<_>>().into_iter().collect()
}

/// The functions that are in a `gpu.module` or that a kernel calls. Their mapped loops are not launches.
fn find_device_functions(symbols: &Symbols) -> FxHashSet<Symbol> {
    let (mut found, mut pending) = (FxHashSet::default(), Vec::new());
    for (symbol, op) in symbols.all().filter(|(_, op)| matches!(op.kind, OpKind::Func | OpKind::GpuFunc)) {
        let mut kernels = Vec::new();
        collect_outermost_kernels(op, &mut kernels);
        pending.extend(kernels.into_iter().map(|kernel| (symbol, kernel)));
        found.extend(
            symbols.parent(symbol).filter(|&parent| symbols.op(parent).kind == OpKind::GpuModule).map(|_| symbol),
        );
    }
    while let Some((user, op)) = pending.pop() {
        op.walk(&mut |op| {
            pending.extend(
                CallOp::try_new(op)
                    .and_then(|call| symbols.resolve(user, call.callee()))
                    .filter(|&callee| found.insert(callee))
                    .map(|callee| (callee, symbols.op(callee))),
            )
        });
    }
    found
}

impl<'m> ModuleIndex<'m> {
    pub fn new(module: &'m Module) -> Self {
        let symbols = Symbols::new(&module.root).expect("the module was verified");
        let (mut kernels, device_functions) = (Vec::new(), find_device_functions(&symbols));
        for (symbol, function) in symbols.all().filter(|(_, op)| matches!(op.kind, OpKind::Func | OpKind::GpuFunc)) {
            let name = function.get(attr::SYM_NAME).unwrap_or_default();
            if function.is_kernel() {
                let arguments =
                    FunctionOp::new(function).entry_block().args[..function.function_type().inputs.len()].to_vec();
                kernels.push(KernelSource {
                    name: name.into(),
                    op: function,
                    symbol,
                    arguments,
                    definitions: Vec::new(),
                    constants: Vec::new(),
                });
            }
            let (mut constants, mut launches) = (FxHashMap::default(), Vec::new());
            let mut definitions = FxHashMap::default();
            function.walk(&mut |op| match op.kind {
                OpKind::Constant | OpKind::IndexConstant | OpKind::IndexBool | OpKind::FuncConstant => {
                    _ = constants.insert(op.result(), op)
                }
                _ if op.results.len() == 1 && module.values[op.result()].as_memref().is_some() => {
                    _ = definitions.insert(op.result(), op.span)
                }
                _ => {}
            });
            if !device_functions.contains(&symbol) {
                collect_outermost_kernels(function, &mut launches);
            }
            for op in launches {
                let (captured_constants, arguments): (Vec<_>, Vec<_>) =
                    list_captures(op).into_iter().partition(|value| constants.contains_key(value));
                let name = op
                    .get(attr::LAUNCH_FUNCTION)
                    .and_then(<[_]>::first)
                    .cloned()
                    .unwrap_or_else(|| format!("{name}_kernel"));
                kernels.push(KernelSource {
                    name,
                    op,
                    symbol,
                    definitions: arguments.iter().map(|value| definitions.get(value).copied()).collect(),
                    arguments,
                    constants: captured_constants.iter().map(|value| constants[value]).collect(),
                });
            }
        }
        let mut kernel_indices: FxHashMap<_, _> =
            kernels.iter().enumerate().map(|(index, kernel)| (std::ptr::from_ref(kernel.op).addr(), index)).collect();
        let mut binary_kernels = IndexSet::new();
        for (user, function) in symbols.all().filter(|(_, op)| op.kind == OpKind::Func) {
            function.walk(&mut |op| {
                if let Some((binary, name)) = symbols.binary_kernel(user, op) {
                    let kernel =
                        BinaryKernel { binary, name, arguments: module.values.types(LaunchOp::new(op).args()) };
                    kernel_indices
                        .insert(std::ptr::from_ref(op).addr(), kernels.len() + binary_kernels.insert_full(kernel).0);
                }
            });
        }
        Self { module, symbols, kernels, binary_kernels, kernel_indices, device_functions }
    }

    /// The kernel with `kernel_index`, if it is in a binary.
    pub fn binary_kernel(&self, kernel_index: usize) -> Option<&BinaryKernel<'m>> {
        self.binary_kernels.get_index(kernel_index.checked_sub(self.kernels.len())?)
    }

    /// The index of the kernel that `op` defines or, for a launch of a binary, refers to.
    pub fn position(&self, op: &Op) -> Option<usize> {
        self.kernel_indices.get(&std::ptr::from_ref(op).addr()).copied()
    }

    /// The functions that no kernel calls.
    pub fn host_functions(&self) -> impl Iterator<Item = Symbol> {
        self.symbols
            .all()
            .filter(|(symbol, op)| op.kind == OpKind::Func && !self.device_functions.contains(symbol))
            .map(|(symbol, _)| symbol)
    }

    /// The data layout inside a function or module.
    pub fn layout(&self, symbol: Symbol) -> Result<Layout> {
        let scopes: Vec<&Op> = self.symbols.ancestry(symbol).map(|scope| self.symbols.op(scope)).collect();
        let layout = Layout::of(scopes.iter().rev().copied())?;
        let span =
            scopes.iter().find(|scope| scope.has(attr::DATA_LAYOUT)).map_or(self.module.root.span, |scope| scope.span);
        layout.check_usable().map(|()| layout).map_err(|error| error.at(span))
    }

    /// The layout of elements in buffers. The host and its kernels share buffers, so it is that of the root module.
    pub fn memory_layout(&self) -> Result<Layout> {
        self.layout(Symbols::ROOT)
    }

    /// The least deeply nested function called `name`.
    pub fn function(&self, name: &str) -> Option<Symbol> {
        let candidates =
            self.symbols.all().filter(|(_, op)| op.kind == OpKind::Func && op.get(attr::SYM_NAME) == Some(name));
        candidates.map(|(symbol, _)| symbol).min_by_key(|&symbol| self.symbols.ancestry(symbol).count())
    }
}
