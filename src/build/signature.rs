//! A kernel's parameters, and the Rust values that a launch passes for them.

use super::kinds::{Kind, Number, Scalar};
use super::memory::Mem;
use super::tracer::{get_tracer, trace};
use super::value::Val;
use crate::api::{Argument, Arguments, Buffer, Kernel};
use crate::diagnostic::Result;

/// A kernel parameter: a `Val<T>`, for which a launch passes a `T`, or a `Mem<T, N>`, for which it passes a
/// `&Buffer<T>`.
pub trait Parameter {
    /// The type of the launch's argument.
    type Given<'a>;

    #[doc(hidden)]
    #[track_caller]
    fn declare() -> Self;

    #[doc(hidden)]
    fn argument(value: Self::Given<'_>) -> Argument<'_>;
}

impl<T: Scalar> Parameter for Val<T> {
    type Given<'a> = T;

    fn declare() -> Self {
        let tracer = get_tracer();
        Self::of(tracer.create_handle(tracer.b.parameter(T::ty())))
    }

    fn argument(value: Self::Given<'_>) -> Argument<'_> {
        value.into()
    }
}

impl<T: Kind<Lane: Number> + bytemuck::Pod, const N: usize> Parameter for Mem<T, N> {
    type Given<'a> = &'a Buffer<T>;

    fn declare() -> Self {
        Self::parameter()
    }

    fn argument(value: Self::Given<'_>) -> Argument<'_> {
        value.into()
    }
}

/// A closure or function of up to twelve [`Parameter`]s, whose types are the tuple `S`.
pub trait Body<S> {
    #[doc(hidden)]
    fn build(self);
}

macro_rules! tuple {
    ($($A:ident $P:ident $field:tt),*) => {
        impl<F: FnOnce($($P),*), $($P: Parameter),*> Body<($($P,)*)> for F {
            fn build(self) {
                self($($P::declare()),*);
            }
        }

        impl<'a, $($A, $P: Parameter<Given<'a> = $A>),*> Arguments<($($P,)*)> for ($($A,)*) {
            fn pass<R>(self, launch: impl FnOnce(&[Argument]) -> R) -> R {
                launch(&[$($P::argument(self.$field)),*])
            }
        }
    };
}
crate::support::tuples::each_tuple!(tuple);

impl<S> Kernel<S> {
    /// Builds a kernel from a closure, as the [`build`](crate::build) module describes.
    #[track_caller]
    pub fn new(name: &str, body: impl Body<S>) -> Result<Self> {
        trace(name, || body.build())
    }
}
