//! Expands the index dialect, and the compound arith and math ops, into the ops that `eval` defines.

use crate::diagnostic::Result;
use crate::ir::keywords::{Combiner, Rounding};
use crate::ir::table::Class;
use crate::ir::{Body, Op, OpKind, Scalar, Type, ValueRef, ValueRefs, attr};
use crate::passes::rewriter::{self, Pass, Rewriter};

struct ExpandArithmetic;

pub fn run(body: Body) -> Result<Body> {
    let is_compound = |op: &Op| op.kind.class() == Class::Elementwise && Scalar::of(op).function().is_none();
    rewriter::run_if(
        |op| op.kind.dialect() == "index" || is_compound(op) || op.has(attr::ROUNDING_MODE),
        &ExpandArithmetic,
        body,
    )
}

fn get_arith_equivalent(kind: OpKind) -> Option<OpKind> {
    use OpKind::*;
    Some(match kind {
        IndexAdd => AddI,
        IndexSub => SubI,
        IndexMul => MulI,
        IndexDivS => DivSI,
        IndexDivU => DivUI,
        IndexCeilDivS => CeilDivSI,
        IndexCeilDivU => CeilDivUI,
        IndexFloorDivS => FloorDivSI,
        IndexRemS => RemSI,
        IndexRemU => RemUI,
        IndexMinS => MinSI,
        IndexMinU => MinUI,
        IndexMaxS => MaxSI,
        IndexMaxU => MaxUI,
        IndexShl => ShlI,
        IndexShrS => ShrSI,
        IndexShrU => ShrUI,
        IndexAnd => AndI,
        IndexOr => OrI,
        IndexXor => XorI,
        IndexCastS => IndexCast,
        IndexCastU => IndexCastUI,
        VectorFma => Fma,
        _ => return None,
    })
}

/// `base` to the power of an unsigned integer, by repeated squaring.
fn emit_power<'b>(base: ValueRef<'b>, exponent: ValueRef<'b>) -> ValueRef<'b> {
    let step = |[product, square, bits]: [ValueRef<'b>; 3]| {
        [(bits & 1).cmp_ne(0).select(product * square, product), square * square, bits >> 1]
    };
    let start = [base.const_like(1), base, exponent.zext(&Type::int(exponent.bits().max(2)))];
    if let Some(constant) = exponent.as_constant() {
        return (0..u64::BITS - constant.leading_zeros()).fold(start, |state, _| step(state))[0];
    }
    base.b.while_loop(
        &start,
        |state| (state[2].cmp_ne(0), state.into()),
        |state| step([state[0], state[1], state[2]])[..].into(),
    )[0]
}

/// Truncates `exact` to the nearest value of `ty`, then moves to the adjacent value if `mode` requires it.
fn truncate_with_rounding<'b>(mode: Rounding, exact: ValueRef<'b>, ty: &Type) -> ValueRef<'b> {
    let nearest = exact.to_float(ty);
    let to_magnitude = |value: ValueRef<'b>| value.to_float(&exact.ty()).unary(OpKind::AbsF);
    let [next_smaller, next_larger] = [-1, 1].map(|step| (nearest.to_bits() + step).bitcast(ty));
    let (rounds_down, rounds_up) = match mode {
        Rounding::NearestEven => return nearest,
        Rounding::NearestAway => (
            exact.b.bool(false),
            (to_magnitude(next_larger) - to_magnitude(exact)).cmp_eq(to_magnitude(exact) - to_magnitude(nearest)),
        ),
        Rounding::TowardZero => (exact.b.bool(true), exact.b.bool(false)),
        Rounding::Downward => (exact.cmp_gt(0), exact.cmp_lt(0)),
        Rounding::Upward => (exact.cmp_lt(0), exact.cmp_gt(0)),
    };
    nearest
        .replace_if(rounds_down & to_magnitude(nearest).cmp_gt(to_magnitude(exact)), next_smaller)
        .replace_if(rounds_up & to_magnitude(nearest).cmp_lt(to_magnitude(exact)), next_larger)
}

/// The identity element of `kind`, as a constant of the type of `like`.
pub fn identity(kind: Combiner, like: ValueRef<'_>) -> ValueRef<'_> {
    let lowest = i64::MIN >> (64 - like.bits());
    match kind {
        Combiner::Add if like.ty().is_float() => like.const_like(-0.0),
        Combiner::Add | Combiner::Or | Combiner::Xor | Combiner::MaxUI => like.const_like(0),
        Combiner::Mul => like.const_like(1),
        Combiner::And | Combiner::MinUI => like.const_like(-1),
        Combiner::MinSI => like.const_like(!lowest),
        Combiner::MaxSI => like.const_like(lowest),
        Combiner::MinNumF | Combiner::MaxNumF => like.const_like(f64::NAN),
        Combiner::MinimumF => like.const_like(f64::INFINITY),
        Combiner::MaximumF => like.const_like(f64::NEG_INFINITY),
    }
}

/// The bits of a float without its sign, and those of infinity.
pub fn magnitude_bits(value: ValueRef<'_>) -> (ValueRef<'_>, ValueRef<'_>) {
    (value.to_bits() & (crate::ir::eval::mask(value.bits() - 1) as i64), value.const_like(f64::INFINITY).to_bits())
}

impl Pass for ExpandArithmetic {
    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        use OpKind::*;
        let ty = r.old[*op.results.first()?].clone();
        if let Some(kind) = get_arith_equivalent(op.kind) {
            return Some(r.b.scalar(kind, &r.lookup_all(&op.operands), ty).into_list());
        }
        let operand = |index: usize| r.lookup_single(op.operands[index]);
        let result = match op.kind {
            IndexSizeOf => r.b.index(r.b.index_bits.into()),
            IndexCmp => operand(0).compare(op.require(attr::INDEX_PREDICATE), operand(1)),
            AddUIExtended | MulUIExtended | MulSIExtended => {
                let [x, y] = r.operands(op);
                let pair = match op.kind {
                    AddUIExtended => [x + y, (x + y).cmp_ult(x)],
                    MulUIExtended => [x * y, x.mul_high(y)],
                    _ => [x * y, x.mul_high(y) - x.cmp_lt(0).select(y, 0) - y.cmp_lt(0).select(x, 0)],
                };
                return Some(pair[..].into());
            }
            SinCos => return Some([Sin, Cos].iter().map(|&kind| operand(0).unary(kind)).collect()),
            ClampF => operand(0).apply(MinimumF, operand(2)).apply(MaximumF, operand(1)),
            TruncF => truncate_with_rounding(op.get(attr::ROUNDING_MODE)?, operand(0), &ty),
            IPowI => {
                let [base, exponent] = r.operands(op);
                // 1 / base truncates to zero, unless the base is 1 or -1.
                emit_power(base, exponent.unary(AbsI)).replace_if(exponent.cmp_lt(0) & base.unary(AbsI).cmp_ugt(1), 0)
            }
            FPowI => {
                let [base, exponent] = r.operands(op);
                let product = emit_power(base, exponent.unary(AbsI));
                product.replace_if(exponent.cmp_lt(0), base.const_like(1) / product)
            }
            IsInf | IsFinite | IsNormal => {
                let (magnitude, infinity) = magnitude_bits(operand(0));
                match op.kind {
                    IsInf => magnitude.cmp_eq(infinity),
                    IsFinite => magnitude.cmp_ult(infinity),
                    _ => magnitude.cmp_ult(infinity) & (magnitude & infinity).cmp_ne(0),
                }
            }
            _ => return None,
        };
        Some(result.into_list())
    }
}
