//! The ranges of the 64-bit values that a loop carries.
//!
//! Each range starts as that of the initial value, and grows to the next 32-bit boundary until an iteration stays
//! within it. That is enough to show that an index which a loop carries fits in 32 bits.

use super::{InputRanges, Range, Ranges};
use crate::ir::views::{ForOp, LoopOp, WhileOp};
use crate::ir::{Op, OpKind, Type, Value};

/// How often a loop's body is analysed before its carried values count as unbounded.
const MAX_ATTEMPTS: usize = 5;
/// The attempts multiply with each level, so loops that are nested deeper get only one.
const MAX_NESTING: usize = 2;

impl Range {
    fn contains(self, other: Self) -> bool {
        self.union(other) == self
    }

    /// The union with `other`, in which each bound that has moved goes on to the next boundary.
    fn widen_to(self, other: Self) -> Self {
        let union = self.union(other);
        let low = [self.low, 0, i32::MIN.into()].into_iter().find(|&low| low <= union.low);
        let high = [self.high, i32::MAX.into(), u32::MAX.into()].into_iter().find(|&high| high >= union.high);
        Self { low: low.unwrap_or(i64::MIN.into()), high: high.unwrap_or(i64::MAX.into()), ..union }
    }
}

impl<'a> Ranges<'a> {
    /// Analyses an `scf.for` or `scf.while`.
    pub(super) fn analyze_loop(&mut self, op: &'a Op, input_ranges: InputRanges) {
        let carried = LoopOp::new(op).carried();
        let tracked: Vec<usize> =
            (0..carried.len()).filter(|&index| self.body.values[carried[index]] == Type::I64).collect();
        if !tracked.is_empty() && self.loop_nesting < MAX_NESTING {
            self.loop_nesting += 1;
            let is_solved = self.solve_carried_ranges(op, carried, &tracked, input_ranges);
            self.loop_nesting -= 1;
            if is_solved {
                return;
            }
            self.initialize(carried, input_ranges);
        }
        self.analyze_iteration(op, input_ranges);
    }

    /// Returns whether it found ranges that hold in every iteration for the `tracked` indices of `carried`.
    fn solve_carried_ranges(
        &mut self,
        op: &'a Op,
        carried: &[Value],
        tracked: &[usize],
        input_ranges: InputRanges,
    ) -> bool {
        let (inits, fact_count) = (LoopOp::new(op).inits(), self.facts.len());
        tracked.iter().for_each(|&index| self.ranges[carried[index].index()] = self.of(inits[index]));
        for _ in 0..MAX_ATTEMPTS {
            let yielded = self.analyze_iteration(op, input_ranges);
            let mut is_stable = true;
            for &index in tracked {
                let assumed = self.of(carried[index]);
                let next = self.bound_accumulator(op, index).unwrap_or(yielded[index]);
                is_stable &= assumed.contains(next);
                self.ranges[carried[index].index()] = assumed.widen_to(next);
            }
            if is_stable {
                return true;
            }
            self.facts.truncate(fact_count);
        }
        false
    }

    /// Analyses the body once, sets the ranges of the loop's results, and returns those of the next carried values.
    fn analyze_iteration(&mut self, op: &'a Op, input_ranges: InputRanges) -> Vec<Range> {
        if let Some(for_op) = ForOp::try_new(op) {
            let yielded =
                self.analyze_in_scope(for_op.body(), input_ranges, |this| this.bound_induction_variable(for_op));
            self.copy_ranges(for_op.carried(), &op.results);
            return yielded;
        }
        let while_op = WhileOp::new(op);
        self.analyze_block(while_op.before(), input_ranges);
        self.copy_ranges(while_op.forwarded(), &op.results);
        self.analyze_in_scope(while_op.after(), input_ranges, |this| {
            this.assume_condition(while_op.condition(), true, 0);
            this.copy_ranges(while_op.forwarded(), &while_op.after().args);
        })
    }

    fn copy_ranges(&mut self, sources: &[Value], targets: &[Value]) {
        sources.iter().zip(targets).for_each(|(&source, target)| self.ranges[target.index()] = self.of(source));
    }

    /// The range of carried value `index`, if an `scf.for` only adds to it: the trip count bounds the sum.
    fn bound_accumulator(&self, op: &Op, index: usize) -> Option<Range> {
        let for_op = ForOp::try_new(op).filter(|for_op| !for_op.is_unsigned() && self.bits(for_op.lower()) > 1)?;
        let increment = self.find_increment(for_op.body().yielded()[index], for_op.carried()[index], 0)?;
        let [lower, upper, step] = for_op.bounds().map(|bound| self.of(bound));
        let trip_count = (upper.high - lower.low).max(0) / step.low.max(1) + 1;
        let initial = self.of(for_op.inits()[index]);
        let low = initial.low.checked_add(increment.low.min(0).checked_mul(trip_count)?)?;
        let high = initial.high.checked_add(increment.high.max(0).checked_mul(trip_count)?)?;
        Some(Range { low, high, zeros: initial.zeros.min(increment.zeros) }).filter(|&sum| Range::any(64).contains(sum))
    }

    /// The range of `value - accumulator`, if `value` comes from `accumulator` through sums and selects.
    fn find_increment(&self, value: Value, accumulator: Value, depth: u32) -> Option<Range> {
        if value == accumulator {
            return Some(Range::between(0, 0));
        }
        let op = self.definitions[value.index()].filter(|_| depth < 4)?;
        let increment_of = |operand| self.find_increment(operand, accumulator, depth + 1);
        match (op.kind, &op.operands[..]) {
            (OpKind::Select, &[_, true_value, false_value]) => {
                Some(increment_of(true_value)?.union(increment_of(false_value)?))
            }
            (OpKind::AddI, &[lhs, rhs]) => [(lhs, rhs), (rhs, lhs)].into_iter().find_map(|(sum, addend)| {
                let (earlier, addend) = (increment_of(sum)?, self.of(addend));
                super::transfer::compute_result_range(OpKind::AddI, [earlier, addend, addend], 64, 64)
            }),
            _ => None,
        }
    }
}
