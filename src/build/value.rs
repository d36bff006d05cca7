//! Values: constants, conversions, comparisons and vectors.

use std::marker::PhantomData;

use super::kinds::{Class, Kind, Number, Scalar, select_by_class};
use super::tracer::{Handle, emit, get_tracer};
use crate::ir::keywords::{FloatPredicate, IntPredicate};
use crate::ir::{OpKind, Type, attr};

/// A value that a thread computes: a scalar such as `Val<f32>`, or a vector such as `Val<[f32; 4]>`.
///
/// Operators and methods behave like Rust's, elementwise, except that integers wrap. Comparisons are methods.
pub struct Val<K> {
    pub(super) handle: Handle,
    kind: PhantomData<K>,
}

impl<K> Clone for Val<K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K> Copy for Val<K> {}

/// A [`Val`], or a Rust number that represents a constant of that kind.
#[diagnostic::on_unimplemented(
    message = "expected a `Val<{K}>` or a constant, found `{Self}`",
    note = "`.to()` converts"
)]
pub trait Operand<K>: Copy {
    /// Converts to a [`Val`].
    #[track_caller]
    fn into_val(self) -> Val<K>;
}

impl<K: Kind> Operand<K> for Val<K> {
    fn into_val(self) -> Self {
        self
    }
}

impl<K: Kind<Lane = T>, T: Scalar> Operand<K> for T {
    fn into_val(self) -> Val<K> {
        Val::from_bits(self.bits())
    }
}

/// A constant.
#[track_caller]
pub fn val<T: Scalar>(constant: T) -> Val<T> {
    constant.into_val()
}

macro_rules! comparisons {
    ($($name:ident $sign:literal: $signed:ident $float:ident,)+) => {$(
        #[doc = concat!("`self ", $sign, " other`.")]
        #[track_caller]
        pub fn $name(self, other: impl Operand<K>) -> Val<K::Mask> {
            let (signed, operands) = (IntPredicate::$signed, [self.handle, other.into_val().handle]);
            let predicate = select_by_class::<K, _>(
                attr::INT_PREDICATE.with(signed),
                attr::INT_PREDICATE.with(signed.unsigned()),
                attr::FLOAT_PREDICATE.with(FloatPredicate::$float),
            );
            let kind = select_by_class::<K, _>(OpKind::CmpI, OpKind::CmpI, OpKind::CmpF);
            Val::of(emit(kind, &operands, K::Mask::ty(), [predicate]))
        }
    )+};
}

impl<K: Kind> Val<K> {
    pub(super) fn of(handle: Handle) -> Self {
        Self { handle, kind: PhantomData }
    }

    /// The result of an op with no attributes.
    #[track_caller]
    pub(super) fn apply(kind: OpKind, operands: &[Handle]) -> Self {
        Self::of(emit(kind, operands, K::ty(), []))
    }

    /// The constant that has these bits in each lane.
    #[track_caller]
    pub(crate) fn from_bits(bits: u64) -> Self {
        let tracer = get_tracer();
        Val::<K::Lane>::of(tracer.create_handle(tracer.b.constant(&K::Lane::ty(), bits))).splat()
    }

    comparisons! {
        eq "==": Eq Oeq,
        ne "!=": Ne Une,
        lt "<": Slt Olt,
        le "<=": Sle Ole,
        gt ">": Sgt Ogt,
        ge ">=": Sge Oge,
    }

