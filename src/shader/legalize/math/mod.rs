//! Expands the `math` dialect into arithmetic, for f32 and f64 alike, with one helper function for each op and type.
//!
//! Devices guarantee little about their own functions, have none for f64, and may assume that no input is NaN or
//! infinite. Each expansion reduces its argument and evaluates a polynomial, or a device function within its
//! accurate range, so its error bound holds on every device. `fastmath<afn>` keeps the device's function.

mod algebraic;
mod exponential;
mod single;
mod trigonometric;

use super::emulate_f64::{self, fixed_point};
use super::float_bits::{get_format, is_nan};
use super::float_functions::{call_binary_function, format_function_name};
use crate::diagnostic::Result;
use crate::ir::keywords::FastMath;
use crate::ir::{Body, Op, OpKind, Type, ValueRef, ValueRefs};
use crate::passes::rewriter::{self, Pass, Rewriter};
use crate::shader::Context;
use crate::target::Target;

struct ExpandMath<'a> {
    context: &'a Context<'a>,
}

pub fn run(body: Body, context: &Context) -> Result<Body> {
    rewriter::run_if(|op| find_expansion(op.kind).is_some(), &ExpandMath { context }, body)
}

/// Builds the expansions. Its methods are named after the functions of C's `math.h`.
#[derive(Clone, Copy)]
struct Expander {
    /// Whether the operands are emulated f64, so that each arithmetic op becomes hundreds of instructions.
    is_emulated: bool,
    /// Whether the device's own functions are right for NaN, infinities and signed zeros.
    has_float_controls: bool,
}

/// Expands an op on the operands `x` and `y`. A unary op gets its operand twice.
type Expansion = for<'b> fn(Expander, ValueRef<'b>, ValueRef<'b>) -> ValueRef<'b>;

fn find_expansion(kind: OpKind) -> Option<Expansion> {
    use OpKind::*;
    use algebraic::{compute_remainder, round_to_integral};
    Some(match kind {
        Floor => |_, x, _| round_to_integral(Floor, x),
        Ceil => |_, x, _| round_to_integral(Ceil, x),
        Trunc => |_, x, _| round_to_integral(Trunc, x),
        Round => |_, x, _| round_to_integral(Round, x),
        RoundEven => |_, x, _| round_to_integral(RoundEven, x),
        RemF => |_, x, y| compute_remainder(x, y),
        Sqrt => |math, x, _| math.sqrt(x),
        Rsqrt => |math, x, _| math.rsqrt(x),
        Cbrt => |math, x, _| math.cbrt(x),
        Exp => |math, x, _| math.exp(x),
        Exp2 => |math, x, _| math.exp2(x),
        Expm1 => |math, x, _| math.expm1(x),
        Log => |math, x, _| math.log(x),
        Log2 => |math, x, _| math.log2(x),
        Log10 => |math, x, _| math.log(x) * std::f64::consts::LOG10_E,
        Log1p => |math, x, _| math.log1p(x),
        PowF => |math, x, y| math.pow(x, y),
        Sinh => |math, x, _| math.sinh(x),
        Cosh => |math, x, _| math.cosh(x),
        Tanh => |math, x, _| math.tanh(x),
        Asinh => |math, x, _| math.asinh(x),
        Acosh => |math, x, _| math.acosh(x),
        Atanh => |math, x, _| math.atanh(x),
        Erf => |math, x, _| math.erf(x),
        Erfc => |math, x, _| math.erfc(x),
        Sin => |math, x, _| math.sin_cos(x).0,
        Cos => |math, x, _| math.sin_cos(x).1,
        Tan => |math, x, _| math.tan(x),
        Asin => |math, x, _| math.asin(x),
        Acos => |math, x, _| math.acos(x),
        Atan => |math, x, _| math.atan2(x, x.const_like(1)),
        Atan2 => |math, x, y| math.atan2(x, y),
        _ => return None,
    })
}

/// Whether shader languages have an approximate f32 function for `kind`.
fn has_native_function(kind: OpKind) -> bool {
    use OpKind::*;
    matches!(kind, Floor | Ceil | Trunc | RoundEven | Sqrt | Rsqrt | Exp | Exp2 | Log | Log2 | Sin | Cos)
}

/// Whether that function meets the error bound for every operand, given float controls.
fn is_native_function_accurate(kind: OpKind, target: &Target) -> bool {
    use OpKind::*;
    matches!(kind, Sqrt | Rsqrt)
        || matches!(kind, Floor | Ceil | Trunc | RoundEven) && !target.quirks().misrounds_to_integral
}

fn choose_by_precision<T>(x: ValueRef, if_f32: T, if_f64: T) -> T {
    if x.ty() == Type::F32 { if_f32 } else { if_f64 }
}

fn abs(x: ValueRef<'_>) -> ValueRef<'_> {
    x.unary(OpKind::AbsF)
}

fn factorial(n: i32) -> f64 {
    (1..=n).map(f64::from).product()
}

/// `(-1)^n`.
fn get_alternating_sign(n: i32) -> f64 {
    if n % 2 == 0 { 1.0 } else { -1.0 }
}

/// `x * 2^exponent`, for an integer as wide as `x`. It uses two factors, so that neither overflows.
fn scale_by_power_of_two<'b>(x: ValueRef<'b>, exponent: ValueRef<'b>) -> ValueRef<'b> {
    let format = get_format(x);
    let create_factor = |exponent: ValueRef<'b>| {
        ((exponent + format.exponent_bias()) << i64::from(format.fraction_bits())).bitcast(&x.ty())
    };
    x * create_factor(exponent.shr_signed(1)) * create_factor(exponent - exponent.shr_signed(1))
}

