//! The interpreter's instruction set. A thread's frame has one 64-bit slot for each value.

use crate::diagnostic::Span;
use crate::ir::eval::{Format, Function};
use crate::ir::{Op, OpKind, Scalar, Type, Value, printf};

pub type Slot = u32;

/// The operands of a memory access, and the size of its element.
#[derive(Clone, Copy)]
pub struct Address {
    pub buffer: Slot,
    pub base: Slot,
    pub index: Slot,
    pub in_bounds: Slot,
    pub element_bytes: u8,
    pub is_atomic: bool,
}

/// The operands and the result of a scalar op, with the formats of the first operand and the result.
#[derive(Clone, Copy)]
pub struct Operation {
    pub operands: [Slot; 3],
    pub result: Slot,
    pub from: Format,
    pub to: Format,
}

#[derive(Clone, Copy)]
pub enum Instruction {
    Compute(Function, Operation),
    // Address computations consist of these four ops, so they avoid the indirect call.
    Add(Operation),
    Multiply(Operation),
    UnsignedLess(Operation),
    And(Operation),
    Move {
        from: Slot,
        to: Slot,
    },
    Jump {
        target: u32,
    },
    JumpUnless {
        condition: Slot,
        target: u32,
    },
    /// The back edge of a `while` loop.
    WhileBackEdge {
        target: u32,
    },
    /// Adds `step` to `counter` and jumps to `target`, unless `counter` would reach `upper`.
    ForBackEdge {
        counter: Slot,
        upper: Slot,
        step: Slot,
        format: Format,
        target: u32,
    },
    /// Saves the address of the next instruction in `return_address`, and jumps to `target`.
    Call {
        target: u32,
        return_address: Slot,
    },
    Return {
        return_address: Slot,
    },
    Load {
        address: Address,
        result: Slot,
    },
    Store {
        address: Address,
        value: Slot,
    },
    /// Skips the next instruction, which is the trap of an assertion, if `condition` is true.
    SkipIf {
        condition: Slot,
    },
    /// Notifies the observer if `operand`, the op's second, makes its result undefined.
    CheckUndefined {
        scalar: Scalar,
        operand: Slot,
        format: Format,
    },
    /// Returns to the caller with this index into [`Code::traps`].
    Trap(u32),
}

/// An op that the machine's caller executes.
pub struct TrapOp {
    pub op: Op,
    /// The address of its instruction.
    pub address: u32,
    /// The size in memory of the op's last operand.
    pub last_operand_bytes: usize,
    /// The type of its first result.
    pub result_type: Option<Type>,
    pub format: Option<printf::Format>,
    /// For a reduction, the combiner. For a shuffle, the function from a lane and the offset to the source lane.
    pub function: Option<(Function, Format)>,
    /// The enclosing loops, outermost first, if threads wait for each other at this op.
    pub loops: Vec<CountedLoop>,
}

/// The kind of a trap that has no effect, and precedes the code of each source op in a traced kernel.
/// Its result is the last value that this code computes.
pub const TRACE_POINT: OpKind = OpKind::Unknown;

/// A loop whose iterations each thread counts.
#[derive(Clone, Copy)]
pub struct CountedLoop {
    /// The address at which each iteration starts.
    pub start: u32,
    /// The current iteration, from 1.
    pub counter: Slot,
    pub span: Span,
}

#[derive(Default)]
pub struct Code {
    pub instructions: Vec<Instruction>,
    /// The source location of each instruction.
    pub spans: Vec<Span>,
    pub traps: Vec<TrapOp>,
    /// The initial values of the slots: zeros and constants.
    pub frame: Vec<u64>,
    pub parameters: Vec<Value>,
}

impl TrapOp {
    /// The progress of a thread that waits here: the start and iteration of each enclosing loop, then the address.
    ///
    /// Its lexicographic order is the order in which threads in lockstep reach their traps.
    pub fn get_progress(&self, slots: &[u64]) -> impl Iterator<Item = u64> {
        let loops = self.loops.iter().flat_map(|counted| [counted.start.into(), slots[counted.counter as usize]]);
        loops.chain([self.address.into()])
    }
}

#[inline(always)]
pub fn get_function(scalar: Scalar) -> Function {
    scalar.function().expect("core IR and legal IR have only the ops that eval defines")
}
