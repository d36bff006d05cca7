//! Executes a host function.
//!
//! The runner keeps the device locked, so that host code pays for no synchronization. It unlocks the device only for
//! a sparse op, which launches library kernels through the public API.
#![expect(clippy::await_holding_lock, reason = "a run that yields has its own device, and any other blocks its thread")]

use std::io::Write;

use rustc_hash::FxHashSet;

use super::link::{Function, LinkedProgram};
use crate::abi::{BufferAddress, BufferId, LaunchArguments, LaunchConfig};
use crate::api::Device;
use crate::backend::Engine;
use crate::diagnostic::limits::{CALL_DEPTH, CALL_SLOTS};
use crate::diagnostic::{Error, ErrorKind, Result, ensure};
use crate::interp::{Code, Stop, TrapOp};
use crate::ir::views::{DispatchOp, GlobalBufferOp};
use crate::ir::{Layout, Op, OpKind, Symbol, Value, attr};
use crate::passes::ModuleIndex;
use crate::sparse::Handles;
use crate::support::headroom::{ensure_table_growth, reserve_elements};

/// A call in progress.
struct StackFrame<'a> {
    code: &'a Code,
    next_instruction: usize,
    /// The start of its part of [`Runner::slots`].
    first_slot: usize,
    /// The start of its part of [`Runner::stack_buffers`].
    first_allocation: usize,
    /// The caller's values that receive the results.
    results: &'a [Value],
}

struct Runner<'a> {
    device: &'a Device,
    module_index: &'a ModuleIndex<'a>,
    layout: Layout,
    program: &'a LinkedProgram,
    output: &'a mut dyn Write,
    sparse_handles: Handles,
    frames: Vec<StackFrame<'a>>,
    slots: Vec<u64>,
    heap_buffers: FxHashSet<BufferId>,
    stack_buffers: Vec<BufferId>,
    /// The operands of the op that is being executed, and then its results.
    words: Vec<u64>,
}

/// Runs the program's entry function. Other threads that use `device` block until it ends.
pub async fn run(
    device: &Device,
    module_index: &ModuleIndex<'_>,
    program: &LinkedProgram,
    output: &mut dyn Write,
) -> Result<()> {
    let mut runner = Runner {
        device,
        module_index,
        layout: module_index.memory_layout()?,
        program,
        output,
        sparse_handles: Handles::default(),
        frames: Vec::new(),
        slots: Vec::new(),
        heap_buffers: FxHashSet::default(),
        stack_buffers: Vec::new(),
        words: Vec::new(),
    };
    let _reservation = device.reserve();
    // Each run starts with newly initialized globals, and frees all of its buffers.
    let outer_globals = std::mem::take(&mut device.lock().engine.globals);
    let run_result = runner.execute().await;
    // Dropping a handle's buffers locks the device.
    runner.sparse_handles = Handles::default();

    let engine = &mut device.lock().engine;
    // A fault of a launch takes priority, since it precedes any error of the host.
    let run_result = engine.wait().await.and(run_result).and(runner.flush_output(engine));
    let mut globals = std::mem::replace(&mut engine.globals, outer_globals);
    let global_buffers = globals.values_mut().flat_map(|buffers| buffers.values().copied());
    let mut buffers = runner.heap_buffers.into_iter().chain(runner.stack_buffers).chain(global_buffers);
    let free_result = buffers.try_for_each(|id| engine.free(id));
    free_result.and(run_result).and(engine.select_adapter(None).await)
}

impl<'a> Runner<'a> {
    fn flush_output(&mut self, engine: &mut Engine) -> Result<()> {
        let result = self.output.write_all(&engine.printed);
        engine.printed.clear();
        result.map_err(|error| Error::caused_by("the output cannot be written", &error).with_kind(ErrorKind::Io))
    }

    async fn execute(&mut self) -> Result<()> {
        let (device, entry) = (self.device, self.program.entry);
        let entry_span = self.module_index.symbols.op(entry).span;
        self.call(&mut device.lock().engine, entry, &[]).await.map_err(|error| error.at(entry_span))?;
        loop {
            let Some(op) = self.execute_until_sparse_op(&mut device.lock().engine).await? else { return Ok(()) };
            Box::pin(self.execute_sparse_op(op)).await.map_err(|error| error.at(op.span))?;
        }
    }

