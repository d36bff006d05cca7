//! The Rust types that represent the types of a kernel's values.

use bytemuck::Pod;
use half::{bf16, f16};

use crate::api::Argument;
use crate::ir::{self, Type};

/// Selects between the signed, unsigned and floating-point variants of an op.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Signed,
    Unsigned,
    Float,
}

/// The type of a [`Val`](super::Val): a [`Scalar`], or an array of kinds, which is an MLIR vector.
pub trait Kind: Copy + 'static {
    /// The scalar itself, or the vector's element type.
    type Lane: Scalar;
    /// A `bool` for each lane.
    type Mask: Kind<Lane = bool, Mask = Self::Mask>;

    #[doc(hidden)]
    fn ty() -> Type;
}

/// `bool`, or a [`Number`].
pub trait Scalar: Kind<Lane = Self, Mask = bool> + Into<Argument<'static>> {
    #[doc(hidden)]
    const CLASS: Class;

    #[doc(hidden)]
    fn bits(self) -> u64;
}

/// An [`Integer`] or a [`Float`].
pub trait Number: Scalar + Pod {
    /// The accumulator type of the kernel library: the 32-bit type of the same class for narrower types.
    type Wide: Number<Wide = Self::Wide>;
    /// Its width in a kernel.
    const BITS: u32;
}

/// `i8` to `u64`. `usize` and `isize` are MLIR's `index`, which has 64 bits.
pub trait Integer: Number + Bits {}

/// [`f16`](half::f16), [`bf16`](half::bf16), `f32` or `f64`.
pub trait Float: Number {}

/// An [`Integer`] or `bool`: the operands of `&`, `|`, `^` and `!`.
pub trait Bits: Scalar {}

macro_rules! scalars {
    ($($class:ident $traits:tt $bits:expr => $($rust:ty: $ty:expr),+;)+) => {$($(
        impl Kind for $rust {
            type Lane = Self;
            type Mask = bool;

            fn ty() -> Type {
                $ty
            }
        }

        impl Scalar for $rust {
            const CLASS: Class = Class::$class;

            fn bits(self) -> u64 {
                let bits: fn(Self) -> u64 = $bits;
                bits(self)
            }
        }

        scalars!(@mark $rust $traits);
    )+)+};
    (@mark $rust:ty [$($marker:ident),+]) => { $(impl $marker for $rust {})+ };
}

scalars! {
    Unsigned [Bits] u64::from => bool: Type::I1;
    Unsigned [Bits, Integer] |n| n as _ => u8: Type::I8, u16: Type::I16, u32: Type::I32, u64: Type::I64, usize: Type::Index;
    Signed [Bits, Integer] |n| n as _ => i8: Type::I8, i16: Type::I16, i32: Type::I32, i64: Type::I64, isize: Type::Index;
    Float [Float] |x| x.to_bits() as _ =>
        f16: Type::Float(ir::Float::F16), bf16: Type::Float(ir::Float::BF16), f32: Type::F32, f64: Type::F64;
}

macro_rules! numbers {
    ($($wide:ty: $($rust:ty = $bits:literal),+;)+) => {$($(
        impl Number for $rust {
            type Wide = $wide;
            const BITS: u32 = $bits;
        }
    )+)+};
}

numbers! {
    u32: u8 = 8, u16 = 16, u32 = 32;
    i32: i8 = 8, i16 = 16, i32 = 32;
    f32: f16 = 16, bf16 = 16, f32 = 32;
    u64: u64 = 64;
    i64: i64 = 64;
    f64: f64 = 64;
    usize: usize = 64;
    isize: isize = 64;
}

impl<K: Kind, const N: usize> Kind for [K; N] {
    type Lane = K::Lane;
    type Mask = [K::Mask; N];

    fn ty() -> Type {
        const { assert!(N > 0, "a vector cannot be empty") };
        Type::vector([&[N as i64], K::ty().vector_shape()].concat(), K::Lane::ty())
    }
}

/// Returns the argument that corresponds to the class of `K`'s elements.
pub fn select_by_class<K: Kind, T>(signed: T, unsigned: T, float: T) -> T {
    match K::Lane::CLASS {
        Class::Signed => signed,
        Class::Unsigned => unsigned,
        Class::Float => float,
    }
}
