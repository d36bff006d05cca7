//! Extracts one function from its module, structurizes its control flow, and resolves its symbols to indices.
//!
//! A kernel's calls are inlined, because shader functions cannot take buffers. Host calls remain calls, and launches
//! become dispatches.

use std::cell::{Cell, RefCell};

use indexmap::IndexMap;
use smallvec::smallvec;

use super::structurize::inline_region;
use super::{offload, size_estimate};
use crate::diagnostic::ErrorKind;
use crate::diagnostic::Result;
use crate::diagnostic::limits;
use crate::ir::table::signature::Types;
use crate::ir::verify::check_supported;
use crate::ir::views::{AttrKey, CallIndirectOp, CallOp, FunctionOp, LaunchOp, ParallelLoopOp};
use crate::ir::{Attr, Body, Builder, Op, OpKind, Space, Symbol, Type, Value, ValueRef, ValueRefs, attr};
use crate::mapping::Mapping;
use crate::passes::module_index::{KernelSource, ModuleIndex};
use crate::passes::rewriter::{Pass, Rewriter};
use crate::passes::threads::id;
use crate::passes::{HOST_INDEX_BITS, Side, describe_unsupported_op, find_unsupported_type};

struct Inline<'a> {
    module_index: &'a ModuleIndex<'a>,
    side: Side,
    /// The functions being inlined, outermost first.
    call_stack: RefCell<Vec<Symbol>>,
    /// The globals that a kernel takes as additional parameters.
    globals: RefCell<IndexMap<Symbol, Value>>,
    /// The estimated number of values that the ops visited so far expand to.
    estimated_size: Cell<usize>,
}

pub fn host_function(module_index: &ModuleIndex, symbol: Symbol) -> Result<Body> {
    let (b, pass) = (Builder::new(HOST_INDEX_BITS), Inline::new(module_index, Side::Host, symbol));
    let (r, function) = (Rewriter::new(&b, &module_index.module.values, &pass), module_index.symbols.op(symbol));
    b.span.set(function.span);
    let args = &FunctionOp::new(function).entry_block().args;
    pass.add_to_size_estimate(&b, size_estimate::count_scalars(args, r.old));
    b.finish(&pass.inline_body(&r, function, &r.parameters(args)))
}

/// Returns the kernel's body, and the globals that it takes after its arguments.
pub fn kernel(module_index: &ModuleIndex, kernel: &KernelSource, index_bits: u32) -> Result<(Body, Vec<Symbol>)> {
    let (b, pass) = (Builder::new(index_bits), Inline::new(module_index, Side::Device, kernel.symbol));
    let r = Rewriter::new(&b, &module_index.module.values, &pass);
    b.span.set(kernel.op.span);
    pass.add_to_size_estimate(&b, size_estimate::count_scalars(&kernel.arguments, r.old));
    let mut args = r.parameters(&kernel.arguments);
    r.bind(&kernel.arguments, &args);
    kernel.constants.iter().for_each(|&constant| r.ops(std::slice::from_ref(constant)));
    if kernel.op.kind == OpKind::Launch {
        let kinds = [
            OpKind::BlockId,
            OpKind::ThreadId,
            OpKind::GridDim,
            OpKind::BlockDim,
            OpKind::ClusterId,
            OpKind::ClusterDimBlocks,
        ];
        args = kinds
            .into_iter()
            .take(kernel.op.count_launch_id_args() / 3)
            .flat_map(|kind| [0, 1, 2].map(|dim| id(&b, kind, dim)))
            .collect();
    }
    if kernel.is_launch() {
        pass.inline_body(&r, kernel.op, &args);
    } else {
        offload::emit_kernel_body(
            &r,
            kernel.op,
            &offload::partial_types(r.old, kernel.op).into_iter().map(|ty| b.parameter(ty)).collect::<ValueRefs>(),
        );
    }
    let body = b.finish(&[])?;
    Ok((body, pass.globals.take().into_keys().collect()))
}

/// Whether `op` calls a function that creates or destroys the cuSPARSE environment. Such a call is a no-op.
fn is_sparse_environment_call(op: &Op) -> bool {
    const NAMES: [&str; 4] =
        ["mgpuCreateSparseEnv", "mgpuDestroySparseEnv", "mgpuCreateSparseLtEnv", "mgpuDestroySparseLtEnv"];
    op.name() == "llvm.call"
        && op.results.is_empty()
        && op.get_property(attr::CALLEE).is_some_and(|path| NAMES.contains(&path[0].as_str()))
}

