//! Scalars as 32-bit words.

use crate::ir::{Type, ValueRef};

/// The 32-bit words of a scalar, the low one first.
pub fn words(value: ValueRef<'_>) -> impl Iterator<Item = ValueRef<'_>> {
    (0..i64::from(value.bits())).step_by(32).map(move |shift| (value.to_bits() >> shift).zext(&Type::I32))
}

/// The low and the high word of an `i64`.
pub fn low_and_high(value: ValueRef<'_>) -> [ValueRef<'_>; 2] {
    [value, value >> 32].map(|word| word.zext(&Type::I32))
}

/// Applies `transform` to each word of a scalar, and joins the results into a value of the same type.
pub fn by_words<'b>(value: ValueRef<'b>, mut transform: impl FnMut(ValueRef<'b>) -> ValueRef<'b>) -> ValueRef<'b> {
    let integer_type = Type::int(value.bits());
    let words =
        words(value).zip(0..).map(|(word, index): (_, i64)| transform(word).zext(&integer_type) << (index * 32));
    words.reduce(|low, high| low | high).expect("a scalar has at least one word").bitcast(&value.ty())
}
