//! The checks of the subgroup matrix ops that the op table cannot express.

use super::Verifier;
use crate::diagnostic::{Result, ensure};
use crate::ir::keywords::MatrixOp;
use crate::ir::views::{MmaAccessOp, MmaComputeOp};
use crate::ir::{MmaOperand, Op, OpKind, Type, Values, attr};

pub fn check_access(v: &Verifier, op: &Op) -> Result<()> {
    let (ty, matrix) = (v.ty(MmaAccessOp::new(op).memref()), v.ty(MmaAccessOp::new(op).matrix()));
    let layout = ty.as_memref().and_then(|memref| memref.strides_and_offset());

    ensure!(
        layout.is_some_and(|(strides, _)| strides.last().is_none_or(|&stride| stride == 1)),
        "the last dimension of {ty} must have a stride of 1"
    );

    if op.kind == OpKind::MmaStore {
        ensure!(matrix.mma_operand() == Some(MmaOperand::C), "only a \"COp\" matrix can be stored, not {matrix}");
    }
    Ok(())
}

pub fn check_product(v: &Verifier, op: &Op) -> Result<()> {
    let [a, b, c] = MmaComputeOp::new(op).matrices().map(|matrix| v.ty(matrix));
    ensure!(
        [a, b, c].map(Type::mma_operand) == [MmaOperand::A, MmaOperand::B, MmaOperand::C].map(Some),
        "its operands must be an \"AOp\", a \"BOp\" and a \"COp\", in that order, not {a}, {b} and {c}"
    );
    ensure!(
        a.shape()[1] == b.shape()[0] && c.shape() == [a.shape()[0], b.shape()[1]],
        "the shapes of {a}, {b} and {c} are not compatible for a product"
    );
    Ok(())
}

pub fn check_product_elements(op: &Op, values: &Values) -> Result<()> {
    let elements @ [a, b, c] = MmaComputeOp::new(op).matrices().map(|matrix| values[matrix].element());
    ensure!(
        elements.iter().all(|element| element.is_float())
            || matches!(elements, [Type::Int(8, _), Type::Int(8, _), &Type::I32]),
        "lanemap multiplies floats into floats, or 8-bit integers into i32, not {a} and {b} into {c}"
    );
    Ok(())
}

pub fn check_elementwise(op: &Op, values: &Values) -> Result<()> {
    let kind: MatrixOp = op.require(attr::MATRIX_OP);
    ensure!(
        op.operands.len() == kind.operands(),
        "the kind '{kind}' takes {} operands, not {}",
        kind.operands(),
        op.operands.len()
    );
    let (from, to) = (&values[op.operands[0]], &values[op.result()]);
    let last = &values[op.operands[kind.operands() - 1]];
    ensure!(from == last, "the kind '{kind}' needs operands of one type, not {from} and {last}");
    ensure!(from.element().is_integer() == kind.takes_integers(), "the kind '{kind}' cannot take {}", from.element());
    let (source_element, result_element) = (from.element(), to.element());
    let is_valid_conversion = match kind {
        MatrixOp::ExtF => result_element.is_float() && source_element.bits() < result_element.bits(),
        MatrixOp::TruncF => result_element.is_float() && source_element.bits() > result_element.bits(),
        _ => source_element == result_element,
    };
    ensure!(
        is_valid_conversion && from.shape() == to.shape() && from.mma_operand() == to.mma_operand(),
        "the kind '{kind}' cannot make {to} from {from}"
    );
    Ok(())
}
