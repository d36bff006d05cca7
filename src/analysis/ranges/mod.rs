//! Range analysis: an interval and an alignment for each integer, and the facts that follow from them.
//!
//! It makes one pass over the body, and a few over loops that carry an index, so it is cheap enough to repeat with the
//! argument values of a launch.

mod loops;
mod transfer;

use crate::ir::eval::{Format, mask, sign_extend};
use crate::ir::keywords::IntPredicate::{self, *};
use crate::ir::views::{ForOp, IfOp};
use crate::ir::{Block, Body, Op, OpKind, Scalar, Type, Value, attr};

/// Returns the known range of a parameter, or of the result of a `lanemap.builtin`.
type InputRanges<'g> = &'g dyn Fn(Value) -> Option<Range>;

/// The signed values from `low` to `high` that have at least `zeros` trailing zero bits. An `i1` is 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    low: i128,
    high: i128,
    pub zeros: u32,
}

impl Range {
    pub fn between(low: i64, high: i64) -> Self {
        Self { low: low.into(), high: high.into(), zeros: if low == high { low.trailing_zeros() } else { 0 } }
    }

    pub fn exactly(value: u64, bits: u32) -> Self {
        let value = if bits == 1 { value as i64 } else { sign_extend(value, bits) };
        Self::between(value, value)
    }

    /// The lowest and the highest value.
    pub fn get_bounds(self) -> (i64, i64) {
        let saturate = |bound: i128| bound.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        (saturate(self.low), saturate(self.high))
    }

    fn any(bits: u32) -> Self {
        if bits == 1 { Self::between(0, 1) } else { Self::between(i64::MIN >> (64 - bits), i64::MAX >> (64 - bits)) }
    }

    /// The extension that reconstructs every value in the range from its low 32 bits, if there is one.
    fn find_extension(self) -> Option<Extension> {
        let is_within = |low: i64, high: i64| i128::from(low) <= self.low && self.high <= high.into();
        if is_within(i32::MIN.into(), i32::MAX.into()) {
            Some(Extension::Sign)
        } else {
            is_within(0, u32::MAX.into()).then_some(Extension::Zero)
        }
    }

    fn as_constant(self) -> Option<i128> {
        (self.low == self.high).then_some(self.low)
    }

    fn union(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high), zeros: self.zeros.min(other.zeros) }
    }

    /// Shrinks the interval to the nearest bounds that have the alignment.
    fn align_bounds(self) -> Self {
        let alignment_mask = (1i128 << self.zeros.min(64)) - 1;
        let (low, high) = ((self.low + alignment_mask) & !alignment_mask, self.high & !alignment_mask);
        if low <= high { Self { low, high, ..self } } else { self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fact {
    /// The comparison always has this result. For an induction variable: the loop runs at least one iteration.
    Constant(bool),
    /// The signed division has no negative operand.
    Unsigned,
    /// The loop with this induction variable runs at most one iteration.
    SingleIteration,
    /// The `i64` is this extension of its low 32 bits.
    Fits(Extension),
    /// The op with this result, or the loop with this induction variable, depends only on the low 32 bits of its
    /// operands.
    OperandsFit(Extension),
}

/// How a 32-bit value extends to 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extension {
    Sign,
    Zero,
}

pub struct Ranges<'a> {
    body: &'a Body,
    ranges: Vec<Range>,
    definitions: Vec<Option<&'a Op>>,
    /// The previous ranges of the values that enclosing branches have narrowed.
    undo_log: Vec<(Value, Range)>,
    /// The pairs `(a, b)` for which the enclosing branches and loops imply `a < b`.
    less_than_pairs: Vec<(Value, Value)>,
    /// The number of enclosing loops whose carried ranges are being solved.
    loop_nesting: usize,
    /// Sorted by value.
    pub facts: Vec<(Value, Fact)>,
}

impl<'a> Ranges<'a> {
    pub fn new(body: &'a Body, input_ranges: InputRanges) -> Self {
        let count = body.values.len();
        let mut analysis = Self {
            body,
            ranges: vec![Range::any(64); count],
            definitions: vec![None; count],
            undo_log: Vec::new(),
            less_than_pairs: Vec::new(),
            loop_nesting: 0,
            facts: Vec::new(),
        };
        analysis.initialize(&body.block.args, input_ranges);
        analysis.analyze_block(&body.block, input_ranges);
        analysis.facts.sort_unstable();
        analysis
    }

