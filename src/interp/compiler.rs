//! Compiles a body to instructions. The ops that only legal IR has are in `shader/compiler.rs`.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::code::{Address, Code, CountedLoop, Instruction, Operation, Slot, TRACE_POINT, TrapOp, get_function};
use super::shader::ShaderLinkage;
use crate::diagnostic::Span;
use crate::ir::eval::Format;
use crate::ir::keywords::{AtomicKind, Combiner, IntPredicate};
use crate::ir::table::Class;
use crate::ir::views::{AccessOp, AssertOp, CompareExchangeOp, ForOp, IfOp, LoadOp, PrintfOp, ReadLaneOp, WhileOp};
use crate::ir::{Block, Body, Op, OpKind, Scalar, Type, Value, attr, printf};
use crate::passes::PRINT_IDS;

pub struct Compiler<'a> {
    pub body: &'a Body,
    /// The slot of the first value of `body`. It is 0 except in a shader's helper functions.
    pub first_slot: Slot,
    pub code: Code,
    /// Present if `body` is legal IR.
    pub linkage: Option<&'a ShaderLinkage<'a>>,
    span: Span,
    is_kernel: bool,
    is_checked: bool,
    is_traced: bool,
    /// The index of the trace point whose code is being compiled.
    trace_point: Option<usize>,
    loops: Vec<CountedLoop>,
}

impl Code {
    pub fn new(body: &Body, is_kernel: bool, is_checked: bool) -> Self {
        Compiler { is_kernel, is_checked, ..Compiler::new(body) }.finish()
    }

    /// A kernel whose threads wait for each other before each source op, and so run in lockstep.
    pub(super) fn new_traced(body: &Body) -> Self {
        Compiler { is_kernel: true, is_checked: true, is_traced: true, ..Compiler::new(body) }.finish()
    }
}

/// Whether threads wait for each other at this op.
fn is_synchronizing(op: &Op) -> bool {
    op.kind.class() == Class::Collective
        || matches!(op.kind, OpKind::HardwareShuffle | OpKind::HardwareReduce | OpKind::MmaElementwise)
        || matches!(op.kind, OpKind::HardwareScan | OpKind::HardwareBallot)
        || LoadOp::try_new(op).is_some_and(LoadOp::is_uniform)
}

fn get_integer_format(ty: &Type) -> Format {
    Format::of(ty, 64).expect("an integer type is a scalar")
}

impl<'a> Compiler<'a> {
    pub fn new(body: &'a Body) -> Self {
        Self {
            body,
            first_slot: 0,
            code: Code { frame: vec![0; body.values.len()], parameters: body.block.args.clone(), ..Code::default() },
            linkage: None,
            span: Span::default(),
            is_kernel: false,
            is_checked: false,
            is_traced: false,
            trace_point: None,
            loops: Vec::new(),
        }
    }

    fn finish(mut self) -> Code {
        self.compile_ops(&self.body.block.ops);
        self.code
    }

    pub fn get_next_address(&self) -> u32 {
        self.code.instructions.len() as u32
    }

    /// Returns the instruction's address.
    pub fn emit(&mut self, instruction: Instruction) -> usize {
        self.code.instructions.push(instruction);
        self.code.spans.push(self.span);
        self.code.instructions.len() - 1
    }

    /// Sets the target of the jump at `jump_address` to the next instruction.
    fn patch_jump(&mut self, jump_address: usize) {
        let next_address = self.get_next_address();
        let jump = &mut self.code.instructions[jump_address];
        if let Instruction::Jump { target } | Instruction::JumpUnless { target, .. } = jump {
            *target = next_address;
        }
    }

    pub fn get_slot(&self, value: Value) -> Slot {
        self.first_slot + value.index() as Slot
    }

    pub fn add_slot(&mut self, initial_value: u64) -> Slot {
        self.code.frame.push(initial_value);
        self.code.frame.len() as Slot - 1
    }

    fn get_format(&self, value: Value) -> Format {
        let ty = &self.body.values[value];
        // The slot of a cooperative matrix contains a handle.
        let ty = if ty.mma_operand().is_some() { &Type::I64 } else { ty };
        Format::of(ty, self.body.index_bits).expect("core IR has only scalars")
    }

