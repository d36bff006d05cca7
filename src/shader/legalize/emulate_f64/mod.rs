//! Emulates `f64` with integer arithmetic, for targets that do not have it.
//!
//! Each `f64` becomes the `i64` with the same bits, which `emulate-i64` splits into words where necessary. Results are
//! those of IEEE 754 with rounding to nearest even, including subnormals, and only the sign and payload of a NaN may
//! differ from the interpreter's. Each operation is one helper function. Only the remainder has a loop or a branch.
//!
//! `expand-math` runs earlier, and reduces the other `math` ops to these operations.

mod arithmetic;
mod conversion;
mod division;
pub mod fixed_point;
#[cfg(test)]
mod tests;
mod unpacked;

use smallvec::smallvec;

use super::float_functions::format_function_name;
use super::ieee;
use crate::diagnostic::Result;
use crate::ir::keywords::FastMath;
use crate::ir::table::Class;
use crate::ir::table::signature::Types;
use crate::ir::{Body, Op, OpKind, Scalar, Type, Value, ValueRef, ValueRefs};
use crate::passes::rewriter::{self, Pass, Rewriter};
use crate::shader::Context;

struct EmulateF64<'a> {
    context: &'a Context<'a>,
}

pub fn run(body: Body, context: &Context) -> Result<Body> {
    let has_f64 = |values: &[Value]| values.iter().any(|&value| body.values[value] == Type::F64);
    if has_f64(&body.block.args) || body.block.any(&|op| has_f64(&op.results)) {
        rewriter::run(&EmulateF64 { context }, &body)
    } else {
        Ok(body)
    }
}

/// Whether this pass implements a `math` op, or `arith.remf`, so that `expand-math` must leave it.
pub fn implements(kind: OpKind) -> bool {
    use OpKind::*;
    matches!(kind, Floor | Ceil | Trunc | Round | RoundEven | Sqrt | RemF)
}

/// The width of the integers that a conversion function takes or returns in place of `ty`.
fn get_conversion_width(ty: &Type) -> u32 {
    if ty.bits() > Some(32) { 64 } else { 32 }
}

fn format_integer_type(width: u32, is_signed: bool) -> String {
    format!("{}{width}", if is_signed { 'i' } else { 'u' })
}

impl EmulateF64<'_> {
    fn call<'b, const N: usize>(
        &self,
        name: &str,
        arguments: [ValueRef<'b>; N],
        build: impl for<'f> Fn([ValueRef<'f>; N]) -> ValueRef<'f>,
    ) -> ValueRef<'b> {
        let [result] = self.context.call_function(name, arguments, |parameters| [build(parameters)]);
        result
    }
}

impl Pass for EmulateF64<'_> {
    fn convert_type(&self, ty: &Type) -> Types {
        smallvec![if *ty == Type::F64 { Type::I64 } else { ty.clone() }]
    }

    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        use OpKind::*;
        let has_f64 = op.operands.iter().chain(&op.results).any(|&value| r.old[value] == Type::F64);
        if !has_f64 || op.kind.class() != Class::Elementwise || matches!(op.kind, Select | Bitcast) {
            return None;
        }
        let (kind, [x], result_type) = (op.kind, r.operands(op), &r.old[op.result()]);
        let result = match kind {
            AddF | SubF => {
                let [_, y] = r.operands(op);
                let term = if kind == SubF { y ^ unpacked::SIGN_BIT } else { y };
                self.call("add_f64", [x, term], |[x, y]| arithmetic::add(x, y))
            }
            MulF => self.call("multiply_f64", r.operands(op), |[x, y]| arithmetic::multiply(x, y)),
            Fma => self.call("fma_f64", r.operands(op), |[x, y, addend]| arithmetic::multiply_add(x, y, addend)),
            DivF => self.call("divide_f64", r.operands(op), |[x, y]| division::divide(x, y)),
            RemF => self.call("remainder_f64", r.operands(op), |[x, y]| division::compute_remainder(x, y)),
            Sqrt => self.call("sqrt_f64", [x], |[x]| division::compute_square_root(x)),
            Floor | Ceil | Trunc | Round | RoundEven => {
                let name = format_function_name(kind, &Type::F64);
                self.call(&name, [x], |[x]| conversion::round_to_integral(kind, x))
            }
            MinimumF | MaximumF | MinNumF | MaxNumF => {
                let name = format_function_name(kind, &Type::F64);
                self.call(&name, r.operands(op), |[x, y]| ieee::select_extremum(kind, x, y, FastMath::empty()))
            }
            CmpF => {
                let predicate = Scalar::of(op).float_predicate();
                let name = format!("compare_{predicate}_f64");
                self.call(&name, r.operands(op), |[x, y]| ieee::compare(predicate, x, y, FastMath::empty()))
            }
            ExtF => self.call("convert_f32_to_f64", [x], |[x]| conversion::extend_f32(x)),
            TruncF => self.call("convert_f64_to_f32", [x], |[x]| conversion::truncate_to_f32(x)),
            SIToFP | UIToFP => {
                let (width, is_signed) = (get_conversion_width(&x.ty()), kind == SIToFP);
                let name = format!("convert_{}_to_f64", format_integer_type(width, is_signed));
                let integer = x.resize(&Type::int(width), is_signed);
                self.call(&name, [integer], |[integer]| conversion::convert_from_integer(integer, is_signed))
            }
            FPToSI | FPToUI => {
                let (width, is_signed) = (get_conversion_width(result_type), kind == FPToSI);
                let name = format!("convert_f64_to_{}", format_integer_type(width, is_signed));
                self.call(&name, [x], |[x]| conversion::convert_to_integer(x, width, is_signed)).zext(result_type)
            }
            _ => ieee::expand_bitwise_op(r, op).expect("expand-math leaves no other op on f64"),
        };
        Some(result.into_list())
    }
}