    /// The facts, with a [`Fact::Fits`] for each `i64` that needs only 32 bits.
    pub fn into_facts_with_widths(mut self) -> Vec<(Value, Fact)> {
        let values = &self.body.values;
        self.body.block.walk(&mut |op| {
            let defined = op.results.iter().chain(op.blocks().flat_map(|block| &block.args));
            let variables = defined.filter(|&&value| values[value] == Type::I64 && values.constant(value).is_none());
            let fit = |&value: &Value| Some((value, Fact::Fits(self.ranges[value.index()].find_extension()?)));
            self.facts.extend(variables.filter_map(fit));
        });
        self.facts.sort_unstable();
        self.facts
    }

    pub fn of(&self, value: Value) -> Range {
        self.ranges[value.index()]
    }

    fn bits(&self, value: Value) -> u32 {
        self.body.values[value].bits().unwrap_or(64)
    }

    fn initialize(&mut self, values: &[Value], input_ranges: InputRanges) {
        for &value in values {
            let constant = self.body.values.constant(value).map(|bits| Range::exactly(bits, self.bits(value)));
            self.ranges[value.index()] =
                constant.or_else(|| input_ranges(value)).unwrap_or(Range::any(self.bits(value)));
        }
    }

    fn analyze_block(&mut self, block: &'a Block, input_ranges: InputRanges) {
        for op in block.body() {
            self.initialize(&op.results, input_ranges);
            op.blocks().for_each(|block| self.initialize(&block.args, input_ranges));
            match op.kind {
                OpKind::If => {
                    let if_op = IfOp::new(op);
                    let [then, otherwise] =
                        [(if_op.then_block(), true), (if_op.else_block(), false)].map(|(block, is_true)| {
                            self.analyze_in_scope(block, input_ranges, |this| {
                                this.assume_condition(if_op.condition(), is_true, 0)
                            })
                        });
                    let taken = self.of(if_op.condition()).as_constant();
                    for (index, result) in op.results.iter().enumerate() {
                        self.ranges[result.index()] = taken.map_or(then[index].union(otherwise[index]), |taken| {
                            if taken == 1 { then[index] } else { otherwise[index] }
                        });
                    }
                }
                OpKind::For | OpKind::While => self.analyze_loop(op, input_ranges),
                OpKind::SIToFP | OpKind::UIToFP => self.check_operand_widths(op),
                _ if op.results.len() == 1
                    && op.operands.iter().chain(&op.results).all(|&value| self.body.values[value].is_integer()) =>
                {
                    self.analyze_scalar_op(op)
                }
                _ => {}
            }
        }
    }

    /// Analyses `block` after calling `add_assumptions`, undoes those, and returns the ranges of the yielded values.
    fn analyze_in_scope(
        &mut self,
        block: &'a Block,
        input_ranges: InputRanges,
        add_assumptions: impl FnOnce(&mut Self),
    ) -> Vec<Range> {
        let (undo_count, pair_count) = (self.undo_log.len(), self.less_than_pairs.len());
        add_assumptions(self);
        self.analyze_block(block, input_ranges);
        let yielded = block.yielded().iter().map(|&value| self.of(value)).collect();
        self.undo_log.drain(undo_count..).rev().for_each(|(value, range)| self.ranges[value.index()] = range);
        self.less_than_pairs.truncate(pair_count);
        yielded
    }

    /// Sets the range of a loop's induction variable. The loop runs only if its step is positive.
    fn bound_induction_variable(&mut self, for_op: ForOp) {
        let [lower, upper, step] = for_op.bounds().map(|bound| self.of(bound));
        let induction_variable = for_op.induction_variable();
        if self.bits(induction_variable) == 1 || for_op.is_unsigned() && lower.low.min(upper.low).min(step.low) < 0 {
            return;
        }
        if let (64, Some(extension)) = (self.bits(induction_variable), lower.union(upper).union(step).find_extension())
        {
            self.facts.push((induction_variable, Fact::OperandsFit(extension)));
        }
        let span = (upper.high - 1 - lower.low).max(0);
        let span = lower
            .as_constant()
            .and(step.as_constant())
            .filter(|&step| step > 0)
            .map_or(span, |step| span / step * step);
        self.ranges[induction_variable.index()] =
            Range { low: lower.low, high: lower.low + span, zeros: lower.zeros.min(step.zeros) }.align_bounds();
        self.less_than_pairs.push((induction_variable, for_op.upper()));
        if step.low > 0 && lower.low + step.low >= upper.high {
            self.ranges[induction_variable.index()].high = lower.high.min(upper.high - 1).max(lower.low);
            self.facts.push((induction_variable, Fact::SingleIteration));
        }
        if lower.high < upper.low {
            self.facts.push((induction_variable, Fact::Constant(true)));
        }
    }

