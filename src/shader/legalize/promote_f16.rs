//! Computes f16 and bf16 arithmetic in f32, and rounds after each op, except where the target's own f16 op is right.
//!
//! If the target lacks the type, a value is represented by its bits, as an `i16`.

use smallvec::smallvec;

use super::ieee::expand_bitwise_op;
use crate::diagnostic::Result;
use crate::ir::keywords::FastMath;
use crate::ir::table::Class;
use crate::ir::table::signature::Types;
use crate::ir::{Body, Float, Op, OpKind, Scalar, Type, Value, ValueRef, ValueRefs};
use crate::passes::rewriter::{self, Pass, Rewriter};
use crate::passes::to_core::arithmetic::magnitude_bits;
use crate::shader::Context;

/// The difference between the exponent biases of f32 and f16, in the position of f32's exponent.
const BIAS_DIFFERENCE: i64 = (127 - 15) << 23;

struct PromoteF16<'a> {
    context: &'a Context<'a>,
}

pub fn run(body: Body, context: &Context) -> Result<Body> {
    let contains_half = |values: &[Value]| values.iter().any(|&value| as_half(&body.values[value]).is_some());
    if contains_half(&body.block.args) || body.block.any(&|op| contains_half(&op.results)) {
        rewriter::run(&PromoteF16 { context }, &body)
    } else {
        Ok(body)
    }
}

/// Returns the format if `ty` is f16 or bf16.
fn as_half(ty: &Type) -> Option<Float> {
    ty.as_float().filter(|float| float.bits() == 16)
}

