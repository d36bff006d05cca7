//! Executes the instructions of one thread.

use super::code::{Address, Code, Instruction, Operation, TrapOp, get_function};
use crate::abi::{BufferId, Memory};
use crate::diagnostic::{Error, ErrorKind, Result, Span};
use crate::ir::eval::Function;
use crate::ir::keywords::IntPredicate;
use crate::ir::views::AssertOp;
use crate::ir::{OpKind, Scalar};
use crate::passes::OUT_OF_BOUNDS;

/// Why a thread has stopped.
pub enum Stop<'c> {
    /// The caller must execute this op. The thread resumes after it.
    Trap(&'c TrapOp),
    /// The caller must update the host's copy of `buffer`. The thread then retries the access.
    Stale { buffer: u64, for_writing: bool },
}

/// An access that a thread performs.
pub struct Access {
    pub span: Span,
    pub buffer: u64,
    pub byte_offset: u64,
    pub byte_count: u8,
    pub bits: u64,
    pub is_write: bool,
    /// Whether it writes the value that the element already has.
    pub is_silent: bool,
    pub is_atomic: bool,
}

/// Why an access cannot be performed.
pub enum AccessFault {
    OutOfBounds(Error),
    UseAfterFree(Error),
}

/// Receives a thread's events. `()` ignores them at no cost.
pub trait Observer {
    /// An error ends the run.
    #[inline(always)]
    fn on_access(&mut self, _: Access) -> Result<()> {
        Ok(())
    }

    /// The thread starts, resumes, or takes a loop's back edge. An error ends the run.
    #[inline(always)]
    fn on_step(&mut self, _: impl FnOnce() -> Span) -> Result<()> {
        Ok(())
    }

    /// If this returns no error, the access is skipped.
    fn on_access_fault(&mut self, fault: AccessFault, span: Span) -> Result<()> {
        let (AccessFault::OutOfBounds(error) | AccessFault::UseAfterFree(error)) = fault;
        Err(error.at(span))
    }

    /// A division or shift has a result that MLIR leaves undefined.
    fn on_undefined_result(&mut self, _is_shift: bool, _: Span) {}
}

impl Observer for () {}

/// The byte offset and the bytes of an element; `None` if its buffer is stale.
pub type Located<'m> = Result<Option<(u64, &'m mut [u8])>, AccessFault>;

/// The buffers that a thread can access.
pub trait ThreadMemory {
    fn locate(&mut self, slots: &[u64], address: &Address, for_writing: bool) -> Located<'_>;
}

#[cold]
fn create_bounds_fault() -> AccessFault {
    AccessFault::OutOfBounds(ErrorKind::KernelFault.error(OUT_OF_BOUNDS))
}

impl ThreadMemory for Memory {
    #[inline(always)]
    fn locate(&mut self, slots: &[u64], address: &Address, for_writing: bool) -> Located<'_> {
        if slots[address.in_bounds as usize] == 0 {
            return Err(create_bounds_fault());
        }
        let buffer =
            self.get(BufferId::from_word(slots[address.buffer as usize])).map_err(AccessFault::UseAfterFree)?;
        if !buffer.is_ready(for_writing) {
            return Ok(None);
        }
        // This cannot overflow 128 bits, so one range check covers every step.
        let size = usize::from(address.element_bytes);
        let index = u128::from(slots[address.index as usize]);
        let end = (index + 1) * size as u128 + u128::from(slots[address.base as usize]);
        let end = usize::try_from(end).map_err(|_| create_bounds_fault())?;
        let element = buffer.bytes.get_mut(end - size..end).ok_or_else(create_bounds_fault)?;
        Ok(Some(((end - size) as u64, element)))
    }
}

#[inline(always)]
fn read_element(element: &[u8]) -> u64 {
    match *element {
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        _ => crate::abi::memory::decode_element(element),
    }
}

#[inline(always)]
fn write_element(element: &mut [u8], bits: u64) {
    match element {
        [_, _, _, _] => element.copy_from_slice(&bits.to_le_bytes()[..4]),
        _ => crate::abi::memory::encode_element(element, bits),
    }
}

impl Operation {
    #[inline(always)]
    fn apply(&self, function: Function, slots: &mut [u64]) {
        let [a, b, c] = self.operands;
        // Without a panic path, this read is removed where `function` is inlined and has two operands.
        let third = slots.get(c as usize).copied().unwrap_or(0);
        slots[self.result as usize] = function(slots[a as usize], slots[b as usize], third, self.from, self.to);
    }

    #[inline(always)]
    fn apply_add(&self, slots: &mut [u64]) {
        self.apply(get_function(OpKind::AddI.into()), slots);
    }

    #[inline(always)]
    fn apply_and(&self, slots: &mut [u64]) {
        self.apply(get_function(OpKind::AndI.into()), slots);
    }
}

