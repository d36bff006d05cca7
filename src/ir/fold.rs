//! Constant folding and the identities that are valid for every input.

use super::eval::{Format, mask};
use super::keywords::IntPredicate::*;
use super::{OpKind, Scalar, Type, ValueRef};

/// Returns a value that can replace the op. Otherwise it may swap commutative `operands`, to put a constant last.
pub fn simplify<'b>(scalar: Scalar, operands: &mut [ValueRef<'b>], ty: &Type) -> Option<ValueRef<'b>> {
    use OpKind::*;
    let b = operands[0].b;
    if let (Select, &mut [condition, then, otherwise]) = (scalar.kind, &mut *operands) {
        return match (condition.as_constant(), then.as_constant(), otherwise.as_constant()) {
            (Some(bit), ..) => Some(if bit != 0 { then } else { otherwise }),
            _ if then == otherwise => Some(then),
            (_, Some(1), Some(0)) if *ty == Type::I1 => Some(condition),
            (_, Some(0), Some(1)) if *ty == Type::I1 => Some(!condition),
            (_, _, Some(0)) if *ty == Type::I1 => Some(condition & then),
            _ => None,
        };
    }
    let (operand_format, result_format) = (b.get_format(operands[0].value)?, Format::of(ty, b.index_bits)?);
    let mut constants = [Some(0); 3];
    constants.iter_mut().zip(&*operands).for_each(|(constant, operand)| *constant = operand.as_constant());
    // An op with undefined behavior stays, so that the checker can report it.
    if constants[1].is_some_and(|rhs| scalar.is_undefined(rhs, operand_format)) {
        return None;
    }
    if let [Some(x), Some(y), Some(z)] = constants {
        return Some(b.constant(ty, scalar.function()?(x, y, z, operand_format, result_format)));
    }
    if matches!(scalar.kind, AddI | MulI | AndI | OrI | XorI) && constants[0].is_some() {
        operands.swap(0, 1);
        constants.swap(0, 1);
    }
    let x = operands[0];
    let Some(&y) = operands.get(1) else {
        let (inner, [source, ..]) = b.get_definition(x.value)?;
        let is_inverse = matches!((scalar.kind, inner.kind), (Bitcast, Bitcast) | (TruncI, ExtSI | ExtUI));
        return source.filter(|source| is_inverse && source.ty() == *ty);
    };
    let all_ones = mask(operand_format.bits());
    match (scalar.kind, constants[1]) {
        (AddI | SubI | OrI | XorI | ShlI | ShrUI | ShrSI | MaxUI, Some(0)) => Some(x),
        (MulI | DivUI | DivSI | FloorDivSI | CeilDivSI | CeilDivUI, Some(1)) => Some(x),
        (MulI | AndI | MinUI | MulHighUI, Some(0)) | (RemUI | RemSI, Some(1)) => Some(x.const_like(0)),
        (AndI, Some(bits)) if bits == all_ones => Some(x),
        (OrI, Some(bits)) if bits == all_ones => Some(y),
        (AndI | OrI | MinSI | MinUI | MaxSI | MaxUI, _) if x == y => Some(x),
        (SubI | XorI, _) if x == y => Some(x.const_like(0)),
        (CmpI, _) if x == y => Some(b.bool(matches!(scalar.int_predicate(), Eq | Sle | Sge | Ule | Uge))),
        (CmpI, Some(0)) if matches!(scalar.int_predicate(), Ult | Uge) => Some(b.bool(scalar.int_predicate() == Uge)),
        (DivUI, Some(divisor)) if divisor.is_power_of_two() => Some(x >> i64::from(divisor.ilog2())),
        (RemUI, Some(divisor)) if divisor.is_power_of_two() => Some(x & (y - 1)),
        (FloorDivSI, Some(divisor)) if divisor.is_power_of_two() && operand_format.signed(divisor) > 0 => {
            Some(x.shr_signed(i64::from(divisor.ilog2())))
        }
        (AddI | MulI | AndI | XorI, Some(_)) => {
            let (inner, [Some(varying), Some(constant), _]) = b.get_definition(x.value)? else { return None };
            (inner.kind == scalar.kind && constant.as_constant().is_some())
                .then(|| varying.apply(scalar.kind, constant.apply(scalar.kind, y)))
        }
        _ => None,
    }
}
