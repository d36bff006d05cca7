//! A kernel in core IR, before any device or launch is known.

mod attributes;
mod workgroup_memory;

use std::borrow::Cow;

use super::descriptor::Field;
use super::inputs::{Input, Variable};
use super::module_index::ModuleIndex;
use super::pipeline::{Context, INLINE, PIPELINE};
use super::to_core::lower_memrefs::part_count;
use super::to_core::{inline, offload};
use super::{Side, matrices};
use crate::diagnostic::limits::PRIVATE_BYTES;
use crate::diagnostic::{ErrorKind, Result, Span, ensure};
use crate::ir::keywords::BarrierScope;
use crate::ir::stage::{CoreBody, SourceBody};
use crate::ir::table::Class;
use crate::ir::{Assumptions, Body, Builder, Layout, Op, OpKind, Symbol, Type, Value, attr};

pub const DEFAULT_SUBGROUP_SIZE: u32 = 32;

#[derive(Debug)]
pub struct Kernel {
    pub name: String,
    pub span: Span,
    /// The kernel's own arguments, then one for each of `globals`.
    pub arguments: Vec<Type>,
    /// The host op that defines each argument of a launch, where known. Empty for a `gpu.func`.
    pub definitions: Vec<Option<Span>>,
    /// The `memref.global`s in device memory that the kernel uses.
    pub globals: Vec<(Symbol, Op)>,
    pub body: CoreBody,
    /// One for each parameter of the body. Those of the arguments come first, as the host passes them.
    pub inputs: Vec<Input>,
    /// For each input, whether the body uses it.
    pub is_used: Vec<bool>,
    pub variables: Vec<Variable>,
    pub layout: Layout,
    pub assumptions: Assumptions,
    /// Whether it accesses vectors, and so benefits from knowing that rows are aligned.
    pub has_vectors: bool,
    /// Whether lanes exchange values.
    pub uses_lanes: bool,
    /// Whether the blocks of a cluster wait for each other, and so must run together.
    pub syncs_cluster: bool,
    declared_subgroup_size: Option<u32>,
    /// Whether a data layout gives `index` 64 bits. A shader for any launch then takes arguments of any size.
    pub declares_wide_index: bool,
    /// Whether the source has a type of over 32 bits, other than `index`.
    pub has_wide_types: bool,
    /// The block size that the kernel's attributes declare.
    pub declared_block: Option<[u32; 3]>,
    pub declared_grid: Option<[u32; 3]>,
    pub declared_cluster: Option<[u32; 3]>,
}

impl Kernel {
    /// Lowers the kernel at `kernel_index` to core IR.
    pub fn new(module_index: &ModuleIndex, kernel_index: usize) -> Result<Self> {
        let source = &module_index.kernels[kernel_index];
        let index_bits = get_index_bits(module_index, source.symbol)?;
        let mut globals = Vec::new();
        let body: SourceBody = INLINE.run(&source.name, || {
            let body;
            (body, globals) = inline::kernel(module_index, source, index_bits)?;
            Ok(body)
        })?;
        let has_wide_types = has_wide_types(&body);

        let mut context = Context::new(&source.name, Side::Device, source.is_launch(), module_index.memory_layout()?);
        let body = PIPELINE.run(body, &mut context)?;
        let mut kernel = Self::from_signature(module_index, kernel_index, &globals)?;
        kernel.inputs.extend(context.added_inputs);
        check_private_bytes(&context.variables)?;

        let used_values = body.used_values();
        Ok(Self {
            is_used: body.block.args.iter().map(|arg| used_values[arg.index()]).collect(),
            variables: context.variables,
            has_wide_types,
            has_vectors: context.has_vector_accesses,
            uses_lanes: body.block.any(&|op| op.kind.class() == Class::Collective && op.kind != OpKind::Barrier),
            syncs_cluster: body.block.any(&|op| op.get(attr::BARRIER_SCOPE) == Some(BarrierScope::Cluster)),
            body,
            ..kernel
        })
    }

    /// A kernel with an empty body. It takes its own arguments and `globals`, and all of them count as used.
    pub fn from_signature(module_index: &ModuleIndex, kernel_index: usize, globals: &[Symbol]) -> Result<Self> {
        let source = &module_index.kernels[kernel_index];
        let span = source.op.span;
        let globals: Vec<(Symbol, Op)> =
            globals.iter().map(|&symbol| (symbol, module_index.symbols.op(symbol).clone())).collect();
        let mut arguments = module_index.module.values.types(&source.arguments);
        arguments.extend(offload::partial_types(&module_index.module.values, source.op));
        arguments.extend(globals.iter().map(|(_, global)| global.require(attr::GLOBAL_TYPE).clone()));
        arguments.iter_mut().for_each(|ty| *ty = ty.without_complex());
        check_argument_types(&arguments).map_err(|error| error.at(span))?;

        let inputs = list_inputs(&arguments);
        let empty_body = Builder::new(get_index_bits(module_index, source.symbol)?).finish(&[])?;
        Ok(Self {
            name: source.name.clone(),
            span,
            definitions: source.definitions.clone(),
            arguments,
            globals,
            body: CoreBody::new_unchecked(empty_body),
            is_used: vec![true; inputs.len()],
            inputs,
            variables: Vec::new(),
            has_wide_types: false,
            has_vectors: false,
            uses_lanes: false,
            syncs_cluster: false,
            layout: module_index.memory_layout()?,
            assumptions: module_index.module.assumptions,
            declared_subgroup_size: attributes::read_subgroup_size(module_index, source.symbol)
                .map_err(|error| error.at(span))?,
            declares_wide_index: module_index.layout(source.symbol)?.index_bits() == Some(64),
            declared_block: attributes::read_block_size(source.op),
            declared_grid: attributes::read_known_size(source.op, attr::KNOWN_GRID_SIZE.name()),
            declared_cluster: attributes::read_known_size(source.op, attr::KNOWN_CLUSTER_SIZE.name()),
        })
    }

