//! The float ops of a shader with float controls, whose hardware preserves NaNs, infinities and signed zeros.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use crate::ir::eval::mask;
use crate::ir::keywords::{FastMath, FloatPredicate};
use crate::ir::{Body, OpKind, Type, Value, ValueRef};

/// For each value, whether only float arithmetic and comparisons use it.
///
/// The hardware negates such a value, or takes its magnitude, for free. It may then flush a subnormal or change the
/// payload of a NaN, which those uses may do anyway.
pub fn find_arithmetic_operands(body: &Body) -> Vec<bool> {
    use OpKind::*;
    let mut is_arithmetic_operand = vec![true; body.values.len()];
    body.block.walk(&mut |op| {
        let is_extremum = matches!(op.kind, MinimumF | MaximumF | MinNumF | MaxNumF);
        if !is_extremum && !matches!(op.kind, AddF | SubF | MulF | DivF | Fma | CmpF | Sqrt | Rsqrt | Exp | Exp2) {
            op.operands.iter().for_each(|operand| is_arithmetic_operand[operand.index()] = false);
        }
    });
    is_arithmetic_operand
}

fn is_unordered<'b>(x: ValueRef<'b>, y: ValueRef<'b>) -> ValueRef<'b> {
    x.is_nan() | y.is_nan()
}

/// Legal IR has only the ordered predicates. Each other one is the negation of one of those.
pub fn compare<'b>(predicate: FloatPredicate, x: ValueRef<'b>, y: ValueRef<'b>) -> ValueRef<'b> {
    use FloatPredicate::*;
    match predicate {
        False | True => x.b.bool(predicate == True),
        Oeq | Ogt | Oge | Olt | Ole | One => x.compare_floats(predicate, y),
        Ueq => !x.compare_floats(One, y),
        Ugt => !x.compare_floats(Ole, y),
        Uge => !x.compare_floats(Olt, y),
        Ult => !x.compare_floats(Oge, y),
        Ule => !x.compare_floats(Ogt, y),
        Une => !x.compare_floats(Oeq, y),
        Ord => !is_unordered(x, y),
        Uno => is_unordered(x, y),
    }
}

/// Builds minima and maxima from the hardware's, which ignore NaN.
///
/// A chain of those that propagate NaN, as in a clamp, selects the NaN only once.
#[derive(Default)]
pub struct Extrema {
    /// For each result that propagates NaN: its value if it is a number, and whether it is NaN.
    parts: RefCell<FxHashMap<Value, [Value; 2]>>,
}

impl Extrema {
    /// `kind` is `MinimumF`, `MaximumF`, `MinNumF` or `MaxNumF`.
    pub fn select<'b>(&self, kind: OpKind, x: ValueRef<'b>, y: ValueRef<'b>, flags: FastMath) -> ValueRef<'b> {
        use OpKind::*;
        let hardware_kind = if matches!(kind, MinimumF | MinNumF) { MinNumF } else { MaxNumF };
        if kind == hardware_kind || flags.ignores_nans() {
            return x.apply(hardware_kind, y);
        }
        let [[x_number, is_x_nan], [y_number, is_y_nan]] = [x, y].map(|operand| self.split_operand(operand));
        let (number, is_nan) = (x_number.apply(hardware_kind, y_number), is_x_nan | is_y_nan);
        let result = number.replace_if(is_nan, f64::NAN);
        // A constant may be used outside the scope of its parts.
        if result.as_constant().is_none() {
            self.parts.borrow_mut().insert(result.value, [number.value, is_nan.value]);
        }
        result
    }

    fn split_operand<'b>(&self, operand: ValueRef<'b>) -> [ValueRef<'b>; 2] {
        let parts = self.parts.borrow().get(&operand.value).copied();
        parts.map_or_else(|| [operand, operand.is_nan()], |parts| parts.map(|part| operand.b.value_ref(part)))
    }
}

/// Converts an f32 or f64 to `i32`. Saturates, and converts NaN to zero.
///
/// naga clamps the operand to the floats within the integer's range. The greatest such f32 is below the maximum.
pub fn convert_to_i32(value: ValueRef<'_>, is_signed: bool) -> ValueRef<'_> {
    let value_bits = 32 - u32::from(is_signed);
    let integer = if is_signed {
        value.convert(OpKind::FPToSI, &Type::I32).replace_if(value.is_nan(), 0)
    } else {
        value.apply(OpKind::MaxNumF, 0).convert(OpKind::FPToUI, &Type::I32)
    };
    let overflows = value.cmp_ge(2f64.powi(value_bits as i32));
    integer.replace_if(overflows, mask(value_bits) as i64)
}
