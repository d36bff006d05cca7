//! Moves bounds checks out of counted loops.
//!
//! A check that is affine in the induction variable passes up to some iteration, which is computed before the loop. The
//! loop then ends before that iteration and has no checks. If it has ended early, that iteration's checks run after it,
//! so the fault is the one that the original loop would have reported first.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::linear::find_definitions;
use crate::analysis::ranges::Ranges;
use crate::analysis::uniformity::contains_collective;
use crate::diagnostic::Result;
use crate::ir::eval::sign_extend;
use crate::ir::keywords::IntPredicate;
use crate::ir::table::Class;
use crate::ir::views::{AccessOp, ForOp};
use crate::ir::{Body, Op, OpKind, Scalar, Type, Value, ValueRef, ValueRefs, Values};
use crate::passes::address::Address;
use crate::passes::rewriter::{self, Pass, Rewriter};
use crate::passes::{OUT_OF_BOUNDS, dce};
use crate::shader::Context;
use crate::shader::builtin::analyze_ranges;
use crate::shader::legalize::faults::can_fault;

/// A check with more conjuncts stays in its loop.
const MAX_CONJUNCTS: usize = 32;

/// How much a value grows when the induction variable grows by 1.
#[derive(Clone, Copy, PartialEq)]
enum Slope {
    /// Its magnitude is below 2³¹.
    Constant(i64),
    /// A loop-invariant value that fits in 32 signed bits.
    Invariant(Value),
}

const INVARIANT: Slope = Slope::Constant(0);

/// One conjunct of a bounds check.
#[derive(Clone, Copy, PartialEq)]
enum Condition {
    Invariant(Value),
    /// `index` is below `limit`, as unsigned integers. The limit is loop-invariant and fits in 32 bits.
    Below {
        index: Value,
        slope: Slope,
        limit: Value,
    },
}

/// The checks to move out of one loop.
#[derive(Default)]
struct Plan<'a> {
    /// In program order. They precede every other op of the loop that can fault or print.
    accesses: Vec<&'a Op>,
    /// Those of `accesses` that have a condition which no earlier one has.
    first_failures: Vec<&'a Op>,
    conditions: Vec<Condition>,
    /// The loop's elementwise ops that depend only on the induction variable and on values from outside the loop.
    pure_ops: Vec<&'a Op>,
}

struct Planner<'a, 'p> {
    body: &'a Body,
    definitions: &'p [Option<&'a Op>],
    ranges: &'p Ranges<'a>,
    for_op: ForOp<'a>,
    /// The slope of each value that the loop's own block defines; `None` if it is not affine.
    slopes: FxHashMap<Value, Option<Slope>>,
}

struct HoistChecks<'a> {
    ranges: Ranges<'a>,
    plans: FxHashMap<*const Op, Plan<'a>>,
    hoisted_accesses: FxHashSet<*const Op>,
}

pub fn run(body: Body, context: &Context) -> Result<Body> {
    let is_checked = |op: &Op| AccessOp::matches(op) && can_fault(&body.values, op);
    // All threads must agree on the trip count of a loop with a collective op.
    let is_candidate = |op: &Op| {
        ForOp::try_new(op).is_some_and(|for_op| {
            let has_signed_words = !for_op.is_unsigned() && body.values[for_op.lower()] == Type::I32;
            has_signed_words && for_op.body().ops.iter().any(is_checked) && !contains_collective(op)
        })
    };
    if !body.block.any(&is_candidate) {
        return Ok(body);
    }
    let (definitions, ranges) = (find_definitions(&body), analyze_ranges(&body, context));
    let mut plans = FxHashMap::default();
    body.block.walk(&mut |op| {
        if is_candidate(op) {
            let (for_op, slopes) = (ForOp::new(op), FxHashMap::default());
            let planner = Planner { body: &body, definitions: &definitions, ranges: &ranges, for_op, slopes };
            plans.extend(planner.plan_loop().map(|plan| (std::ptr::from_ref(op), plan)));
        }
    });
    let hoisted_accesses = plans.values().flat_map(|plan| &plan.accesses).map(|&op| std::ptr::from_ref(op)).collect();
    let mut body = rewriter::run(&HoistChecks { ranges, plans, hoisted_accesses }, &body)?;
    dce::remove_dead(&mut body);
    Ok(body)
}

