//! Distributes each subgroup matrix over the lanes, as *fragments* of scalars in registers.
//!
//! The distribution depends on the subgroup size, so core IR keeps matrix types, and this pass runs once the size is
//! known: for the interpreter, and for each shader.

mod lane_grid;
mod product;

pub use lane_grid::LaneGrid;
use product::{AddDependency, Products};
pub use product::{convert_fragment, get_accumulator_type};
use smallvec::smallvec;

use super::address::Address;
use super::rewriter::{self, Pass, Rewriter};
use crate::diagnostic::Result;
use crate::ir::keywords::MatrixOp;
use crate::ir::table::signature::Types;
use crate::ir::views::{MatrixAccessOp, MmaComputeOp, MmaConstantOp, MmaElementOp, ReadLaneOp};
use crate::ir::{Body, Op, OpKind, Type, Value, ValueRef, ValueRefs, attr};

pub fn has_matrices(body: &Body) -> bool {
    body.block.any(&|op| op.results.iter().any(|&result| body.values[result].mma_operand().is_some()))
}

/// Whether `op` creates or reads a matrix, as opposed to forwarding one.
pub fn is_matrix_op(op: &Op) -> bool {
    use OpKind::*;
    matches!(op.kind, LoadMatrix | StoreMatrix | MmaCompute | MmaConstant | MmaExtract | MmaInsert | MmaElementwise)
}

/// Whether `op` is a shuffle of a matrix product whose source lane follows a constant pattern.
pub fn has_shuffle_pattern(op: &Op) -> bool {
    ReadLaneOp::try_new(op).is_some_and(|shuffle| shuffle.pattern().is_some())
}

/// The row stride and the column stride of the matrix in memory, in elements.
pub fn get_strides(access: MatrixAccessOp) -> [i64; 2] {
    if access.is_transposed() { [1, access.lead_dimension()] } else { [access.lead_dimension(), 1] }
}

/// `thread_id` is the parameter with the linear thread id. A body that loads, stores or multiplies a matrix has one.
pub fn run(body: &Body, subgroup_size: u32, thread_id: Option<Value>) -> Result<Body> {
    rewriter::run(&Distribute { fragments: Fragments::new(body, subgroup_size, None), thread_id }, body)
}

struct Distribute {
    fragments: Fragments,
    thread_id: Option<Value>,
}

impl Pass for Distribute {
    fn convert_type(&self, ty: &Type) -> Types {
        self.fragments.convert_type(ty)
    }

    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        let get_thread_id =
            || r.lookup_single(self.thread_id.expect("the check for a full subgroup reads it")).zext(&Type::I32);
        self.fragments.lower_op(r, op, &get_thread_id, &|matrix| r.lookup(matrix))
    }
}

/// Lowers the matrix ops of one body to ops on fragments.
pub struct Fragments {
    pub subgroup_size: i64,
    products: Products,
}

impl Fragments {
    /// With `add_dependency`, each row of a product depends on the previous row.
    pub fn new(body: &Body, subgroup_size: u32, add_dependency: Option<AddDependency>) -> Self {
        Self { subgroup_size: subgroup_size.into(), products: Products::new(body, add_dependency) }
    }

    pub fn get_grid(&self, matrix_type: &Type) -> LaneGrid {
        LaneGrid::new(matrix_type.shape(), self.subgroup_size)
    }

    /// The types of the scalars that represent a value of type `ty` in one lane.
    pub fn convert_type(&self, ty: &Type) -> Types {
        match ty.mma_operand() {
            Some(_) => smallvec![ty.element().signless(); self.get_grid(ty).fragment_len()],
            None => smallvec![ty.clone()],
        }
    }

