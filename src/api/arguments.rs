//! Rust values as the arguments of a launch, checked against the kernel's signature.

use std::any::{TypeId, type_name};

use bytemuck::Pod;
use half::{bf16, f16};

use super::buffer::Buffer;
use super::device::Device;
use super::view::{View, compute_dense_strides};
use crate::abi::{KernelArgument, MemRefArgument};
use crate::diagnostic::{Error, Result, ensure};
use crate::ir::eval::{encode, mask};
use crate::ir::{DYNAMIC, Float, Layout, MemRefType, Type};

/// A number or a [`Buffer`], created with `into`, for a launch whose arguments are known only at run time.
#[derive(Clone, Copy)]
pub struct Argument<'a>(ArgumentValue<'a>);

#[derive(Clone, Copy)]
enum ArgumentValue<'a> {
    Int(i128),
    Float(f64),
    /// With the Rust type of its elements.
    Buffer(&'a View, TypeId, &'static str),
}

macro_rules! impl_from_numbers {
    ($($variant:ident $convert:expr => $($ty:ty),+;)+) => {$($(
        impl From<$ty> for Argument<'_> {
            fn from(number: $ty) -> Self {
                Self(ArgumentValue::$variant($convert(number)))
            }
        }
    )+)+};
}

impl_from_numbers! {
    Int i128::from => bool, i8, u8, i16, u16, i32, u32, i64, u64;
    Int |size| size as i128 => usize, isize;
    Float f64::from => f16, bf16, f32, f64;
}

impl<'a, T: Pod> From<&'a Buffer<T>> for Argument<'a> {
    fn from(buffer: &'a Buffer<T>) -> Self {
        Self(ArgumentValue::Buffer(&buffer.view, TypeId::of::<T>(), type_name::<T>()))
    }
}

/// The signature of a kernel that came as MLIR. Its arguments are checked at each launch.
#[derive(Clone, Copy, Debug)]
pub struct Dynamic;

/// What a kernel with the signature `S` is launched on: a tuple of numbers and `&Buffer`s.
/// A [`Dynamic`] kernel also takes a slice of [`Argument`]s.
#[diagnostic::on_unimplemented(message = "a kernel with the parameters `{S}` cannot be launched on `{Self}`")]
pub trait Arguments<S> {
    #[doc(hidden)]
    fn pass<R>(self, launch: impl FnOnce(&[Argument]) -> R) -> R;
}

impl Arguments<Dynamic> for &[Argument<'_>] {
    fn pass<R>(self, launch: impl FnOnce(&[Argument]) -> R) -> R {
        launch(self)
    }
}

macro_rules! impl_arguments {
    ($($A:ident $_P:ident $index:tt),*) => {
        impl<'a, $($A: Into<Argument<'a>>),*> Arguments<Dynamic> for ($($A,)*) {
            fn pass<R>(self, launch: impl FnOnce(&[Argument]) -> R) -> R {
                launch(&[$(self.$index.into()),*])
            }
        }
    };
}
crate::support::tuples::each_tuple!(impl_arguments);

/// The MLIR type of a Rust number in memory. Any other Rust type matches each MLIR type of its size.
fn get_stored_type(element: TypeId) -> Option<Type> {
    macro_rules! table {
        ($($($rust:ty),+ => $ty:expr;)+) => {
            $(if $(element == TypeId::of::<$rust>())||+ { return Some($ty); })+
        };
    }
    table! {
        f32 => Type::F32;
        i32, u32 => Type::I32;
        i8, u8 => Type::I8;
        i16, u16 => Type::I16;
        i64, u64 => Type::I64;
        f16 => Type::Float(Float::F16);
        bf16 => Type::Float(Float::BF16);
        f64 => Type::F64;
    }
    None
}

impl<'a> Argument<'a> {
    /// A buffer that matches any element type of the right size.
    pub(crate) fn untyped(view: &'a View) -> Self {
        Self(ArgumentValue::Buffer(view, TypeId::of::<()>(), "bytes"))
    }

    /// An error's message continues the sentence "the argument has type `ty`, but".
    #[inline]
    pub(super) fn encode(self, ty: &Type, layout: &Layout, device: &Device) -> Result<KernelArgument> {
        match (self.0, ty) {
            (ArgumentValue::Int(value), Type::Int(..) | Type::Index) => {
                let bits = ty.bits().unwrap_or(64);
                ensure!((-(1 << (bits - 1))..=mask(bits).into()).contains(&value), "{value} does not fit");
                Ok(KernelArgument::Scalar(value as u64 & mask(bits)))
            }
            (ArgumentValue::Float(value), Type::Float(float)) => Ok(KernelArgument::Scalar(encode(value, *float))),
            (ArgumentValue::Buffer(view, type_id, type_name), Type::MemRef(memref)) if memref.ranked => {
                ensure!(view.storage.device == *device, "the buffer belongs to another device");
                ensure!(
                    layout.stride(&memref.element) == Some(view.element_bytes as u64)
                        && get_stored_type(type_id).is_none_or(|stored| stored == layout.stored_type(&memref.element)),
                    "the buffer's elements are of type {type_name}"
                );
                encode_view(view, memref).map(KernelArgument::MemRef)
            }
            (ArgumentValue::Int(value), _) => Err(Error::new(format!("the integer {value} is given"))),
            (ArgumentValue::Float(value), _) => Err(Error::new(format!("the float {value:?} is given"))),
            (ArgumentValue::Buffer(..), _) => Err(Error::new("a buffer is given")),
        }
    }
}

/// The view's start becomes the memref's base, so a slice matches a type whose offset is static.
#[inline]
fn encode_view(view: &View, ty: &MemRefType) -> Result<MemRefArgument> {
    let (shape, element_bytes) = (&view.shape, view.element_bytes as u64);
    let matches_size = |(&actual, &expected): (&usize, &i64)| expected == DYNAMIC || actual as i64 == expected;
    ensure!(
        shape.len() == ty.rank() && shape.iter().zip(&ty.shape).all(matches_size),
        "the buffer has the shape {shape:?}"
    );
    let (strides, offset) = if ty.layout.is_some() {
        let (strides, offset) = ty.strides_and_offset().ok_or_else(|| Error::new("its layout has no strides"))?;
        let resolve_stride = |(&expected, &actual)| if expected == DYNAMIC { actual } else { expected as usize };
        (strides.iter().zip(&view.strides).map(resolve_stride).collect(), offset.max(0) as u64)
    } else {
        (compute_dense_strides(shape), 0)
    };
    ensure!(view.has_strides(strides.iter().copied()), "the buffer has the strides {:?}", view.strides);
    let Some(base_byte) = view.start_byte.checked_sub(offset.saturating_mul(element_bytes)) else {
        return Err(Error::new(format!("the buffer starts at element {}", view.start_byte / element_bytes)));
    };
    let alignment = ty.element.scalar_type().bytes().unwrap_or(element_bytes);
    ensure!(
        base_byte.is_multiple_of(alignment),
        "the buffer starts at byte {base_byte}, which is not a multiple of {alignment}"
    );
    let [sizes, strides] = [shape, &strides].map(|values| values.iter().map(|&value| value as u64).collect());
    let memref = MemRefArgument::new(view.storage.id, view.storage.byte_count, sizes, strides);
    Ok(MemRefArgument { base_byte, offset, ..memref })
}
