//! Replaces each vector with its elements, last dimension fastest.
//!
//! A GPU lane computes on scalars. Ops that only rearrange elements emit no code.

mod contraction_loops;
mod memory;
mod rearrange;
mod reduce;
mod warp;

use smallvec::smallvec;

use crate::diagnostic::Result;
use crate::ir::keywords::Punctuation;
use crate::ir::printf::get_default_format;
use crate::ir::table::Class;
use crate::ir::table::signature::Types;
use crate::ir::views::{MaskOp, PrintOp};
use crate::ir::{Attr, Body, Op, OpKind, Type, Value, ValueRef, ValueRefs, attr, positions, row_major};
use crate::passes::rewriter::{self, Pass, Rewriter};

struct Scalarize;

pub fn run(body: Body) -> Result<Body> {
    rewriter::run_if(|op| matches!(op.kind, OpKind::Print | OpKind::WarpExecute), &Scalarize, body)
}

/// The elements of a vector, or a scalar as a vector of no dimensions.
struct Array<'b> {
    shape: Vec<i64>,
    strides: Vec<i64>,
    elements: ValueRefs<'b>,
}

impl<'b> Array<'b> {
    fn of(r: &Rewriter<'b>, value: Value) -> Self {
        let shape = r.old[value].vector_shape().to_vec();
        Self { strides: row_major(&shape), shape, elements: r.lookup(value) }
    }

    fn offset(&self, position: impl IntoIterator<Item = i64>) -> usize {
        position.into_iter().zip(&self.strides).map(|(index, stride)| index * stride).sum::<i64>() as usize
    }

    fn get_element(&self, position: impl IntoIterator<Item = i64>) -> ValueRef<'b> {
        self.elements[self.offset(position)]
    }
}

/// Builds the op's first result by calling `element` with each position in it.
fn generate<'b>(r: &Rewriter<'b>, op: &Op, element: impl FnMut(Vec<i64>) -> ValueRef<'b>) -> ValueRefs<'b> {
    positions(r.old[op.result()].vector_shape()).map(element).collect()
}

/// Repeats `op` for each element of its vector operands. A scalar result is that of the first repetition.
fn unroll_elementwise<'b>(r: &Rewriter<'b>, op: &Op) -> ValueRefs<'b> {
    let operands: Vec<ValueRefs> = op.operands.iter().map(|&operand| r.lookup(operand)).collect();
    let types: Vec<Type> = op.results.iter().map(|&result| r.old[result].scalar_type().clone()).collect();
    let emit_element = |element: usize| {
        let operands: ValueRefs = operands.iter().map(|parts| parts[element % parts.len()]).collect();
        match &types[..] {
            [ty] if op.kind.class() == Class::Elementwise => r.scalar(op, &operands, ty.clone()).into_list(),
            _ => r.b.emit(op.kind, &operands, &types, op.attrs.clone()),
        }
    };
    let results: Vec<ValueRefs> = (0..r.old[op.result()].element_count()).map(emit_element).collect();
    op.results
        .iter()
        .enumerate()
        .flat_map(|(index, &result)| results[..r.old[result].element_count()].iter().map(move |element| element[index]))
        .collect()
}

/// Lowers `vector.print` to a `gpu.printf` with the output format of MLIR's runner.
fn lower_print<'b>(r: &Rewriter<'b>, op: &Op) -> ValueRefs<'b> {
    let (print, literal) = (PrintOp::new(op), op.get(attr::STRING_LITERAL));
    let (mut format, args) = (literal.unwrap_or_default().replace('%', "%%"), r.lookup_all(&op.operands));
    if let Some(ty) = print.source().map(|source| &r.old[source]) {
        format = get_default_format(ty);
    }
    if !op.has(attr::STRING_LITERAL) {
        format += match print.punctuation() {
            Punctuation::Newline => "\n",
            Punctuation::Comma => ", ",
            Punctuation::Open => "( ",
            Punctuation::Close => " )",
            Punctuation::Nothing => "",
        };
    }
    // A negative index must print identically in a kernel and on the host.
    let args: ValueRefs =
        args.into_iter().map(|arg| if arg.ty() == Type::Index { arg.sext(&Type::I64) } else { arg }).collect();
    r.b.emit(OpKind::Printf, &args, &[], [attr::FORMAT.with(format.as_bytes())])
}

/// Lowers an op that `vector.mask` may enclose. Returns `None` for any other op.
fn lower_maskable<'b>(r: &Rewriter<'b>, op: &Op, mask: Option<&Array<'b>>) -> Option<ValueRefs<'b>> {
    memory::rewrite(r, op, mask).or_else(|| reduce::rewrite(r, op, mask))
}

fn lower_mask<'b>(r: &Rewriter<'b>, op: &Op) -> ValueRefs<'b> {
    let mask_op = MaskOp::new(op);
    let (mask, block) = (Array::of(r, mask_op.mask()), mask_op.body());
    let results = block.body().first().map_or_else(
        || r.lookup_all(block.yielded()),
        |inner| {
            r.b.span.set(inner.span);
            lower_maskable(r, inner, Some(&mask)).expect("checked by the verifier")
        },
    );
    let Some(pass_through) = mask_op.pass_through() else { return results };
    results
        .iter()
        .zip(mask.elements.iter().cycle())
        .zip(r.lookup(pass_through))
        .map(|((&result, is_enabled), pass_through)| is_enabled.select(result, pass_through))
        .collect()
}

impl Pass for Scalarize {
    fn convert_type(&self, ty: &Type) -> Types {
        smallvec![ty.scalar_type().clone(); ty.element_count()]
    }

    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        let has_vector = op.operands.iter().chain(&op.results).any(|&value| r.old[value].is_vector());
        match (op.kind, op.get(attr::VALUE)) {
            (OpKind::Print, _) => Some(lower_print(r, op)),
            (OpKind::WarpExecute, _) => Some(warp::execute_on_lane_0(r, op)),
            _ if !has_vector => None,
            (OpKind::Constant, Some(Attr::Dense(dense))) => {
                let ty = dense.ty.scalar_type();
                Some(
                    dense
                        .elements()
                        .map(|bits| if *ty == Type::Index { r.b.index(bits as i64) } else { r.b.constant(ty, bits) })
                        .collect(),
                )
            }
            (OpKind::Constant, _) => Some(r.refuse(op, "lanemap cannot read this kind of constant")),
            (OpKind::Mask, _) => Some(lower_mask(r, op)),
            (kind, _) if matches!(kind.class(), Class::Elementwise | Class::Collective) => {
                Some(unroll_elementwise(r, op))
            }
            _ => lower_maskable(r, op, None).or_else(|| rearrange::rewrite(r, op)),
        }
    }
}
