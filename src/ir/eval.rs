//! The semantics of each scalar op, shared by the interpreter and the constant folder.
//!
//! A value is represented by its bits, zero-extended to 64.

use half::{bf16, f16};

use super::keywords::{FastMath, FloatPredicate, IntPredicate, Keyword};
use super::{Attrs, Float, Op, OpKind, Type, attr};

/// An elementwise op with one result, together with the attributes that affect that result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scalar {
    pub kind: OpKind,
    /// The number of a comparison's predicate.
    pub predicate: u8,
    pub fast: FastMath,
}

/// The width and encoding of a scalar.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    bits: u8,
    float: Float,
}

/// Computes a result from up to three operands, given the formats of the first operand and the result.
pub type Function = fn(u64, u64, u64, Format, Format) -> u64;

pub fn mask(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

pub fn sign_extend(value: u64, bits: u32) -> i64 {
    ((value << (64 - bits)) as i64) >> (64 - bits)
}

#[inline]
pub fn decode(bits: u64, float: Float) -> f64 {
    match float {
        Float::F32 => f32::from_bits(bits as u32).into(),
        Float::F64 => f64::from_bits(bits),
        Float::F16 => f16::from_bits(bits as u16).into(),
        Float::BF16 => bf16::from_bits(bits as u16).into(),
    }
}

/// Rounds to the nearest value of the type, ties to even.
#[inline]
pub fn encode(value: f64, float: Float) -> u64 {
    match float {
        Float::F32 => (value as f32).to_bits().into(),
        Float::F64 => value.to_bits(),
        Float::F16 => f16::from_f32(round_to_odd(value)).to_bits().into(),
        Float::BF16 => bf16::from_f32(round_to_odd(value)).to_bits().into(),
    }
}

/// Narrows so that a second rounding, to fewer bits, is the same as rounding once.
fn round_to_odd(value: f64) -> f32 {
    let near = value as f32;
    if f64::from(near) == value || !near.is_finite() {
        return near;
    }
    f32::from_bits((near.to_bits() - u32::from(f64::from(near).abs() > value.abs())) | 1)
}

impl Format {
    pub fn of(ty: &Type, index_bits: u32) -> Option<Self> {
        let bits = if *ty == Type::Index { index_bits } else { ty.bits().filter(|bits| (1..=64).contains(bits))? };
        Some(Self { bits: bits as u8, float: ty.as_float().unwrap_or(Float::F64) })
    }

    pub fn bits(self) -> u32 {
        self.bits.into()
    }

    #[inline]
    pub fn wrap(self, value: u64) -> u64 {
        if self.bits == 32 { (value as u32).into() } else { value & mask(self.bits()) }
    }

    #[inline]
    pub fn signed(self, value: u64) -> i64 {
        sign_extend(value, self.bits())
    }

    fn sign_bit(self) -> u64 {
        1 << (self.bits - 1)
    }

    #[inline(always)]
    fn read(self, bits: u64) -> f64 {
        // The common type is tested first, and without a call.
        if self.float == Float::F32 { decode(bits, Float::F32) } else { decode(bits, self.float) }
    }

    #[inline(always)]
    fn write(self, value: f64) -> u64 {
        if self.float == Float::F32 { encode(value, Float::F32) } else { encode(value, self.float) }
    }

    /// An integer as this float type, rounded once.
    fn write_integer(self, value: i128) -> u64 {
        if self.float == Float::F64 || value.unsigned_abs() >> f64::MANTISSA_DIGITS == 0 {
            return self.write(value as f64);
        }
        // Folding the low bits into a sticky bit makes the value exact in f64, and changes no rounding to fewer bits.
        let low_bits = i128::from(mask(16));
        self.write((value & !low_bits | i128::from(value & low_bits != 0) << 16) as f64)
    }
}

impl From<OpKind> for Scalar {
    fn from(kind: OpKind) -> Self {
        Self { kind, predicate: 0, fast: FastMath::default() }
    }
}

macro_rules! signed {
    (|$a:ident, $b:ident| $result:expr) => {
        |a, b, _, from, to| {
            let ($a, $b) = (from.signed(a), from.signed(b));
            to.wrap($result as u64)
        }
    };
}

macro_rules! float {
    ($f:path) => {
        float!(|a, _b| $f(a))
    };
    (|$a:ident, $b:ident| $result:expr) => {
        |a, b, _, from, to| {
            let ($a, $b) = (from.read(a), from.read(b));
            to.write($result)
        }
    };
}

macro_rules! test {
    (|$a:ident, $b:ident| $result:expr) => {
        |a, b, _, from, _| {
            let ($a, $b) = (from.read(a), from.read(b));
            u64::from($result)
        }
    };
}

impl Scalar {
    pub fn of(op: &Op) -> Self {
        let predicate = match op.kind {
            OpKind::CmpI => op.require(attr::INT_PREDICATE) as u8,
            OpKind::CmpF => op.require(attr::FLOAT_PREDICATE) as u8,
            _ => 0,
        };
        Self { kind: op.kind, predicate, fast: op.get(attr::FASTMATH).unwrap_or_default() }
    }

    /// The inverse of [`of`](Self::of): the attributes that encode the predicate and the fastmath flags.
    pub fn attrs(self) -> Attrs {
        let mut attrs = match self.kind {
            OpKind::CmpI => [attr::INT_PREDICATE.with(self.int_predicate())].into(),
            OpKind::CmpF => [attr::FLOAT_PREDICATE.with(self.float_predicate())].into(),
            _ => Attrs::default(),
        };
        if !self.fast.is_empty() {
            attrs.insert(attr::FASTMATH.with(self.fast));
        }
        attrs
    }

    pub fn comparing(predicate: IntPredicate) -> Self {
        Self { predicate: predicate as u8, ..OpKind::CmpI.into() }
    }

    pub fn int_predicate(self) -> IntPredicate {
        IntPredicate::ALL[usize::from(self.predicate)]
    }

    pub fn float_predicate(self) -> FloatPredicate {
        FloatPredicate::ALL[usize::from(self.predicate)]
    }

    pub fn is_shift(self) -> bool {
        matches!(self.kind, OpKind::ShlI | OpKind::ShrUI | OpKind::ShrSI)
    }

    /// Whether MLIR leaves the result undefined for this second operand.
    pub fn is_undefined(self, rhs: u64, format: Format) -> bool {
        use OpKind::*;
        if self.is_shift() {
            rhs >= format.bits().into()
        } else {
            rhs == 0 && matches!(self.kind, DivUI | DivSI | RemUI | RemSI | CeilDivUI | CeilDivSI | FloorDivSI)
        }
    }

    /// Returns `None` for the ops that `expand-arithmetic` replaces with others.
    #[inline(always)]
    pub fn function(self) -> Option<Function> {
        use OpKind::*;
        Some(match self.kind {
            AddI => |a, b, _, _, to| to.wrap(a.wrapping_add(b)),
            SubI => |a, b, _, _, to| to.wrap(a.wrapping_sub(b)),
            MulI => |a, b, _, _, to| to.wrap(a.wrapping_mul(b)),
            MulHighUI => |a, b, _, _, to| ((u128::from(a) * u128::from(b)) >> to.bits) as u64,
            // As in WGSL, a divisor of zero acts as one, and a shift is taken modulo the width.
            DivUI => |a, b, _, _, _| a / b.max(1),
            RemUI => |a, b, _, _, _| a % b.max(1),
            CeilDivUI => |a, b, _, _, _| a.div_ceil(b.max(1)),
            DivSI => signed!(|a, b| divide(a, b).0),
            RemSI => signed!(|a, b| divide(a, b).1),
            FloorDivSI => signed!(|a, b| {
                let (quotient, rest) = divide(a, b);
                quotient - i64::from(rest != 0 && (rest < 0) != (b < 0))
            }),
            CeilDivSI => signed!(|a, b| {
                let (quotient, rest) = divide(a, b);
                quotient + i64::from(rest != 0 && (rest < 0) == (b < 0))
            }),
            ShlI => |a, b, _, _, to| to.wrap(a << shift(b, to)),
            ShrUI => |a, b, _, _, to| a >> shift(b, to),
            ShrSI => |a, b, _, _, to| to.wrap((to.signed(a) >> shift(b, to)) as u64),
            AndI => |a, b, _, _, _| a & b,
            OrI => |a, b, _, _, _| a | b,
            XorI => |a, b, _, _, _| a ^ b,
            MinUI => |a, b, _, _, _| a.min(b),
            MaxUI => |a, b, _, _, _| a.max(b),
            MinSI => signed!(|a, b| a.min(b)),
            MaxSI => signed!(|a, b| a.max(b)),
            AbsI => signed!(|a, _b| a.unsigned_abs()),
            Ctlz => |a, _, _, from, _| (a.leading_zeros() - (64 - from.bits())).into(),
            Cttz => |a, _, _, from, _| a.trailing_zeros().min(from.bits()).into(),
            Ctpop => |a, _, _, _, _| a.count_ones().into(),
            CmpI => compare_integers(self.int_predicate()),
            CmpF => compare_floats(self.float_predicate()),
            Select => |condition, a, b, _, _| if condition != 0 { a } else { b },
            ExtSI | IndexCast => signed!(|a, _b| a),
            PackF16 => |a, b, _, _, _| a | b << 16,
            UnpackHighF16 => |a, _, _, _, _| a >> 16,
            ExtUI | TruncI | IndexCastUI | Bitcast => |a, _, _, _, to| to.wrap(a),
            ExtF | TruncF => float!(|a, _b| a),
            SIToFP => |a, _, _, from, to| to.write_integer(from.signed(a).into()),
            UIToFP => |a, _, _, _, to| to.write_integer(a.into()),
            // Out of range is poison in MLIR. Here it saturates at 32 or 64 bits, and NaN converts to zero.
            FPToSI => |a, _, _, from, to| {
                to.wrap(if to.bits > 32 { from.read(a) as i64 as u64 } else { from.read(a) as i32 as u64 })
            },
            FPToUI => |a, _, _, from, to| {
                to.wrap(if to.bits > 32 { from.read(a) as u64 } else { (from.read(a) as u32).into() })
            },
            // f64 has over twice the digits of the other types, so rounding twice is harmless for these.
            AddF => float!(|a, b| a + b),
            SubF => float!(|a, b| a - b),
            MulF => float!(|a, b| a * b),
            DivF => float!(|a, b| a / b),
            RemF => float!(|a, b| a % b),
            Sqrt => float!(f64::sqrt),
            Fma => |a, b, c, _, to| {
                let [a, b, c] = [a, b, c].map(|bits| to.read(bits));
                to.write(if to.float == Float::F64 {
                    a.mul_add(b, c)
                } else {
                    (a as f32).mul_add(b as f32, c as f32).into()
                })
            },
            NegF => |a, _, _, _, to| a ^ to.sign_bit(),
            AbsF => |a, _, _, _, to| a & !to.sign_bit(),
            CopySign => |a, b, _, _, to| a & !to.sign_bit() | b & to.sign_bit(),
            MinimumF => float!(|a, b| libm::fminimum(a, b)),
            MaximumF => float!(|a, b| libm::fmaximum(a, b)),
            MinNumF => float!(|a, b| libm::fminimum_num(a, b)),
            MaxNumF => float!(|a, b| libm::fmaximum_num(a, b)),
            IsNan => test!(|a, _b| a.is_nan()),
            Ceil => float!(f64::ceil),
            Floor => float!(f64::floor),
            Trunc => float!(f64::trunc),
            Round => float!(f64::round),
            RoundEven => float!(f64::round_ties_even),
            Rsqrt => float!(|a, _b| 1.0 / a.sqrt()),
            Cbrt => float!(libm::cbrt),
            Exp => float!(libm::exp),
            Exp2 => float!(libm::exp2),
            Expm1 => float!(libm::expm1),
            Log => float!(libm::log),
            Log2 => float!(libm::log2),
            Log10 => float!(libm::log10),
            Log1p => float!(libm::log1p),
            Sin => float!(libm::sin),
            Cos => float!(libm::cos),
            Tan => float!(libm::tan),
            Asin => float!(libm::asin),
            Acos => float!(libm::acos),
            Atan => float!(libm::atan),
            Sinh => float!(libm::sinh),
            Cosh => float!(libm::cosh),
            Tanh => float!(libm::tanh),
            Asinh => float!(libm::asinh),
            Acosh => float!(|a, _b| if a < 1.0 { f64::NAN } else { libm::acosh(a) }),
            Atanh => float!(libm::atanh),
            Erf => float!(libm::erf),
            Erfc => float!(libm::erfc),
            Atan2 => float!(|a, b| libm::atan2(a, b)),
            PowF => float!(|a, b| libm::pow(a, b)),
            _ => return None,
        })
    }
}

fn divide(a: i64, b: i64) -> (i64, i64) {
    a.checked_div(b).map_or((a, 0), |quotient| (quotient, a % b))
}

fn shift(amount: u64, format: Format) -> u64 {
    let bits = u64::from(format.bits);
    if amount < bits { amount } else { amount % bits }
}

#[inline(always)]
fn compare_integers(predicate: IntPredicate) -> Function {
    use IntPredicate::*;
    match predicate {
        Eq => |a, b, _, _, _| (a == b).into(),
        Ne => |a, b, _, _, _| (a != b).into(),
        Ult => |a, b, _, _, _| (a < b).into(),
        Ule => |a, b, _, _, _| (a <= b).into(),
        Ugt => |a, b, _, _, _| (a > b).into(),
        Uge => |a, b, _, _, _| (a >= b).into(),
        Slt => signed!(|a, b| a < b),
        Sle => signed!(|a, b| a <= b),
        Sgt => signed!(|a, b| a > b),
        Sge => signed!(|a, b| a >= b),
    }
}

fn compare_floats(predicate: FloatPredicate) -> Function {
    use FloatPredicate::*;
    use std::cmp::Ordering::{Equal, Greater, Less};
    macro_rules! when {
        ($order:pat) => {
            test!(|a, b| matches!(a.partial_cmp(&b), $order))
        };
    }
    match predicate {
        False => |_, _, _, _, _| 0,
        True => |_, _, _, _, _| 1,
        Oeq => when!(Some(Equal)),
        Ogt => when!(Some(Greater)),
        Oge => when!(Some(Greater | Equal)),
        Olt => when!(Some(Less)),
        Ole => when!(Some(Less | Equal)),
        One => when!(Some(Less | Greater)),
        Ord => test!(|a, b| a.partial_cmp(&b).is_some()),
        Ueq => when!(None | Some(Equal)),
        Ugt => when!(None | Some(Greater)),
        Uge => when!(None | Some(Greater | Equal)),
        Ult => when!(None | Some(Less)),
        Ule => when!(None | Some(Less | Equal)),
        Une => when!(None | Some(Less | Greater)),
        Uno => test!(|a, b| a.partial_cmp(&b).is_none()),
    }
}
