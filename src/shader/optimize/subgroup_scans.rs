//! Finds the prefix sums and the ballots that the hardware computes in one op.
//!
//! A prefix sum is a chain of steps with the distances 1, 2, 4 and so on. In each, a lane adds the value of the lane
//! that is that far below it, if there is one. Kernels test for that in many ways, so the pass evaluates each condition
//! for every thread. It runs once every lane of a subgroup reaches each subgroup op.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::analysis::uniformity::is_speculatable;
use crate::diagnostic::Result;
use crate::ir::eval::Format;
use crate::ir::keywords::{Combiner, FastMath, ShuffleMode};
use crate::ir::table::Class;
use crate::ir::views::{IfOp, ReadLaneOp, ReduceLanesOp};
use crate::ir::{Block, Body, Op, OpKind, Scalar, Type, Value, ValueRefs};
use crate::passes::dce;
use crate::passes::rewriter::{self, Pass, Rewriter};
use crate::passes::to_core::subgroups::ALL_LANES;
use crate::shader::Context;
use crate::shader::builtin::is_thread_id;

/// Bounds the recursion through the operands of a condition.
const MAX_EXPRESSION_DEPTH: usize = 12;

enum Replacement {
    Scan {
        input: Value,
    },
    /// A lane's bit is set if all of `conditions` are true.
    Ballot {
        conditions: Vec<Value>,
    },
}

/// By the result that they replace.
struct Replacements(FxHashMap<Value, Replacement>);

/// In each lane, the sum of `input` over that lane and the `width - 1` below it.
#[derive(Clone, Copy)]
struct PartialScan {
    input: Value,
    width: usize,
}

struct Matcher<'a> {
    body: &'a Body,
    subgroup_size: usize,
    thread_count: u32,
    /// Whether no hardware subgroup contains other lanes, whose sum would have to be subtracted.
    allows_floats: bool,
    definitions: FxHashMap<Value, &'a Op>,
    /// The value in each thread; `None` unless it depends only on the thread id.
    evaluated: RefCell<FxHashMap<Value, Option<Rc<[u64]>>>>,
}

pub fn run(body: Body, context: &Context) -> Result<Body> {
    if !body.block.any(&is_candidate) {
        return Ok(body);
    }
    let mut definitions = FxHashMap::default();
    body.block.walk(&mut |op| definitions.extend((op.results.len() == 1).then(|| (op.result(), op))));
    let largest_size = context.target.planned_subgroup_sizes().map(|(_, largest)| largest);
    let matcher = Matcher {
        body: &body,
        subgroup_size: context.key.launch_config.subgroup_size as usize,
        thread_count: context.layout.thread_count(),
        allows_floats: largest_size == context.layout.hardware_lanes,
        definitions,
        evaluated: RefCell::default(),
    };
    let mut replacements = Replacements(FxHashMap::default());
    let mut worklist = vec![&body.block];
    while let Some(block) = worklist.pop() {
        worklist.extend(block.ops.iter().flat_map(Op::blocks));
        matcher.match_block(block, &mut replacements);
    }
    if replacements.0.is_empty() {
        return Ok(body);
    }
    let mut body = rewriter::run(&replacements, &body)?;
    dce::remove_dead(&mut body);
    Ok(body)
}

fn is_candidate(op: &Op) -> bool {
    ReadLaneOp::try_new(op).is_some_and(|shuffle| shuffle.mode() == ShuffleMode::Up)
        || ReduceLanesOp::try_new(op).is_some_and(|or| or.combiner() == Combiner::Or && or.lane_mask() == ALL_LANES)
}

/// The condition and the two alternatives of a select, or of a branch that has no effects.
fn get_alternatives(op: &Op) -> Option<[Value; 3]> {
    let Some(branch) = IfOp::try_new(op) else {
        return op.operands[..].try_into().ok().filter(|_| op.kind == OpKind::Select);
    };
    let is_pure = op.blocks().flat_map(Block::body).all(|op| is_speculatable(op) || op.kind == OpKind::Constant);
    is_pure.then(|| [branch.condition(), branch.then_block().yielded()[0], branch.else_block().yielded()[0]])
}

