//! Preserves NaNs, infinities and signed zeros, which WGSL and Metal may assume to be absent, by operating on bits.
//!
//! With float controls, the hardware's own ops are right, and [`native_floats`] replaces most expansions.
//!
//! The public expansions also accept the `i64` that represents an emulated `f64`.

use super::float_bits::{get_format, get_magnitude, get_sign, is_nan, is_negative};
use super::float_functions::{call_binary_function, format_function_name};
use super::native_floats;
use crate::diagnostic::Result;
use crate::ir::eval::{decode, encode};
use crate::ir::keywords::{FastMath, FloatPredicate, IntPredicate};
use crate::ir::{Body, Op, OpKind, Scalar, Value, ValueRef, ValueRefs, Values};
use crate::passes::rewriter::{self, Pass, Rewriter};
use crate::passes::to_core::float_order::FloatOrder;
use crate::shader::{Context, opaque_zero};

struct PreserveSpecialFloats<'a> {
    context: &'a Context<'a>,
    /// With float controls, the result of [`native_floats::find_arithmetic_operands`].
    is_arithmetic_operand: Option<Vec<bool>>,
    native_extrema: native_floats::Extrema,
}

pub fn run(body: Body, context: &Context) -> Result<Body> {
    let has_float = |values: &[Value]| values.iter().any(|&value| body.values[value].is_float());
    if has_float(&body.block.args) || body.block.any(&|op| has_float(&op.results)) {
        let is_arithmetic_operand =
            context.has_float_controls().then(|| native_floats::find_arithmetic_operands(&body));
        rewriter::run(
            &PreserveSpecialFloats { context, is_arithmetic_operand, native_extrema: Default::default() },
            &body,
        )
    } else {
        Ok(body)
    }
}

/// Returns `value` in a form that is opaque to the driver, which then cannot fold `x * 0` or `x - x`, or reassociate.
pub fn insert_optimization_barrier(value: ValueRef<'_>) -> ValueRef<'_> {
    let bits = value.to_bits();
    (bits ^ opaque_zero(value.b).zext(&bits.ty())).bitcast(&value.ty())
}

/// Expands `op` if it is `IsNan`, `NegF`, `AbsF` or `CopySign`.
pub fn expand_bitwise_op<'b>(r: &Rewriter<'b>, op: &Op) -> Option<ValueRef<'b>> {
    use OpKind::*;
    let [x] = matches!(op.kind, IsNan | NegF | AbsF | CopySign).then(|| r.operands(op))?;
    let bits = match op.kind {
        IsNan => return Some(is_nan(x)),
        NegF => x.to_bits() ^ (1i64 << (x.bits() - 1)),
        AbsF => get_magnitude(x),
        _ => {
            let [_, sign_source] = r.operands(op);
            get_magnitude(x) | get_sign(sign_source)
        }
    };
    Some(bits.bitcast(&x.ty()))
}

/// Compares with an ordered predicate. The result is unspecified if an operand is NaN.
fn compare_numbers<'b>(predicate: FloatPredicate, x: ValueRef<'b>, y: ValueRef<'b>) -> ValueRef<'b> {
    use FloatPredicate::*;
    let integer_predicate = match predicate {
        Oeq => IntPredicate::Eq,
        One => IntPredicate::Ne,
        Olt => IntPredicate::Slt,
        Ole => IntPredicate::Sle,
        Ogt => IntPredicate::Sgt,
        Oge => IntPredicate::Sge,
        _ => return x.b.bool(predicate == True),
    };
    if x.ty().is_float() {
        return x.compare_floats(predicate, y);
    }
    // In two's complement, -0 equals +0.
    let [x, y] = [x, y].map(|value| is_negative(value).select(-get_magnitude(value), value));
    x.compare(integer_predicate, y)
}

pub fn compare<'b>(predicate: FloatPredicate, x: ValueRef<'b>, y: ValueRef<'b>, flags: FastMath) -> ValueRef<'b> {
    let (result_if_unordered, ordered_predicate) = predicate.split();
    let ordered_result = compare_numbers(ordered_predicate, x, y);
    let is_unordered = if flags.ignores_nans() { x.b.bool(false) } else { is_nan(x) | is_nan(y) };
    if result_if_unordered { ordered_result | is_unordered } else { ordered_result & !is_unordered }
}

