//! Decides whether a body uses cooperative matrices, and which of its types, products and accesses do.

use rustc_hash::FxHashSet;

use super::hardware::{ALIGNMENT, HardwareSubgroup};
use crate::analysis::ranges::Ranges;
use crate::analysis::uniformity::{Scope, Uniformity};
use crate::ir::keywords::MatrixOp;
use crate::ir::views::{AccessOp, MatrixAccessOp, MmaComputeOp, MmaElementOp};
use crate::ir::{Body, MmaOperand, Op, OpKind, Type};
use crate::passes::matrices::{LaneGrid, get_accumulator_type, is_matrix_op};
use crate::shader::uniformity::analyze_uniformity;
use crate::shader::{BufferLocation, Context, accesses_by_buffer, element_of};

/// The division of matrices into the hardware's square tiles.
#[derive(Clone, Copy)]
pub struct Tiling {
    pub side: i64,
    pub hardware: HardwareSubgroup,
    has_f16_factors: bool,
    has_f32_factors: bool,
    /// SPIR-V has elementwise arithmetic on cooperative matrices, and MSL does not.
    has_elementwise_ops: bool,
}

impl Tiling {
    /// Returns `None` unless one of the body's products can use cooperative matrices.
    pub fn choose(body: &Body, context: &Context) -> Option<Self> {
        let (target, hardware) = (context.target, HardwareSubgroup::new(context)?);
        let create_tiling = |side: u32| Self {
            side: side.into(),
            hardware,
            has_f16_factors: target.f16 && side == target.f16_matrix_side,
            has_f32_factors: side == target.f32_matrix_side,
            has_elementwise_ops: context.key.has_no_contraction,
        };
        let has_product = |tiling: &Self| {
            body.block.any(&|op| {
                MmaComputeOp::try_new(op)
                    .is_some_and(|product| tiling.can_multiply(product.matrices().map(|matrix| &body.values[matrix])))
            })
        };
        let sides = [target.f16_matrix_side, target.f32_matrix_side].into_iter().filter(|&side| side > 0);
        let tiling = sides.map(create_tiling).find(has_product)?;
        let uniformity = analyze_uniformity(body, context);
        let is_divergent = |op: &Op| {
            may_diverge_within_subgroup(body, op, &uniformity)
                || hardware.count_subgroups() > 1 && may_diverge_between_subgroups(body, op, &uniformity)
        };
        (!body.block.any(&is_divergent)).then_some(tiling)
    }

    pub fn is_tiled(self, ty: &Type) -> bool {
        let is_supported = match (ty.mma_operand(), ty.element()) {
            (Some(MmaOperand::C), element_type) => *element_type == Type::F32,
            (Some(_), &Type::F16) => self.has_f16_factors,
            (Some(_), &Type::F32) => self.has_f32_factors,
            _ => false,
        };
        is_supported && ty.shape().iter().all(|size| size % self.side == 0)
    }

    pub fn can_multiply(self, matrix_types @ [a, b, _]: [&Type; 3]) -> bool {
        self.is_tiled(a)
            && self.is_tiled(b)
            && a.element() == b.element()
            && get_accumulator_type(matrix_types) == Type::F32
    }

    pub fn can_combine_elements(self, kind: MatrixOp, ty: &Type) -> bool {
        self.has_elementwise_ops
            && matches!(kind, MatrixOp::AddF | MatrixOp::SubF | MatrixOp::MulF)
            && *ty.element() == Type::F32
            && self.is_tiled(ty)
    }

    pub fn get_tile_type(self, matrix_type: &Type) -> Type {
        let operand = matrix_type.mma_operand().expect("the type is a matrix");
        Type::matrix([self.side; 2], matrix_type.element().clone(), operand)
    }

    /// The row and column at which each tile starts, in row-major order.
    pub fn list_origins(self, matrix_type: &Type) -> impl Iterator<Item = [i64; 2]> + use<> {
        let matrix_shape = [matrix_type.shape()[0], matrix_type.shape()[1]];
        LaneGrid { matrix_shape, lane_shape: [self.side; 2] }.list_origins()
    }
}

fn returns_matrix(body: &Body, op: &Op) -> bool {
    op.results.iter().any(|&result| body.values[result].mma_operand().is_some())
}

/// Whether `op` may treat the lanes' parts of a matrix differently, which only fragments can express.
fn may_diverge_within_subgroup(body: &Body, op: &Op, uniformity: &Uniformity) -> bool {
    let needs_all_lanes = |op: &Op| MatrixAccessOp::matches(op) || MmaComputeOp::matches(op);
    match op.kind {
        OpKind::If | OpKind::For | OpKind::While | OpKind::Select => {
            returns_matrix(body, op) && !uniformity.is_uniform(op, Scope::Subgroup) && !op.any(&needs_all_lanes)
        }
        _ => MmaElementOp::matches(op),
    }
}

/// Whether `op` may make two subgroups execute different matrix ops, or execute them on different values of the body.
fn may_diverge_between_subgroups(body: &Body, op: &Op, uniformity: &Uniformity) -> bool {
    let involves_matrix = || op.any(&|op| is_matrix_op(op) || returns_matrix(body, op));
    match op.kind {
        OpKind::If | OpKind::For | OpKind::Select => !uniformity.is_uniform(op, Scope::Workgroup) && involves_matrix(),
        // A thread exits such a loop after a fault.
        OpKind::While => involves_matrix(),
        _ => false,
    }
}

/// The matrix accesses that need no staging buffer: those that are aligned, in buffers that are accessed as one type
/// and without atomics.
pub fn find_direct_accesses(body: &Body, context: &Context) -> FxHashSet<*const Op> {
    let ranges = Ranges::new(body, &|_| None);
    let has_element_storage = |(buffer, accesses): &(usize, Vec<&Op>)| {
        let is_compatible = |op: &&Op| {
            !matches!(op.kind, OpKind::Atomic | OpKind::CompareExchange)
                && element_of(body, op) == element_of(body, accesses[0])
                && ranges.of(AccessOp::new(op).base()).zeros >= ALIGNMENT.ilog2()
        };
        !matches!(context.get_location(*buffer), BufferLocation::Private { .. }) && accesses.iter().all(is_compatible)
    };
    let is_aligned_matrix_access = |op: &&Op| {
        let Some(stride) = MatrixAccessOp::try_new(op).map(MatrixAccessOp::lead_dimension) else { return false };
        let required_zeros = ALIGNMENT.ilog2() - element_of(body, op).bytes().unwrap_or(1).ilog2();
        stride > 0
            && stride.trailing_zeros() >= required_zeros
            && ranges.of(AccessOp::new(op).index()).zeros >= required_zeros
    };
    accesses_by_buffer(body, context.buffers.borrow().len())
        .into_iter()
        .enumerate()
        .filter(has_element_storage)
        .flat_map(|(_, accesses)| accesses)
        .filter(is_aligned_matrix_access)
        .map(std::ptr::from_ref)
        .collect()
}
