//! The element types of arrays, and the wider types in which products are accumulated.
//!
//! One MLIR op may mix any of them. So an array's element type is a run-time value, and a kernel is generic only over
//! its [`Accumulator`].

use std::fmt;

use bytemuck::Pod;
use half::{bf16, f16};

use crate::build::{Float, Kind, Mem, Number, Parameter, Val};
use crate::diagnostic::{Result, ensure};
use crate::ir::{self, Sign, Type};

/// The element type of a sparse matrix: an integer, a float, or a complex number as `[re, im]`.
pub trait Value: Pod {
    #[doc(hidden)]
    const ELEMENT: Element;
}

/// The type of positions and coordinates: an integer of 8 to 64 bits. It is read as unsigned.
pub trait Index: Value {}

/// Each class can represent the values of the earlier ones.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    Integer,
    Float,
    Complex,
}

/// An array inside a kernel.
#[derive(Clone, Copy)]
pub struct KernelArray<const N: usize = 1> {
    memory: Memory<N>,
    is_conjugated: bool,
}

macro_rules! elements {
    (
        integers { $($I:ident: $int:ty as $unsigned:ty = $int_name:literal,)+ }
        floats { $($F:ident: $float:ty = $float_name:literal,)+ }
        complex { $($C:ident: $part:ty = $complex_name:literal,)+ }
    ) => {
        elements!(@all
            $($I: $int, Integer, $int_name,)+ $($F: $float, Float, $float_name,)+
            $($C: [$part; 2], Complex, $complex_name,)+
        );
        $(impl Index for $int {})+

        impl<const N: usize> KernelArray<N> {
            pub fn get<S: Accumulator>(self, indices: [Val<usize>; N]) -> Val<S> {
                let value = match self.memory {
                    $(Memory::$I(memory) => S::from_components([memory.get(indices).to(), zero()]),)+
                    $(Memory::$F(memory) => S::from_components([memory.get(indices).to(), zero()]),)+
                    $(Memory::$C(memory) => S::from_components(memory.get(indices).to_array().map(Val::to)),)+
                };
                if self.is_conjugated { S::conjugate(value) } else { value }
            }

            /// Rounds `value` to the element type, and stores it.
            pub fn set<S: Accumulator>(self, indices: [Val<usize>; N], value: Val<S>) {
                let components = S::to_components(if self.is_conjugated { S::conjugate(value) } else { value });
                match self.memory {
                    $(Memory::$I(memory) => memory.set(indices, components[0].to::<$int>()),)+
                    $(Memory::$F(memory) => memory.set(indices, components[0].to::<$float>()),)+
                    $(Memory::$C(memory) => memory.set(indices, Val::from_array(components.map(Val::to::<$part>))),)+
                }
            }
        }

        impl KernelArray {
            /// Loads a position or a coordinate, saturated to 32 bits.
            pub fn index(self, index: Val<usize>) -> Val<usize> {
                match self.memory {
                    $(Memory::$I(memory) => memory.get(index).to::<$unsigned>().min(u32::MAX as $unsigned).to(),)+
                    _ => unreachable!("`Sparse::new` checks that indices are integers"),
                }
            }
        }
    };
    (@all $($E:ident: $rust:ty, $class:ident, $name:literal,)+) => {
        /// The type of an array's elements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Element {
            $($E),+
        }

        $(impl Value for $rust {
            const ELEMENT: Element = Element::$E;
        })+

        impl Element {
            fn get_properties(self) -> (Class, usize, &'static str) {
                match self {
                    $(Self::$E => (Class::$class, size_of::<$rust>(), $name)),+
                }
            }
        }

        #[derive(Clone, Copy)]
        enum Memory<const N: usize> {
            $($E(Mem<$rust, N>)),+
        }

        impl<const N: usize> KernelArray<N> {
            /// Adds a parameter to the kernel that is being built.
            pub fn declare(element: Element, is_conjugated: bool) -> Self {
                let memory = match element {
                    $(Element::$E => Memory::$E(Mem::declare())),+
                };
                Self { memory, is_conjugated }
            }

            pub fn shape(self) -> [Val<usize>; N] {
                match self.memory {
                    $(Memory::$E(memory) => memory.shape()),+
                }
            }
        }
    };
}

elements! {
    integers {
        I8: i8 as u8 = "i8", I16: i16 as u16 = "i16", I32: i32 as u32 = "i32", I64: i64 as u64 = "i64",
        U8: u8 as u8 = "ui8", U16: u16 as u16 = "ui16", U32: u32 as u32 = "ui32", U64: u64 as u64 = "ui64",
    }
    floats { F16: f16 = "f16", BF16: bf16 = "bf16", F32: f32 = "f32", F64: f64 = "f64", }
    complex { C32: f32 = "complex<f32>", C64: f64 = "complex<f64>", }
}

