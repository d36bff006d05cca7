//! Dispatches on the kind of an op, and translates control flow.
//!
//! naga has no block arguments, so a value that crosses an edge of control flow goes through a variable.

use naga::{Barrier, Expression, Statement};

use super::function::{Expr, FunctionBuilder};
use super::matrix::convert_type;
use super::names::Naming;
use crate::ir::views::{
    AccessOp, CallHelperOp, HardwareBallotOp, HardwareReduceOp, HardwareScanOp, HardwareShuffleOp, IfOp, WhileOp,
};
use crate::ir::{Op, OpKind, Value, attr};
use crate::shader::Builtin;

impl FunctionBuilder<'_> {
    pub fn emit_ops<'o>(&mut self, ops: impl IntoIterator<Item = &'o Op>) {
        for op in ops {
            let is_literal = matches!(op.kind, OpKind::Constant | OpKind::Poison);
            if is_literal && !self.is_used(op.result()) {
                continue;
            }
            if !is_literal && op.span != self.span {
                self.span = op.span;
                if matches!(self.naming, Naming::Source { has_comments: true, .. }) {
                    self.emit_comment_marker();
                }
            }
            self.emit_op(op);
        }
    }

    fn emit_op(&mut self, op: &Op) {
        match op.kind {
            OpKind::CallHelper => self.emit_call(CallHelperOp::new(op)),
            OpKind::If => self.emit_if(IfOp::new(op)),
            OpKind::While => self.emit_while(WhileOp::new(op)),
            OpKind::Barrier if op.has(attr::STORAGE_FENCE) => self.emit_barrier(Barrier::STORAGE),
            OpKind::Barrier => self.emit_barrier(Barrier::empty()),
            OpKind::HardwareFence => self.emit_barrier(Barrier::SUB_GROUP),
            _ if AccessOp::matches(op) => self.emit_access(AccessOp::new(op)),
            _ => {
                let expr = self.emit_single_result(op);
                self.bind_value(op.result(), expr);
            }
        }
    }

    fn emit_single_result(&mut self, op: &Op) -> Expr {
        match op.kind {
            _ if self.body.values[op.result()].mma_operand().is_some() => self.emit_matrix_op(op),
            OpKind::Constant | OpKind::Poison => self.emit_constant(op.result()),
            OpKind::Builtin => self.emit_builtin(Builtin::of(op)),
            OpKind::HardwareReduce => self.emit_reduction(HardwareReduceOp::new(op)),
            OpKind::HardwareScan => self.emit_scan(HardwareScanOp::new(op)),
            OpKind::HardwareBallot => self.emit_ballot(HardwareBallotOp::new(op)),
            OpKind::HardwareShuffle => self.emit_shuffle(HardwareShuffleOp::new(op)),
            _ => self.emit_elementwise(op),
        }
    }

    /// Every barrier orders accesses to workgroup memory.
    fn emit_barrier(&mut self, flags: Barrier) {
        self.emit_statement(Statement::ControlBarrier(flags | Barrier::WORK_GROUP));
    }

    fn add_variable(&mut self, name: &str, value: Value) -> Expr {
        self.add_local(name, convert_type(&self.body.values[value]))
    }

    fn store_variables(&mut self, variables: &[Expr], values: &[Value]) {
        for (&pointer, &value) in variables.iter().zip(values) {
            self.emit_statement(Statement::Store { pointer, value: self.get_expression(value) });
        }
    }

    fn load_results(&mut self, variables: &[Expr], results: &[Value]) {
        for (&pointer, &result) in variables.iter().zip(results) {
            if self.is_used(result) {
                let loaded = self.emit_expression(Expression::Load { pointer });
                self.bind_value(result, loaded);
            }
        }
    }

    fn emit_if(&mut self, op: IfOp) {
        let variables: Vec<Expr> = op.results.iter().map(|&result| self.add_variable("if_result", result)).collect();
        let [accept, reject] = [op.then_block(), op.else_block()].map(|block| {
            self.build_block(|this| {
                this.emit_ops(block.body());
                this.store_variables(&variables, block.yielded());
            })
        });
        self.emit_statement(Statement::If { condition: self.get_expression(op.condition()), accept, reject });
        self.load_results(&variables, &op.results);
    }

    fn emit_while(&mut self, op: WhileOp) {
        let kernel_names = self.naming.get_kernel_names();
        let names = kernel_names.and_then(|names| names.find_carried_names(self.span, op.carried().len()));
        let get_name = |index: usize| names.as_ref().map(|names| &names[index]);
        let mut carried = Vec::new();
        for (index, &value) in op.carried().iter().enumerate() {
            let name = get_name(index).map(|name| format!("{name}_var"));
            carried.push(self.add_variable(name.as_deref().unwrap_or("carried"), value));
        }

        // A carried value that the loop forwards unchanged is already in a variable when the loop exits.
        let (mut results, mut exit_stores) = (Vec::new(), Vec::new());
        for &value in op.forwarded() {
            let carried_index = op.carried().iter().position(|&other| other == value);
            let variable =
                carried_index.map_or_else(|| self.add_variable("loop_result", value), |index| carried[index]);
            results.push(variable);
            exit_stores.extend(carried_index.is_none().then_some((variable, value)));
        }

        self.store_variables(&carried, op.inits());
        let body = self.build_block(|this| {
            for (index, (&pointer, &value)) in carried.iter().zip(op.carried()).enumerate() {
                let loaded = this.emit_expression(Expression::Load { pointer });
                this.bind_named_value(value, loaded, get_name(index).cloned());
            }
            this.emit_ops(op.before().body());
            this.emit_loop_exit(op.condition(), &exit_stores);
            for (&argument, &value) in op.after().args.iter().zip(op.forwarded()) {
                this.bind_named_value(argument, this.get_expression(value), None);
            }
            this.emit_ops(op.after().body());
            this.store_variables(&carried, op.after().yielded());
        });
        self.emit_statement(Statement::Loop { body, continuing: naga::Block::new(), break_if: None });
        self.load_results(&results, &op.results);
    }

    /// Unless `condition` is true, stores each value of `exit_stores` in its variable and exits the loop.
    fn emit_loop_exit(&mut self, condition: Value, exit_stores: &[(Expr, Value)]) {
        let reject = self.build_block(|this| {
            exit_stores.iter().for_each(|&(variable, value)| this.store_variables(&[variable], &[value]));
            this.emit_statement(Statement::Break);
        });
        let condition = self.get_expression(condition);
        self.emit_statement(Statement::If { condition, accept: naga::Block::new(), reject });
    }
}
