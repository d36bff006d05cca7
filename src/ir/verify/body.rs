//! Checks the output of a pass. A failure is a bug in lanemap, not in the user's program.

use super::table;
use crate::diagnostic::{Error, Result, commas, ensure};
use crate::ir::stage::Stage;
use crate::ir::{Block, Body, Op, OpKind, Value};

/// Checks that `body` is in SSA form, that its ops match their signatures, and that `stage` allows its ops and types.
pub fn verify_body(body: &Body, stage: Stage) -> Result<()> {
    let last_kind = body.block.ops.last().map(|op| op.kind);
    ensure!(last_kind == Some(OpKind::Yield), "the body does not end in scf.yield");
    let states = vec![ValueState::Undefined; body.values.len()];
    BodyVerifier { body, stage, states }.verify_block(&body.block)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ValueState {
    Undefined,
    InScope,
    OutOfScope,
}

struct BodyVerifier<'a> {
    body: &'a Body,
    stage: Stage,
    /// By value.
    states: Vec<ValueState>,
}

impl BodyVerifier<'_> {
    fn verify_block(&mut self, block: &Block) -> Result<()> {
        self.define_values(&block.args)?;
        for op in &block.ops {
            let locate = |error: Error| op.span.error(format!("{}: {}", op.name(), error.message()));
            self.verify_op(op).map_err(locate)?;
            op.blocks().try_for_each(|block| self.verify_block(block))?;
            self.define_values(&op.results).map_err(locate)?;
        }
        let results = block.ops.iter().flat_map(|op| &op.results);
        for value in block.args.iter().chain(results) {
            self.states[value.index()] = ValueState::OutOfScope;
        }
        Ok(())
    }

    fn define_values(&mut self, values: &[Value]) -> Result<()> {
        for &value in values {
            let previous_state = std::mem::replace(&mut self.states[value.index()], ValueState::InScope);
            ensure!(previous_state == ValueState::Undefined, "value {} is defined twice", value.index());
        }
        Ok(())
    }

    fn verify_op(&self, op: &Op) -> Result<()> {
        ensure!(self.stage.allows_op(op), "{} IR does not allow this op", self.stage);
        for (index, operand) in op.operands.iter().enumerate() {
            let is_in_scope = self.states.get(operand.index()) == Some(&ValueState::InScope);
            ensure!(is_in_scope, "the definition of operand {index} does not dominate its use");
        }
        // A constant's type does not matter where only its value is read, as with a buffer id.
        if op.kind != OpKind::Constant {
            for ty in op.results.iter().map(|&result| &self.body.values[result]) {
                ensure!(self.stage.allows_type(ty), "{} IR does not allow the type {ty}", self.stage);
            }
        }
        // `lower-sparse` changes the operand types of the sparse ops, and keeps their kinds.
        // `lower-memrefs` does the same to the indices of a matrix element, which become integers.
        let has_lowered_indices =
            self.stage != Stage::Source && matches!(op.kind, OpKind::MmaExtract | OpKind::MmaInsert);
        if !op.kind.is_sparse() && !has_lowered_indices {
            table::check(op, &self.body.values)?;
        }
        self.verify_control_flow(op)
    }

    /// Checks the types of the values that flow into and out of the regions of `op`.
    fn verify_control_flow(&self, op: &Op) -> Result<()> {
        match op.kind {
            OpKind::If => op.blocks().try_for_each(|block| self.expect_same_types(block.yielded(), &op.results)),
            OpKind::For => {
                let (_induction_variable, carried) = op.block(0).args.split_at(1);
                self.expect_same_types(carried, &op.results)?;
                self.expect_same_types(op.block(0).yielded(), &op.results)
            }
            OpKind::While => {
                let (before, after) = (op.block(0), op.block(1));
                let (_condition, forwarded) = before.yielded().split_at(1);
                self.expect_same_types(&op.operands, &before.args)?;
                self.expect_same_types(after.yielded(), &before.args)?;
                self.expect_same_types(forwarded, &after.args)?;
                self.expect_same_types(forwarded, &op.results)
            }
            _ => Ok(()),
        }
    }

    fn expect_same_types(&self, sources: &[Value], destinations: &[Value]) -> Result<()> {
        let [actual, expected] = [sources, destinations].map(|values| self.body.values.types(values));
        ensure!(actual == expected, "values of types ({}) flow into ({})", commas(&actual), commas(&expected));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Builder, Type};

    /// `if (condition) { x + x }`, or `x * x` otherwise.
    fn build_branch(ty: Type) -> Body {
        let b = Builder::new(64);
        let (condition, x) = (b.parameter(Type::I1), b.parameter(ty));
        b.finish(&b.if_else(condition, || (x + x).into_list(), || (x * x).into_list())).unwrap()
    }

    fn assert_rejected(body: &Body, stage: Stage, expected: &str) {
        let error = verify_body(body, stage).unwrap_err();
        assert!(error.message().contains(expected), "{error}");
    }

    #[test]
    fn accepts_a_valid_body_in_every_stage() {
        for stage in [Stage::Source, Stage::Core, Stage::Legal] {
            verify_body(&build_branch(Type::I32), stage).unwrap();
        }
    }

    #[test]
    fn rejects_a_use_outside_the_defining_region() {
        let mut body = build_branch(Type::I32);
        body.block.ops[1].operands[0] = body.block.ops[0].block(0).yielded()[0];
        assert_rejected(&body, Stage::Core, "does not dominate");
    }

    #[test]
    fn rejects_a_second_definition() {
        let mut body = build_branch(Type::I32);
        body.block.ops.insert(0, body.block.ops[0].clone());
        assert_rejected(&body, Stage::Core, "defined twice");
    }

    #[test]
    fn rejects_a_yield_of_another_type() {
        let mut body = build_branch(Type::I32);
        body.block.ops[0].regions[0].blocks[0].ops[1].operands[0] = body.block.args[0];
        assert_rejected(&body, Stage::Core, "(i1) flow into (i32)");
    }

    #[test]
    fn rejects_the_types_of_an_earlier_stage() {
        assert_rejected(&build_branch(Type::Index), Stage::Core, "core IR does not allow the type index");
        assert_rejected(&build_branch(Type::int(8)), Stage::Legal, "legal IR does not allow the type i8");
    }

    #[test]
    fn rejects_the_ops_of_an_earlier_stage() {
        let b = Builder::new(64);
        let body = b.finish(&[b.parameter(Type::F32).unary(OpKind::Tanh)]).unwrap();
        verify_body(&body, Stage::Core).unwrap();
        assert_rejected(&body, Stage::Legal, "math.tanh: legal IR does not allow this op");
    }
}
