//! Collects the ops of the kernel that the current thread is building, each with the Rust call that created it.

use std::cell::{Cell, RefCell};
use std::panic::Location;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::api::Kernel;
use crate::diagnostic::{Caller, ErrorKind, Result, Source, Span};
use crate::ir::keywords::FastMath;
use crate::ir::{
    Assumptions, Attr, Attrs, Block, Builder, Module, Op, OpKind, Space, Type, Value, ValueRef, ValueRefs, Values, attr,
};

/// A value, with the kernel and the scope that created it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Handle {
    value: Value,
    kernel_id: u64,
    scope: u32,
}

pub struct Tracer {
    pub b: Builder,
    /// Unique for each kernel. Zero for the tracer that discards what is built outside any kernel.
    kernel_id: u64,
    callers: RefCell<indexmap::IndexSet<&'static Location<'static>>>,
    /// Whether new float ops get `fastmath<fast>`.
    pub is_fast: Cell<bool>,
    /// The ids of the closures that are being traced, in ascending order. The kernel's body is scope 0.
    open_scopes: RefCell<Vec<u32>>,
    last_scope: Cell<u32>,
    /// Whether the closure of a library function such as `kernels::map` is being traced.
    pub is_elementwise: Cell<bool>,
    pub globals: RefCell<Vec<Op>>,
    /// The attributes of the outermost module.
    pub attrs: RefCell<Attrs>,
    pub assumptions: Cell<Assumptions>,
}

thread_local! {
    static CURRENT: RefCell<Option<Rc<Tracer>>> = const { RefCell::new(None) };
}

/// Restores the enclosing kernel's tracer when dropped, also after a panic.
struct TracerGuard(Option<Rc<Tracer>>);

impl Drop for TracerGuard {
    fn drop(&mut self) {
        CURRENT.set(self.0.take());
    }
}

/// Returns the current tracer, and sets the location of new ops to the caller's line.
#[track_caller]
pub fn get_tracer() -> Rc<Tracer> {
    let tracer = CURRENT.with_borrow(Clone::clone).unwrap_or_else(|| Tracer::new(0));
    let (index, _) = tracer.callers.borrow_mut().insert_full(Location::caller());
    tracer.b.span.set(Span::new(index..index));
    tracer
}

/// Adds an op with one result.
#[track_caller]
pub fn emit(kind: OpKind, operands: &[Handle], result: Type, attrs: impl Into<Attrs>) -> Handle {
    let (tracer, mut attrs) = (get_tracer(), attrs.into());
    if tracer.is_fast.get() && kind.signature().attr(attr::FASTMATH.name()).is_some() {
        attrs.insert(attr::FASTMATH.with(FastMath::all()));
    }
    tracer.create_handle(tracer.b.emit(kind, &tracer.to_value_refs(operands), &[result], attrs)[0])
}

/// Adds an op with no result.
#[track_caller]
pub fn emit_effect(kind: OpKind, operands: &[Handle], attrs: impl Into<Attrs>) {
    let tracer = get_tracer();
    tracer.b.emit(kind, &tracer.to_value_refs(operands), &[], attrs);
}

/// An attribute that is stored as its MLIR text.
pub fn create_opaque_attr(text: String) -> Attr {
    Attr::Opaque(Arc::new(text), None)
}

impl Tracer {
    fn new(kernel_id: u64) -> Rc<Self> {
        let attrs = RefCell::new([attr::CONTAINER_MODULE.flag()].into());
        Rc::new(Self {
            b: Builder::new(64),
            kernel_id,
            callers: RefCell::default(),
            is_fast: Cell::new(false),
            open_scopes: RefCell::new(vec![0]),
            last_scope: Cell::new(0),
            is_elementwise: Cell::new(false),
            globals: RefCell::default(),
            attrs,
            assumptions: Cell::default(),
        })
    }

    pub fn create_handle(&self, value: ValueRef) -> Handle {
        let scope = *self.open_scopes.borrow().last().expect("scope 0 stays open");
        Handle { value: value.value, kernel_id: self.kernel_id, scope }
    }

