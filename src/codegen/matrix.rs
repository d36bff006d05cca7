//! Cooperative matrices.

use naga::diagnostic_filter::{
    DiagnosticFilter, DiagnosticFilterNode, FilterableTriggeringRule, Severity, StandardFilterableTriggeringRule,
};
use naga::{
    BinaryOperator, CooperativeData, CooperativeRole, CooperativeSize, Expression, Literal, Statement, TypeInner,
};

use super::function::{Expr, FunctionBuilder, NO_SPAN, convert_scalar_type};
use crate::ir::keywords::MatrixOp;
use crate::ir::views::MatrixAccessOp;
use crate::ir::{MmaOperand, Op, OpKind, Type, attr};
use crate::shader::Buffer;

/// Returns the size and role of a square matrix, or `None` for a scalar.
fn describe_matrix(ty: &Type) -> Option<(CooperativeSize, CooperativeRole)> {
    let role = match ty.mma_operand()? {
        MmaOperand::A => CooperativeRole::A,
        MmaOperand::B => CooperativeRole::B,
        MmaOperand::C => CooperativeRole::C,
    };
    Some((if ty.shape()[0] == 8 { CooperativeSize::Eight } else { CooperativeSize::Sixteen }, role))
}

/// Returns the naga type of a scalar or a matrix.
pub fn convert_type(ty: &Type) -> TypeInner {
    let scalar = convert_scalar_type(ty.element());
    match describe_matrix(ty) {
        Some((size, role)) => TypeInner::CooperativeMatrix { columns: size, rows: size, scalar, role },
        None => TypeInner::Scalar(scalar),
    }
}

impl FunctionBuilder<'_> {
    /// naga's rule for derivatives requires a whole workgroup to reach a matrix op. The hardware needs only a subgroup.
    pub fn allow_matrices_under_branches(&mut self) {
        let triggering_rule =
            FilterableTriggeringRule::Standard(StandardFilterableTriggeringRule::DerivativeUniformity);
        let node = DiagnosticFilterNode {
            inner: DiagnosticFilter { new_severity: Severity::Off, triggering_rule },
            parent: None,
        };
        self.function.diagnostic_filter_leaf = Some(self.module.diagnostic_filters.append(node, NO_SPAN));
    }

    /// Loads or stores the matrix that starts at `pointer`, which is an element of `buffer`'s array.
    pub fn emit_matrix_access(&mut self, op: MatrixAccessOp, buffer: &Buffer, mut pointer: Expr) {
        let element_type = self.body.values[op.matrix()].element();
        let storage_type = buffer.storage_type.as_ref().expect("each accessed buffer has a storage type");
        if storage_type != element_type {
            pointer = self.emit_placeholder_pointer(pointer, element_type);
        }
        let [element_bytes, storage_bytes] = [element_type, storage_type].map(|ty| ty.bytes().expect("a number"));
        let stride = self.emit_u32((op.lead_dimension() as u64 * element_bytes / storage_bytes) as u32);
        let data = CooperativeData { pointer, stride, row_major: !op.is_transposed() };
        if op.kind == OpKind::StoreMatrix {
            return self.emit_statement(Statement::CooperativeStore { target: self.get_expression(op.matrix()), data });
        }
        let ty = &self.body.values[op.matrix()];
        // naga declares the SPIR-V extension and the memory model only if the module has a matrix type.
        self.insert_type(convert_type(ty));
        let (size, role) = describe_matrix(ty).expect("the op loads a matrix");
        let loaded = self.emit_expression(Expression::CooperativeLoad { columns: size, rows: size, role, data });
        self.bind_value(op.matrix(), loaded);
    }

    /// Returns a pointer to an `element_type`, which `spirv_matrices` replaces with `pointer`.
    fn emit_placeholder_pointer(&mut self, pointer: Expr, element_type: &Type) -> Expr {
        let unused_load = self.emit_expression(Expression::Load { pointer });
        // naga omits an unused expression unless it has a name.
        self.function.named_expressions.insert(unused_load, "matrix_start".into());
        self.add_local("placeholder", convert_type(element_type))
    }

    fn emit_elementwise_matrix_op(&mut self, kind: MatrixOp, lhs: Expr, rhs: Expr) -> Expr {
        match kind {
            MatrixOp::AddF => self.emit_binary(BinaryOperator::Add, lhs, rhs),
            MatrixOp::SubF => self.emit_binary(BinaryOperator::Subtract, lhs, rhs),
            // `spirv_matrices` replaces this scaled sum with the product.
            MatrixOp::MulF => {
                let one = self.emit_expression(Expression::Literal(Literal::F32(1.0)));
                let sum = self.emit_binary(BinaryOperator::Add, lhs, rhs);
                self.emit_binary(BinaryOperator::Multiply, sum, one)
            }
            _ => unreachable!("legal IR has no elementwise {kind} on matrices"),
        }
    }

    /// Translates an op that returns a matrix and accesses no memory.
    pub fn emit_matrix_op(&mut self, op: &Op) -> Expr {
        let ty = convert_type(&self.body.values[op.result()]);
        let operands: Vec<Expr> = op.operands.iter().map(|&operand| self.get_expression(operand)).collect();
        let pointer = match (op.kind, &operands[..]) {
            (OpKind::MmaCompute, &[a, b, c]) => {
                return self.emit_expression(Expression::CooperativeMultiplyAdd { a, b, c });
            }
            (OpKind::MmaElementwise, &[lhs, rhs]) => {
                return self.emit_elementwise_matrix_op(op.require(attr::MATRIX_OP), lhs, rhs);
            }
            // naga's `Select` takes only scalars and vectors.
            (OpKind::Select, &[condition, true_value, false_value]) => {
                let pointer = self.add_local("selected_matrix", ty);
                let [accept, reject] = [true_value, false_value]
                    .map(|value| self.build_block(|this| this.emit_statement(Statement::Store { pointer, value })));
                self.emit_statement(Statement::If { condition, accept, reject });
                pointer
            }
            // WGSL has no literal for a matrix of zeros, but a new variable contains one.
            _ => self.add_local("zero_matrix", ty),
        };
        self.emit_expression(Expression::Load { pointer })
    }
}
