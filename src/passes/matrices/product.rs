//! Computes `a * b + c` on fragments.
//!
//! A lane gathers, with shuffles, the rows of `a` and the columns of `b` that its fragment of `c` needs.

use std::cell::RefCell;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{LaneGrid, select_by_index};
use crate::ir::keywords::ShuffleMode;
use crate::ir::views::MmaComputeOp;
use crate::ir::{Attrs, Block, Body, Op, OpKind, Sign, Type, Value, ValueRef, ValueRefs, attr};
use crate::passes::rewriter::Rewriter;

/// The type in which products are summed: `i32` or `f64` if one of the matrices has it, and otherwise `f32`.
pub fn get_accumulator_type(matrix_types: [&Type; 3]) -> Type {
    let element_types = matrix_types.map(Type::element);
    [Type::I32, Type::F64].into_iter().find(|ty| element_types.contains(&ty)).unwrap_or(Type::F32)
}

/// Converts a fragment of a `matrix_type` to elements of `element_type`.
pub fn convert_fragment<'b>(fragment: &[ValueRef<'b>], matrix_type: &Type, element_type: &Type) -> ValueRefs<'b> {
    let is_signed = !matches!(matrix_type.element(), Type::Int(_, Sign::Unsigned));
    let convert = |value: &ValueRef<'b>| {
        if element_type.is_float() { value.to_float(element_type) } else { value.resize(element_type, is_signed) }
    };
    fragment.iter().map(convert).collect()
}

/// Returns the value of its first argument, with a data dependency on its second, which is an `i32`.
pub type AddDependency = for<'b> fn(ValueRef<'b>, ValueRef<'b>) -> ValueRef<'b>;

/// The dimension that indexes the rows of `a`, and the one that indexes the columns of `b`.
const ROWS: usize = 0;
const COLUMNS: usize = 1;

#[derive(PartialEq, Eq, Hash)]
struct GatherKey {
    block: *const Block,
    factor: Value,
    result_grid: LaneGrid,
    accumulator_type: Type,
}

/// Lowers the products of one body. Those in the same block share their shuffles.
pub struct Products {
    /// The block of each product, by its result.
    blocks: FxHashMap<Value, *const Block>,
    /// What earlier products have gathered. One matrix is often a factor of several.
    gathered: RefCell<FxHashMap<GatherKey, Vec<Value>>>,
    add_dependency: Option<AddDependency>,
    /// For each block, a value that depends on every sum of the row that was computed last.
    previous_rows: RefCell<FxHashMap<*const Block, Value>>,
}

impl Products {
    pub fn new(body: &Body, add_dependency: Option<AddDependency>) -> Self {
        let (mut blocks, mut worklist) = (FxHashMap::default(), vec![&body.block]);
        while let Some(block) = worklist.pop() {
            worklist.extend(block.ops.iter().flat_map(Op::blocks));
            let products = block.ops.iter().filter(|op| MmaComputeOp::matches(op));
            blocks.extend(products.map(|op| (op.result(), std::ptr::from_ref(block))));
        }
        Self { blocks, gathered: RefCell::default(), add_dependency, previous_rows: RefCell::default() }
    }

    pub fn lower<'b>(
        &self,
        r: &Rewriter<'b>,
        op: MmaComputeOp,
        subgroup_size: i64,
        lane: ValueRef<'b>,
        get_fragment: &dyn Fn(Value) -> ValueRefs<'b>,
    ) -> ValueRefs<'b> {
        let block = self.blocks[&op.result()];
        let matrix_types @ [a_type, _, c_type] = op.matrices().map(|matrix| &r.old[matrix]);
        let accumulator_type = get_accumulator_type(matrix_types);
        let result_grid = LaneGrid::new(c_type.shape(), subgroup_size);
        let get_extended = |matrix| convert_fragment(&get_fragment(matrix), &r.old[matrix], &accumulator_type);
        let create_factor = |matrix: Value, dim| Factor {
            fragment: get_extended(matrix),
            grid: LaneGrid::new(r.old[matrix].shape(), subgroup_size),
            dim,
        };
        let gather_all = |factor: Value, dim: usize| -> ValueRefs<'b> {
            let gather = || {
                let values = create_factor(factor, dim).gather(0..result_grid.fragment_shape()[dim], result_grid, lane);
                values.iter().map(|value| value.value).collect()
            };
            let key = GatherKey { block, factor, result_grid, accumulator_type: accumulator_type.clone() };
            let mut gathered = self.gathered.borrow_mut();
            gathered.entry(key).or_insert_with(gather).iter().map(|&value| r.b.value_ref(value)).collect()
        };

        let b_columns = gather_all(op.b(), COLUMNS);
        let mut sums = get_extended(op.c());
        let sum_rows = sums.chunks_mut(result_grid.fragment_shape()[COLUMNS] as usize);
        if let Some(add_dependency) = self.add_dependency {
            let a = create_factor(op.a(), ROWS);
            let mut previous_rows = self.previous_rows.borrow_mut();
            for (sums, row) in sum_rows.zip(0..) {
                let previous_row = previous_rows.get(&block).map(|&value| r.b.value_ref(value));
                let order = |&element| previous_row.map_or(element, |previous| add_dependency(element, previous));
                let ordered_a = Factor { fragment: a.fragment.iter().map(order).collect(), ..a };
                accumulate(sums, &ordered_a.gather(row..row + 1, result_grid, lane), &b_columns);
                let all_bits = sums.iter().fold(r.b.i32(0), |bits, sum| bits | sum.to_bits().zext(&Type::I32));
                previous_rows.insert(block, all_bits.value);
            }
        } else {
            let a_rows = gather_all(op.a(), ROWS);
            for (sums, a_row) in sum_rows.zip(a_rows.chunks(a_type.shape()[COLUMNS] as usize)) {
                accumulate(sums, a_row, &b_columns);
            }
        }
        convert_fragment(&sums, &accumulator_type, c_type.element())
    }
}

