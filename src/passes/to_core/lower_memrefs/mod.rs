//! Replaces each memref with the scalars of its descriptor, and `index` with an integer type. The result is core IR.
//!
//! A buffer becomes an integer id, so its memory space needs no tracking: selecting a memref at run time selects an
//! integer.

mod access;
mod storage;
mod views;

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use crate::diagnostic::Result;
use crate::ir::printf::Format;
use crate::ir::table::Class;
use crate::ir::table::signature::Types;
use crate::ir::views::{DimOp, ForOp, MemRefSourceOp, PrintfOp, ScratchOp};
use crate::ir::{Attr, Body, Builder, Layout, Op, OpKind, Symbol, Type, Value, ValueRef, ValueRefs, attr};
use crate::passes::descriptor::{self, Field, View};
use crate::passes::inputs::{Input, Variable};
use crate::passes::rewriter::{self, Pass, Rewriter};
use crate::passes::{Side, describe_unsupported_op};

/// The number of block and thread ids that precede the arguments of a kernel's `gpu.printf`.
pub const PRINT_IDS: usize = 4;
pub const OUT_OF_BOUNDS: &str = "this access is out of bounds";

struct LowerMemRefs {
    side: Side,
    index: Type,
    layout: Layout,
    /// The parameters that this pass adds after a kernel's arguments.
    inputs: RefCell<Vec<(Input, Value)>>,
    variables: RefCell<Vec<Variable>>,
    global_variables: RefCell<FxHashMap<Symbol, Value>>,
}

/// Returns the core IR, the inputs that were added after its parameters, and its variables.
pub fn run(body: &Body, side: Side, layout: &Layout) -> Result<(Body, Vec<Input>, Vec<Variable>)> {
    let pass = LowerMemRefs {
        side,
        index: Type::int(body.index_bits),
        layout: layout.clone(),
        inputs: RefCell::default(),
        variables: RefCell::default(),
        global_variables: RefCell::default(),
    };
    let body = rewriter::run(&pass, body)?;
    Ok((body, pass.inputs.take().into_iter().map(|(input, _)| input).collect(), pass.variables.take()))
}

/// The number of scalars that represent a value of type `ty` in core IR.
pub fn part_count(ty: &Type) -> usize {
    ty.as_memref().map_or(if *ty == Type::Token { 0 } else { ty.element_count() }, |memref| Field::all(memref).count())
}

impl LowerMemRefs {
    fn get_input<'b>(&self, b: &'b Builder, input: Input) -> ValueRef<'b> {
        let mut inputs = self.inputs.borrow_mut();
        let existing = inputs.iter().find(|(other, _)| *other == input).map(|&(_, value)| b.value_ref(value));
        existing.unwrap_or_else(|| {
            let is_buffer = matches!(input, Input::Variable(_) | Input::DynamicShared | Input::Scratch { .. });
            let parameter = b.parameter(if is_buffer { Type::I64 } else { self.index.clone() });
            inputs.push((input, parameter.value));
            parameter
        })
    }

    /// The stride between consecutive elements of a memref, in bytes.
    fn emit_element_stride<'b>(&self, b: &'b Builder, element: &Type) -> ValueRef<'b> {
        descriptor::index(b, self.layout.stride(element).unwrap_or(1) as i64)
    }

    /// The descriptor of `memref`, with constants for the fields that its type specifies.
    fn lookup_view<'b>(&self, r: &Rewriter<'b>, memref: Value) -> View<'b> {
        let (mut view, ty) = (View::from_parts(&r.lookup(memref)), r.old[memref].as_memref().expect("a memref"));
        if ty.strides_and_offset().is_none() || ty.element.bytes().is_none() {
            r.b.refuse(format!(
                "lanemap cannot address a {}: it needs a strided layout and elements that are numbers",
                r.old[memref]
            ));
        }
        view.list_static_fields(ty).into_iter().for_each(|(field, constant)| *field = descriptor::index(r.b, constant));
        view
    }

    fn lower_id<'b>(&self, b: &'b Builder, op: &Op) -> Option<ValueRef<'b>> {
        let dim = || op.get(attr::DIMENSION).map(|dim| dim as usize);
        let input = match op.kind {
            OpKind::ThreadId => Input::ThreadId(dim()?),
            OpKind::BlockId => Input::BlockId(dim()?),
            OpKind::BlockDim => Input::BlockDim(dim()?),
            OpKind::GridDim => Input::GridDim(dim()?),
            OpKind::ClusterDimBlocks => Input::ClusterDim(dim()?),
            OpKind::Scratch => {
                let scratch = ScratchOp::new(op);
                Input::Scratch {
                    bytes: scratch.bytes() as u32,
                    per_thread: scratch.is_per_thread(),
                    id: scratch.id() as u32,
                }
            }
            OpKind::LinearId => Input::LinearId,
            OpKind::SubgroupSize => Input::SubgroupSize,
            _ => return None,
        };
        Some(self.get_input(b, input))
    }

    /// A step that is not positive is a fault. The loop then runs no iteration, so that the kernel terminates and reports it.
    fn lower_for<'b>(&self, r: &Rewriter<'b>, op: ForOp) -> ValueRefs<'b> {
        let ([lower, upper, step], is_unsigned) = (op.bounds().map(|bound| r.lookup_single(bound)), op.is_unsigned());
        let is_step_positive = if is_unsigned { step.cmp_ne(0) } else { step.cmp_gt(0) };
        r.b.assert(
            is_step_positive | !if is_unsigned { lower.cmp_ult(upper) } else { lower.cmp_lt(upper) },
            "a loop's step must be positive",
        );
        r.b.for_loop(
            [lower, is_step_positive.select(upper, lower), step],
            is_unsigned,
            &r.lookup_all(op.inits()),
            |induction_variable, carried| r.block(op.body(), &[&[induction_variable], carried].concat()),
        )
    }

    fn lower_printf<'b>(&self, r: &Rewriter<'b>, op: &Op) -> ValueRefs<'b> {
        if let Err(error) = Format::new(PrintfOp::new(op).format(), &r.part_types(&op.operands)) {
            r.b.fail(error);
        }
        // The output of a launch is sorted by block and thread, so those ids are the first operands.
        let ids = [Input::BlockId(2), Input::BlockId(1), Input::BlockId(0), Input::LinearId]
            .into_iter()
            .filter(|_| self.side == Side::Device);
        r.b.emit(
            op.kind,
            &ids.map(|id| self.get_input(r.b, id)).chain(r.lookup_all(&op.operands)).collect::<ValueRefs>(),
            &[],
            op.attrs.clone(),
        )
    }
}