/// Converts the bits of an f16 to f32.
fn extend_f16(half: ValueRef<'_>) -> ValueRef<'_> {
    let bits = half.zext(&Type::I32);
    let magnitude = bits & 0x7FFF;
    let subnormal = (magnitude.convert(OpKind::UIToFP, &Type::F32) * 2f64.powi(-24)).to_bits();
    let extended = ((magnitude << 13) + BIAS_DIFFERENCE)
        .replace_if(magnitude.cmp_ult(0x400), subnormal)
        .replace_if(magnitude.cmp_ugt(0x7BFF), (magnitude << 13) | 0x7F80_0000);
    (extended | ((bits & 0x8000) << 16)).bitcast(&Type::F32)
}

/// Shifts `bits` right by `amount`, and rounds to nearest, ties to even.
fn shift_and_round(bits: ValueRef<'_>, amount: i64) -> ValueRef<'_> {
    (bits + ((1 << (amount - 1)) - 1) + ((bits >> amount) & 1)) >> amount
}

/// Returns the bits of the f16 nearest to `single`. A device's own conversion may round in either direction.
fn round_to_f16(single: ValueRef<'_>) -> ValueRef<'_> {
    let (magnitude, infinity) = magnitude_bits(single);
    let normal = shift_and_round(magnitude - BIAS_DIFFERENCE, 13).min_unsigned(0x7C00);
    // The last bit of 0.5 has the weight of the smallest f16, so the addition rounds.
    let offset = single.const_like(0.5);
    let subnormal = (magnitude.bitcast(&Type::F32) + offset).to_bits() - offset.to_bits();
    let bits = normal
        .replace_if(magnitude.cmp_ult(BIAS_DIFFERENCE + (1 << 23)), subnormal)
        .replace_if(magnitude.cmp_ugt(infinity), 0x7E00);
    (bits | ((single.to_bits() >> 16) & 0x8000)).zext(&Type::I16)
}

/// Returns the bits of the bf16 nearest to `single`. Rounding a NaN could clear its payload or change its sign.
fn round_to_bf16(single: ValueRef<'_>) -> ValueRef<'_> {
    const QUIET_BIT: i64 = 1 << 22;
    let bits = single.to_bits();
    let rounded = bits + ((bits >> 16) & 1) + 0x7FFF;
    (rounded.replace_if(single.is_nan(), bits | QUIET_BIT) >> 16).zext(&Type::I16)
}

/// Divides two promoted f16, accurately enough that rounding the result to f16 gives the nearest quotient.
fn divide_f16<'b>(dividend: ValueRef<'b>, divisor: ValueRef<'b>) -> ValueRef<'b> {
    dividend.b.fast.set(FastMath::RECIPROCALS);
    let reciprocal = divisor.const_like(1) / divisor;
    // With 13 bits in the estimate and 11 in the divisor, the remainder is exact even if it is not fused.
    let estimate = ((dividend * reciprocal).to_bits() & !0x7FF).bitcast(&Type::F32);
    let remainder = (-estimate).fma(divisor, dividend);
    // If the remainder is zero or NaN, the estimate is already right.
    remainder.cmp_ne(0).select(remainder.fma(reciprocal, estimate), estimate)
}

/// Narrows an f64 to f32, so that rounding the result again equals rounding `double` once.
fn round_to_odd(double: ValueRef<'_>) -> ValueRef<'_> {
    let nearest = double.to_float(&Type::F32);
    let (exact, round_trip) = (magnitude_bits(double).0, magnitude_bits(nearest.to_float(&Type::F64)).0);
    let odd = (nearest.to_bits() - round_trip.cmp_ugt(exact).zext(&Type::I32)) | 1;
    nearest.replace_if(round_trip.cmp_ne(exact) & !double.is_nan(), odd.bitcast(&Type::F32))
}

/// Keeps the leading 16 bits of `integer`, the last of them sticky, so that it is exact in f32.
fn round_integer_to_odd(integer: ValueRef<'_>, is_signed: bool) -> ValueRef<'_> {
    if integer.bits() <= f32::MANTISSA_DIGITS {
        return integer;
    }
    let magnitude = if is_signed { integer.unary(OpKind::AbsI) } else { integer };
    let dropped_bits =
        (integer.const_like(i64::from(integer.bits()) - 16) - magnitude.unary(OpKind::Ctlz)).max_signed(0);
    let dropped_mask = (integer.const_like(1) << dropped_bits) - 1;
    (integer | ((integer & dropped_mask) + dropped_mask)) & !dropped_mask
}

impl PromoteF16<'_> {
    /// Converts `value` to f32 if its original type `ty` is f16 or bf16.
    fn promote<'b>(&self, value: ValueRef<'b>, ty: &Type) -> ValueRef<'b> {
        match as_half(ty) {
            None => value,
            Some(Float::BF16) => (value.zext(&Type::I32) << 16).bitcast(&Type::F32),
            Some(_) if self.context.target.f16 => value.to_float(&Type::F32),
            Some(_) => self.context.call_function("f16_to_f32", [value], |[half]| [extend_f16(half)])[0],
        }
    }

    /// Rounds an f32 to `float`, which `result_type` represents.
    fn demote<'b>(&self, single: ValueRef<'b>, float: Float, result_type: &Type) -> ValueRef<'b> {
        let [bits] = match float {
            Float::BF16 => self.context.call_function("f32_to_bf16", [single], |[single]| [round_to_bf16(single)]),
            _ if result_type.is_float() && self.context.has_float_controls() => return single.to_float(result_type),
            _ => self.context.call_function("f32_to_f16", [single], |[single]| [round_to_f16(single)]),
        };
        bits.bitcast(result_type)
    }

    /// Whether later passes handle an op of this `kind` on the target's f16.
    fn has_f16_op(&self, kind: OpKind) -> bool {
        use OpKind::*;
        match kind {
            AddF | SubF | MulF | NegF | AbsF | CopySign | MinimumF | MaximumF | MinNumF | MaxNumF => true,
            CmpF | IsNan => self.context.has_float_controls(),
            Fma => self.context.has_float_controls() && !self.context.target.quirks().splits_f16_fma,
            _ => false,
        }
    }

    fn needs_f16_division(&self, op: &Op) -> bool {
        op.kind == OpKind::DivF
            && !Scalar::of(op).fast.allows_reciprocals()
            && !self.context.target.quirks().has_exact_division
    }
}

impl Pass for PromoteF16<'_> {
    fn convert_type(&self, ty: &Type) -> Types {
        let is_emulated = as_half(ty).is_some_and(|float| float == Float::BF16 || !self.context.target.f16);
        smallvec![if is_emulated { Type::I16 } else { ty.clone() }]
    }

    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        use OpKind::*;
        let has_half = op.operands.iter().chain(&op.results).any(|&value| as_half(&r.old[value]).is_some());
        if !has_half || op.kind.class() != Class::Elementwise || matches!(op.kind, Select | Bitcast) {
            return None;
        }
        let result_type = r.part_types(&op.results).remove(0);
        if self.has_f16_op(op.kind) && r.lookup_single(op.operands[0]).ty() == Type::F16 {
            return None;
        }
        if matches!(op.kind, NegF | AbsF | CopySign) {
            return expand_bitwise_op(r, op).map(ValueRef::into_list);
        }
        let promote_operand = |&operand| self.promote(r.lookup_single(operand), &r.old[operand]);
        let operands: ValueRefs = op.operands.iter().map(promote_operand).collect();
        let Some(float) = as_half(&r.old[op.result()]) else {
            return Some(r.scalar(op, &operands, result_type).into_list());
        };
        let single = match op.kind {
            TruncF if operands[0].ty() == Type::F64 => {
                self.context.call_function("f64_to_f32_odd", [operands[0]], |[double]| [round_to_odd(double)])[0]
            }
            // f16 needs no such step: an integer that f32 would round is infinite in f16.
            SIToFP | UIToFP if float == Float::BF16 => {
                r.scalar(op, &[round_integer_to_odd(operands[0], op.kind == SIToFP)], Type::F32)
            }
            DivF if float == Float::F16 && self.needs_f16_division(op) => {
                self.context.call_function("divide_f16", [operands[0], operands[1]], |[x, y]| [divide_f16(x, y)])[0]
            }
            // The result is one of the operands, or a quiet NaN.
            MinimumF | MaximumF | MinNumF | MaxNumF if float == Float::BF16 => {
                return Some((r.scalar(op, &operands, Type::F32).to_bits() >> 16).zext(&Type::I16).into_list());
            }
            _ => r.scalar(op, &operands, Type::F32),
        };
        Some(self.demote(single, float, &result_type).into_list())
    }
}
