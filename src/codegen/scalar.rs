//! Constants and elementwise ops.

use naga::{
    BinaryOperator as Binary, Expression, Literal, MathFunction as Math, RelationalFunction, Scalar, ScalarKind,
    UnaryOperator,
};
use smallvec::SmallVec;

use super::function::{Expr, FunctionBuilder};
use crate::ir::eval::decode;
use crate::ir::keywords::{FloatPredicate, IntPredicate};
use crate::ir::{self, Op, OpKind, Value};

pub fn make_signed(scalar: Scalar) -> Scalar {
    Scalar { kind: ScalarKind::Sint, ..scalar }
}

impl FunctionBuilder<'_> {
    /// Poison is zero.
    pub fn emit_constant(&mut self, value: Value) -> Expr {
        let bits = self.body.values.constant(value).unwrap_or(0);
        let scalar = self.get_scalar_type(value);
        // naga has no literal for NaN or infinity. They remain only in shaders with float controls.
        if self.body.values[value].as_float().is_some_and(|format| !decode(bits, format).is_finite()) {
            let integer = if scalar == Scalar::F64 { Scalar::U64 } else { Scalar::U32 };
            let literal = self.emit_literal(integer, bits);
            return self.emit_value_bitcast(literal, integer, scalar);
        }
        self.emit_literal(scalar, bits)
    }

    fn emit_literal(&mut self, scalar: Scalar, bits: u64) -> Expr {
        self.emit_expression(Expression::Literal(match scalar {
            Scalar::BOOL => Literal::Bool(bits != 0),
            Scalar::U32 => Literal::U32(bits as u32),
            Scalar::F16 => Literal::F16(half::f16::from_bits(bits as u16)),
            Scalar::F32 => Literal::F32(f32::from_bits(bits as u32)),
            Scalar::F64 => Literal::F64(f64::from_bits(bits)),
            _ => Literal::U64(bits),
        }))
    }

    pub fn emit_binary(&mut self, op: Binary, left: Expr, right: Expr) -> Expr {
        self.emit_expression(Expression::Binary { op, left, right })
    }

    fn emit_math(&mut self, fun: Math, args: &[Expr]) -> Expr {
        let [arg1, arg2] = [1, 2].map(|index| args.get(index).copied());
        self.emit_expression(Expression::Math { fun, arg: args[0], arg1, arg2, arg3: None })
    }

    pub fn emit_elementwise(&mut self, op: &Op) -> Expr {
        use OpKind::*;
        let scalar_op = ir::Scalar::of(op);
        let (operand_type, result_type) = (self.get_scalar_type(op.operands[0]), self.get_scalar_type(op.result()));
        let rhs_constant = op.operands.get(1).and_then(|&rhs| self.body.values.constant(rhs));
        let mut args: SmallVec<[Expr; 3]> = op.operands.iter().map(|&operand| self.get_expression(operand)).collect();
        if matches!(op.kind, ShlI | ShrUI | ShrSI) && operand_type == Scalar::U64 {
            // A shift amount is a `u32`, and naga cannot parse the conversion of a 64-bit literal.
            args[1] = match rhs_constant {
                Some(amount) => self.emit_u32(amount as u32),
                None => self.emit_conversion(args[1], Scalar::U32),
            };
        }
        let is_signed = matches!(op.kind, ShrSI | MinSI | MaxSI | ExtSI | SIToFP)
            || op.kind == CmpI && scalar_op.int_predicate().is_signed();
        if is_signed {
            let signed_count = if op.kind == ShrSI { 1 } else { args.len() };
            args[..signed_count].iter_mut().for_each(|arg| *arg = self.emit_bitcast(*arg, make_signed(operand_type)));
        }
        let result = match op.kind {
            Select => self.emit_expression(Expression::Select { condition: args[0], accept: args[1], reject: args[2] }),
            NegF => self.emit_expression(Expression::Unary { op: UnaryOperator::Negate, expr: args[0] }),
            XorI if operand_type == Scalar::BOOL && rhs_constant == Some(1) => {
                self.emit_expression(Expression::Unary { op: UnaryOperator::LogicalNot, expr: args[0] })
            }
            IsNan => self.emit_expression(Expression::Relational { fun: RelationalFunction::IsNan, argument: args[0] }),
            FPToSI => {
                let integer = self.emit_conversion(args[0], make_signed(result_type));
                self.emit_bitcast(integer, result_type)
            }
            ExtSI => self.emit_conversion(args[0], make_signed(result_type)),
            ExtUI | TruncI | ExtF | TruncF | SIToFP | UIToFP | FPToUI => self.emit_conversion(args[0], result_type),
            PackF16 => self.emit_pack_f16(args[0], args[1]),
            UnpackHighF16 => self.emit_unpack_high_f16(args[0]),
            Bitcast => self.emit_value_bitcast(args[0], operand_type, result_type),
            _ => match find_binary_operator(scalar_op, operand_type) {
                Some(operator) => self.emit_binary(operator, args[0], args[1]),
                None => self.emit_math(get_math_function(op.kind), &args),
            },
        };
        if is_signed && result_type.kind == ScalarKind::Uint { self.emit_bitcast(result, result_type) } else { result }
    }

    /// Legal IR keeps the bits of an `f16` in a `u32`.
    fn emit_value_bitcast(&mut self, expr: Expr, source: Scalar, target: Scalar) -> Expr {
        if source.width == target.width {
            return self.emit_bitcast(expr, target);
        }
        let bits = self.emit_cast(expr, source, Scalar::U16);
        self.emit_cast(bits, Scalar::U16, target)
    }
}

