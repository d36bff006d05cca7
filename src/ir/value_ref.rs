//! Values with operators, so that passes can write arithmetic as arithmetic.
//!
//! Operators choose the integer or float op by type. `/`, `%` and `>>` on integers are unsigned.

use std::ops;

use smallvec::SmallVec;

use super::eval::{encode, sign_extend};
use super::keywords::{FloatPredicate, IntPredicate};
use super::{Builder, OpKind, Scalar, Type, Value};

/// A value in the function that a [`Builder`] is building.
#[derive(Clone, Copy)]
pub struct ValueRef<'b> {
    pub b: &'b Builder,
    pub value: Value,
}

pub type ValueRefs<'b> = SmallVec<[ValueRef<'b>; 4]>;

/// A value, or a literal that takes the type of the other operand.
pub trait Operand<'b>: Copy {
    fn coerce_to(self, other: ValueRef<'b>) -> ValueRef<'b>;
}

impl<'b> Operand<'b> for ValueRef<'b> {
    fn coerce_to(self, _: Self) -> Self {
        self
    }
}

impl<'b> Operand<'b> for i64 {
    fn coerce_to(self, other: ValueRef<'b>) -> ValueRef<'b> {
        other.b.number(&other.ty(), self)
    }
}

impl<'b> Operand<'b> for f64 {
    fn coerce_to(self, other: ValueRef<'b>) -> ValueRef<'b> {
        let ty = other.ty();
        other.b.constant(&ty, encode(self, ty.as_float().expect("the other operand of a float literal is a float")))
    }
}

impl PartialEq for ValueRef<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

macro_rules! comparisons {
    ($($name:ident: $int:ident $(or $float:ident)?,)+) => {$(
        pub fn $name(self, other: impl Operand<'b>) -> Self {
            $(if self.ty().is_float() {
                return self.compare_floats(FloatPredicate::$float, other);
            })?
            self.compare(IntPredicate::$int, other)
        }
    )+};
}

macro_rules! binary_methods {
    ($($name:ident: $kind:ident,)+) => {$(
        pub fn $name(self, other: impl Operand<'b>) -> Self {
            self.apply(OpKind::$kind, other)
        }
    )+};
}

impl<'b> ValueRef<'b> {
    pub fn ty(self) -> Type {
        self.b.get_type(self.value)
    }

    pub fn bits(self) -> u32 {
        match self.ty() {
            Type::Index => self.b.index_bits,
            ty => ty.bits().expect("a scalar"),
        }
    }

    /// The bits of a constant.
    pub fn as_constant(self) -> Option<u64> {
        self.b.as_constant(self.value)
    }

    pub fn as_signed_constant(self) -> Option<i64> {
        self.as_constant().map(|bits| sign_extend(bits, self.bits()))
    }

    /// If this is the sum of a value and a constant, returns both.
    pub fn as_offset(self) -> Option<(Self, Self)> {
        let (scalar, [value, constant, _]) = self.b.get_definition(self.value)?;
        value.zip(constant).filter(|(_, constant)| scalar.kind == OpKind::AddI && constant.as_constant().is_some())
    }

    pub fn into_list(self) -> ValueRefs<'b> {
        ValueRefs::from_buf_and_len([self; 4], 1)
    }

    /// A constant of this value's type.
    pub fn const_like(self, number: impl Operand<'b>) -> Self {
        number.coerce_to(self)
    }

    pub fn unary(self, kind: OpKind) -> Self {
        self.b.scalar(kind, &[self], self.ty())
    }

    pub fn apply(self, kind: OpKind, other: impl Operand<'b>) -> Self {
        self.b.scalar(kind, &[self, other.coerce_to(self)], self.ty())
    }

    /// Converts to `ty` with the op `kind`, unless the value already has that type.
    pub fn convert(self, kind: OpKind, ty: &Type) -> Self {
        if self.ty() == *ty { self } else { self.b.scalar(kind, &[self], ty.clone()) }
    }

    pub fn bitcast(self, ty: &Type) -> Self {
        self.convert(OpKind::Bitcast, ty)
    }

    /// The integer with the same bits.
    pub fn to_bits(self) -> Self {
        self.bitcast(&Type::int(self.bits()))
    }