impl Expander {
    /// Folds `step` over the `rows` of a table of constants.
    ///
    /// With emulated arithmetic this is a loop, because drivers inline each copy of `step` and compile it slowly.
    fn fold_table<'b, const COLUMNS: usize>(
        self,
        initial: ValueRef<'b>,
        rows: impl Iterator<Item = [ValueRef<'b>; COLUMNS]>,
        step: impl Fn(ValueRef<'b>, [ValueRef<'b>; COLUMNS]) -> ValueRef<'b>,
    ) -> ValueRef<'b> {
        if !self.is_emulated {
            return rows.fold(initial, step);
        }
        let (b, rows) = (initial.b, rows.collect::<Vec<_>>());
        b.for_loop([b.i32(0), b.i32(rows.len() as i64), b.i32(1)], false, &[initial], |counter, accumulator| {
            let select_entry = |column: usize| {
                let later_rows = rows.iter().zip(0i64..).skip(1);
                later_rows
                    .fold(rows[0][column], |entry, (row, index)| entry.replace_if(counter.cmp_eq(index), row[column]))
            };
            step(accumulator[0], std::array::from_fn(select_entry)).into_list()
        })[0]
    }

    /// The sum of `get_coefficient(n) * x^n` for each `n` below `term_count`, by Horner's method. The absolute
    /// value of `x` must be at most 1, and the sum positive.
    fn evaluate_polynomial(
        self,
        x: ValueRef<'_>,
        term_count: i32,
        get_coefficient: impl Fn(i32) -> f64,
    ) -> ValueRef<'_> {
        if self.is_emulated {
            let variable = fixed_point::Variable::new(x);
            return self.evaluate_in_fixed_point(variable, x.b.i32(0), term_count, get_coefficient);
        }
        // The terms decrease quickly, so any association is accurate enough.
        let outer_flags = x.b.fast.replace(x.b.fast.get() | FastMath::REASSOCIATION);
        let leading_coefficient = x.const_like(get_coefficient(term_count - 1));
        let sum = (0..term_count - 1).rev().fold(leading_coefficient, |sum, n| sum.fma(x, get_coefficient(n)));
        x.b.fast.set(outer_flags);
        sum
    }

    /// The same polynomial for emulated f64, multiplied by `2^exponent`.
    fn evaluate_in_fixed_point<'b>(
        self,
        x: fixed_point::Variable<'b>,
        exponent: ValueRef<'b>,
        term_count: i32,
        get_coefficient: impl Fn(i32) -> f64,
    ) -> ValueRef<'b> {
        let encode_coefficient = |n| fixed_point::encode_coefficient(exponent.b, get_coefficient(n));
        let rows = (0..term_count - 1).rev().map(|n| [encode_coefficient(n)]);
        let sum = self.fold_table(encode_coefficient(term_count - 1), rows, |sum, [coefficient]| {
            x.multiply_add(sum, coefficient)
        });
        fixed_point::decode_sum(sum, exponent)
    }

    /// Applies `expansion`, and returns NaN for a NaN operand if `propagates_nan`.
    fn expand<'b>(self, expansion: Expansion, [x, y]: [ValueRef<'b>; 2], propagates_nan: bool) -> ValueRef<'b> {
        // The expansions handle NaNs and signed zeros on bits, so their arithmetic need not.
        // A device's f32 division is within the error bounds, for divisors up to 2^126.
        let division_flags = choose_by_precision(x, FastMath::RECIPROCALS, FastMath::empty());
        x.b.fast.set(FastMath::NO_NANS_OR_ZERO_SIGNS | division_flags);
        let result = expansion(self, x, y);
        if propagates_nan { result.replace_if(is_nan(x) | is_nan(y), f64::NAN) } else { result }
    }
}

impl Pass for ExpandMath<'_> {
    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        let expansion = find_expansion(op.kind)?;
        let (ty, flags) = (&r.old[op.result()], r.b.fast.get());
        let has_float_controls = self.context.has_float_controls();
        let expander = Expander { is_emulated: *ty == Type::F64 && !self.context.target.f64, has_float_controls };
        let is_native = *ty == Type::F32
            && (flags.approximates() && has_native_function(op.kind)
                || has_float_controls && is_native_function_accurate(op.kind, self.context.target));
        if is_native || expander.is_emulated && emulate_f64::implements(op.kind) {
            return None;
        }
        let name = format_function_name(op.kind, ty) + if flags.ignores_nans() { "_nnan" } else { "" };
        let f32_expansion = single::find_expansion(op.kind).filter(|_| *ty == Type::F32);
        // `pow` has results that are not NaN for a NaN operand, and handles them itself.
        let handles_nan = op.kind == OpKind::PowF || has_float_controls && f32_expansion.is_some();
        let (expansion, propagates_nan) = (f32_expansion.unwrap_or(expansion), !handles_nan && !flags.ignores_nans());
        let result = if op.operands.len() == 1 {
            self.context
                .call_function(&name, r.operands(op), |[x]| [expander.expand(expansion, [x, x], propagates_nan)])[0]
        } else {
            call_binary_function(self.context, &name, r.operands(op), |x, y| {
                expander.expand(expansion, [x, y], propagates_nan)
            })
        };
        Some(result.into_list())
    }
}