fn find_binary_operator(scalar_op: ir::Scalar, operand_type: Scalar) -> Option<Binary> {
    use OpKind::*;
    Some(match scalar_op.kind {
        AddI | AddF => Binary::Add,
        SubI | SubF => Binary::Subtract,
        MulI | MulF => Binary::Multiply,
        DivUI | DivF => Binary::Divide,
        RemUI => Binary::Modulo,
        ShlI => Binary::ShiftLeft,
        ShrUI | ShrSI => Binary::ShiftRight,
        AndI => Binary::And,
        OrI => Binary::InclusiveOr,
        XorI if operand_type == Scalar::BOOL => Binary::NotEqual,
        XorI => Binary::ExclusiveOr,
        CmpI => match scalar_op.int_predicate().unsigned() {
            IntPredicate::Eq => Binary::Equal,
            IntPredicate::Ne => Binary::NotEqual,
            IntPredicate::Ult => Binary::Less,
            IntPredicate::Ule => Binary::LessEqual,
            IntPredicate::Ugt => Binary::Greater,
            _ => Binary::GreaterEqual,
        },
        // These are ordered in SPIR-V. For the other languages, passes test for NaNs separately.
        CmpF => match scalar_op.float_predicate() {
            FloatPredicate::Oeq => Binary::Equal,
            FloatPredicate::One => Binary::NotEqual,
            FloatPredicate::Olt => Binary::Less,
            FloatPredicate::Ole => Binary::LessEqual,
            FloatPredicate::Ogt => Binary::Greater,
            _ => Binary::GreaterEqual,
        },
        _ => return None,
    })
}

fn get_math_function(kind: OpKind) -> Math {
    use OpKind::*;
    match kind {
        MinSI | MinUI | MinNumF => Math::Min,
        MaxSI | MaxUI | MaxNumF => Math::Max,
        AbsF => Math::Abs,
        Ctlz => Math::CountLeadingZeros,
        Cttz => Math::CountTrailingZeros,
        Ctpop => Math::CountOneBits,
        Fma => Math::Fma,
        Floor => Math::Floor,
        Ceil => Math::Ceil,
        Trunc => Math::Trunc,
        RoundEven => Math::Round,
        Sqrt => Math::Sqrt,
        Rsqrt => Math::InverseSqrt,
        Exp => Math::Exp,
        Exp2 => Math::Exp2,
        Log => Math::Log,
        Log2 => Math::Log2,
        Sin => Math::Sin,
        Cos => Math::Cos,
        _ => unreachable!("legal IR has no {}", kind.name()),
    }
}