    pub fn emit_scalar(&mut self, scalar: Scalar, operands: &[Slot], result: Slot, from: Format, to: Format) {
        let operands = std::array::from_fn(|index| operands[index % operands.len()]);
        let operation = Operation { operands, result, from, to };
        self.emit(match scalar.kind {
            OpKind::AddI => Instruction::Add(operation),
            OpKind::MulI => Instruction::Multiply(operation),
            OpKind::AndI => Instruction::And(operation),
            _ if scalar == Scalar::comparing(IntPredicate::Ult) => Instruction::UnsignedLess(operation),
            _ => Instruction::Compute(get_function(scalar), operation),
        });
    }

    /// Emits a parallel copy: all `sources` are read before any of the `targets` is written.
    fn emit_moves(&mut self, targets: &[Value], sources: &[Value]) {
        let overwritten: FxHashSet<_> = targets.iter().collect();
        let mut moves = Vec::new();
        for (source, &target) in sources.iter().zip(targets).filter(|(source, target)| source != target) {
            let mut from = self.get_slot(*source);
            if overwritten.contains(source) {
                let saved = self.add_slot(0);
                self.emit(Instruction::Move { from, to: saved });
                from = saved;
            }
            moves.push(Instruction::Move { from, to: self.get_slot(target) });
        }
        moves.into_iter().for_each(|instruction| _ = self.emit(instruction));
    }

