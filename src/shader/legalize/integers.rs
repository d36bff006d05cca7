//! Represents every integer as an `i1`, `i32` or `i64` with zeros above its width, and defines the results on which
//! devices differ: division by zero, shifts by the width or more, and conversions of floats that are out of range.

use smallvec::smallvec;

use super::native_floats;
use crate::diagnostic::Result;
use crate::ir::eval::mask;
use crate::ir::table::Class;
use crate::ir::table::signature::Types;
use crate::ir::{Body, Op, OpKind, Scalar, Type, ValueRef, ValueRefs};
use crate::passes::rewriter::{self, Pass, Rewriter};
use crate::passes::to_core::arithmetic::magnitude_bits;
use crate::shader::Context;
use crate::shader::words::low_and_high;

struct LegalizeIntegers<'a> {
    context: &'a Context<'a>,
}

pub fn run(body: Body, context: &Context) -> Result<Body> {
    rewriter::run(&LegalizeIntegers { context }, &body)
}

/// The type that represents an integer of `bit_count` bits, and in which its arithmetic is done.
fn get_register_type(bit_count: u32) -> Type {
    Type::int(if bit_count <= 32 { 32 } else { 64 })
}

/// `i32`, `u32`, `i64` or `u64`, for the name of a helper function.
fn get_type_name(ty: &Type, is_signed: bool) -> &'static str {
    [["u32", "i32"], ["u64", "i64"]][usize::from(*ty == Type::I64)][usize::from(is_signed)]
}

/// The high half of an unsigned product, from the products of the operands' halves.
pub fn mul_high_by_halves<'b>(x: ValueRef<'b>, y: ValueRef<'b>) -> ValueRef<'b> {
    let half = i64::from(x.bits() / 2);
    let low = |value: ValueRef<'b>| value & (mask(half as u32) as i64);
    let first = (x >> half) * low(y) + ((low(x) * low(y)) >> half);
    let second = low(x) * (y >> half) + low(first);
    (x >> half) * (y >> half) + (first >> half) + (second >> half)
}

/// [`mul_high_by_halves`] as a helper function, unless a constant operand makes it trivial.
pub fn call_mul_high<'b>(context: &Context, x: ValueRef<'b>, y: ValueRef<'b>) -> ValueRef<'b> {
    let (x, y) = if x.as_constant().is_some() { (y, x) } else { (x, y) };
    match y.as_constant() {
        Some(0 | 1) => x.const_like(0),
        Some(factor) if factor.is_power_of_two() => x >> i64::from(x.bits() - factor.ilog2()),
        _ => {
            let name = if x.bits() == 32 { "multiply_high_u32" } else { "multiply_high_u64" };
            context.call_function(name, [x, y], |[x, y]| [mul_high_by_halves(x, y)])[0]
        }
    }
}

/// Vulkan counts bits only in 32-bit integers.
fn count_bits(kind: OpKind, value: ValueRef<'_>) -> ValueRef<'_> {
    if value.bits() == 32 {
        return value.unary(kind);
    }
    let [low, high] = low_and_high(value).map(|word| word.unary(kind));
    let count = match kind {
        OpKind::Ctlz => high + high.cmp_eq(32).select(low, 0),
        OpKind::Cttz => low + low.cmp_eq(32).select(high, 0),
        _ => low + high,
    };
    count.zext(&Type::I64)
}

fn negate_if<'b>(condition: ValueRef<'b>, value: ValueRef<'b>) -> ValueRef<'b> {
    condition.select(-value, value)
}

/// Returns the quotient and remainder of two `i64`, without a 64-bit division. `divisor` is not zero.
fn divide_u64<'b>(dividend: ValueRef<'b>, divisor: ValueRef<'b>) -> [ValueRef<'b>; 2] {
    let b = dividend.b;
    // The dividend's bits are shifted out at the top as the quotient's are shifted in at the bottom.
    let compute_next_bit = |state: &[ValueRef<'b>]| {
        let (bits, remainder, step) = (state[0], state[1], state[2]);
        let shifted = (remainder << 1) | (bits >> 63);
        let subtracts = !shifted.cmp_ult(divisor) | remainder.cmp_lt(0);
        smallvec![(bits << 1) | subtracts.zext(&Type::I64), subtracts.select(shifted - divisor, shifted), step + 1]
    };
    let divide_bitwise = || {
        let inits = [dividend, b.i64(0), b.i32(0)];
        b.while_loop(&inits, |state| (state[2].cmp_ult(64), state.into()), compute_next_bit)[..2].into()
    };
    let (dividend_low, divisor_low) = (dividend.zext(&Type::I32), divisor.zext(&Type::I32).max_unsigned(1));
    let divide_words =
        || smallvec![(dividend_low / divisor_low).zext(&Type::I64), (dividend_low % divisor_low).zext(&Type::I64)];
    let results = b.if_else(((dividend | divisor) >> 32).cmp_eq(0), divide_words, divide_bitwise);
    [results[0], results[1]]
}

