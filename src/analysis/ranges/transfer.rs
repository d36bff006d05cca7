//! The transfer function of range analysis: the range of an integer op's result, from those of its operands.

use super::Range;
use crate::ir::OpKind;
use crate::ir::eval::mask;

/// The range of a result before it wraps, or `None` if the ranges of the operands do not bound it.
/// `from` and `to` are the widths of the first operand and of the result, in bits.
pub fn compute_result_range(kind: OpKind, [x, y, z]: [Range; 3], from: u32, to: u32) -> Option<Range> {
    use OpKind::*;
    let range = |low, high, zeros| Some(Range { low, high, zeros });
    let (non_negative, common_zeros) = (x.low >= 0 && y.low >= 0, x.zeros.min(y.zeros));
    let shift = y.as_constant().filter(|amount| (0..from.into()).contains(amount)).map(|amount| amount as u32);
    match kind {
        Select => Some(x.as_constant().map_or(y.union(z), |is_true| if is_true == 1 { y } else { z })),
        AndI if to == 1 => range(x.low & y.low, x.high & y.high, 0),
        OrI if to == 1 => range(x.low | y.low, x.high | y.high, 0),
        ExtUI if x.low < 0 => range(0, mask(from).into(), x.zeros),
        ExtUI => Some(x),
        _ if from == 1 || to == 1 => None,
        ExtSI | TruncI => Some(x),
        AddI => range(x.low + y.low, x.high + y.high, common_zeros),
        SubI => range(x.low - y.high, x.high - y.low, common_zeros),
        MulI => {
            let corners = [x.low * y.low, x.low * y.high, x.high * y.low, x.high * y.high];
            range(corners.into_iter().min()?, corners.into_iter().max()?, (x.zeros + y.zeros).min(64))
        }
        MulHighUI if non_negative => range(0, (x.high * y.high) >> from, 0),
        AbsI => range(0, x.low.abs().max(x.high.abs()), x.zeros),
        ShlI if shift.is_none() && non_negative && y.high < from.into() => {
            range(x.low << y.low, x.high << y.high, x.zeros)
        }
        ShrUI | ShrSI if shift.is_none() && x.low >= 0 => range(0, x.high, 0),
        ShlI => range(x.low << shift?, x.high << shift?, (x.zeros + shift?).min(64)),
        ShrUI if x.low < 0 && shift? > 0 => range(0, (mask(from) >> shift?).into(), 0),
        ShrUI | ShrSI => range(x.low >> shift?, x.high >> shift?, x.zeros.saturating_sub(shift?)),
        AndI if y.low >= 0 && y.high >> x.zeros.min(64) == 0 => range(0, 0, 64),
        AndI if x.low >= 0 || y.low >= 0 => {
            range(0, [x, y].iter().filter(|side| side.low >= 0).map(|side| side.high).min()?, x.zeros.max(y.zeros))
        }
        AndI => range(i128::MIN / 2, i128::MAX / 2, x.zeros.max(y.zeros)),
        OrI | XorI if non_negative => {
            range(0, ((x.high.max(y.high) + 1) as u128).next_power_of_two() as i128 - 1, common_zeros)
        }
        DivUI | DivSI | FloorDivSI if non_negative && y.low > 0 => range(x.low / y.high, x.high / y.low, 0),
        CeilDivUI | CeilDivSI if non_negative && y.low > 0 => {
            range((x.low + y.high - 1) / y.high, (x.high + y.low - 1) / y.low, 0)
        }
        RemUI | RemSI if non_negative && y.low > 0 => range(0, x.high.min(y.high - 1), 0),
        // A quotient or remainder is no larger than its dividend, also for a divisor of zero.
        DivUI | CeilDivUI | RemUI if x.low >= 0 => range(0, x.high, 0),
        DivSI | FloorDivSI | CeilDivSI if y.low >= 0 => range(x.low.min(0), x.high.max(0), 0),
        RemSI if y.low > 0 => range(x.low.min(0).max(1 - y.high), x.high.max(0).min(y.high - 1), 0),
        RemSI => range(x.low.min(0), x.high.max(0), 0),
        RemUI if y.low > 0 => range(0, y.high - 1, 0),
        MinSI => range(x.low.min(y.low), x.high.min(y.high), common_zeros),
        MaxSI => range(x.low.max(y.low), x.high.max(y.high), common_zeros),
        MinUI if non_negative => compute_result_range(MinSI, [x, y, z], from, to),
        MaxUI if non_negative => compute_result_range(MaxSI, [x, y, z], from, to),
        MinUI if y.low >= 0 => range(0, y.high, common_zeros),
        MinUI | MaxUI => range(x.low.min(y.low), x.high.max(y.high), common_zeros),
        Ctpop | Ctlz | Cttz => range(0, from.into(), 0),
        _ => None,
    }
}
