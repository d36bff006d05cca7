//! Replaces each complex number with a vector of its two parts.

use smallvec::smallvec;

use crate::diagnostic::Result;
use crate::ir::table::signature::Types;
use crate::ir::{Attr, Body, Op, OpKind, Type, ValueRef, ValueRefs, attr};
use crate::passes::rewriter::{self, Pass, Rewriter};

struct LowerComplex;

/// A real part and an imaginary one.
type Parts<'b> = [ValueRef<'b>; 2];

pub fn run(body: Body) -> Result<Body> {
    rewriter::run_if(|_| false, &LowerComplex, body)
}

/// Scales by the larger part, so that no square overflows.
fn emit_magnitude(parts: Parts<'_>) -> ValueRef<'_> {
    let [re, im] = parts.map(|part| part.unary(OpKind::AbsF));
    let (large, small) = (re.apply(OpKind::MaximumF, im), re.apply(OpKind::MinimumF, im));
    let scaled = large * ((small / large) * (small / large) + 1).unary(OpKind::Sqrt);
    scaled.replace_if(scaled.is_nan(), large)
}

/// Smith's method, which scales in the same way.
fn emit_division<'b>([a, b]: Parts<'b>, [c, d]: Parts<'b>) -> Parts<'b> {
    let is_swapped = c.unary(OpKind::AbsF).cmp_lt(d.unary(OpKind::AbsF));
    let [a, b, c, d] =
        [(a, b), (b, -a), (c, d), (d, -c)].map(|(original, swapped)| is_swapped.select(swapped, original));
    let ratio = (d / c).replace_if(d.cmp_eq(0), 0);
    [a + b * ratio, b - a * ratio].map(|part| part / (c + d * ratio))
}

impl Pass for LowerComplex {
    fn convert_type(&self, ty: &Type) -> Types {
        smallvec![ty.without_complex()]
    }

    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        use OpKind::*;
        if op.kind.dialect() != "complex" {
            return None;
        }
        let ty = r.old[op.result()].without_complex();
        let split_operand = |index: usize| -> Parts {
            let pair = r.lookup_single(op.operands[index]);
            let parts = r.b.emit(ToElements, &[pair], &vec![pair.ty().scalar_type().clone(); 2], []);
            [parts[0], parts[1]]
        };
        let parts = match op.kind {
            ComplexConstant => [0, 1].map(|index| match op.require(attr::COMPLEX_VALUE)[index] {
                Attr::Float(bits, _) => r.b.constant(ty.scalar_type(), bits),
                _ => unreachable!("checked by the verifier"),
            }),
            ComplexCreate => r.operands(op),
            _ => {
                let [a, b] = split_operand(0);
                let [c, d] = if op.operands.len() == 2 { split_operand(1) } else { [a, b] };
                match op.kind {
                    ComplexRe => return Some(a.into_list()),
                    ComplexIm => return Some(b.into_list()),
                    ComplexAbs => return Some(emit_magnitude([a, b]).into_list()),
                    ComplexEq => return Some((a.cmp_eq(c) & b.cmp_eq(d)).into_list()),
                    ComplexNe => return Some((!(a.cmp_eq(c) & b.cmp_eq(d))).into_list()),
                    ComplexNeg => [-a, -b],
                    ComplexConj => [a, -b],
                    ComplexAdd => [a + c, b + d],
                    ComplexSub => [a - c, b - d],
                    ComplexMul => [a * c - b * d, a * d + b * c],
                    ComplexDiv => emit_division([a, b], [c, d]),
                    _ => return None,
                }
            }
        };
        Some(r.b.emit(FromElements, &parts, &[ty], []))
    }
}