    pub fn value_ref(&self, handle: Handle) -> ValueRef<'_> {
        if handle.kernel_id != self.kernel_id || self.kernel_id == 0 {
            self.report_misuse("this uses a value that was made outside the kernel");
            return self.b.poison(&Type::I1);
        }
        // The verifier cannot find these: constants are hoisted, and a branch on a constant is inlined.
        if self.open_scopes.borrow().binary_search(&handle.scope).is_err() {
            self.report_misuse(
                "this uses a value outside the closure that created it; \
                 return the value from the closure of `if_else`, `fold` or `while_loop`",
            );
        }
        self.b.value_ref(handle.value)
    }

    pub fn to_value_refs(&self, collect_handles: &[Handle]) -> ValueRefs<'_> {
        collect_handles.iter().map(|&handle| self.value_ref(handle)).collect()
    }

    /// Calls a user's closure, then restores the source location of the enclosing op.
    pub fn call_closure<T>(&self, build: impl FnOnce() -> T) -> T {
        let span = self.b.span.get();
        let result = build();
        self.b.span.set(span);
        result
    }

    /// Runs `build` in a new scope. The handles that it creates are invalid afterwards.
    pub fn with_scope<T>(&self, build: impl FnOnce() -> T) -> T {
        self.last_scope.set(self.last_scope.get() + 1);
        self.open_scopes.borrow_mut().push(self.last_scope.get());
        let result = build();
        self.open_scopes.borrow_mut().pop();
        result
    }

    /// Fails the kernel with `message` at the current Rust call.
    pub fn report_misuse(&self, message: impl Into<String>) {
        self.b.fail(ErrorKind::Verify.error(message));
    }

    /// Rejects `function`, which depends on the launch configuration, where the library chooses that configuration.
    pub fn reject_if_elementwise(&self, function: &str) {
        if self.is_elementwise.get() {
            self.report_misuse(format!(
                "`{function}` cannot be used in the closure of a library function such as `kernels::map`, \
                 because the library chooses which thread computes which element; use `Kernel::new`"
            ));
        }
    }
}

/// Traces `body`, which declares the parameters and emits the ops of a kernel. Returns a module with that kernel.
#[track_caller]
fn trace_module(name: &str, body: Box<dyn FnOnce() + '_>) -> Result<Module> {
    static NEXT_KERNEL_ID: AtomicU64 = AtomicU64::new(1);
    let _guard = TracerGuard(CURRENT.replace(Some(Tracer::new(NEXT_KERNEL_ID.fetch_add(1, Ordering::Relaxed)))));
    let tracer = get_tracer();
    tracer.call_closure(body);
    let (source, span) = (Source::of_calls(name, tracer.callers.take().into_iter().collect()), tracer.b.span.get());
    let crate::ir::Body { values, mut block, .. } = tracer.b.finish(&[]).map_err(|error| error.within(&source))?;
    block.ops.last_mut().expect("the terminator").kind = OpKind::GpuReturn;

    // Arguments come first, then workgroup buffers and then private ones.
    let get_argument_group = |arg: &Value| match values[*arg].as_memref().and_then(|memref| memref.space()) {
        Some(Space::Workgroup) => 1,
        Some(Space::Private) => 2,
        _ => 0,
    };
    block.args.sort_by_key(get_argument_group);
    let count_arguments = |group| block.args.iter().filter(|arg| get_argument_group(arg) == group).count();
    let attrs = [
        attr::SYM_NAME.with(name),
        attr::FUNCTION_TYPE.with(Type::function(values.types(&block.args[..count_arguments(0)]), Vec::new())),
        attr::WORKGROUP_ATTRIBUTIONS.with(count_arguments(1)),
        attr::GPU_KERNEL.flag(),
    ];
    let wrap_block = |kind, attrs: Attrs, block: Block| Op { attrs, ..Op::with_block(kind, span, block) };
    let mut ops = tracer.globals.take();
    ops.push(wrap_block(OpKind::GpuFunc, attrs.into(), block));
    let kernels =
        wrap_block(OpKind::GpuModule, [attr::SYM_NAME.with("kernels")].into(), Block { args: Vec::new(), ops });
    let root = wrap_block(OpKind::Module, tracer.attrs.take(), Block { args: Vec::new(), ops: vec![kernels] });
    Ok(Module {
        source,
        values,
        root,
        aliases: Vec::new(),
        locations: Default::default(),
        resources: None,
        assumptions: tracer.assumptions.get(),
    })
}

/// Builds and verifies a kernel.
#[track_caller]
pub fn trace<S>(name: &str, body: impl FnOnce()) -> Result<Kernel<S>> {
    let module = Arc::new(trace_module(name, Box::new(body))?);
    crate::passes::verify(&module).map_err(|error| error.within(&module.source))?;
    Kernel::find(&module, name)
}

/// Equal for two bodies only if they build the same ops at the same source locations, which faults report.
#[derive(PartialEq, Eq, Hash)]
pub struct Fingerprint(Op, Values, Vec<Caller>);

/// A closure may read global state even if it captures nothing, so it must be traced to be compared.
pub fn fingerprint(body: impl FnOnce()) -> Result<Arc<Fingerprint>> {
    let module = trace_module("", Box::new(body))?;
    Ok(Arc::new(Fingerprint(module.root, module.values, module.source.callers.clone())))
}
