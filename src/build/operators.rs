//! Arithmetic and math functions.

use std::ops;

use half::{bf16, f16};

use super::kinds::{Bits, Float, Integer, Kind, Number, select_by_class};
use super::tracer::get_tracer;
use super::value::{Operand, Val};
use crate::ir::OpKind::*;

/// Sets all of MLIR's `fastmath` flags on the float ops that `build` creates. They then use the device's native
/// functions, which are less accurate, and may return any result for a NaN or an infinity.
#[track_caller]
pub fn fast_math<R>(build: impl FnOnce() -> R) -> R {
    let tracer = get_tracer();
    let was_fast = tracer.is_fast.replace(true);
    let result = build();
    tracer.is_fast.set(was_fast);
    result
}

macro_rules! operators {
    ($($bound:ident $constants:tt { $($trait:ident $method:ident $assign_trait:ident $assign:ident: $kinds:tt,)+ })+) => {$($(
        impl<K: Kind<Lane: $bound>, R: Operand<K>> ops::$trait<R> for Val<K> {
            type Output = Self;

            #[track_caller]
            fn $method(self, other: R) -> Self {
                let [signed, unsigned, float] = $kinds;
                Self::apply(select_by_class::<K, _>(signed, unsigned, float), &[self.handle, other.into_val().handle])
            }
        }

        impl<K: Kind<Lane: $bound>, R: Operand<K>> ops::$assign_trait<R> for Val<K> {
            #[track_caller]
            fn $assign(&mut self, other: R) {
                *self = ops::$trait::$method(*self, other);
            }
        }

        operators!(@constant_first $trait $method $constants);
    )+)+};
    (@constant_first $trait:ident $method:ident [$($constant:ty),+]) => {$(
        impl<K: Kind<Lane = $constant>> ops::$trait<Val<K>> for $constant {
            type Output = Val<K>;

            #[track_caller]
            fn $method(self, other: Val<K>) -> Val<K> {
                ops::$trait::$method(Operand::<K>::into_val(self), other)
            }
        }
    )+};
}

operators! {
    Number [i8, u8, i16, u16, i32, u32, i64, u64, isize, usize, f16, bf16, f32, f64] {
        Add add AddAssign add_assign: [AddI, AddI, AddF],
        Sub sub SubAssign sub_assign: [SubI, SubI, SubF],
        Mul mul MulAssign mul_assign: [MulI, MulI, MulF],
        Div div DivAssign div_assign: [DivSI, DivUI, DivF],
        Rem rem RemAssign rem_assign: [RemSI, RemUI, RemF],
    }
    Bits [i8, u8, i16, u16, i32, u32, i64, u64, isize, usize, bool] {
        BitAnd bitand BitAndAssign bitand_assign: [AndI, AndI, AndI],
        BitOr bitor BitOrAssign bitor_assign: [OrI, OrI, OrI],
        BitXor bitxor BitXorAssign bitxor_assign: [XorI, XorI, XorI],
    }
    Integer [i8, u8, i16, u16, i32, u32, i64, u64, isize, usize] {
        Shl shl ShlAssign shl_assign: [ShlI, ShlI, ShlI],
        Shr shr ShrAssign shr_assign: [ShrSI, ShrUI, ShrUI],
    }
}

impl<K: Kind<Lane: Bits>> ops::Not for Val<K> {
    type Output = Self;

    #[track_caller]
    fn not(self) -> Self {
        self ^ Self::from_bits(u64::MAX)
    }
}

impl<K: Kind<Lane: Number>> ops::Neg for Val<K> {
    type Output = Self;

    #[track_caller]
    fn neg(self) -> Self {
        if K::ty().scalar_type().is_float() { Self::apply(NegF, &[self.handle]) } else { Self::from_bits(0) - self }
    }
}

/// Defines methods that emit one op each, from the name, the further operands, the op and the documentation.
macro_rules! functions {
    ($($name:ident($($other:ident),*) $kind:expr, $doc:literal;)+) => {$(
        #[doc = $doc]
        #[track_caller]
        pub fn $name(self $(, $other: impl Operand<K>)*) -> Self {
            Self::apply($kind, &[self.handle $(, $other.into_val().handle)*])
        }
    )+};
}

impl<K: Kind<Lane: Number>> Val<K> {
    functions! {
        min(other) select_by_class::<K, _>(MinSI, MinUI, MinNumF), "The minimum. If one operand is NaN, returns the other.";
        max(other) select_by_class::<K, _>(MaxSI, MaxUI, MaxNumF), "The maximum. If one operand is NaN, returns the other.";
    }

    /// Restricts the value to the range from `low` to `high`. A NaN remains NaN.
    #[track_caller]
    pub fn clamp(self, low: impl Operand<K>, high: impl Operand<K>) -> Self {
        let (low, high) = (low.into_val(), high.into_val());
        if !K::ty().scalar_type().is_float() {
            return self.max(low).min(high);
        }
        let at_least_low = self.lt(low).select(low, self);
        at_least_low.gt(high).select(high, at_least_low)
    }

    /// `self * factor + addend`. A device may round floats once or twice.
    #[track_caller]
    pub fn mul_add(self, factor: impl Operand<K>, addend: impl Operand<K>) -> Self {
        let operands = [self.handle, factor.into_val().handle, addend.into_val().handle];
        if K::ty().scalar_type().is_float() { Self::apply(Fma, &operands) } else { self * factor + addend }
    }

    /// The absolute value.
    #[track_caller]
    pub fn abs(self) -> Self {
        let Some(kind) = select_by_class::<K, _>(Some(AbsI), None, Some(AbsF)) else { return self };
        Self::apply(kind, &[self.handle])
    }
}

impl<K: Kind<Lane: Integer>> Val<K> {
    functions! {
        div_ceil(other) select_by_class::<K, _>(CeilDivSI, CeilDivUI, DivF), "The quotient, rounded up.";
        count_ones() Ctpop, "The number of bits that are set.";
        leading_zeros() Ctlz, "The number of zeros above the highest set bit.";
        trailing_zeros() Cttz, "The number of zeros below the lowest set bit.";
    }
}

impl<K: Kind<Lane: Float>> Val<K> {
    functions! {
        floor() Floor, "Rounds down.";
        ceil() Ceil, "Rounds up.";
        trunc() Trunc, "Rounds towards zero.";
        round() Round, "Rounds to the nearest integer, and half-way cases away from zero.";
        sqrt() Sqrt, "The square root.";
        rsqrt() Rsqrt, "The reciprocal of the square root.";
        exp() Exp, "*e* to this power.";
        exp2() Exp2, "2 to this power.";
        ln() Log, "The natural logarithm.";
        log2() Log2, "The logarithm to base 2.";
        powf(exponent) PowF, "Raises to a power.";
        sin() Sin, "The sine.";
        cos() Cos, "The cosine.";
        tan() Tan, "The tangent.";
        asin() Asin, "The arcsine.";
        acos() Acos, "The arccosine.";
        atan2(x) Atan2, "The angle of the point (`x`, `self`).";
        tanh() Tanh, "The hyperbolic tangent.";
        erf() Erf, "The error function.";
        copysign(sign) CopySign, "This magnitude with the other's sign.";
    }

    /// Whether the value is NaN.
    #[track_caller]
    pub fn is_nan(self) -> Val<K::Mask> {
        Val::apply(IsNan, &[self.handle])
    }
}
