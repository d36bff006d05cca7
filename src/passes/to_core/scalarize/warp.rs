//! Lowers `gpu.warp_execute_on_lane_0`: lane 0 runs the region on whole vectors, which are distributed over the lanes
//! outside it.

use super::Array;
use crate::ir::keywords::ShuffleMode;
use crate::ir::views::WarpExecuteOp;
use crate::ir::{Op, Type, ValueRef, ValueRefs, positions, row_major};
use crate::passes::rewriter::Rewriter;
use crate::passes::threads::{implied_barrier, linear_id, subgroup_size};
use crate::passes::to_core::subgroups::read_lane;

/// For each element of the whole vector, the lane that owns it and its index in that lane's slice.
fn list_owners(whole: &[i64], slice: &[i64]) -> Vec<(i64, usize)> {
    let lane_counts: Vec<i64> = whole.iter().zip(slice).map(|(whole, slice)| whole / slice).collect();
    let (lane_strides, strides) = (row_major(&lane_counts), row_major(slice));
    let owner = |position: Vec<i64>| {
        (0..position.len()).fold((0, 0), |(lane, index), dim| {
            (
                lane + position[dim] / slice[dim] * lane_strides[dim],
                index + (position[dim] % slice[dim] * strides[dim]) as usize,
            )
        })
    };
    positions(whole).map(owner).collect()
}

pub fn execute_on_lane_0<'b>(r: &Rewriter<'b>, op: &Op) -> ValueRefs<'b> {
    let warp = WarpExecuteOp::new(op);
    let (b, block, lane) = (r.b, warp.body(), r.lookup_single(warp.lane()));
    if warp.args().iter().chain(&op.results).any(|&value| r.old[value].scalar_type().bits().is_none()) {
        return r.refuse(op, "only numbers and vectors can pass between lanes");
    }
    let exchanges_values = op.operands.len() + op.results.len() > 1;
    b.assert(
        subgroup_size(b).cmp_ge(warp.warp_size()) | b.bool(!exchanges_values),
        "the warp is wider than the subgroup",
    );
    let first_lane = (linear_id(b) - lane).zext(&Type::I32);
    let read_from_lane =
        |value: ValueRef<'b>, lane: i64| read_lane(ShuffleMode::Idx, value, first_lane + lane, b.bool(true));
    let mut args = ValueRefs::new();
    for (&outer, &inner) in warp.args().iter().zip(&block.args) {
        let slice = Array::of(r, outer);
        args.extend(
            list_owners(r.old[inner].shape(), &slice.shape)
                .into_iter()
                .map(|(lane, index)| read_from_lane(slice.elements[index], lane)),
        );
    }
    let mut yielded = b.only_if(lane.cmp_eq(0), &r.part_types(block.yielded()), || r.block(block, &args)).into_iter();
    // Upstream passes the results through memory, so programs rely on a barrier here.
    if !op.results.is_empty() {
        implied_barrier(b);
    }
    let slice = |(&outer, &inner)| {
        let mut slice = r.poison(&[outer]);
        for ((owner, index), value) in
            list_owners(r.old[inner].shape(), r.old[outer].shape()).into_iter().zip(&mut yielded)
        {
            slice[index] = if owner == 0 { b.bool(true) } else { lane.cmp_eq(owner) }
                .select(read_from_lane(value, 0), slice[index]);
        }
        slice
    };
    op.results.iter().zip(block.yielded()).flat_map(slice).collect()
}