impl Pass for LowerMemRefs {
    fn convert_type(&self, ty: &Type) -> Types {
        match ty {
            Type::MemRef(memref) => Field::types(memref, &self.index),
            Type::Token => Types::new(),
            Type::Index => smallvec![self.index.clone()],
            Type::Int(bits, _) => smallvec![Type::int(*bits)],
            _ => smallvec![ty.clone()],
        }
    }

    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        use OpKind::*;
        let is_host = self.side == Side::Host;
        let unsupported_type = op
            .operands
            .iter()
            .chain(&op.results)
            .map(|&value| &r.old[value])
            .find(|ty| ty.as_memref().is_some_and(|memref| memref.element.bytes().is_none()));
        Some(match op.kind {
            _ if unsupported_type.is_some() => {
                r.refuse(op, format!("lanemap cannot compute with values of type {}", unsupported_type?))
            }
            IndexCast | IndexCastUI => {
                let [value] = r.operands(op);
                value.resize(&r.part_types(&op.results)[0], op.kind == IndexCast).into_list()
            }
            Constant if matches!(op.require(attr::VALUE), Attr::Opaque(..)) => {
                r.refuse(op, "lanemap cannot read this kind of constant")
            }
            Constant | Poison | If | While | Assert | HostCall | Dispatch => return None,
            kind if kind.class() == Class::Elementwise => return None,
            For => self.lower_for(r, ForOp::new(op)),
            Printf => self.lower_printf(r, op),
            UnrealizedCast
                if r.part_types(&op.operands) == r.part_types(&op.results)
                    && op.operands.iter().all(|&value| r.old[value].as_memref().is_none()) =>
            {
                r.lookup_all(&op.operands)
            }
            Dim => {
                let dim_op = DimOp::new(op);
                let (view, dim) = (self.lookup_view(r, dim_op.source()), r.lookup_single(dim_op.index()));
                r.b.assert(dim.cmp_ult(view.rank), "the memref has no such dimension");
                view.sizes
                    .iter()
                    .enumerate()
                    .fold(dim.const_like(0), |result, (index, &size)| dim.cmp_eq(index as i64).select(size, result))
                    .into_list()
            }
            Rank => self.lookup_view(r, MemRefSourceOp::new(op).source()).rank.into_list(),
            // Programs compare these to distinguish buffers.
            AlignedPointer => {
                self.lookup_view(r, MemRefSourceOp::new(op).source()).buffer.zext(&self.index).into_list()
            }
            Prefetch if is_host => ValueRefs::new(),
            // The host sees a launch's writes at its next access, with or without these.
            Wait | HostRegister | HostUnregister if is_host => ValueRefs::new(),
            SetDefaultDevice if is_host => return None,
            Barrier | ReadLane | ReduceLanes | Load | Store if !is_host => return None,
            MmaCompute | MmaConstant | MmaExtract | MmaInsert | MmaElementwise if !is_host => return None,
            ReadLane | LinearId if is_host => r.refuse(op, "lanes exist only in a kernel"),
            GpuAlloc | GpuDealloc | Memcpy | Memset | Wait | HostRegister | HostUnregister | Realloc if !is_host => {
                r.refuse(op, format!("{} cannot run in a kernel", op.name()))
            }
            kind if kind.is_sparse() && is_host => return None,
            kind if kind.is_sparse() => r.refuse(op, format!("{} cannot run in a kernel", op.name())),
            kind if is_host && kind.dialect() == "gpu" && !matches!(kind, GpuAlloc | GpuDealloc | Memcpy | Memset) => {
                r.refuse(op, format!("{} can run only in a kernel", op.name()))
            }
            _ => {
                let lowered = self
                    .lower_id(r.b, op)
                    .map(ValueRef::into_list)
                    .or_else(|| self.lower_access(r, op))
                    .or_else(|| self.lower_allocation(r, op))
                    .or_else(|| self.lower_view(r, op));
                lowered.unwrap_or_else(|| r.refuse(op, describe_unsupported_op(op)))
            }
        })
    }
}