    /// Converts each lane as `as` does. The result is unspecified for a float outside the integer type's range.
    #[track_caller]
    pub fn to<U: Kind<Mask = K::Mask, Lane: Number>>(self) -> Val<U> {
        let (from, to) = (K::Lane::ty(), U::Lane::ty());
        let emit_cast = |kind, handle, lane: &Type| emit(kind, &[handle], K::ty().with_scalar_type(lane.clone()), []);
        let index_cast = |class| if class == Class::Signed { OpKind::IndexCast } else { OpKind::IndexCastUI };
        let to_float = select_by_class::<K, _>(OpKind::SIToFP, OpKind::UIToFP, OpKind::ExtF);
        let to_integer = select_by_class::<U, _>(OpKind::FPToSI, OpKind::FPToUI, OpKind::TruncF);
        let widen = select_by_class::<K, _>(OpKind::ExtSI, OpKind::ExtUI, OpKind::ExtF);
        let narrow = select_by_class::<K, _>(OpKind::TruncI, OpKind::TruncI, OpKind::TruncF);
        // `index` converts to and from floats through i64. f16 and bf16 convert to each other through f32.
        let emit_two_casts =
            |first, intermediate, second| emit_cast(second, emit_cast(first, self.handle, intermediate), &to);
        Val::of(match (&from, &to) {
            _ if from == to => self.handle,
            (Type::Index, Type::Float(_)) => emit_two_casts(index_cast(K::Lane::CLASS), &Type::I64, to_float),
            (Type::Float(_), Type::Index) => emit_two_casts(to_integer, &Type::I64, index_cast(U::Lane::CLASS)),
            (Type::Index, _) | (_, Type::Index) => emit_cast(index_cast(K::Lane::CLASS), self.handle, &to),
            (Type::Int(..), Type::Float(_)) => emit_cast(to_float, self.handle, &to),
            (Type::Float(_), Type::Int(..)) => emit_cast(to_integer, self.handle, &to),
            _ if from.bits() == to.bits() => emit_two_casts(widen, &Type::F32, narrow),
            _ => emit_cast(if from.bits() < to.bits() { widen } else { narrow }, self.handle, &to),
        })
    }

    /// The same bits as another type of the same size.
    #[track_caller]
    pub fn bitcast<U: Kind<Mask = K::Mask, Lane: Number>>(self) -> Val<U> {
        const { assert!(size_of::<K>() == size_of::<U>(), "the types differ in size") };
        if K::ty() == U::ty() { Val::of(self.handle) } else { Val::apply(OpKind::Bitcast, &[self.handle]) }
    }
}

impl<M: Kind<Lane = bool>> Val<M> {
    /// `then` in the lanes where `self` is true, and `otherwise` in the rest. Both are computed.
    #[track_caller]
    pub fn select<K: Kind<Mask = M>>(self, then: Val<K>, otherwise: impl Operand<K>) -> Val<K> {
        Val::apply(OpKind::Select, &[self.handle, then.handle, otherwise.into_val().handle])
    }
}

impl<T: Scalar> Val<T> {
    /// A vector with this value in every lane.
    #[track_caller]
    pub fn splat<K: Kind<Lane = T>>(self) -> Val<K> {
        if K::ty().is_vector() { Val::apply(OpKind::Broadcast, &[self.handle]) } else { Val::of(self.handle) }
    }
}

impl<T: Number> Val<T> {
    /// The number's bits, zero-extended to 64.
    #[track_caller]
    pub fn to_bits(self) -> Val<u64> {
        let (ty, integer) = (T::ty(), Type::int(T::BITS));
        let kind = if ty == Type::Index { OpKind::IndexCastUI } else { OpKind::Bitcast };
        let bits = if ty == integer { self.handle } else { emit(kind, &[self.handle], integer, []) };
        if T::BITS == 64 { Val::of(bits) } else { Val::apply(OpKind::ExtUI, &[bits]) }
    }
}

impl<K: Kind, const N: usize> Val<[K; N]> {
    /// A vector of these elements, or rows.
    #[track_caller]
    pub fn from_array(elements: [Val<K>; N]) -> Self {
        let mut vector = Self::from_bits(0);
        for (index, element) in (0..).zip(elements) {
            let position = [attr::STATIC_POSITION.with(&[index])];
            vector = Self::of(emit(OpKind::Insert, &[element.handle, vector.handle], <[K; N]>::ty(), position));
        }
        vector
    }

    /// The elements, or rows.
    #[track_caller]
    pub fn to_array(self) -> [Val<K>; N] {
        let mut elements = [Val::of(self.handle); N];
        for (index, element) in (0..).zip(&mut elements) {
            *element = Val::of(emit(OpKind::Extract, &[self.handle], K::ty(), [attr::STATIC_POSITION.with(&[index])]));
        }
        elements
    }
}
