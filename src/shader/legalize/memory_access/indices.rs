//! Converts the index of an access to an index of larger elements.
//!
//! A driver cannot move a term out of a shift. So the terms that are multiples of the divisor are divided separately,
//! which lets it share a base between accesses, hoist it out of loops, and put constants in the instructions.

use crate::analysis::linear::LinearForms;
use crate::analysis::ranges::Ranges;
use crate::ir::{Body, Type, Value, ValueRef};
use crate::passes::rewriter::Rewriter;
use crate::shader::Context;
use crate::shader::builtin::analyze_ranges;

/// Each separated term is below this, so that their sum is far from overflow.
const TERM_LIMIT: i64 = 1 << 26;

pub struct IndexDivider<'a> {
    forms: LinearForms<'a>,
    ranges: Ranges<'a>,
}

impl<'a> IndexDivider<'a> {
    pub fn new(body: &'a Body, context: &Context) -> Self {
        Self { forms: LinearForms::new(body), ranges: analyze_ranges(body, context) }
    }

    /// Whether `value * coefficient` is from 0 to [`TERM_LIMIT`].
    fn is_small(&self, value: Value, coefficient: i64) -> bool {
        let (low, high) = self.ranges.of(value).get_bounds();
        coefficient > 0 && low >= 0 && high < TERM_LIMIT / coefficient
    }

    /// The quotient and the remainder of `index + offset`, which is below 2³¹, by the power of two `divisor`.
    pub fn divide<'b>(&self, r: &Rewriter<'b>, index: Value, offset: ValueRef<'b>, divisor: i64) -> [ValueRef<'b>; 2] {
        let (form, shift) = (self.forms.of(index), divisor.ilog2());
        let constant = i64::from(form.constant);
        let constant_quotient = if (0..TERM_LIMIT).contains(&constant) { constant / divisor } else { 0 };
        // `rest` is the sum of the terms that are not divided separately.
        let (mut quotient, mut rest) = (r.b.i32(0), offset);
        let mut is_rest_small = offset.as_constant() == Some(0) && (0..TERM_LIMIT).contains(&constant);
        for (value, coefficient) in form.terms {
            let (term, coefficient) = (r.lookup_single(value).zext(&Type::I32), i64::from(coefficient));
            let value_shift = shift.saturating_sub(coefficient.trailing_zeros());
            let is_small = self.is_small(value, coefficient);
            if is_small && self.ranges.of(value).zeros >= value_shift {
                quotient = quotient + (term >> i64::from(value_shift)) * (coefficient >> (shift - value_shift));
            } else {
                rest = rest + term * coefficient;
                is_rest_small &= is_small;
            }
        }
        rest = rest + (constant - constant_quotient * divisor);
        // The separated terms may exceed the index.
        let may_be_negative = !is_rest_small && (quotient.as_constant() != Some(0) || constant_quotient > 0);
        let rest_quotient = if may_be_negative { rest.shr_signed(i64::from(shift)) } else { rest / divisor };
        [rest_quotient + quotient + constant_quotient, rest % divisor]
    }
}