impl Code {
    /// Runs from the address `resume_address`, and updates it when the thread stops.
    pub fn run(
        &self,
        slots: &mut [u64],
        resume_address: &mut usize,
        memory: &mut Memory,
        observer: Option<&mut impl Observer>,
    ) -> Result<Stop<'_>> {
        match observer {
            Some(observer) => self.run_observed(slots, resume_address, memory, observer),
            None => self.run_observed(slots, resume_address, memory, &mut ()),
        }
    }

    pub(super) fn run_observed(
        &self,
        slots: &mut [u64],
        resume_address: &mut usize,
        memory: &mut impl ThreadMemory,
        observer: &mut impl Observer,
    ) -> Result<Stop<'_>> {
        let mut next = *resume_address;
        observer.on_step(|| self.spans[next])?;
        loop {
            let current = next;
            next += 1;
            let get_span = || self.spans.get(current).copied().unwrap_or_default();
            let mut stop_stale = |address: &Address, for_writing, slots: &[u64]| {
                *resume_address = current;
                Ok(Stop::Stale { buffer: slots[address.buffer as usize], for_writing })
            };
            let describe_read = |address: &Address, slots: &[u64], byte_offset, bits| Access {
                span: get_span(),
                buffer: slots.get(address.buffer as usize).copied().unwrap_or(0),
                byte_offset,
                byte_count: address.element_bytes,
                bits,
                is_write: false,
                is_silent: false,
                is_atomic: address.is_atomic,
            };
            match &self.instructions[current] {
                Instruction::Compute(function, operation) => operation.apply(*function, slots),
                Instruction::Add(operation) => operation.apply_add(slots),
                // These two usually start a pair, and a test is cheaper than another dispatch.
                Instruction::Multiply(operation) => {
                    operation.apply(get_function(OpKind::MulI.into()), slots);
                    if let Some(Instruction::Add(second)) = self.instructions.get(next) {
                        second.apply_add(slots);
                        next += 1;
                    }
                }
                Instruction::UnsignedLess(operation) => {
                    operation.apply(get_function(Scalar::comparing(IntPredicate::Ult)), slots);
                    if let Some(Instruction::And(second)) = self.instructions.get(next) {
                        second.apply_and(slots);
                        next += 1;
                    }
                }
                Instruction::And(operation) => operation.apply_and(slots),
                &Instruction::Move { from, to } => slots[to as usize] = slots[from as usize],
                &Instruction::Jump { target } => next = target as usize,
                &Instruction::JumpUnless { condition, target } if slots[condition as usize] == 0 => {
                    next = target as usize
                }
                Instruction::JumpUnless { .. } => {}
                &Instruction::WhileBackEdge { target } => {
                    observer.on_step(get_span)?;
                    next = target as usize
                }
                &Instruction::ForBackEdge { counter, upper, step, format, target } => {
                    let (value, step) = (slots[counter as usize], slots[step as usize]);
                    if format.wrap(slots[upper as usize].wrapping_sub(value)) > step {
                        observer.on_step(get_span)?;
                        slots[counter as usize] = format.wrap(value.wrapping_add(step));
                        next = target as usize;
                    }
                }
                &Instruction::Call { target, return_address } => {
                    slots[return_address as usize] = next as u64;
                    next = target as usize;
                }
                &Instruction::Return { return_address } => next = slots[return_address as usize] as usize,
                Instruction::Load { address, result } => {
                    slots[*result as usize] = match memory.locate(slots, address, false) {
                        Ok(None) => return stop_stale(address, false, slots),
                        Ok(Some((byte_offset, element))) => {
                            let bits = read_element(element);
                            observer.on_access(describe_read(address, slots, byte_offset, bits))?;
                            bits
                        }
                        Err(fault) => observer.on_access_fault(fault, get_span()).map(|()| 0)?,
                    };
                }
                Instruction::Store { address, value } => match memory.locate(slots, address, true) {
                    Ok(None) => return stop_stale(address, true, slots),
                    Ok(Some((byte_offset, element))) => {
                        let bits = slots[*value as usize];
                        observer.on_access(Access {
                            is_write: true,
                            is_silent: read_element(element) == bits && !address.is_atomic,
                            ..describe_read(address, slots, byte_offset, bits)
                        })?;
                        write_element(element, bits);
                    }
                    Err(fault) => observer.on_access_fault(fault, get_span())?,
                },
                &Instruction::SkipIf { condition } => next += usize::from(slots[condition as usize] != 0),
                &Instruction::CheckUndefined { scalar, operand, format }
                    if scalar.is_undefined(slots[operand as usize], format) =>
                {
                    observer.on_undefined_result(scalar.is_shift(), get_span())
                }
                Instruction::CheckUndefined { .. } => {}
                &Instruction::Trap(index) => {
                    let trap = &self.traps[index as usize];
                    *resume_address = next;
                    return match AssertOp::try_new(&trap.op) {
                        Some(assert) => Err(ErrorKind::KernelFault.error(assert.message()).at(assert.span)),
                        None => Ok(Stop::Trap(trap)),
                    };
                }
            }
        }
    }
}