    /// Converts between integer types, extending with the sign or with zeros.
    pub fn resize(self, ty: &Type, is_signed: bool) -> Self {
        let kind = match (self.ty() == Type::Index || *ty == Type::Index, is_signed) {
            (true, true) => OpKind::IndexCast,
            (true, false) => OpKind::IndexCastUI,
            _ if ty.bits() == Some(self.bits()) => OpKind::Bitcast,
            _ if ty.bits() < Some(self.bits()) => OpKind::TruncI,
            (_, true) => OpKind::ExtSI,
            (_, false) => OpKind::ExtUI,
        };
        self.convert(kind, ty)
    }

    pub fn zext(self, ty: &Type) -> Self {
        self.resize(ty, false)
    }

    pub fn sext(self, ty: &Type) -> Self {
        self.resize(ty, true)
    }

    /// Converts between float types.
    pub fn to_float(self, ty: &Type) -> Self {
        self.convert(if ty.bits() < Some(self.bits()) { OpKind::TruncF } else { OpKind::ExtF }, ty)
    }

    pub fn select(self, then: Self, otherwise: impl Operand<'b>) -> Self {
        self.b.scalar(OpKind::Select, &[self, then, otherwise.coerce_to(then)], then.ty())
    }

    /// Selects `replacement` if `condition` is true, and otherwise this value.
    pub fn replace_if(self, condition: Self, replacement: impl Operand<'b>) -> Self {
        condition.select(replacement.coerce_to(self), self)
    }

    pub fn compare(self, predicate: IntPredicate, other: impl Operand<'b>) -> Self {
        self.b.scalar(Scalar::comparing(predicate), &[self, other.coerce_to(self)], Type::I1)
    }

    pub fn compare_floats(self, predicate: FloatPredicate, other: impl Operand<'b>) -> Self {
        self.b.scalar(
            Scalar { predicate: predicate as u8, ..OpKind::CmpF.into() },
            &[self, other.coerce_to(self)],
            Type::I1,
        )
    }

    /// The remainder that is never negative.
    pub fn modulo(self, divisor: Self) -> Self {
        if divisor.as_constant().is_some_and(u64::is_power_of_two) {
            return self % divisor;
        }
        let remainder = self.apply(OpKind::RemSI, divisor);
        remainder.cmp_lt(0).select(remainder + divisor, remainder)
    }

    pub fn is_nan(self) -> Self {
        self.b.scalar(OpKind::IsNan, &[self], Type::I1)
    }

    pub fn fma(self, factor: impl Operand<'b>, addend: impl Operand<'b>) -> Self {
        self.b.scalar(OpKind::Fma, &[self, factor.coerce_to(self), addend.coerce_to(self)], self.ty())
    }

    comparisons! {
        cmp_eq: Eq or Oeq,
        cmp_ne: Ne or One,
        cmp_lt: Slt or Olt,
        cmp_le: Sle or Ole,
        cmp_gt: Sgt or Ogt,
        cmp_ge: Sge or Oge,
        cmp_ult: Ult,
        cmp_ugt: Ugt,
    }

    binary_methods! {
        min_signed: MinSI,
        max_signed: MaxSI,
        min_unsigned: MinUI,
        max_unsigned: MaxUI,
        shr_signed: ShrSI,
        floor_div: FloorDivSI,
        ceil_div: CeilDivSI,
        mul_high: MulHighUI,
        copysign: CopySign,
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident: $int:ident $float:ident,)+) => {$(
        impl<'b, T: Operand<'b>> ops::$trait<T> for ValueRef<'b> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.apply(if self.ty().scalar_type().is_float() { OpKind::$float } else { OpKind::$int }, other)
            }
        }
    )+};
}

operators! {
    Add add: AddI AddF,
    Sub sub: SubI SubF,
    Mul mul: MulI MulF,
    Div div: DivUI DivF,
    Rem rem: RemUI RemF,
    BitAnd bitand: AndI AndI,
    BitOr bitor: OrI OrI,
    BitXor bitxor: XorI XorI,
    Shl shl: ShlI ShlI,
    Shr shr: ShrUI ShrUI,
}

impl ops::Not for ValueRef<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.apply(OpKind::XorI, -1)
    }
}

impl ops::Neg for ValueRef<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        if self.ty().is_float() { self.unary(OpKind::NegF) } else { self.const_like(0).apply(OpKind::SubI, self) }
    }
}