    /// Returns `None` when the entry function has returned.
    async fn execute_until_sparse_op(&mut self, engine: &mut Engine) -> Result<Option<&'a Op>> {
        while let Some(frame) = self.frames.last_mut() {
            let (code, slots) = (frame.code, &mut self.slots[frame.first_slot..]);
            match code.run(slots, &mut frame.next_instruction, &mut engine.memory, engine.checker.as_mut())? {
                Stop::Stale { buffer, for_writing } => {
                    let mapped = engine.map_buffer(BufferId::from_word(buffer), for_writing).await;
                    mapped.map_err(|error| error.at(code.spans[frame.next_instruction]))?;
                }
                Stop::Trap(trap) => {
                    self.words.clear();
                    self.words.extend(trap.op.operands.iter().map(|operand| slots[operand.index()]));
                    if trap.op.kind.is_sparse() {
                        return Ok(Some(&trap.op));
                    }
                    self.execute_op(engine, trap).await.map_err(|error| error.at(trap.op.span))?;
                    if !engine.printed.is_empty() {
                        self.flush_output(engine)?;
                    }
                }
            }
        }
        Ok(None)
    }

    async fn execute_sparse_op(&mut self, op: &Op) -> Result<()> {
        let wait_mode = {
            let engine = &mut self.device.lock().engine;
            // Faults are checked before and after the op, so that only its own are attributed to it.
            engine.check_faults().await?;
            engine.checker.iter_mut().for_each(|checker| checker.library_op = Some(op.span));
            engine.wait_mode
        };
        let results = self.sparse_handles.execute_op(self.device, op, &self.layout, &self.words, wait_mode).await;
        let engine = &mut self.device.lock().engine;
        engine.checker.iter_mut().for_each(|checker| checker.library_op = None);
        self.words = engine.check_faults().await.and(results).map_err(|error| error.moved_to(op.span))?;
        self.assign_words(&op.results);
        Ok(())
    }

    /// Copies `words` to these values of the innermost frame.
    fn assign_words(&mut self, values: &[Value]) {
        let slots = &mut self.slots[self.frames.last().map_or(0, |frame| frame.first_slot)..];
        values.iter().zip(&self.words).for_each(|(value, &word)| slots[value.index()] = word);
    }

    /// Calls a function with the arguments in `words`.
    async fn call(&mut self, engine: &mut Engine, callee: Symbol, results: &'a [Value]) -> Result<()> {
        let function = self.program.functions.get(&callee);
        match function.ok_or_else(|| ErrorKind::KernelFault.error("the callee is not a function"))? {
            Function::Builtin(builtin) => {
                builtin.call(engine, &mut self.words).await?;
                self.assign_words(results);
            }
            Function::Defined(code) => {
                ensure!(
                    self.frames.len() < CALL_DEPTH && self.slots.len() + code.frame.len() <= CALL_SLOTS,
                    Limit: "calls nest deeper than the limit of {CALL_DEPTH} calls or {CALL_SLOTS} values"
                );
                reserve_elements(&mut self.slots, code.frame.len())?;
                let (first_slot, first_allocation) = (self.slots.len(), self.stack_buffers.len());
                self.frames.push(StackFrame { code, next_instruction: 0, first_slot, first_allocation, results });
                self.slots.extend_from_slice(&code.frame);
                self.assign_words(&code.parameters);
            }
        }
        Ok(())
    }

    /// Prints the entry function's results, which are in `words`.
    async fn print_results(&mut self, engine: &mut Engine) -> Result<()> {
        for (word_count, printer) in &self.program.result_printers {
            let mut words = self.words.drain(..word_count).collect();
            printer.call(engine, &mut words).await?;
        }
        Ok(())
    }

    fn unwind_stack(&mut self, engine: &mut Engine, remaining_count: usize) -> Result<()> {
        self.stack_buffers.drain(remaining_count..).try_for_each(|id| engine.free(id))
    }

    fn launch(&self, engine: &mut Engine, dispatch: DispatchOp) -> Result<()> {
        let kernel = &self.program.kernels[&dispatch.kernel_index()];
        let sizes = LaunchConfig::from_operands(|index| self.words[index] as i64);
        let mut arguments = LaunchArguments::default();
        kernel.decode_arguments(&self.words[LaunchConfig::OPERAND_COUNT..], &mut arguments);
        engine.launch(kernel, &sizes, &mut arguments)
    }

    fn allocate(&mut self, engine: &mut Engine, byte_count: u64, is_on_stack: bool) -> Result<BufferId> {
        reserve_elements(&mut self.stack_buffers, 1)?;
        ensure_table_growth::<BufferId>(self.heap_buffers.len(), self.heap_buffers.capacity())?;
        let id = engine.memory.allocate(byte_count)?;
        if is_on_stack {
            self.stack_buffers.push(id);
        } else {
            self.heap_buffers.insert(id);
        }
        engine.checker.iter_mut().try_for_each(|checker| checker.on_allocate(id.to_word(), false))?;
        Ok(id)
    }

    fn deallocate(&mut self, engine: &mut Engine, id: BufferId) -> Result<()> {
        // A double free has its own message.
        engine.memory.get(id)?;
        ensure!(
            self.heap_buffers.remove(&id),
            KernelFault: "this memref is a global or is on the stack, so it cannot be deallocated"
        );
        engine.free(id)
    }

    /// Executes an op that the interpreter leaves to the host, with the operands in `words`.
    async fn execute_op(&mut self, engine: &mut Engine, trap: &'a TrapOp) -> Result<()> {
        let op = &trap.op;
        let result = match (op.kind, &self.words[..]) {
            (OpKind::HostCall, _) => {
                let callee = Symbol(self.words.remove(0) as usize);
                return self.call(engine, callee, &op.results).await;
            }
            (OpKind::Yield, _) => {
                let frame = self.frames.pop().expect("a function is running");
                if self.frames.is_empty() {
                    self.print_results(engine).await?;
                }
                self.slots.truncate(frame.first_slot);
                self.assign_words(frame.results);
                return self.unwind_stack(engine, frame.first_allocation);
            }
            (OpKind::Dispatch, _) => {
                self.launch(engine, DispatchOp::new(op))?;
                if engine.checker.as_ref().is_some_and(|checker| checker.get_control_flow().is_break()) {
                    self.frames.clear();
                }
                let Some(output) = engine.collect_output() else { return Ok(()) };
                return output.await;
            }
            (OpKind::Printf, values) => {
                engine.check_faults().await?;
                trap.format.iter().for_each(|format| format.write(&mut engine.printed, values.iter().copied()));
                return Ok(());
            }
            (OpKind::Free, &[buffer]) => return self.deallocate(engine, BufferId::from_word(buffer)),
            (OpKind::SetDefaultDevice, &[index]) => return engine.select_adapter(Some(index as u32)).await,
            (OpKind::Unwind, &[depth]) => return self.unwind_stack(engine, depth as usize),
            (OpKind::CopyBytes, &[destination, destination_offset, source, source_offset, byte_count]) => {
                let destination = BufferAddress::from_words(destination, destination_offset);
                let source = BufferAddress::from_words(source, source_offset);
                engine.copy(destination, source, byte_count).await?;
                return engine.record_host_write(destination, Some(source), byte_count);
            }
            (OpKind::Fill, &[buffer, byte_offset, element_count, value]) => {
                let (destination, element_bytes) =
                    (BufferAddress::from_words(buffer, byte_offset), trap.last_operand_bytes);
                let byte_count = element_count.saturating_mul(element_bytes as u64);
                let elements = engine.map_for_overwrite(destination, byte_count).await?.chunks_exact_mut(element_bytes);
                elements.for_each(|element| element.copy_from_slice(&value.to_le_bytes()[..element_bytes]));
                return engine.record_host_write(destination, None, byte_count);
            }
            (OpKind::Allocate, &[byte_count]) => self.allocate(engine, byte_count, op.has(attr::STACK))?.to_word(),
            (OpKind::StackDepth, _) => self.stack_buffers.len() as u64,
            (OpKind::GlobalBuffer, _) => {
                let (symbol, ModuleIndex { module, symbols, .. }) =
                    (GlobalBufferOp::new(op).global(), self.module_index);
                engine.get_global(&module.source, symbol, symbols.op(symbol), &self.layout)?.to_word()
            }
            _ => unreachable!("core IR on the host has no {} with {} operands", op.name(), self.words.len()),
        };
        self.words.clear();
        self.words.push(result);
        self.assign_words(&op.results);
        Ok(())
    }
}