/// `kind` is `MinimumF`, `MaximumF`, `MinNumF` or `MaxNumF`.
pub fn select_extremum<'b>(kind: OpKind, x: ValueRef<'b>, y: ValueRef<'b>, flags: FastMath) -> ValueRef<'b> {
    let order = FloatOrder::new(kind, get_format(x)).expect("a minimum or a maximum");
    let is_less = if flags.contains(FastMath::NO_NANS_OR_ZERO_SIGNS) {
        compare_numbers(FloatPredicate::Olt, x, y)
    } else {
        order.encode(x).cmp_lt(order.encode(y))
    };
    if order.is_maximum { is_less.select(y, x) } else { is_less.select(x, y) }
}

fn is_negative_zero(values: &Values, value: Value) -> bool {
    values[value].as_float().is_some_and(|format| values.constant(value) == Some(encode(-0.0, format)))
}

impl PreserveSpecialFloats<'_> {
    fn rewrite_extremum<'b>(&self, kind: OpKind, [x, y]: [ValueRef<'b>; 2], flags: FastMath) -> ValueRef<'b> {
        let has_only_numbers = flags.contains(FastMath::NO_NANS_OR_ZERO_SIGNS);
        if has_only_numbers && self.context.target.cost_model().has_slow_float_extrema {
            select_extremum(kind, x, y, flags)
        } else if has_only_numbers || self.context.has_float_controls() {
            self.native_extrema.select(kind, x, y, flags)
        } else {
            let name = format_function_name(kind, &x.ty());
            call_binary_function(self.context, &name, [x, y], |x, y| select_extremum(kind, x, y, FastMath::empty()))
        }
    }

    /// Whether the hardware's own form of `op` is right.
    fn is_native(&self, values: &Values, op: &Op) -> bool {
        use OpKind::*;
        self.is_arithmetic_operand.as_ref().is_some_and(|is_arithmetic_operand| match op.kind {
            // In a minimum or maximum, lavapipe drops the sign of a constant zero.
            Constant => !is_negative_zero(values, op.result()),
            SIToFP | UIToFP | IsNan => true,
            NegF | AbsF => is_arithmetic_operand[op.result().index()],
            _ => false,
        })
    }
}

impl Pass for PreserveSpecialFloats<'_> {
    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        use OpKind::*;
        let (kind, flags) = (op.kind, r.b.fast.get());
        let result = match kind {
            _ if self.is_native(r.old, op) => return None,
            Constant => {
                let magnitude = decode(r.old.constant(op.result())?, r.old[op.result()].as_float()?).abs();
                // Shaders have no literal for NaN or infinity, and Tint rejects the largest f32 as naga prints it.
                let is_ordinary = magnitude < f32::MAX.into() && magnitude != 0.0;
                (!is_ordinary).then(|| insert_optimization_barrier(r.copy(op)[0]))?
            }
            SubF | DivF => {
                let [x] = matches!(op.operands[..], [lhs, rhs] if lhs == rhs).then(|| r.operands(op))?;
                x.apply(kind, insert_optimization_barrier(x))
            }
            // A driver may know that an integer is zero where lanemap does not.
            SIToFP | UIToFP => {
                let [integer] = r.operands(op);
                r.scalar(op, &[insert_optimization_barrier(integer)], r.old[op.result()].clone())
            }
            CmpF => {
                let ([x, y], predicate) = (r.operands(op), Scalar::of(op).float_predicate());
                if self.context.has_float_controls() {
                    native_floats::compare(predicate, x, y)
                } else {
                    compare(predicate, x, y, flags)
                }
            }
            MinimumF | MaximumF | MinNumF | MaxNumF => self.rewrite_extremum(kind, r.operands(op), flags),
            _ => expand_bitwise_op(r, op)?,
        };
        Some(result.into_list())
    }
}