    /// Narrows the ranges of the values that `condition` compares, given that it equals `is_true`.
    fn assume_condition(&mut self, condition: Value, is_true: bool, depth: u32) {
        let Some(op) = self.definitions[condition.index()].filter(|_| depth < 8) else { return };
        let &[lhs, rhs] = &op.operands[..] else { return };
        match (op.kind, is_true) {
            (OpKind::AndI, true) | (OpKind::OrI, false) => {
                self.assume_condition(lhs, is_true, depth + 1);
                self.assume_condition(rhs, is_true, depth + 1);
            }
            (OpKind::XorI, _) if self.body.values.constant(rhs) == Some(1) => {
                self.assume_condition(lhs, !is_true, depth + 1)
            }
            (OpKind::CmpI, _) if self.bits(lhs) > 1 => {
                let predicate = op.require(attr::INT_PREDICATE);
                let predicate = if is_true { predicate } else { predicate.negated() };
                self.assume_comparison(lhs, predicate, rhs);
                self.assume_comparison(rhs, predicate.swapped(), lhs);
            }
            _ => {}
        }
    }

    fn assume_comparison(&mut self, value: Value, predicate: IntPredicate, other: Value) {
        let (old, limit) = (self.of(value), self.of(other));
        let strict = i128::from(matches!(predicate, Slt | Ult | Sgt | Ugt));
        let (low, high) = match predicate {
            Eq => (limit.low, limit.high),
            Slt | Sle => (old.low, limit.high - strict),
            Sgt | Sge => (limit.low + strict, old.high),
            Ult | Ule if limit.low >= 0 => (0, limit.high - strict),
            Ugt | Uge if limit.low >= 0 && old.low >= 0 => (limit.low + strict, old.high),
            _ => return,
        };
        if predicate == Slt {
            self.less_than_pairs.push((value, other));
        }
        self.intersect_range(value, low, high, 0);
    }

    /// Narrows `value` to `low..=high`, and likewise the value from which it differs by a constant.
    fn intersect_range(&mut self, value: Value, low: i128, high: i128, depth: u32) {
        let old = self.of(value);
        // An empty range means that the branch is never taken, so any range is sound.
        let low = low.clamp(old.low, old.high);
        self.undo_log.push((value, old));
        self.ranges[value.index()] = Range { low, high: high.clamp(low, old.high), ..old }.align_bounds();
        if let Some((source, offset)) = self.find_constant_offset(value).filter(|_| depth < 4) {
            self.intersect_range(source, low - offset, high - offset, depth + 1);
        }
    }

    /// Returns `(source, offset)` if `value` is `source + offset` for a constant `offset`, and the sum cannot wrap.
    fn find_constant_offset(&self, value: Value) -> Option<(Value, i128)> {
        let op = self.definitions[value.index()].filter(|op| matches!(op.kind, OpKind::AddI | OpKind::SubI))?;
        let &[lhs, rhs] = &op.operands[..] else { return None };
        let (source, any) = (self.of(lhs), Range::any(self.bits(value)));
        let constant = i128::from(sign_extend(self.body.values.constant(rhs)?, self.bits(value)));
        let offset = if op.kind == OpKind::AddI { constant } else { -constant };
        (any.low <= source.low + offset && source.high + offset <= any.high).then_some((lhs, offset))
    }

    /// The range of `value`, refined by what the enclosing branches imply about the value that it is offset from.
    fn get_refined_range(&self, value: Value) -> Range {
        let range = self.of(value);
        let Some((source, offset)) = self.find_constant_offset(value) else { return range };
        let low = (self.of(source).low + offset).clamp(range.low, range.high);
        Range { low, high: (self.of(source).high + offset).clamp(low, range.high), ..range }
    }