/// Converts an `i64` to f32, without a 64-bit conversion.
fn convert_i64_to_f32(value: ValueRef<'_>, is_signed: bool) -> ValueRef<'_> {
    let is_negative = value.cmp_lt(0) & value.b.bool(is_signed);
    let magnitude = negate_if(is_negative, value);
    let leading_zeros = count_bits(OpKind::Ctlz, magnitude) & 63;
    // The high word rounds as the whole value does, if its last bit is sticky.
    let [low, high] = low_and_high(magnitude << leading_zeros);
    let exponent = high.const_like(127 + 32) - leading_zeros.zext(&Type::I32);
    let scale = (exponent << 23) | (is_negative.zext(&Type::I32) << 31);
    (high | low.cmp_ne(0).zext(&Type::I32)).convert(OpKind::UIToFP, &Type::F32) * scale.bitcast(&Type::F32)
}

impl LegalizeIntegers<'_> {
    fn is_emulated(&self, ty: &Type) -> bool {
        *ty == Type::I64 && !self.context.target.i64
    }

    fn has_fast_conversion(&self) -> bool {
        self.context.has_float_controls() && !self.context.target.cost_model().has_slow_float_to_integer
    }

    /// Returns the quotient and remainder. `divisor` is not zero.
    fn divide_unsigned<'b>(&self, dividend: ValueRef<'b>, divisor: ValueRef<'b>) -> [ValueRef<'b>; 2] {
        if !self.is_emulated(&dividend.ty()) || divisor.as_constant().is_some_and(u64::is_power_of_two) {
            return [dividend / divisor, dividend % divisor];
        }
        let Some(reciprocal) = divisor.as_constant().and_then(|divisor| u64::MAX.checked_div(divisor)) else {
            return self.context.call_function("divide_u64", [dividend, divisor], |[x, y]| divide_u64(x, y));
        };
        // This is the quotient, or one less.
        let estimate = call_mul_high(self.context, dividend, dividend.const_like(reciprocal as i64));
        let remainder = dividend - estimate * divisor;
        let is_too_small = !remainder.cmp_ult(divisor);
        [estimate + is_too_small.zext(&Type::I64), is_too_small.select(remainder - divisor, remainder)]
    }

    /// Returns the truncated quotient of the magnitudes, and their remainder. Vulkan and OpenGL leave the remainder of
    /// negative operands undefined.
    fn divide_magnitudes<'b>(&self, dividend: ValueRef<'b>, divisor: ValueRef<'b>) -> [ValueRef<'b>; 2] {
        self.divide_unsigned(negate_if(dividend.cmp_lt(0), dividend), negate_if(divisor.cmp_lt(0), divisor))
    }

    /// `kind` is any division or remainder op. A divisor of zero counts as 1.
    fn divide<'b>(&self, kind: OpKind, dividend: ValueRef<'b>, divisor: ValueRef<'b>) -> ValueRef<'b> {
        use OpKind::*;
        let (b, ty) = (dividend.b, dividend.ty());
        let divisor = divisor.replace_if(divisor.cmp_eq(0), 1);
        if matches!(kind, DivUI | RemUI | CeilDivUI) {
            let [quotient, remainder] = self.divide_unsigned(dividend, divisor);
            let rounds_up = remainder.cmp_ne(0) & b.bool(kind == CeilDivUI);
            return if kind == RemUI { remainder } else { quotient + rounds_up.zext(&ty) };
        }
        let [quotient, remainder] = self.divide_magnitudes(dividend, divisor);
        let is_negative = (dividend ^ divisor).cmp_lt(0);
        let rounds_away_from_zero = match kind {
            RemSI => return negate_if(dividend.cmp_lt(0), remainder),
            FloorDivSI => remainder.cmp_ne(0) & is_negative,
            CeilDivSI => remainder.cmp_ne(0) & !is_negative,
            _ => b.bool(false),
        };
        negate_if(is_negative, quotient + rounds_away_from_zero.zext(&ty))
    }

    /// The high half of the product of two integers of `bit_count` bits.
    fn multiply_high<'b>(&self, x: ValueRef<'b>, y: ValueRef<'b>, bit_count: u32) -> ValueRef<'b> {
        let high = if x.bits() == 32 && self.context.target.i64 {
            low_and_high(x.zext(&Type::I64) * y.zext(&Type::I64))[1]
        } else {
            call_mul_high(self.context, x, y)
        };
        if bit_count == x.bits() {
            return high;
        }
        (high << i64::from(x.bits() - bit_count)) | ((x * y) >> i64::from(bit_count))
    }

    fn convert_to_float<'b>(&self, value: ValueRef<'b>, is_signed: bool, ty: &Type) -> ValueRef<'b> {
        if !self.is_emulated(&value.ty()) {
            return value.convert(if is_signed { OpKind::SIToFP } else { OpKind::UIToFP }, ty);
        }
        let name = if is_signed { "i64_to_f32" } else { "u64_to_f32" };
        self.context.call_function(name, [value], |[value]| [convert_i64_to_f32(value, is_signed)])[0]
    }

    /// Truncates the `float` with the bits `magnitude` to `ty`. The result matters only if `fits` is true.
    fn convert_magnitude<'b>(
        &self,
        magnitude: ValueRef<'b>,
        fits: ValueRef<'b>,
        float: &Type,
        ty: &Type,
    ) -> ValueRef<'b> {
        let value = fits.select(magnitude, 0).bitcast(float);
        if self.is_emulated(ty) {
            let high = (value * 2f64.powi(-32)).convert(OpKind::FPToUI, &Type::I32);
            let low = (value - high.convert(OpKind::UIToFP, float) * 2f64.powi(32)).convert(OpKind::FPToUI, &Type::I32);
            return (high.zext(ty) << 32) | low.zext(ty);
        }
        if !self.context.target.cost_model().has_slow_float_to_integer || *float != Type::F32 {
            return value.convert(OpKind::FPToUI, ty);
        }
        let top_bit = i64::from(ty.bits().unwrap_or(64)) - 1;
        let significand = ((magnitude << 8) | (1i64 << 31)).zext(ty) << (top_bit - 31);
        let shift = magnitude.const_like(127 + top_bit) - (magnitude >> 23);
        shift.cmp_ugt(top_bit).select(significand.const_like(0), significand >> (shift & top_bit).zext(ty))
    }

    /// Saturates at the bounds of `ty`, which is `i32` or `i64`, and converts NaN to zero.
    fn convert_to_integer<'b>(&self, value: ValueRef<'b>, is_signed: bool, ty: &Type) -> ValueRef<'b> {
        let value_bits = ty.bits().unwrap_or(64) - u32::from(is_signed);
        let (magnitude, infinity) = magnitude_bits(value);
        let is_negative = value.to_bits().cmp_lt(0);
        let fits = magnitude.cmp_ult(value.const_like(2f64.powi(value_bits as i32)).to_bits());
        let integer = self.convert_magnitude(magnitude, fits, &value.ty(), ty);
        let maximum = integer.const_like(mask(value_bits) as i64);
        let negative_result = if is_signed { fits.select(-integer, !maximum) } else { integer.const_like(0) };
        is_negative.select(negative_result, fits.select(integer, maximum)).replace_if(magnitude.cmp_ugt(infinity), 0)
    }
}