/// A driver may unroll a loop whose bounds are constants, so these must stay.
fn has_constant_bounds(values: &Values, op: ForOp) -> bool {
    op.bounds().iter().all(|&bound| values.constant(bound).is_some())
}

impl<'a> Planner<'a, '_> {
    fn plan_loop(mut self) -> Option<Plan<'a>> {
        let (values, mut plan) = (&self.body.values, Plan::default());
        let mut impure_values: FxHashSet<Value> = self.for_op.carried().iter().copied().collect();
        self.slopes.extend(self.for_op.carried().iter().map(|&value| (value, None)));
        self.slopes.insert(self.for_op.induction_variable(), Some(Slope::Constant(1)));
        for op in self.for_op.body().body() {
            let slope = self.compute_slope(op);
            self.slopes.extend(op.results.iter().map(|&result| (result, slope)));
            if op.kind.class() == Class::Elementwise
                && !op.operands.iter().any(|operand| impure_values.contains(operand))
            {
                plan.pure_ops.push(op);
            } else {
                impure_values.extend(&op.results);
            }
            if !op.any(&|op| op.kind == OpKind::Printf || can_fault(values, op)) {
                continue;
            }
            match AccessOp::try_new(op).and_then(|access| self.split_check(access.in_bounds())) {
                Some(conditions) => plan.add_access(op, conditions),
                // Such a loop runs either completely or not at all, so it would skip this op's earlier faults.
                None if has_constant_bounds(values, self.for_op) => return None,
                None => break,
            }
        }
        Some(plan).filter(|plan| !plan.accesses.is_empty())
    }

    fn get_slope(&self, value: Value) -> Option<Slope> {
        self.slopes.get(&value).copied().unwrap_or(Some(INVARIANT))
    }

    fn get_definition(&self, value: Value, kinds: &[OpKind]) -> Option<&'a Op> {
        self.definitions[value.index()].filter(|op| kinds.contains(&op.kind))
    }

    fn compute_slope(&self, op: &Op) -> Option<Slope> {
        use Slope::Constant;
        if op.kind.class() != Class::Elementwise {
            return None;
        }
        let slopes = op.operands.iter().map(|&operand| self.get_slope(operand)).collect::<Option<Vec<_>>>()?;
        let create_constant = |slope: Option<i64>| slope.filter(|slope| slope.unsigned_abs() < 1 << 31).map(Constant);
        match (op.kind, &slopes[..]) {
            _ if slopes.iter().all(|&slope| slope == INVARIANT) => Some(INVARIANT),
            _ if self.body.values[op.result()].bits() < Some(32) => None,
            (OpKind::AddI | OpKind::SubI, &[slope, INVARIANT]) | (OpKind::AddI, &[INVARIANT, slope]) => Some(slope),
            (OpKind::AddI, &[Constant(lhs), Constant(rhs)]) => create_constant(Some(lhs + rhs)),
            (OpKind::SubI, &[Constant(lhs), Constant(rhs)]) => create_constant(Some(lhs - rhs)),
            (OpKind::MulI, &[Constant(slope), INVARIANT] | &[INVARIANT, Constant(slope)]) => {
                let factor = op.operands[usize::from(slopes[1] == INVARIANT)];
                match self.get_signed_constant(factor) {
                    Some(factor) => create_constant(slope.checked_mul(factor)),
                    None => (slope == 1 && self.is_word(factor, &[OpKind::ExtSI])).then_some(Slope::Invariant(factor)),
                }
            }
            (OpKind::ShlI, &[Constant(slope), INVARIANT]) => {
                let amount = self.body.values.constant(op.operands[1]).filter(|&amount| amount < 31)?;
                create_constant(Some(slope << amount))
            }
            (OpKind::ExtSI, &[slope]) => self.never_wraps(op.operands[0]).then_some(slope),
            _ => None,
        }
    }

    fn get_signed_constant(&self, value: Value) -> Option<i64> {
        Some(sign_extend(self.body.values.constant(value)?, self.body.values[value].bits()?))
    }

    /// Whether `value` is an `i32`, or one of `extensions` of an `i32`.
    fn is_word(&self, value: Value, extensions: &[OpKind]) -> bool {
        let source = self.get_definition(value, extensions).map_or(value, |extension| extension.operands[0]);
        self.body.values[source] == Type::I32
    }

    /// Range analysis gives a value that may wrap the lowest bound of its type.
    fn never_wraps(&self, word: Value) -> bool {
        word == self.for_op.induction_variable() || self.ranges.of(word).get_bounds().0 > i32::MIN.into()
    }

    /// The conjuncts of `in_bounds`, if each can move out of the loop.
    fn split_check(&self, in_bounds: Value) -> Option<Vec<Condition>> {
        let (mut conditions, mut worklist) = (Vec::new(), vec![in_bounds]);
        for _ in 0..2 * MAX_CONJUNCTS {
            let Some(value) = worklist.pop() else { return Some(conditions) };
            if self.get_slope(value) == Some(INVARIANT) {
                conditions.push(Condition::Invariant(value));
            } else if let Some(conjunction) = self.get_definition(value, &[OpKind::AndI]) {
                worklist.extend(&conjunction.operands);
            } else {
                conditions.push(self.match_comparison(self.get_definition(value, &[OpKind::CmpI])?)?);
            }
        }
        None
    }

    fn match_comparison(&self, op: &Op) -> Option<Condition> {
        let (index, limit) = (op.operands[0], op.operands[1]);
        let slope = self.get_slope(index)?;
        let is_limit_narrow = self.is_word(limit, &[OpKind::ExtSI, OpKind::ExtUI])
            || self.body.values.constant(limit).is_some_and(|limit| limit < 1 << 31);
        // One iteration must not move the index so far that it wraps around into the bounds.
        let cannot_wrap = match (slope, self.get_signed_constant(self.for_op.step())) {
            _ if self.body.values[index] == Type::I64 => true,
            (Slope::Constant(-1 | 1), _) | (_, Some(1)) => true,
            (Slope::Constant(slope), Some(step)) => (slope * step).abs() < 1 << 31,
            _ => false,
        };
        let is_upper_bound =
            Scalar::of(op).int_predicate() == IntPredicate::Ult && self.get_slope(limit) == Some(INVARIANT);
        (is_upper_bound && is_limit_narrow && cannot_wrap).then_some(Condition::Below { index, slope, limit })
    }
}