impl<'a> Inline<'a> {
    fn new(module_index: &'a ModuleIndex<'a>, side: Side, function: Symbol) -> Self {
        Self {
            module_index,
            side,
            call_stack: vec![function].into(),
            globals: RefCell::default(),
            estimated_size: Cell::new(0),
        }
    }

    fn add_to_size_estimate(&self, b: &Builder, values: usize) {
        self.estimated_size.set(self.estimated_size.get() + values);
        if self.estimated_size.get() > limits::FUNCTION_VALUES {
            b.refuse_as_too_large();
        }
    }

    /// Inlines the body of a function or launch. Its attributions, which follow `args`, become allocations.
    fn inline_body<'b>(&self, r: &Rewriter<'b>, op: &Op, args: &[ValueRef<'b>]) -> ValueRefs<'b> {
        let mut args = args.to_vec();
        let workgroup_end = args.len() + op.get(attr::WORKGROUP_ATTRIBUTIONS).unwrap_or(0);
        for &buffer in &op.block(0).args[args.len()..] {
            let space = if args.len() < workgroup_end { Space::Workgroup } else { Space::Private };
            let attrs = [attr::SPACE.with(space), attr::OPERAND_SEGMENTS.with(&[0, 0])];
            args.extend(r.b.emit(OpKind::Alloca, &[], &[r.old[buffer].clone()], attrs));
        }
        let results: Vec<Type> = if op.kind == OpKind::Launch {
            Vec::new()
        } else {
            op.function_type().results.iter().flat_map(|ty| self.convert_type(ty)).collect()
        };
        inline_region(r, &op.regions[0], &args, &results)
    }

    fn resolve(&self, op: &Op, key: AttrKey<attr::SymbolPath>) -> Symbol {
        let user = *self.call_stack.borrow().last().expect("the function being inlined");
        self.module_index.symbols.resolve(user, op.require(key)).expect("checked by the verifier")
    }

    fn lower_call<'b>(&self, r: &Rewriter<'b>, op: &Op, callee: ValueRef<'b>, args: &[Value]) -> ValueRefs<'b> {
        let args = r.lookup_all(args);
        if self.side == Side::Host {
            return r.b.emit(OpKind::HostCall, &[&[callee], &args[..]].concat(), &r.part_types(&op.results), []);
        }
        let Some(symbol) = callee.as_constant().map(|symbol| Symbol(symbol as usize)) else {
            return r.refuse(op, "a kernel cannot call a function that is chosen at run time");
        };
        let function = self.module_index.symbols.op(symbol);
        let name = function.get(attr::SYM_NAME).unwrap_or_default();
        if FunctionOp::new(function).body().blocks.is_empty() {
            return r.refuse(op, format!("a kernel cannot call @{name}, which has no body"));
        }
        if self.call_stack.borrow().contains(&symbol) {
            return r.refuse(op, format!("@{name} calls itself, and a GPU cannot run recursion"));
        }
        self.call_stack.borrow_mut().push(symbol);
        let results = r.b.nested(|| self.inline_body(r, function, &args));
        self.call_stack.borrow_mut().pop();
        results
    }

    fn lower_launch<'b>(&self, r: &Rewriter<'b>, op: &Op) -> ValueRefs<'b> {
        let (launch, module_index) = (LaunchOp::new(op), self.module_index);
        // A `gpu.launch` has no index if a kernel calls the function that contains it.
        let kernel_op = if op.kind == OpKind::Launch || module_index.position(op).is_some() {
            op
        } else {
            module_index.symbols.op(self.resolve(op, attr::KERNEL))
        };
        let Some(kernel_index) = module_index.position(kernel_op) else {
            return r.refuse(op, "only a gpu.func can be launched");
        };
        let to_index = |size| r.lookup_single(size).sext(&Type::Index);
        let mut operands: ValueRefs = launch.grid_size().into_iter().chain(launch.block_size()).map(to_index).collect();
        operands.push(launch.dynamic_shared_bytes().map_or(r.b.index(0), to_index));
        let known_cluster_size =
            kernel_op.attrs.get(attr::KNOWN_CLUSTER_SIZE.name()).and_then(Attr::as_ints).unwrap_or_default();
        for (dim, size) in launch.cluster_size().into_iter().enumerate() {
            operands.push(size.map_or_else(|| r.b.index(known_cluster_size.get(dim).copied().unwrap_or(1)), to_index));
        }
        let args =
            if op.kind == OpKind::Launch { &module_index.kernels[kernel_index].arguments } else { launch.args() };
        operands.extend(r.lookup_all(args));
        r.b.emit(OpKind::Dispatch, &operands, &[], [attr::KERNEL_INDEX.with(kernel_index)]);
        r.poison(&op.results)
    }
}

