//! The checks of the arith, math, index and complex dialects that the op table cannot express.

use super::Verifier;
use crate::diagnostic::{Result, ensure};
use crate::ir::{Attr, Op, OpKind::*, Sign, Type, attr};

pub fn check(v: &Verifier, op: &Op) -> Result<()> {
    let to = &v.values[op.result()];
    if let (ComplexConstant, &Type::Complex(part)) = (op.kind, to) {
        let is_valid =
            matches!(op.require(attr::COMPLEX_VALUE), [Attr::Float(_, a), Attr::Float(_, b)] if [*a, *b] == [part; 2]);
        ensure!(is_valid, "its value must be two numbers of type {}, not {}", Type::Float(part), op.attr(attr::VALUE));
    }
    let Some(from) = op.operands.first().map(|&operand| &v.values[operand]) else {
        ensure!(
            !matches!(to.scalar_type(), Type::Int(_, Sign::Signed | Sign::Unsigned)),
            "an integer constant must be signless, not {to}"
        );
        return Ok(());
    };
    let same_shape = |other: &Type| from.with_scalar_type(Type::I1) == other.with_scalar_type(Type::I1);
    let (source_bits, result_bits) = (from.scalar_type().bits(), to.scalar_type().bits());
    let index_type_count = [from, to].iter().filter(|ty| *ty.scalar_type() == Type::Index).count();
    let is_valid = match op.kind {
        Select => {
            ensure!(!from.is_vector() || same_shape(to), "the condition {from} does not have the shape of {to}");
            return Ok(());
        }
        FPowI => {
            let exponent = v.ty(*op.operands.last().expect("counted by the table"));
            ensure!(same_shape(exponent), "the base {from} and the exponent {exponent} must have the same shape");
            return Ok(());
        }
        ExtSI | ExtUI | ExtF => source_bits < result_bits && index_type_count == 0,
        TruncI | TruncF => source_bits > result_bits && index_type_count == 0,
        Bitcast => source_bits == result_bits && index_type_count == 0,
        SIToFP | UIToFP | FPToSI | FPToUI => index_type_count == 0,
        IndexCast | IndexCastUI | IndexCastS | IndexCastU => index_type_count == 1,
        _ => return Ok(()),
    };
    ensure!(is_valid && same_shape(to), "it cannot convert {from} to {to}");
    Ok(())
}