/// One lane's fragment of `a` or `b`.
struct Factor<'b> {
    fragment: ValueRefs<'b>,
    grid: LaneGrid,
    /// [`ROWS`] or [`COLUMNS`]: what [`gather`](Self::gather) calls a line.
    dim: usize,
}

impl<'b> Factor<'b> {
    /// Gathers the elements of `lines`, which are indices along `dim` in the lane's fragment of the result.
    ///
    /// The shuffles are emitted consecutively, so that `emulate-subgroups` can batch them.
    fn gather(&self, lines: Range<i64>, result_grid: LaneGrid, lane: ValueRef<'b>) -> ValueRefs<'b> {
        let (b, grid, dim, inner_dim) = (lane.b, self.grid, self.dim, 1 - self.dim);
        let coordinate = result_grid.get_coordinates(lane)[dim];
        let (factor_lanes, result_lanes) = (grid.lane_shape[dim], result_grid.lane_shape[dim]);
        // If the factor has fewer lanes along `dim`, lanes need different fragment elements, so each reads them all.
        let candidate_count = (result_lanes / factor_lanes).max(1);
        let mut reads = Vec::new();
        for first_line in lines.map(|line| line * result_lanes) {
            for k in 0..grid.matrix_shape[inner_dim] {
                let inner_offset = k % grid.lane_shape[inner_dim] * grid.get_lane_stride(inner_dim);
                let source_coordinate = (coordinate + first_line % factor_lanes) % factor_lanes;
                let source_lane = source_coordinate * grid.get_lane_stride(dim) + inner_offset;
                let mut attrs = Attrs::from([attr::SHUFFLE_MODE.with(ShuffleMode::Idx)]);
                if grid.lane_shape == result_grid.lane_shape {
                    attrs.insert(attr::PATTERN.with(&[(factor_lanes - 1) * grid.get_lane_stride(dim), inner_offset]));
                }
                reads.extend((0..candidate_count).map(|candidate| {
                    let mut element = [k; 2];
                    element[dim] = (first_line + candidate * factor_lanes).min(grid.matrix_shape[dim] - 1);
                    (self.fragment[grid.get_fragment_index(element)], source_lane, attrs.clone())
                }));
            }
        }
        let emit_shuffle = |(value, source_lane, attrs): (ValueRef<'b>, _, Attrs)| {
            b.emit(OpKind::ReadLane, &[value, source_lane, b.bool(true)], &[value.ty()], attrs)[0]
        };
        let values: ValueRefs = reads.into_iter().map(emit_shuffle).collect();
        if candidate_count == 1 {
            return values;
        }
        let candidates = values.chunks(candidate_count as usize);
        candidates.map(|candidates| select_by_index(candidates, coordinate / factor_lanes)).collect()
    }
}

/// Adds to each of `sums` the dot product of `a_row` and one of `b_columns`, in ascending order of `k`.
fn accumulate<'b>(sums: &mut [ValueRef<'b>], a_row: &[ValueRef<'b>], b_columns: &[ValueRef<'b>]) {
    for (k, &lhs) in a_row.iter().enumerate().take_while(|(_, lhs)| !lhs.b.has_failed()) {
        for (sum, b_column) in sums.iter_mut().zip(b_columns.chunks(a_row.len())) {
            *sum = if lhs.ty().is_float() { lhs.fma(b_column[k], *sum) } else { lhs * b_column[k] + *sum };
        }
    }
}
