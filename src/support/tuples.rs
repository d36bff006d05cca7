//! Rust has no variadic generics, so traits over tuples are implemented for each length.

/// Calls a macro for each length up to 12, with two type names and the index of each element.
macro_rules! each_tuple {
    ($apply:ident) => {
        $crate::support::tuples::each_tuple!($apply [] A0 P0 0, A1 P1 1, A2 P2 2, A3 P3 3, A4 P4 4, A5 P5 5, A6 P6 6, A7 P7 7,
            A8 P8 8, A9 P9 9, A10 P10 10, A11 P11 11,);
    };
    ($apply:ident [$($A:ident $P:ident $index:tt,)*] $($next_a:ident $next_p:ident $next_index:tt, $($rest:tt)*)?) => {
        $apply!($($A $P $index),*);
        $crate::support::tuples::each_tuple!(@next $apply [$($A $P $index,)*] $($next_a $next_p $next_index, $($rest)*)?);
    };
    (@next $apply:ident [$($done:tt)*]) => {};
    (@next $apply:ident [$($done:tt)*] $A:ident $P:ident $index:tt, $($rest:tt)*) => {
        $crate::support::tuples::each_tuple!($apply [$($done)* $A $P $index,] $($rest)*);
    };
}
pub(crate) use each_tuple;