    /// Returns one lane's results of a matrix op; `None` for any other op.
    pub fn lower_op<'b>(
        &self,
        r: &Rewriter<'b>,
        op: &Op,
        get_thread_id: &dyn Fn() -> ValueRef<'b>,
        get_fragment: &dyn Fn(Value) -> ValueRefs<'b>,
    ) -> Option<ValueRefs<'b>> {
        Some(match op.kind {
            OpKind::LoadMatrix | OpKind::StoreMatrix => {
                self.lower_access(r, MatrixAccessOp::new(op), get_thread_id, get_fragment)
            }
            OpKind::MmaConstant => {
                let constant = MmaConstantOp::new(op);
                smallvec![r.lookup_single(constant.value()); self.get_grid(&r.old[constant.matrix()]).fragment_len()]
            }
            OpKind::MmaExtract | OpKind::MmaInsert => self.lower_element_op(r, MmaElementOp::new(op), get_fragment),
            OpKind::MmaElementwise => lower_elementwise(r, op, get_fragment),
            OpKind::MmaCompute => {
                let lane = get_thread_id() % self.subgroup_size;
                self.products.lower(r, MmaComputeOp::new(op), self.subgroup_size, lane, get_fragment)
            }
            _ => return None,
        })
    }

    /// For each element of a thread's fragment: its address in the matrix at `start`, and whether it is within the
    /// matrix. A padding element gets the address `start`.
    pub fn list_addresses<'b>(
        &self,
        start: Address<'b>,
        grid: LaneGrid,
        [row_stride, column_stride]: [i64; 2],
        thread_id: ValueRef<'b>,
    ) -> impl Iterator<Item = (Address<'b>, ValueRef<'b>)> + use<'b> {
        let lane = thread_id % self.subgroup_size;
        let coordinates = grid.get_coordinates(lane).map(|coordinate| coordinate.zext(&start.index.ty()));
        let first_index = start.index + coordinates[0] * row_stride + coordinates[1] * column_stride;
        grid.list_origins().map(move |origin| {
            let mut is_in_matrix = thread_id.b.bool(true);
            for dim in (0..2).filter(|&dim| origin[dim] + grid.lane_shape[dim] > grid.matrix_shape[dim]) {
                is_in_matrix = is_in_matrix & coordinates[dim].cmp_ult(grid.matrix_shape[dim] - origin[dim]);
            }
            let index = first_index + (origin[0] * row_stride + origin[1] * column_stride);
            (Address { index: is_in_matrix.select(index, start.index), ..start }, is_in_matrix)
        })
    }

    fn lower_access<'b>(
        &self,
        r: &Rewriter<'b>,
        op: MatrixAccessOp,
        get_thread_id: &dyn Fn() -> ValueRef<'b>,
        get_fragment: &dyn Fn(Value) -> ValueRefs<'b>,
    ) -> ValueRefs<'b> {
        let matrix_type = &r.old[op.matrix()];
        let list_addresses =
            || self.list_addresses(Address::of(r, &op), self.get_grid(matrix_type), get_strides(op), get_thread_id());
        if op.kind == OpKind::LoadMatrix {
            return list_addresses().map(|(address, _)| address.load(&matrix_type.element().signless())).collect();
        }
        for (element, (address, is_in_matrix)) in get_fragment(op.matrix()).into_iter().zip(list_addresses()) {
            r.b.when(is_in_matrix, || address.store(element));
        }
        ValueRefs::new()
    }

    fn lower_element_op<'b>(
        &self,
        r: &Rewriter<'b>,
        op: MmaElementOp,
        get_fragment: &dyn Fn(Value) -> ValueRefs<'b>,
    ) -> ValueRefs<'b> {
        let selected_index = self.check_fragment_index(r, op);
        let fragment = get_fragment(op.matrix());
        let Some(inserted_value) = op.inserted_value() else {
            return select_by_index(&fragment, selected_index).into_list();
        };
        let value = r.lookup_single(inserted_value);
        (0i64..).zip(fragment).map(|(index, element)| element.replace_if(selected_index.cmp_eq(index), value)).collect()
    }

    /// Returns the fragment index that `op` names, directly or by row and column, and asserts that it is in bounds.
    fn check_fragment_index<'b>(&self, r: &Rewriter<'b>, op: MmaElementOp) -> ValueRef<'b> {
        let [rows, columns] = self.get_grid(&r.old[op.matrix()]).fragment_shape();
        let (index, in_bounds) = match r.lookup_all(op.indices())[..] {
            [row, column] => (row * columns + column, row.cmp_ult(rows) & column.cmp_ult(columns)),
            [index] => (index, index.cmp_ult(rows * columns)),
            _ => (r.b.i32(0), r.b.bool(true)),
        };
        let message = format!("the index is out of bounds: a lane has {rows}x{columns} elements of this matrix");
        r.b.assert(in_bounds, &message);
        index
    }
}

fn lower_elementwise<'b>(r: &Rewriter<'b>, op: &Op, get_fragment: &dyn Fn(Value) -> ValueRefs<'b>) -> ValueRefs<'b> {
    let (kind, element_type) = (op.require(attr::MATRIX_OP), r.old[op.result()].element().signless());
    let fragments: Vec<ValueRefs> = op.operands.iter().map(|&operand| get_fragment(operand)).collect();
    let compute_element = |index: usize| {
        let operands: ValueRefs = fragments.iter().map(|fragment| fragment[index]).collect();
        if kind == MatrixOp::NegateS { -operands[0] } else { r.b.scalar(kind.op(), &operands, element_type.clone()) }
    };
    (0..fragments[0].len()).map(compute_element).collect()
}

/// `values[selected_index]`, or `values[0]` if the index is out of bounds.
fn select_by_index<'b>(values: &[ValueRef<'b>], selected_index: ValueRef<'b>) -> ValueRef<'b> {
    let others = (1i64..).zip(&values[1..]);
    others.fold(values[0], |selected, (index, &value)| selected.replace_if(selected_index.cmp_eq(index), value))
}
