//! Replaces a butterfly of xor shuffles with the subgroup reduction that it computes.

use rustc_hash::FxHashMap;

use crate::diagnostic::Result;
use crate::ir::keywords::{Combiner, Keyword, ShuffleMode};
use crate::ir::views::ReadLaneOp;
use crate::ir::{Block, Body, Op, Value, ValueRefs, Values};
use crate::passes::dce;
use crate::passes::rewriter::{self, Pass, Rewriter};
use crate::passes::to_core::subgroups::reduce_lanes_exactly;
use crate::shader::Context;

/// Combines `input` over the lanes whose ids differ only in the bits of `lane_mask`.
#[derive(Clone, Copy)]
struct Reduction {
    combiner: Combiner,
    input: Value,
    lane_mask: i64,
}

/// The reductions of more than one step, by their result.
struct Reductions(FxHashMap<Value, Reduction>);

pub fn run(body: Body, context: &Context) -> Result<Body> {
    if !body.block.any(&ReadLaneOp::matches) {
        return Ok(body);
    }
    let mut reductions = FxHashMap::default();
    let mut worklist = vec![&body.block];
    while let Some(block) = worklist.pop() {
        worklist.extend(block.ops.iter().flat_map(Op::blocks));
        let matched = match_reductions(&body.values, block, context.key.launch_config.subgroup_size);
        reductions.extend(matched.into_iter().filter(|(_, reduction)| reduction.lane_mask.count_ones() > 1));
    }
    if reductions.is_empty() {
        return Ok(body);
    }
    let mut body = rewriter::run(&Reductions(reductions), &body)?;
    dce::remove_dead(&mut body);
    Ok(body)
}

/// Matches within one block, where the same lanes are active at every step.
fn match_reductions(values: &Values, block: &Block, subgroup_size: u32) -> FxHashMap<Value, Reduction> {
    // For the result of each xor shuffle by a single bit: the shuffled value, and that bit.
    let mut shuffles = FxHashMap::default();
    let mut reductions = FxHashMap::<Value, Reduction>::default();
    for op in &block.ops {
        if let Some(shuffle) = ReadLaneOp::try_new(op)
            && shuffle.mode() == ShuffleMode::Xor
            && let Some(bit) = values.constant(shuffle.offset())
            && bit.is_power_of_two()
            && bit < subgroup_size.into()
        {
            shuffles.insert(op.result(), (shuffle.value(), bit as i64));
        }
        let [lhs, rhs] = op.operands[..] else { continue };
        let match_step = |(input, shuffled)| shuffles.get(&shuffled).copied().filter(|&(value, _)| value == input);
        let Some((input, bit)) = [(lhs, rhs), (rhs, lhs)].into_iter().find_map(match_step) else { continue };
        let is_combiner = |combiner: &Combiner| combiner.op(values[lhs].is_float()) == Some(op.kind);
        let Some(combiner) = Combiner::ALL.iter().copied().find(is_combiner) else { continue };
        let reduction = match reductions.get(&input) {
            Some(&previous) if previous.combiner == combiner && previous.lane_mask & bit == 0 => {
                Reduction { lane_mask: previous.lane_mask | bit, ..previous }
            }
            _ => Reduction { combiner, input, lane_mask: bit },
        };
        reductions.insert(op.result(), reduction);
    }
    reductions
}

impl Pass for Reductions {
    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        let &Reduction { combiner, input, lane_mask } = self.0.get(op.results.first()?)?;
        Some(reduce_lanes_exactly(combiner, r.lookup_single(input), lane_mask).into_list())
    }
}