    pub fn compile_ops<'o>(&mut self, ops: impl IntoIterator<Item = &'o Op>) {
        ops.into_iter().for_each(|op| self.compile_op(op));
    }

    /// Compiles a block, and copies the last values that it yields to `targets`.
    fn compile_block(&mut self, block: &Block, targets: &[Value]) {
        self.compile_ops(block.body());
        let yielded = block.yielded();
        self.emit_moves(targets, &yielded[yielded.len() - targets.len()..]);
    }

    /// Returns the address at which each iteration starts. Iterations are counted if threads wait inside the loop.
    fn start_loop(&mut self, op: &Op) -> u32 {
        let [counter, zero, one] = [0, 0, 1].map(|value| self.add_slot(value));
        let is_counted = self.is_traced || op.any(&is_synchronizing);
        if is_counted {
            self.emit(Instruction::Move { from: zero, to: counter });
        }
        let start = self.get_next_address();
        if is_counted {
            let format = get_integer_format(&Type::I64);
            self.emit_scalar(OpKind::AddI.into(), &[counter, one], counter, format, format);
        }
        self.loops.push(CountedLoop { start, counter, span: op.span });
        start
    }

    /// Splits a loop's body into its loop-invariant arithmetic and the other ops.
    fn split_invariant<'o>(&self, block: &'o Block) -> (Vec<&'o Op>, Vec<&'o Op>) {
        let mut varying: FxHashSet<Value> = block.args.iter().copied().collect();
        block.body().iter().partition(|op| {
            let is_arithmetic = op.kind.class() == Class::Elementwise && !self.needs_undefined_check(op);
            let is_pure = op.kind == OpKind::Constant || is_arithmetic;
            let is_invariant = is_pure && !self.is_traced && !op.operands.iter().any(|value| varying.contains(value));
            varying.extend(op.results.iter().filter(|_| !is_invariant));
            is_invariant
        })
    }

    /// Whether the checker must see this op's second operand.
    fn needs_undefined_check(&self, op: &Op) -> bool {
        let scalar = Scalar::of(op);
        self.is_checked && (scalar.is_shift() || scalar.is_undefined(0, self.get_format(op.result())))
    }

    fn compile_for(&mut self, op: ForOp) {
        let (block, carried) = (op.body(), op.carried());
        let [lower, upper, step] = op.bounds().map(|bound| self.get_slot(bound));
        let counter = self.get_slot(op.induction_variable());
        let format = self.get_format(op.induction_variable());
        self.emit_moves(carried, op.inits());
        self.emit(Instruction::Move { from: lower, to: counter });

        let is_entered = self.add_slot(0);
        let less = Scalar::comparing(if op.is_unsigned() { IntPredicate::Ult } else { IntPredicate::Slt });
        self.emit_scalar(less, &[lower, upper], is_entered, format, get_integer_format(&Type::I1));
        let skip = self.emit(Instruction::JumpUnless { condition: is_entered, target: 0 });

        let (invariant, varying) = self.split_invariant(block);
        self.compile_ops(invariant);
        let target = self.start_loop(&op);
        match (&varying[..], block.yielded()) {
            // No other op reads the last result, so it is written directly to the carried value.
            ([others @ .., last], &[next])
                if !self.is_traced && last.kind.class() == Class::Elementwise && last.results[..] == [next] =>
            {
                self.compile_ops(others.iter().copied());
                self.compile_elementwise(last, self.get_slot(carried[0]));
            }
            (ops, yielded) => {
                self.compile_ops(ops.iter().copied());
                self.emit_moves(carried, yielded);
            }
        }
        self.span = op.span;
        self.emit(Instruction::ForBackEdge { counter, upper, step, format, target });
        self.loops.pop();
        self.patch_jump(skip);
        self.emit_moves(&op.results, carried);
    }

    fn compile_while(&mut self, op: WhileOp) {
        let (before, after) = (op.before(), op.after());
        self.emit_moves(op.carried(), op.inits());
        let target = self.start_loop(&op);
        self.compile_block(before, &after.args);
        let exit = self.emit(Instruction::JumpUnless { condition: self.get_slot(op.condition()), target: 0 });
        self.compile_block(after, op.carried());
        self.span = op.span;
        self.emit(Instruction::WhileBackEdge { target });
        self.loops.pop();
        self.patch_jump(exit);
        self.emit_moves(&op.results, &after.args);
    }

    fn compile_if(&mut self, op: IfOp) {
        let (then_block, else_block) = (op.then_block(), op.else_block());
        let to_else = self.emit(Instruction::JumpUnless { condition: self.get_slot(op.condition()), target: 0 });
        self.compile_block(then_block, &op.results);
        let has_else = !else_block.body().is_empty() || !op.results.is_empty();
        let to_end = has_else.then(|| self.emit(Instruction::Jump { target: 0 }));
        self.patch_jump(to_else);
        self.compile_block(else_block, &op.results);
        to_end.into_iter().for_each(|jump| self.patch_jump(jump));
    }

    fn get_address(&self, op: AccessOp) -> Address {
        let [buffer, base, index, in_bounds] = op.address().map(|operand| self.get_slot(operand));
        let element_bytes = self.get_format(op.accessed_value()).bits() as u8 / 8;
        let is_atomic = op.has(attr::ATOMIC) || !matches!(op.kind, OpKind::Load | OpKind::Store);
        Address { buffer, base, index, in_bounds, element_bytes, is_atomic }
    }

    /// Only one thread runs at a time, so an atomic is a load and a store.
    pub fn compile_access(&mut self, op: AccessOp, address: Address) {
        if let Some(&old) = op.results.first() {
            self.emit(Instruction::Load { address, result: self.get_slot(old) });
        }
        let Some(&operand) = op.data_operands().first() else { return };
        let mut value = self.get_slot(operand);
        let format = self.get_format(operand);
        if let Some(op) = CompareExchangeOp::try_new(&op) {
            let [old, is_stored, expected] = [op.old(), op.stored(), op.expected()].map(|value| self.get_slot(value));
            let equal = Scalar::comparing(IntPredicate::Eq);
            self.emit_scalar(equal, &[old, expected], is_stored, format, get_integer_format(&Type::I1));
            if self.linkage.is_some() {
                self.emit_spurious_failure(is_stored);
            }
            let new = self.add_slot(0);
            self.emit_scalar(OpKind::Select.into(), &[is_stored, value, old], new, format, format);
            value = new;
        } else if let Some(combiner) = op.atomic_kind().and_then(AtomicKind::op) {
            let new = self.add_slot(0);
            self.emit_scalar(combiner.into(), &[self.get_slot(op.result()), value], new, format, format);
            value = new;
        }
        self.emit(Instruction::Store { address, value });
    }

    /// A shader's compare-exchange is weak. Every second attempt fails, so that its retry path is executed.
    fn emit_spurious_failure(&mut self, is_stored: Slot) {
        let [may_succeed, one] = [1, 1].map(|value| self.add_slot(value));
        let format = get_integer_format(&Type::I1);
        self.emit_scalar(OpKind::XorI.into(), &[may_succeed, one], may_succeed, format, format);
        self.emit_scalar(OpKind::AndI.into(), &[is_stored, may_succeed], is_stored, format, format);
    }

    pub fn compile_trap(&mut self, op: &Op) {
        let values = &self.body.values;
        let format = PrintfOp::try_new(op).and_then(|op| {
            let printed = &op.args()[if self.is_kernel { PRINT_IDS } else { 0 }..];
            printf::Format::new(op.format(), &values.types(printed)).ok()
        });
        let function = match op.kind {
            OpKind::ReduceLanes | OpKind::HardwareReduce => {
                op.require(attr::COMBINER).op(values[op.result()].is_float()).zip(Some(op.result()))
            }
            OpKind::HardwareScan => Combiner::Add.op(values[op.result()].is_float()).zip(Some(op.result())),
            _ => ReadLaneOp::try_new(op).and_then(|op| op.mode().op().zip(Some(op.offset()))),
        };
        let trap = TrapOp {
            op: op.clone(),
            address: self.get_next_address(),
            last_operand_bytes: op.operands.last().and_then(|&last| values[last].bytes()).unwrap_or(0) as usize,
            result_type: op.results.first().map(|&result| values[result].clone()),
            format,
            function: function.and_then(|(kind, value)| Some((Scalar::from(kind).function()?, self.get_format(value)))),
            loops: if op.kind == TRACE_POINT || is_synchronizing(op) { self.loops.clone() } else { Vec::new() },
        };
        self.emit(Instruction::Trap(self.code.traps.len() as u32));
        self.code.traps.push(trap);
    }

    fn compile_elementwise(&mut self, op: &Op, result: Slot) {
        self.span = op.span;
        let operands: SmallVec<[Slot; 3]> = op.operands.iter().map(|&operand| self.get_slot(operand)).collect();
        let scalar = Scalar::of(op);
        let format = self.get_format(op.result());
        if self.needs_undefined_check(op) {
            self.emit(Instruction::CheckUndefined { scalar, operand: operands[1], format });
        }
        self.emit_scalar(scalar, &operands, result, self.get_format(op.operands[0]), format);
    }

    fn compile_op(&mut self, op: &Op) {
        self.span = op.span;
        if !self.is_traced || matches!(op.kind, OpKind::Constant | OpKind::Poison | OpKind::PrefetchAddress) {
            return self.compile_untraced(op);
        }
        let find_trace_point =
            |this: &Self| this.trace_point.filter(|&index| this.code.traps[index].op.span == op.span);
        // Threads already wait at a collective op, and the code after it is another step.
        if op.kind.class() == Class::Collective {
            self.trace_point = None;
        } else if find_trace_point(self).is_none() {
            self.trace_point = Some(self.code.traps.len());
            self.compile_trap(&Op::new(TRACE_POINT, op.span));
        }
        self.compile_untraced(op);
        if let Some((index, &result)) = find_trace_point(self).zip(op.results.first()) {
            let trace_point = &mut self.code.traps[index];
            trace_point.op.results = [result][..].into();
            trace_point.result_type = Some(self.body.values[result].clone());
        }
    }

    fn compile_untraced(&mut self, op: &Op) {
        match (op.kind, self.linkage) {
            (OpKind::Constant | OpKind::Poison, _) => {
                let slot = self.get_slot(op.result());
                self.code.frame[slot as usize] = self.body.values.constant(op.result()).unwrap_or(0);
            }
            (OpKind::If, _) => self.compile_if(IfOp::new(op)),
            (OpKind::For, _) => self.compile_for(ForOp::new(op)),
            (OpKind::While, _) => self.compile_while(WhileOp::new(op)),
            (kind, _) if kind.class() == Class::Elementwise => self.compile_elementwise(op, self.get_slot(op.result())),
            (_, Some(linkage)) => self.compile_shader_op(op, linkage),
            (OpKind::PrefetchAddress, _) => {}
            (OpKind::Load | OpKind::Store | OpKind::Atomic | OpKind::CompareExchange, _) => {
                let access = AccessOp::new(op);
                self.compile_access(access, self.get_address(access));
            }
            (OpKind::Assert, _) => {
                self.emit(Instruction::SkipIf { condition: self.get_slot(AssertOp::new(op).condition()) });
                self.compile_trap(op);
            }
            _ => self.compile_trap(op),
        }
    }
}