impl<const N: usize> KernelArray<N> {
    pub fn add<S: Accumulator>(self, indices: [Val<usize>; N], value: Val<S>) {
        self.set(indices, self.get::<S>(indices) + value);
    }
}

impl Element {
    pub(super) fn of(ty: &Type) -> Option<Self> {
        use Element::*;
        Some(match *ty {
            Type::Int(bits, sign) => {
                let candidates = if sign == Sign::Unsigned { [U8, U16, U32, U64] } else { [I8, I16, I32, I64] };
                return candidates.into_iter().find(|element| element.bytes() * 8 == bits as usize);
            }
            Type::Float(ir::Float::F16) => F16,
            Type::Float(ir::Float::BF16) => BF16,
            Type::F32 => F32,
            Type::F64 => F64,
            Type::Complex(ir::Float::F32) => C32,
            Type::Complex(ir::Float::F64) => C64,
            _ => return None,
        })
    }

    fn class(self) -> Class {
        self.get_properties().0
    }

    pub(super) fn bytes(self) -> usize {
        self.get_properties().1
    }

    pub(super) fn is_integer(self) -> bool {
        self.class() == Class::Integer
    }

    pub(super) fn is_complex(self) -> bool {
        self.class() == Class::Complex
    }

    /// The narrowest [`Accumulator`] that is at least as wide as the output type `self` and as all of `others`.
    pub(super) fn select_accumulator(self, others: &[Self]) -> Result<Self> {
        use Element::*;
        for other in others {
            ensure!(other.class() <= self.class(), "an output of type {self} cannot store products of type {other}");
        }
        let contains_any = |wide: &[Self]| wide.contains(&self) || others.iter().any(|other| wide.contains(other));
        Ok(match self.class() {
            Class::Integer if contains_any(&[I64, U64]) => I64,
            Class::Integer => I32,
            Class::Float if contains_any(&[F64]) => F64,
            Class::Float => F32,
            Class::Complex if contains_any(&[F64, C64]) => C64,
            Class::Complex => C32,
        })
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.get_properties().2)
    }
}

/// Calls a function that is generic over an [`Accumulator`], with the result of [`Element::select_accumulator`].
macro_rules! with_accumulator {
    ($accumulator:expr, $function:ident $arguments:tt) => {
        match $accumulator {
            Element::I32 => $function::<i32> $arguments,
            Element::I64 => $function::<i64> $arguments,
            Element::F32 => $function::<f32> $arguments,
            Element::F64 => $function::<f64> $arguments,
            Element::C32 => $function::<[f32; 2]> $arguments,
            Element::C64 => $function::<[f64; 2]> $arguments,
            narrow => unreachable!("{narrow} is not an accumulator type"),
        }
    };
}
pub(super) use with_accumulator;

pub fn zero<K: Kind>() -> Val<K> {
    Val::from_bits(0)
}

/// A type in which kernels multiply and add.
pub trait Accumulator: Kind<Lane: Number> + Value {
    /// One for a real number, and two for a complex one.
    const COMPONENT_COUNT: usize;

    fn from_components(components: [Val<Self::Lane>; 2]) -> Val<Self>;
    fn to_components(value: Val<Self>) -> [Val<Self::Lane>; 2];
    fn multiply(a: Val<Self>, b: Val<Self>) -> Val<Self>;
    fn conjugate(value: Val<Self>) -> Val<Self>;
}

impl<T: Number + Value> Accumulator for T {
    const COMPONENT_COUNT: usize = 1;

    fn from_components([re, _]: [Val<T>; 2]) -> Val<T> {
        re
    }

    fn to_components(value: Val<T>) -> [Val<T>; 2] {
        [value, zero()]
    }

    fn multiply(a: Val<T>, b: Val<T>) -> Val<T> {
        a * b
    }

    fn conjugate(value: Val<T>) -> Val<T> {
        value
    }
}

impl<T: Float> Accumulator for [T; 2]
where
    Self: Value,
{
    const COMPONENT_COUNT: usize = 2;

    fn from_components(components: [Val<T>; 2]) -> Val<Self> {
        Val::from_array(components)
    }

    fn to_components(value: Val<Self>) -> [Val<T>; 2] {
        value.to_array()
    }

    fn multiply(a: Val<Self>, b: Val<Self>) -> Val<Self> {
        let ([a, b], [c, d]) = (a.to_array(), b.to_array());
        Val::from_array([a * c - b * d, a * d + b * c])
    }

    fn conjugate(value: Val<Self>) -> Val<Self> {
        let [re, im] = value.to_array();
        Val::from_array([re, -im])
    }
}