impl Pass for Inline<'_> {
    fn convert_type(&self, ty: &Type) -> Types {
        smallvec![if ty.as_function().is_some() { Type::I64 } else { ty.clone() }]
    }

    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        let emit_symbol_index = |key| r.b.i64(self.resolve(op, key).0 as i64);
        self.add_to_size_estimate(r.b, size_estimate::estimate_value_count(op, r.old, self.side));
        let values = op.operands.iter().chain(&op.results).chain(op.blocks().flat_map(|block| &block.args));
        if let Some(message) =
            find_unsupported_type(values.map(|&value| &r.old[value])).filter(|_| op.kind != OpKind::Unknown)
        {
            return Some(r.refuse(op, message));
        }
        if let Err(error) = check_supported(op, r.old).and_then(|()| Mapping::of(op)) {
            r.b.fail(error.or_kind(ErrorKind::Unsupported));
            return Some(r.poison(&op.results));
        }
        if self.side == Side::Host && op.results.iter().any(|&result| r.old[result].mma_operand().is_some()) {
            return Some(r.refuse(op, "a matrix can exist only in a kernel"));
        }
        Some(match op.kind {
            OpKind::Call => self.lower_call(r, op, emit_symbol_index(attr::CALLEE), CallOp::new(op).args()),
            OpKind::CallIndirect => {
                let call = CallIndirectOp::new(op);
                self.lower_call(r, op, r.lookup_single(call.callee()), call.args())
            }
            OpKind::FuncConstant => emit_symbol_index(attr::FUNCTION_REFERENCE).into_list(),
            OpKind::IndexConstant => r.b.index(op.require(attr::INDEX_VALUE)).into_list(),
            OpKind::IndexBool => r.b.bool(op.require(attr::BOOL_VALUE)).into_list(),
            OpKind::GetGlobal
                if self.side == Side::Device
                    && !matches!(r.old[op.result()].as_memref()?.space(), Some(Space::Workgroup | Space::Private)) =>
            {
                let (symbol, mut globals) = (self.resolve(op, attr::GLOBAL_NAME), self.globals.borrow_mut());
                let parameter = *globals.entry(symbol).or_insert_with(|| r.parameters(&op.results)[0].value);
                r.b.value_ref(parameter).into_list()
            }
            OpKind::GetGlobal => {
                let mut attrs = op.attrs.clone();
                attrs.insert(attr::SYMBOL.with(self.resolve(op, attr::GLOBAL_NAME)));
                r.b.emit(op.kind, &[], &r.part_types(&op.results), attrs)
            }
            OpKind::AllReduce if !op.has(attr::GPU_COMBINER) => {
                let types = r.part_types(&op.results);
                let block = r.b.block(&[&types[..], &types].concat(), OpKind::GpuYield, |pair| {
                    inline_region(r, &op.regions[0], pair, &types)
                });
                r.b.emit_with_regions(
                    op.kind,
                    &r.lookup_all(&op.operands),
                    &types,
                    op.attrs.clone(),
                    [block.into()].into(),
                )
            }
            OpKind::ExecuteRegion => inline_region(r, &op.regions[0], &[], &r.part_types(&op.results)),
            OpKind::Forall
                if !op.results.is_empty() || !ParallelLoopOp::new(op).body().terminator().block(0).ops.is_empty() =>
            {
                r.refuse(op, "lanemap cannot run an scf.forall with shared outputs")
            }
            OpKind::Forall | OpKind::Parallel if self.side == Side::Host => {
                let kernel_index = self.module_index.position(op)?;
                offload::emit_host_launch(r, op, |sizes, partials| {
                    let operands =
                        [sizes, &r.lookup_all(&self.module_index.kernels[kernel_index].arguments), partials].concat();
                    r.b.emit(OpKind::Dispatch, &operands, &[], [attr::KERNEL_INDEX.with(kernel_index)]);
                })
            }
            OpKind::Launch | OpKind::LaunchFunc if self.side == Side::Host => self.lower_launch(r, op),
            OpKind::Launch | OpKind::LaunchFunc => r.refuse(op, "a kernel cannot launch a kernel"),
            OpKind::Unknown if self.side == Side::Host && is_sparse_environment_call(op) => ValueRefs::new(),
            OpKind::Unknown | OpKind::Verbatim | OpKind::Module | OpKind::GpuModule | OpKind::Func | OpKind::Global => {
                r.refuse(op, describe_unsupported_op(op))
            }
            _ => return None,
        })
    }
}