impl<'a> Plan<'a> {
    fn add_access(&mut self, access: &'a Op, conditions: Vec<Condition>) {
        let condition_count = self.conditions.len();
        for condition in conditions {
            if !self.conditions.contains(&condition) {
                self.conditions.push(condition);
            }
        }
        self.accesses.push(access);
        if self.conditions.len() > condition_count {
            self.first_failures.push(access);
        }
    }

    /// Emits the pure ops for the iteration with this `index`, so that their results can be looked up.
    fn emit_pure_ops(&self, r: &Rewriter, op: ForOp, index: ValueRef) {
        r.bind(&[op.induction_variable()], &[index]);
        self.pure_ops.iter().for_each(|&op| r.ops(std::slice::from_ref(op)));
    }

    /// Reports the first check that fails in the iteration with this `index`, if `has_fault`.
    fn report_fault<'b>(&self, r: &Rewriter<'b>, op: ForOp, index: ValueRef, has_fault: ValueRef<'b>) {
        self.emit_pure_ops(r, op, index);
        for (position, access) in self.first_failures.iter().enumerate() {
            // If all other checks pass, the last one fails.
            let is_last = position + 1 == self.first_failures.len();
            let in_bounds = if is_last { r.b.bool(false) } else { r.lookup_single(AccessOp::new(access).in_bounds()) };
            r.b.span.set(access.span);
            r.b.assert(!has_fault | in_bounds, OUT_OF_BOUNDS);
        }
        r.b.span.set(op.span);
    }
}

