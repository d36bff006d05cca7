//! Builtin inputs and hardware subgroup ops.

use naga::{BuiltIn, Expression, Scalar, Statement, SubgroupOperation, TypeInner, VectorSize};

use super::function::{Expr, FunctionBuilder};
use crate::ir::keywords::Combiner;
use crate::ir::views::{HardwareBallotOp, HardwareReduceOp, HardwareScanOp, HardwareShuffleOp};
use crate::shader::Builtin;

/// Returns the name of the argument that contains `builtin`, its binding, and the component if it is a vector.
fn describe_builtin(builtin: Builtin) -> (&'static str, BuiltIn, Option<u32>) {
    match builtin {
        // This equals the local invocation index, with which lavapipe runs half as fast.
        Builtin::LocalIndex => ("local_id", BuiltIn::LocalInvocationId, Some(0)),
        Builtin::HardwareLane => ("hardware_lane", BuiltIn::SubgroupInvocationId, None),
        Builtin::HardwareSubgroup => ("hardware_subgroup", BuiltIn::SubgroupId, None),
        Builtin::HardwareSubgroupSize => ("hardware_subgroup_size", BuiltIn::SubgroupSize, None),
        Builtin::Workgroup(axis) => ("group_id", BuiltIn::WorkGroupId, Some(axis)),
        Builtin::Workgroups(axis) => ("group_count", BuiltIn::NumWorkGroups, Some(axis)),
    }
}

impl FunctionBuilder<'_> {
    /// Each builtin is an argument of the function, which is added at its first use.
    pub fn emit_builtin(&mut self, builtin: Builtin) -> Expr {
        let (name, input, component) = describe_builtin(builtin);
        if let Some(parameters) = &mut self.builtin_parameters {
            let Some(index) = parameters.iter().position(|&other| other == builtin) else {
                parameters.push(builtin);
                return self.add_argument(name, TypeInner::Scalar(Scalar::U32), None);
            };
            return self.emit_expression(Expression::FunctionArgument((self.body.block.args.len() + index) as u32));
        }
        let binding = Some(naga::Binding::BuiltIn(input));
        let base = match (self.function.arguments.iter().position(|argument| argument.binding == binding), component) {
            (Some(index), _) => self.emit_expression(Expression::FunctionArgument(index as u32)),
            (None, None) => self.add_argument(name, TypeInner::Scalar(Scalar::U32), binding),
            (None, Some(_)) => {
                self.add_argument(name, TypeInner::Vector { size: VectorSize::Tri, scalar: Scalar::U32 }, binding)
            }
        };
        component.map_or(base, |index| self.emit_expression(Expression::AccessIndex { base, index }))
    }

    pub fn emit_shuffle(&mut self, shuffle: HardwareShuffleOp) -> Expr {
        let ty = self.insert_type(TypeInner::Scalar(Scalar::U32));
        let result = self.add_result(Expression::SubgroupOperationResult { ty });
        let mode = naga::GatherMode::Shuffle(self.get_expression(shuffle.lane()));
        self.emit_statement(Statement::SubgroupGather { mode, argument: self.get_expression(shuffle.value()), result });
        result
    }

    pub fn emit_scan(&mut self, scan: HardwareScanOp) -> Expr {
        let ty = self.insert_type(TypeInner::Scalar(self.get_scalar_type(scan.value())));
        let result = self.add_result(Expression::SubgroupOperationResult { ty });
        self.emit_statement(Statement::SubgroupCollectiveOperation {
            op: SubgroupOperation::Add,
            collective_op: naga::CollectiveOperation::ExclusiveScan,
            argument: self.get_expression(scan.value()),
            result,
        });
        result
    }

    pub fn emit_ballot(&mut self, ballot: HardwareBallotOp) -> Expr {
        let base = self.add_result(Expression::SubgroupBallotResult);
        let predicate = Some(self.get_expression(ballot.predicate()));
        self.emit_statement(Statement::SubgroupBallot { result: base, predicate });
        self.emit_expression(match self.body.values.constant(ballot.word()) {
            Some(word) => Expression::AccessIndex { base, index: word as u32 },
            None => Expression::Access { base, index: self.get_expression(ballot.word()) },
        })
    }

    pub fn emit_reduction(&mut self, reduction: HardwareReduceOp) -> Expr {
        let combiner = reduction.combiner();
        let operation = match combiner {
            Combiner::Add => SubgroupOperation::Add,
            Combiner::Mul => SubgroupOperation::Mul,
            Combiner::MinSI | Combiner::MinUI => SubgroupOperation::Min,
            Combiner::MaxSI | Combiner::MaxUI => SubgroupOperation::Max,
            Combiner::And => SubgroupOperation::And,
            Combiner::Or => SubgroupOperation::Or,
            Combiner::Xor => SubgroupOperation::Xor,
            _ => unreachable!("a hardware minimum or maximum would lose NaNs"),
        };
        let value_type = self.get_scalar_type(reduction.value());
        let operation_type =
            if matches!(combiner, Combiner::MinSI | Combiner::MaxSI) { Scalar::I32 } else { value_type };
        let argument = self.emit_cast(self.get_expression(reduction.value()), value_type, operation_type);
        let ty = self.insert_type(TypeInner::Scalar(operation_type));
        let result = self.add_result(Expression::SubgroupOperationResult { ty });
        self.emit_statement(Statement::SubgroupCollectiveOperation {
            op: operation,
            collective_op: naga::CollectiveOperation::Reduce,
            argument,
            result,
        });
        self.emit_cast(result, operation_type, value_type)
    }
}
