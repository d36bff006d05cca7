//! The inputs of [`zip`](super::zip): a tuple of buffers and scalars.

use crate::api::{Argument, Buffer, View};
use crate::build::{Number, Parameter, Val};

/// An [`Input`] with its element type erased.
pub enum UntypedInput<'a> {
    Scalar(Argument<'static>),
    Buffer(&'a View),
}

impl<'a> UntypedInput<'a> {
    pub fn as_scalar(&self) -> Option<Argument<'static>> {
        if let Self::Scalar(scalar) = self { Some(*scalar) } else { None }
    }

    pub fn as_view(&self) -> Option<&'a View> {
        if let Self::Buffer(view) = self { Some(view) } else { None }
    }
}

/// A `&Buffer<T>`, or a scalar that is the same for all elements. Changing such a scalar generates no new kernel.
pub trait Input: Copy {
    /// The type of the scalar, or of the buffer's elements.
    type Element: Number;

    #[doc(hidden)]
    fn to_untyped(&self) -> UntypedInput<'_>;
}

impl<T: Number> Input for T {
    type Element = T;

    fn to_untyped(&self) -> UntypedInput<'_> {
        UntypedInput::Scalar((*self).into())
    }
}

impl<T: Number> Input for &Buffer<T> {
    type Element = T;

    fn to_untyped(&self) -> UntypedInput<'_> {
        UntypedInput::Buffer(self.view())
    }
}

/// How a kernel receives and loads [`Inputs`].
pub trait InputLoader {
    type Operand<T: Number>;
    /// Selects the elements that are loaded together.
    type Position;

    /// Declares the parameters of the input at `input_index` in the tuple.
    fn declare_input<T: Number>(&self, input_index: usize) -> Self::Operand<T>;

    /// Returns equally many elements for every input.
    fn load_input<T: Number>(operand: &Self::Operand<T>, position: &Self::Position) -> Vec<Val<T>>;
}

/// A tuple of up to twelve [`Input`]s.
pub trait Inputs: Copy {
    /// A tuple with a [`Val`] for each.
    type Values;

    #[doc(hidden)]
    fn list_untyped(&self) -> Vec<UntypedInput<'_>>;

    /// Declares one element of each input as a parameter.
    #[doc(hidden)]
    fn declare_elements() -> Self::Values;

    /// Declares the inputs' parameters, and returns the function that loads their elements at a position.
    #[doc(hidden)]
    fn declare_loader<Loader: InputLoader>(loader: &Loader) -> impl Fn(&Loader::Position) -> Vec<Self::Values>;
}

macro_rules! tuple {
    () => {};
    ($($I:ident $_P:ident $field:tt),+) => {
        impl<$($I: Input),+> Inputs for ($($I,)+) {
            type Values = ($(Val<$I::Element>,)+);

            fn list_untyped(&self) -> Vec<UntypedInput<'_>> {
                vec![$(self.$field.to_untyped()),+]
            }

            fn declare_elements() -> Self::Values {
                ($(Val::<$I::Element>::declare(),)+)
            }

            fn declare_loader<Loader: InputLoader>(loader: &Loader) -> impl Fn(&Loader::Position) -> Vec<Self::Values> {
                let operands = ($(loader.declare_input::<$I::Element>($field),)+);
                move |position| {
                    let elements = ($(Loader::load_input::<$I::Element>(&operands.$field, position),)+);
                    (0..elements.0.len()).map(|index| ($(elements.$field[index],)+)).collect()
                }
            }
        }
    };
}
crate::support::tuples::each_tuple!(tuple);
