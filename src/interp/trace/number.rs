//! A traced value, decoded by its type.

use std::fmt;

use crate::ir::eval::{decode, sign_extend};
use crate::ir::{Float, Type};

/// A scalar. Integers are read as signed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// An `i1`.
    Bool(bool),
    /// Any other integer, or an index.
    Int(i64),
    /// A float of up to 32 bits.
    Single(f32),
    /// An `f64`.
    Double(f64),
}

impl Number {
    pub(super) fn new(bits: u64, ty: &Type) -> Self {
        match (ty.as_float(), ty.bits().unwrap_or(64)) {
            (Some(Float::F64), _) => Self::Double(f64::from_bits(bits)),
            (Some(float), _) => Self::Single(decode(bits, float) as f32),
            (None, 1) => Self::Bool(bits != 0),
            (None, width) => Self::Int(sign_extend(bits, width)),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Bool(value) => write!(f, "{value}"),
            Self::Int(value) => write!(f, "{value}"),
            Self::Single(value) => f.write_str(format!("{value:?}").trim_end_matches(".0")),
            Self::Double(value) => f.write_str(format!("{value:?}").trim_end_matches(".0")),
        }
    }
}