impl Pass for LegalizeIntegers<'_> {
    fn convert_type(&self, ty: &Type) -> Types {
        smallvec![if let Type::Int(bit_count @ 2.., _) = ty { get_register_type(*bit_count) } else { ty.clone() }]
    }

    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        use OpKind::*;
        if op.kind == Constant {
            return Some(r.b.constant(&r.part_types(&op.results)[0], r.old.constant(op.result())?).into_list());
        }
        if op.kind.class() != Class::Elementwise
            || matches!(op.kind, Select | Bitcast | PackF16 | UnpackHighF16 | AndI | OrI | XorI)
        {
            return None;
        }
        let (operand_type, result_type) = (&r.old[op.operands[0]], &r.old[op.result()]);
        let (bit_count, result_bit_count) = (operand_type.bits()?, result_type.bits()?);
        let (register_type, result_register_type) = (get_register_type(bit_count), get_register_type(result_bit_count));
        let padding = i64::from(register_type.bits()? - bit_count);
        let unsigned = |index: usize| r.lookup_single(op.operands[index]).zext(&register_type);
        let signed = |index: usize| (unsigned(index) << padding).shr_signed(padding);
        let get_shift_amount = || self.divide(RemUI, unsigned(1), unsigned(1).const_like(i64::from(bit_count)));
        let result = match op.kind {
            FPToSI | FPToUI if result_bit_count <= 32 && self.has_fast_conversion() => {
                native_floats::convert_to_i32(r.lookup_single(op.operands[0]), op.kind == FPToSI)
            }
            FPToSI | FPToUI => {
                let is_signed = op.kind == FPToSI;
                let float_name = if *operand_type == Type::F32 { "f32" } else { "f64" };
                let name = [float_name, "_to_", get_type_name(&result_register_type, is_signed)].concat();
                self.context.call_function(&name, r.operands(op), |[value]| {
                    [self.convert_to_integer(value, is_signed, &result_register_type)]
                })[0]
            }
            _ if operand_type.is_float() => return None,
            SIToFP => return Some(self.convert_to_float(signed(0), true, result_type).into_list()),
            UIToFP => return Some(self.convert_to_float(unsigned(0), false, result_type).into_list()),
            CmpI => {
                let predicate = Scalar::of(op).int_predicate();
                let [lhs, rhs] =
                    [0, 1].map(|index| if predicate.is_signed() { signed(index) } else { unsigned(index) });
                return Some(lhs.compare(predicate, rhs).into_list());
            }
            ExtSI => signed(0).sext(&result_register_type),
            ExtUI | TruncI => unsigned(0).zext(&result_register_type),
            ShlI | ShrUI => unsigned(0).apply(op.kind, get_shift_amount()),
            ShrSI => signed(0).shr_signed(get_shift_amount()),
            DivUI | RemUI | CeilDivUI => self.divide(op.kind, unsigned(0), unsigned(1)),
            DivSI | RemSI | FloorDivSI | CeilDivSI => self.divide(op.kind, signed(0), signed(1)),
            MinSI | MaxSI => signed(0).apply(op.kind, signed(1)),
            AbsI => negate_if(signed(0).cmp_lt(0), signed(0)),
            MulHighUI => self.multiply_high(unsigned(0), unsigned(1), bit_count),
            Ctlz => count_bits(Ctlz, unsigned(0)) - padding,
            Cttz => count_bits(Cttz, unsigned(0) | !mask(bit_count) as i64),
            Ctpop => count_bits(Ctpop, unsigned(0)),
            _ => unsigned(0).apply(op.kind, unsigned(1)),
        };
        let wrapped = result & mask(result_bit_count) as i64;
        Some(if result_bit_count == 1 { wrapped.cmp_ne(0) } else { wrapped }.into_list())
    }
}