    /// The body with each matrix distributed over `subgroup_size` lanes, which is how the interpreter runs it.
    pub fn lower_matrices(&self, subgroup_size: u32) -> Result<Cow<'_, Body>> {
        if !matrices::has_matrices(&self.body) {
            return Ok(Cow::Borrowed(&self.body));
        }
        let id_index = self.inputs.iter().position(|&input| input == Input::LinearId);
        let thread_id = id_index.map(|index| self.body.block.args[index]);
        matrices::run(&self.body, subgroup_size, thread_id).map(Cow::Owned)
    }

    /// The indices of the used inputs that are buffers in device memory.
    pub fn list_buffer_inputs(&self) -> impl Iterator<Item = usize> {
        let is_buffer = |index: usize| matches!(self.inputs[index], Input::Field { field: Field::Buffer, .. });
        (0..self.inputs.len()).filter(move |&index| self.is_used[index] && is_buffer(index))
    }

    /// Whether the input at `input_index` is an `index` that a launch passes.
    pub fn is_index_argument(&self, input_index: usize) -> bool {
        match self.inputs[input_index] {
            Input::Scalar { argument, .. } => *self.arguments[argument].scalar_type() == Type::Index,
            Input::Field { field, .. } => !matches!(field, Field::Buffer | Field::Valid | Field::FitsBuffer),
            _ => false,
        }
    }

    /// The first used `index` among `input_values` that does not fit in 32 signed bits.
    pub fn find_wide_index(&self, input_values: &[u64]) -> Option<i64> {
        let is_wide = |&(input_index, value): &(usize, i64)| {
            i32::try_from(value).is_err() && self.is_index_argument(input_index) && self.is_used[input_index]
        };
        input_values.iter().map(|&value| value as i64).enumerate().find(is_wide).map(|(_, value)| value)
    }

    /// The size in memory of one scalar of a memref argument.
    pub fn get_scalar_bytes(&self, argument: usize) -> u64 {
        self.layout.stored_type(self.arguments[argument].element().scalar_type()).bytes().unwrap_or(1)
    }

    /// The size in memory of a memref argument with a static shape and the identity layout.
    pub fn get_static_bytes(&self, argument: usize) -> Option<u64> {
        let memref = self.arguments[argument].as_memref().filter(|memref| memref.ranked && memref.layout.is_none())?;
        let element_bytes = self.layout.stride(&memref.element)?;
        memref.shape.iter().try_fold(element_bytes, |bytes, &size| bytes.checked_mul(size.try_into().ok()?))
    }

    /// The subgroup size that the kernel sees: the user's, or else the module's, or else the default.
    pub fn resolve_subgroup_size(&self, requested: Option<u32>) -> u32 {
        requested.or(self.declared_subgroup_size).unwrap_or(DEFAULT_SUBGROUP_SIZE)
    }
}

fn get_index_bits(module_index: &ModuleIndex, kernel: Symbol) -> Result<u32> {
    Ok(module_index.layout(kernel)?.index_bits().unwrap_or(64) as u32)
}

fn has_wide_types(body: &Body) -> bool {
    let is_wide = |value: &Value| {
        let ty = body.values[*value].without_complex();
        *ty.element().scalar_type() != Type::Index && ty.element().scalar_type().bits() > Some(32)
    };
    body.block.args.iter().any(is_wide) || body.block.any(&|op| op.results.iter().any(is_wide))
}

fn check_argument_types(arguments: &[Type]) -> Result<()> {
    if let Some(message) = super::find_unsupported_type(arguments) {
        return Err(ErrorKind::Unsupported.error(message));
    }
    for ty in arguments {
        let is_passable = !matches!(ty, Type::Matrix(..) | Type::Handle(_) | Type::Function(_));
        ensure!(is_passable, Unsupported: "a kernel cannot take a {ty}");
    }
    Ok(())
}

/// The error points at the first variable that does not fit.
fn check_private_bytes(variables: &[Variable]) -> Result<()> {
    let mut total_bytes = 0;
    for variable in variables.iter().filter(|variable| !variable.is_shared) {
        total_bytes += variable.bytes;
        if total_bytes > PRIVATE_BYTES {
            let message = format!("the kernel's private memory exceeds the limit of {PRIVATE_BYTES} bytes");
            return Err(ErrorKind::Limit.error(message).at(variable.span));
        }
    }
    Ok(())
}

/// The scalars that a launch passes for these arguments.
fn list_inputs(arguments: &[Type]) -> Vec<Input> {
    let mut inputs = Vec::new();
    for (argument, ty) in arguments.iter().enumerate() {
        match ty.as_memref() {
            Some(memref) => inputs.extend(Field::all(memref).map(|field| Input::Field { argument, field })),
            None => inputs.extend((0..part_count(ty)).map(|lane| Input::Scalar { argument, lane })),
        }
    }
    inputs
}
