//! Estimates how many values an op expands to, so that an oversized function is rejected before it is unrolled.
//!
//! The estimates are lower bounds. The builder enforces the same limit in each later pass.

use crate::ir::contraction::Contraction;
use crate::ir::table::Class;
use crate::ir::transfer::Transfer;
use crate::ir::{Op, OpKind, Scalar, Value, Values};
use crate::passes::Side;

/// For each element: the address, the bounds check and the access.
const VALUES_PER_ACCESS: usize = 4;
/// An element that may be padded has an in-bounds access and a separately guarded one.
const VALUES_PER_PADDED_ACCESS: usize = 32;
/// On a GPU, most math ops expand to a polynomial for each element.
const VALUES_PER_MATH_OP: usize = 32;
/// A call may create no value, but it costs about as much compile time as this many.
const VALUES_PER_CALL: usize = 4;
/// Moving an element creates no value; this many moves use the memory of one.
const MOVES_PER_VALUE: usize = 32;

/// The number of scalars in `list` after scalarization.
pub fn count_scalars(list: &[Value], values: &Values) -> usize {
    list.iter().map(|&value| values[value].element_count()).sum()
}

/// Excludes the ops in the regions of `op`, and in the function that it calls.
pub fn estimate_value_count(op: &Op, values: &Values, side: Side) -> usize {
    use OpKind::*;
    let element_count =
        op.operands.iter().chain(&op.results).map(|&value| values[value].element_count()).max().unwrap_or(1);
    let is_padded = |transfer: Transfer| (0..transfer.rank()).any(|dim| transfer.may_be_out_of_bounds(dim));
    match op.kind {
        Call | CallIndirect => VALUES_PER_CALL + element_count / MOVES_PER_VALUE,
        Contract => Contraction::of(op, values).map_or(1, |space| 2 * space.sizes.iter().product::<i64>() as usize),
        TransferRead | TransferWrite if Transfer::of(op, values).is_ok_and(is_padded) => {
            element_count * VALUES_PER_PADDED_ACCESS
        }
        Cbrt | Exp | Exp2 | Expm1 | Log | Log2 | Log10 | Log1p | PowF | Sin | Cos | SinCos | Tan | Asin | Acos
        | Atan | Atan2 | Sinh | Cosh | Tanh | Asinh | Acosh | Atanh | Erf | Erfc
            if side == Side::Device && !Scalar::of(op).fast.approximates() =>
        {
            element_count * VALUES_PER_MATH_OP
        }
        Reduction | MultiReduction | Scan | OuterProduct | For | While => element_count,
        _ if op.kind.class() == Class::Effect => element_count * VALUES_PER_ACCESS,
        _ if op.kind.class() == Class::Pure => element_count.div_ceil(MOVES_PER_VALUE),
        _ => element_count,
    }
}