/// By how much the induction variable must grow for `index`, which is below `limit`, to leave the bounds.
fn compute_distance<'b>(r: &Rewriter<'b>, index: ValueRef<'b>, slope: Slope, limit: ValueRef<'b>) -> ValueRef<'b> {
    let slope = match slope {
        Slope::Constant(slope) => r.b.i32(slope),
        Slope::Invariant(slope) => r.lookup_single(slope).zext(&Type::I32),
    };
    let (index, limit, is_descending) = (index.zext(&Type::I32), limit.zext(&Type::I32), slope.cmp_lt(0));
    let margin = is_descending.select(index, limit - index + -1);
    (margin / is_descending.select(-slope, slope) + 1).replace_if(slope.cmp_eq(0), -1)
}

impl HoistChecks<'_> {
    fn starts_non_negative(&self, op: ForOp) -> bool {
        self.ranges.of(op.lower()).get_bounds().0 >= 0
    }

    /// Lowers `end` to where `condition` first fails.
    fn clamp_end<'b>(&self, r: &Rewriter<'b>, op: ForOp, end: ValueRef<'b>, condition: Condition) -> ValueRef<'b> {
        let lower = r.lookup_single(op.lower());
        match condition {
            Condition::Invariant(value) => r.lookup_single(value).select(end, lower),
            Condition::Below { index, limit, .. }
                if index == op.induction_variable() && self.starts_non_negative(op) =>
            {
                r.lookup_single(limit).min_unsigned(end)
            }
            Condition::Below { index, slope, limit } => {
                let [index, limit] = [index, limit].map(|value| r.lookup_single(value));
                let distance = index.cmp_ult(limit).select(compute_distance(r, index, slope, limit), 0);
                lower + distance.min_unsigned(end.max_signed(lower) - lower)
            }
        }
    }

    fn rewrite_loop<'b>(&self, r: &Rewriter<'b>, op: ForOp, plan: &Plan) -> ValueRefs<'b> {
        let [lower, upper, step] = op.bounds().map(|bound| r.lookup_single(bound));
        plan.emit_pure_ops(r, op, lower);
        let end = upper.max_signed(if self.starts_non_negative(op) { r.b.i32(0) } else { lower });
        let safe_end = plan.conditions.iter().fold(end, |end, &condition| self.clamp_end(r, op, end, condition));
        // The first index from `safe_end` on may have wrapped, so its distance from the origin is compared.
        let origin = if self.starts_non_negative(op) { r.b.i32(0) } else { safe_end };
        let is_in_loop = |next_index: ValueRef<'b>| (next_index - origin).cmp_ult(end - origin);
        let mut inits = r.lookup_all(op.inits());
        if has_constant_bounds(r.old, op) {
            let next_index = lower + (safe_end.max_signed(lower) - lower).apply(OpKind::CeilDivUI, step) * step;
            plan.report_fault(r, op, next_index, is_in_loop(next_index));
            return r.b.if_else(is_in_loop(next_index), || inits, || r.copy(&op));
        }
        inits.push(lower);
        let mut results = r.b.for_loop([lower, safe_end, step], false, &inits, |index, carried| {
            let mut yielded = r.block(op.body(), &[&[index], &carried[..carried.len() - 1]].concat());
            yielded.push(index + step);
            yielded
        });
        let next_index = results.pop().expect("the added value");
        plan.report_fault(r, op, next_index, is_in_loop(next_index));
        results
    }
}

impl Pass for HoistChecks<'_> {
    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        if self.hoisted_accesses.contains(&std::ptr::from_ref(op)) {
            return Some(Address { in_bounds: r.b.bool(true), ..Address::of(r, op) }.copy_access(r, op));
        }
        let for_op = ForOp::try_new(op)?;
        Some(self.rewrite_loop(r, for_op, self.plans.get(&std::ptr::from_ref(op))?))
    }
}