impl Matcher<'_> {
    /// All shuffles of a scan must be in `block`, so that the same lanes execute them and the scan.
    fn match_block(&self, block: &Block, replacements: &mut Replacements) {
        // For the result of each shuffle from a lower lane: the shuffled value, and the distance.
        let mut shuffles = FxHashMap::default();
        let mut scans = FxHashMap::<Value, PartialScan>::default();
        for op in block.body().iter().filter(|op| op.results.len() == 1) {
            if is_candidate(op) {
                if let Some(shuffle) = ReadLaneOp::try_new(op) {
                    let distance = self.body.values.constant(shuffle.offset());
                    shuffles.extend(distance.map(|distance| (op.result(), (shuffle.value(), distance as usize))));
                } else if let Some(conditions) = self.match_ballot(ReduceLanesOp::new(op).value()) {
                    replacements.0.insert(op.result(), Replacement::Ballot { conditions });
                }
            } else if let Some((previous, distance)) = self.match_step(op.result(), &shuffles) {
                let input = match scans.get(&previous) {
                    _ if distance == 1 => previous,
                    Some(scan) if scan.width == distance => scan.input,
                    _ => continue,
                };
                scans.insert(op.result(), PartialScan { input, width: 2 * distance });
                if 2 * distance == self.subgroup_size {
                    replacements.0.insert(op.result(), Replacement::Scan { input });
                }
            }
        }
    }

    /// If `result` is a step of a prefix sum, returns the previous step's result and the distance.
    fn match_step(&self, result: Value, shuffles: &FxHashMap<Value, (Value, usize)>) -> Option<(Value, usize)> {
        if shuffles.is_empty() {
            return None;
        }
        let last_lane = self.subgroup_size - 1..self.subgroup_size;
        self.resolve_sum(result, &last_lane, None)?.into_iter().find_map(|term| {
            let &(previous, distance) = shuffles.get(&term)?;
            let is_step = distance < self.subgroup_size
                && self.is_sum_of(result, &(distance..self.subgroup_size), previous, |other| other == term)
                && (self.resolve(result, &(0..distance), Some(previous)) == previous
                    || self.is_sum_of(result, &(0..distance), previous, |other| self.is_zero(other)));
            is_step.then_some((previous, distance))
        })
    }

    fn is_zero(&self, value: Value) -> bool {
        let negative_zero = self.body.values[value].is_float().then_some((-0.0f32).to_bits().into());
        self.body.values.constant(value).is_some_and(|bits| bits == 0 || Some(bits) == negative_zero)
    }

    /// Whether `value` is, in `lanes`, the sum of `term` and a value that satisfies `is_other_term`.
    fn is_sum_of(
        &self,
        value: Value,
        lanes: &Range<usize>,
        term: Value,
        is_other_term: impl Fn(Value) -> bool,
    ) -> bool {
        let terms = self.resolve_sum(value, lanes, Some(term));
        terms.is_some_and(|[lhs, rhs]| lhs == term && is_other_term(rhs) || rhs == term && is_other_term(lhs))
    }

    /// The terms of `value` in `lanes`, if it is a sum there that may be regrouped.
    fn resolve_sum(&self, value: Value, lanes: &Range<usize>, stop: Option<Value>) -> Option<[Value; 2]> {
        let sum = self.definitions.get(&self.resolve(value, lanes, stop))?;
        let can_regroup = match (sum.kind, &self.body.values[value]) {
            (OpKind::AddI, &Type::I32) => true,
            (OpKind::AddF, &Type::F32) => {
                self.allows_floats && Scalar::of(sum).fast.contains(FastMath::REASSOCIATION | FastMath::NO_ZERO_SIGNS)
            }
            _ => false,
        };
        can_regroup.then(|| [0, 1].map(|index| self.resolve(sum.operands[index], lanes, stop)))
    }

    /// Follows the selects whose outcome is the same in all of `lanes`, up to the value `stop`.
    fn resolve(&self, mut value: Value, lanes: &Range<usize>, stop: Option<Value>) -> Value {
        while Some(value) != stop
            && let Some([condition, then, otherwise]) = self.definitions.get(&value).and_then(|op| get_alternatives(op))
            && let Some(is_true) = self.decide(condition, lanes)
        {
            value = if is_true { then } else { otherwise };
        }
        value
    }

    /// The value of `condition`, if it is the same in `lanes` of every subgroup.
    fn decide(&self, condition: Value, lanes: &Range<usize>) -> Option<bool> {
        let bits = self.evaluate(condition, 0)?;
        let mut selected = bits.chunks_exact(self.subgroup_size).flat_map(|subgroup| &subgroup[lanes.clone()]);
        let first = selected.next()?;
        selected.all(|bit| bit == first).then_some(*first != 0)
    }

    /// If `value` is `1 << lane` or zero, returns the conditions for the former.
    fn match_ballot(&self, value: Value) -> Option<Vec<Value>> {
        let (mut op, mut conditions) = (self.definitions.get(&value)?, Vec::new());
        while op.kind == OpKind::Select && self.body.values.constant(op.operands[2]) == Some(0) {
            conditions.push(op.operands[0]);
            op = self.definitions.get(&op.operands[1])?;
        }
        let (OpKind::ShlI, &[bit, shift]) = (op.kind, &op.operands[..]) else { return None };
        let extension = self.definitions.get(&bit).filter(|op| op.kind == OpKind::ExtUI)?;
        conditions.push(extension.operands[0]);
        let is_lane = |(thread, &shift): (usize, &u64)| shift as usize == thread % self.subgroup_size;
        let is_ballot = self.body.values[extension.operands[0]] == Type::I1
            && self.body.values[value].bits()? as usize >= self.subgroup_size
            && self.evaluate(shift, 0)?.iter().enumerate().all(is_lane);
        is_ballot.then_some(conditions)
    }

    fn evaluate(&self, value: Value, depth: usize) -> Option<Rc<[u64]>> {
        if let Some(result) = self.evaluated.borrow().get(&value) {
            return result.clone();
        }
        let result = self.evaluate_uncached(value, depth);
        self.evaluated.borrow_mut().insert(value, result.clone());
        result
    }

    fn evaluate_uncached(&self, value: Value, depth: usize) -> Option<Rc<[u64]>> {
        let threads = 0..u64::from(self.thread_count);
        if let Some(constant) = self.body.values.constant(value) {
            return Some(threads.map(|_| constant).collect());
        }
        let op = self.definitions.get(&value).filter(|_| depth < MAX_EXPRESSION_DEPTH)?;
        if is_thread_id(op) {
            return Some(threads.collect());
        }
        let function = (op.kind.class() == Class::Elementwise).then(|| Scalar::of(op).function())??;
        let get_format = |value: Value| Format::of(&self.body.values[value], self.body.index_bits);
        let (operand_format, result_format) = (get_format(*op.operands.first()?)?, get_format(value)?);
        let operands: Vec<_> =
            op.operands.iter().map(|&operand| self.evaluate(operand, depth + 1)).collect::<Option<_>>()?;
        let evaluate_thread = |thread: u64| {
            let [x, y, z] = [0, 1, 2].map(|index| operands.get(index).map_or(0, |bits| bits[thread as usize]));
            function(x, y, z, operand_format, result_format)
        };
        Some(threads.map(evaluate_thread).collect())
    }
}

impl Pass for Replacements {
    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        let (kind, operand) = match self.0.get(op.results.first()?)? {
            Replacement::Scan { input } => (OpKind::ScanLanes, r.lookup_single(*input)),
            Replacement::Ballot { conditions } => {
                (OpKind::BallotLanes, r.lookup_all(conditions).into_iter().reduce(|lhs, rhs| lhs & rhs)?)
            }
        };
        Some(r.b.emit(kind, &[operand], &r.part_types(&op.results), []))
    }
}
