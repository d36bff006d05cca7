//! Splits each `i64` into a low and a high word, for targets that have no 64-bit integers.

use smallvec::smallvec;

use super::integers::call_mul_high;
use crate::diagnostic::Result;
use crate::ir::keywords::IntPredicate;
use crate::ir::table::Class;
use crate::ir::table::signature::Types;
use crate::ir::views::AccessOp;
use crate::ir::{Body, Op, OpKind, Scalar, Type, Value, ValueRef, ValueRefs};
use crate::passes::dce;
use crate::passes::rewriter::{self, Pass, Rewriter};
use crate::shader::Context;

struct EmulateI64<'a> {
    context: &'a Context<'a>,
}

/// `[low, high]`
type Words<'b> = [ValueRef<'b>; 2];

pub fn run(mut body: Body, context: &Context) -> Result<Body> {
    if context.target.i64 {
        return Ok(body);
    }
    dce::remove_dead(&mut body);
    let is_i64 = |&value: &Value| body.values[value] == Type::I64;
    // The buffer id of an access is an `i64` too, but the shader does not compute with it.
    let computes_with_i64 = |op: &Op| {
        let mut values = op.operands.iter().chain(&op.results).skip(usize::from(AccessOp::matches(op)));
        op.kind != OpKind::Constant && values.any(is_i64)
    };
    if body.block.args.iter().any(is_i64) || body.block.any(&computes_with_i64) {
        rewriter::run(&EmulateI64 { context }, &body)
    } else {
        Ok(body)
    }
}

fn compare<'b>(predicate: IntPredicate, [x_low, x_high]: Words<'b>, [y_low, y_high]: Words<'b>) -> ValueRef<'b> {
    match predicate {
        IntPredicate::Eq => x_low.cmp_eq(y_low) & x_high.cmp_eq(y_high),
        IntPredicate::Ne => x_low.cmp_ne(y_low) | x_high.cmp_ne(y_high),
        _ => {
            x_high.cmp_eq(y_high).select(x_low.compare(predicate.unsigned(), y_low), x_high.compare(predicate, y_high))
        }
    }
}

/// `amount` is less than 64.
fn shift<'b>(kind: OpKind, [low, high]: Words<'b>, amount: ValueRef<'b>) -> Words<'b> {
    let (word_amount, crosses_words) = (amount & 31, amount.cmp_ugt(31));
    // The bits that move to the other word are shifted in two steps, because a word cannot be shifted by 32.
    let complement = word_amount ^ 31;
    if kind == OpKind::ShlI {
        let shifted_low = low << word_amount;
        let shifted_high = (high << word_amount) | (low >> 1 >> complement);
        return [shifted_low.replace_if(crosses_words, 0), crosses_words.select(shifted_low, shifted_high)];
    }
    let shifted_high = high.apply(kind, word_amount);
    let extension = if kind == OpKind::ShrSI { high.shr_signed(31) } else { high.const_like(0) };
    let shifted_low = (low >> word_amount) | (high << 1 << complement);
    [crosses_words.select(shifted_high, shifted_low), crosses_words.select(extension, shifted_high)]
}

fn select_min_or_max<'b>(kind: OpKind, x: Words<'b>, y: Words<'b>) -> Words<'b> {
    use OpKind::{MaxSI, MinSI, MinUI};
    let is_less = compare(if matches!(kind, MinSI | MaxSI) { IntPredicate::Slt } else { IntPredicate::Ult }, x, y);
    let selects_x = if matches!(kind, MinSI | MinUI) { is_less } else { !is_less };
    [0, 1].map(|word| selects_x.select(x[word], y[word]))
}

impl EmulateI64<'_> {
    fn multiply<'b>(&self, [x_low, x_high]: Words<'b>, [y_low, y_high]: Words<'b>) -> Words<'b> {
        [x_low * y_low, call_mul_high(self.context, x_low, y_low) + x_low * y_high + x_high * y_low]
    }

    /// An op with a constant operand is expanded inline, where most of it folds.
    fn emulate_binary<'b>(&self, kind: OpKind, x: Words<'b>, y: Words<'b>) -> Words<'b> {
        use OpKind::*;
        let ([x_low, x_high], [y_low, y_high]) = (x, y);
        match kind {
            AddI => [x_low + y_low, x_high + y_high + (x_low + y_low).cmp_ult(x_low).zext(&Type::I32)],
            SubI => [x_low - y_low, x_high - y_high - x_low.cmp_ult(y_low).zext(&Type::I32)],
            MulI if x.iter().chain(&y).any(|word| word.as_constant().is_some()) => self.multiply(x, y),
            MulI => self.context.call_function("multiply_u64", [x_low, x_high, y_low, y_high], |words| {
                self.multiply([words[0], words[1]], [words[2], words[3]])
            }),
            ShlI | ShrUI | ShrSI if y_low.as_constant().is_some() => shift(kind, x, y_low),
            ShlI | ShrUI | ShrSI => {
                let name = match kind {
                    ShlI => "shift_left_u64",
                    ShrUI => "shift_right_u64",
                    _ => "shift_right_i64",
                };
                self.context
                    .call_function(name, [x_low, x_high, y_low], |[low, high, amount]| shift(kind, [low, high], amount))
            }
            MinSI | MaxSI | MinUI | MaxUI => select_min_or_max(kind, x, y),
            _ => [x_low.apply(kind, y_low), x_high.apply(kind, y_high)],
        }
    }
}

impl Pass for EmulateI64<'_> {
    fn convert_type(&self, ty: &Type) -> Types {
        if *ty == Type::I64 { smallvec![Type::I32; 2] } else { smallvec![ty.clone()] }
    }

    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        use OpKind::*;
        if AccessOp::matches(op) {
            // The buffer id keeps only its low word.
            let mut operands = r.lookup_all(&op.operands);
            operands.remove(1);
            return Some(r.copy_with_operands(op, operands));
        }
        let has_i64 = op.operands.iter().chain(&op.results).any(|&value| r.old[value] == Type::I64);
        if !has_i64 || op.kind == Select || op.kind != Constant && op.kind.class() != Class::Elementwise {
            return None;
        }
        let words = match (op.kind, &r.lookup_all(&op.operands)[..]) {
            (Constant, _) => {
                let bits = r.old.constant(op.result())? as i64;
                [r.b.i32(bits), r.b.i32(bits >> 32)]
            }
            (TruncI, &[low, _]) => return Some(low.into_list()),
            (ExtUI, &[value]) => [value.zext(&Type::I32), r.b.i32(0)],
            (ExtSI, &[value]) => [value, value.shr_signed(31)],
            (CmpI, &[x_low, x_high, y_low, y_high]) => {
                return Some(compare(Scalar::of(op).int_predicate(), [x_low, x_high], [y_low, y_high]).into_list());
            }
            (kind, &[x_low, x_high, y_low, y_high]) => self.emulate_binary(kind, [x_low, x_high], [y_low, y_high]),
            _ => unreachable!("legalize-integers leaves no {} on i64", op.name()),
        };
        Some(words[..].into())
    }
}