    fn analyze_scalar_op(&mut self, op: &'a Op) {
        let (scalar, result) = (Scalar::of(op), op.result());
        let Some(function) = scalar.function() else { return };
        self.definitions[result.index()] = Some(op);
        self.check_operand_widths(op);
        let [x, y, z] =
            [0, 1, 2].map(|index| op.operands.get(index).map_or(Range::between(0, 0), |&operand| self.of(operand)));
        let (from, to) = (self.bits(op.operands[0]), self.bits(result));
        let range = if let (Some(a), Some(b), Some(c)) = (x.as_constant(), y.as_constant(), z.as_constant()) {
            let format = |value: Value| Format::of(&self.body.values[value], 64).expect("an integer");
            let bits = |index: usize, value: i128| {
                op.operands.get(index).map_or(0, |&operand| value as u64 & mask(self.bits(operand)))
            };
            Range::exactly(function(bits(0, a), bits(1, b), bits(2, c), format(op.operands[0]), format(result)), to)
        } else if op.kind == OpKind::CmpI {
            self.prove_comparison(op, scalar.int_predicate())
                .filter(|_| from > 1)
                .map_or(Range::any(1), |is_true| Range::exactly(is_true.into(), 1))
        } else {
            let (any, exact) = (Range::any(to), transfer::compute_result_range(op.kind, [x, y, z], from, to));
            // Wrapping loses the interval, but not the alignment.
            exact
                .map_or(any, |exact| {
                    if exact.low >= any.low && exact.high <= any.high {
                        exact
                    } else {
                        Range { zeros: exact.zeros.min(to - 1), ..any }
                    }
                })
                .align_bounds()
        };
        self.ranges[result.index()] = range;
        match (op.kind, range.as_constant()) {
            (OpKind::CmpI, Some(is_true)) => self.facts.push((result, Fact::Constant(is_true == 1))),
            (kind, _) if to_unsigned_division(kind).is_some() && from > 1 && x.low >= 0 && y.low > 0 => {
                self.facts.push((result, Fact::Unsigned))
            }
            _ => {}
        }
    }

    /// Adds a [`Fact::OperandsFit`] for an op on `i64` that depends on the high bits of its operands.
    fn check_operand_widths(&mut self, op: &Op) {
        use OpKind::*;
        if self.body.values[op.operands[0]] != Type::I64 {
            return;
        }
        let (first, last) =
            (self.get_refined_range(op.operands[0]), self.get_refined_range(op.operands[op.operands.len() - 1]));
        let all = first.union(last);
        let is_shift_in_word = last.low >= 0 && last.high < 32;
        let is_equivalent = match op.kind {
            CmpI | MinSI | MaxSI | MinUI | MaxUI | SIToFP => true,
            UIToFP | DivUI | RemUI | CeilDivUI => all.low >= 0,
            // i32::MIN divided by -1 overflows.
            DivSI | RemSI | FloorDivSI | CeilDivSI => last.low >= 0 || first.low > i32::MIN.into(),
            AbsI => first.low > i32::MIN.into(),
            ShrSI => is_shift_in_word,
            ShrUI => is_shift_in_word && first.low >= 0,
            ShlI => {
                is_shift_in_word && last.as_constant().is_none() && first.low >= 0 && first.high << last.high >> 31 == 0
            }
            _ => false,
        };
        let extension = all.find_extension().filter(|&extension| op.kind != AbsI || extension == Extension::Sign);
        self.facts
            .extend(extension.filter(|_| is_equivalent).map(|extension| (op.result(), Fact::OperandsFit(extension))));
    }

    fn prove_comparison(&self, op: &Op, predicate: IntPredicate) -> Option<bool> {
        let is_proven = |predicate: IntPredicate, a: Value, b: Value| {
            let (x, y) = (self.get_refined_range(a), self.get_refined_range(b));
            let is_less = x.high < y.low || self.less_than_pairs.contains(&(a, b));
            match predicate {
                Ne => is_less,
                Slt => is_less,
                Sle => is_less || x.high <= y.low,
                Ult => x.low >= 0 && is_less,
                Ule => x.low >= 0 && (is_less || x.high <= y.low),
                _ => false,
            }
        };
        let &[a, b] = &op.operands[..] else { return None };
        [(predicate, true), (predicate.negated(), false)]
            .into_iter()
            .find(|&(test, _)| is_proven(test, a, b) || is_proven(test.swapped(), b, a))
            .map(|(_, is_true)| is_true)
    }
}

/// The unsigned op that equals a signed division of non-negative operands.
pub fn to_unsigned_division(kind: OpKind) -> Option<OpKind> {
    match kind {
        OpKind::DivSI | OpKind::FloorDivSI => Some(OpKind::DivUI),
        OpKind::CeilDivSI => Some(OpKind::CeilDivUI),
        OpKind::RemSI => Some(OpKind::RemUI),
        _ => None,
    }
}
