//! Runs a kernel in core IR: one block at a time, and within a block each thread until it must wait for the others.
//! The blocks of a cluster form one workgroup, and run together, if they wait for each other.
//!
//! When threads wait at different ops, those with the least progress resume first. A block in lockstep reaches the
//! ops in that order, so the result is the one that a GPU computes.
//! A traced launch runs one block, which waits before every op and so is in lockstep throughout.

mod record;

use std::collections::BTreeMap;
use std::ops::Range;

use smallvec::SmallVec;

use super::check::{Checker, ThreadId};
use super::code::{Code, TRACE_POINT, TrapOp};
use super::lanes::{self, Lane};
use super::machine::Stop;
use super::trace::{LaneExchange, Source};
use crate::abi::{BufferId, CoherenceState, LaunchConfig, Memory};
use crate::diagnostic::limits::{PRINTED_BYTES, WORKGROUP_BYTES};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::ir::eval::mask;
use crate::ir::views::{ReadLaneOp, ReduceLanesOp};
use crate::ir::{OpKind, coordinates, printf};
use crate::passes::{Input, Kernel, PRINT_IDS};
use crate::support::headroom::{append_bytes, ensure_available, reserve_elements};

#[derive(Default)]
struct Thread {
    /// The index of its block in the workgroup.
    block_index: usize,
    /// Its linear id in that block.
    linear_id: u32,
    block_id: [u32; 3],
    /// Empty unless the thread has started and not yet ended.
    frame: Frame,
    resume_address: usize,
    printed: Vec<u8>,
}

/// See [`TrapOp::get_progress`].
type Progress = SmallVec<[u64; 8]>;

#[derive(Default)]
struct Frame {
    slots: Vec<u64>,
    private_buffers: Vec<BufferId>,
}

struct Launch<'a> {
    kernel: &'a Kernel,
    code: &'a Code,
    config: &'a LaunchConfig,
    memory: &'a mut Memory,
    checker: Option<&'a mut Checker>,
    traced_block: Option<[u32; 3]>,
    /// The initial slots of every thread.
    initial_slots: Vec<u64>,
    /// The slot of each input that differs between threads or blocks.
    varying_inputs: Vec<(usize, Input)>,
    /// The slot of each workgroup buffer, and that buffer for each block of the workgroup.
    workgroup_buffers: Vec<(usize, Vec<BufferId>)>,
    /// For each progress at which threads wait, the op and the indices of those threads.
    waiting: BTreeMap<Progress, (&'a TrapOp, Vec<usize>)>,
    free_frames: Vec<Frame>,
    allocated_buffers: Vec<BufferId>,
    printed_bytes: usize,
}

impl Thread {
    fn get_id(&self, config: &LaunchConfig) -> ThreadId {
        let [x, y, z] = self.block_id;
        let [width, height, _] = config.grid;
        let block = x.wrapping_add(width.wrapping_mul(y.wrapping_add(height.wrapping_mul(z))));
        ThreadId { block, thread: self.linear_id as u16 }
    }

    #[cold]
    fn add_id(&self, error: Error, config: &LaunchConfig) -> Error {
        let thread_id = coordinates(self.linear_id.into(), config.block);
        error.followed_by(format_args!("(block {:?}, thread {thread_id:?})", self.block_id))
    }
}

/// `words` contains the inputs of the arguments, whose buffers must be readable on the host.
pub fn launch(
    kernel: &Kernel,
    code: &Code,
    config: &LaunchConfig,
    words: &[u64],
    memory: &mut Memory,
    printed: &mut Vec<u8>,
    mut checker: Option<&mut Checker>,
) -> Result<()> {
    kernel.check_workgroup_bytes(config, WORKGROUP_BYTES)?;
    let traced_block = checker.as_mut().and_then(|checker| checker.start_launch(kernel, config));
    let traced_body = traced_block.map(|_| kernel.lower_matrices(config.subgroup_size)).transpose()?;
    let traced_code = traced_body.as_deref().map(Code::new_traced);
    let code = traced_code.as_ref().unwrap_or(code);
    let mut launch = Launch {
        kernel,
        code,
        config,
        memory,
        checker,
        traced_block,
        initial_slots: code.frame.clone(),
        varying_inputs: Vec::new(),
        workgroup_buffers: Vec::new(),
        waiting: BTreeMap::new(),
        free_frames: Vec::new(),
        allocated_buffers: Vec::new(),
        printed_bytes: 0,
    };
    let result = launch.bind_inputs(words);
    let result = result.and_then(|()| launch.declare_shared_buffers(words)).and_then(|()| launch.run_grid(printed));
    let result = match launch.checker {
        Some(checker) => checker.end_launch(result),
        None => result,
    };
    launch.allocated_buffers.into_iter().try_for_each(|buffer| memory.free(buffer)).and(result)
}

impl<'a> Launch<'a> {
    fn allocate_buffer(&mut self, bytes: u64) -> Result<BufferId> {
        reserve_elements(&mut self.allocated_buffers, 1)?;
        self.memory.allocate(bytes).inspect(|&buffer| self.allocated_buffers.push(buffer))
    }

    /// Prepares a workgroup or private buffer for its next block or thread.
    fn reset_buffer(&mut self, buffer: BufferId, is_workgroup: bool) -> Result<()> {
        self.checker.iter_mut().try_for_each(|checker| checker.on_allocate(buffer.to_word(), is_workgroup))?;
        self.memory.clear(buffer)
    }

    fn bind_inputs(&mut self, words: &[u64]) -> Result<()> {
        let (kernel, config) = (self.kernel, self.config);
        let inputs = kernel.inputs.iter().zip(&self.code.parameters).enumerate();
        for (index, (&input, &parameter)) in inputs.filter(|(index, _)| kernel.is_used[*index]) {
            let slot = parameter.index();
            if let Some(bytes) = kernel.get_workgroup_bytes(input, config) {
                let buffers = (0..kernel.count_workgroup_blocks(config)).map(|_| self.allocate_buffer(bytes));
                let buffers = buffers.collect::<Result<_>>()?;
                self.workgroup_buffers.push((slot, buffers));
                continue;
            }
            self.initial_slots[slot] = match input {
                Input::Scalar { .. } | Input::Field { .. } => {
                    words[index] & mask(kernel.body.values[parameter].bits().unwrap_or(64))
                }
                Input::BlockDim(dim) => config.block[dim].into(),
                Input::GridDim(dim) => config.grid[dim].into(),
                Input::ClusterDim(dim) => config.cluster[dim].into(),
                Input::SubgroupSize => config.subgroup_size.into(),
                Input::DynamicSharedBytes => config.dynamic_shared_bytes.into(),
                _ => {
                    self.varying_inputs.push((slot, input));
                    continue;
                }
            };
        }
        Ok(())
    }

    /// The linear ids of the workgroups to run: all of them, or the one that contains the traced block.
    fn select_workgroups(&self, counts: [u32; 3], blocks_per_workgroup: [u32; 3]) -> Range<u64> {
        let Some(block) = self.traced_block else {
            return 0..counts.iter().fold(1, |total: u64, &count| total.saturating_mul(count.into()));
        };
        let [x, y, z] = std::array::from_fn(|dim| u64::from(block[dim] / blocks_per_workgroup[dim]));
        let linear_id = x + u64::from(counts[0]) * (y + u64::from(counts[1]) * z);
        linear_id..linear_id + 1
    }

    fn run_grid(&mut self, printed: &mut Vec<u8>) -> Result<()> {
        let blocks_per_workgroup = self.kernel.get_workgroup_blocks(self.config);
        let block_threads = self.config.count_block_threads();
        let workgroup_counts: [u32; 3] = std::array::from_fn(|dim| self.config.grid[dim] / blocks_per_workgroup[dim]);
        let create_block = |block_index| {
            (0..block_threads).map(move |linear_id| Thread { block_index, linear_id, ..Thread::default() })
        };
        let block_count = self.kernel.count_workgroup_blocks(self.config) as usize;
        let mut threads: Vec<Thread> = (0..block_count).flat_map(create_block).collect();
        let mut outputs = Vec::new();
        let workgroup_buffers = self.allocated_buffers.clone();
        let result = self.select_workgroups(workgroup_counts, blocks_per_workgroup).try_for_each(|linear_id| {
            workgroup_buffers.iter().try_for_each(|&buffer| self.reset_buffer(buffer, true))?;
            self.checker.iter_mut().for_each(|checker| checker.start_workgroup());
            let workgroup_id = coordinates(linear_id, workgroup_counts);
            for block in threads.chunks_mut(block_threads as usize) {
                let offset = coordinates(block[0].block_index as u64, blocks_per_workgroup);
                let block_id = std::array::from_fn(|dim| workgroup_id[dim] * blocks_per_workgroup[dim] + offset[dim]);
                block.iter_mut().for_each(|thread| thread.block_id = block_id);
            }
            let result = self.run_workgroup(&mut threads);
            for thread in threads.iter_mut().filter(|thread| !thread.printed.is_empty()) {
                reserve_elements(&mut outputs, 1)?;
                outputs.push((thread.block_id, outputs.len(), std::mem::take(&mut thread.printed)));
            }
            result
        });
        // A stable sort would allocate.
        outputs.sort_unstable_by_key(|&([x, y, z], index, _)| (z, y, x, index));
        let appended = outputs.into_iter().try_for_each(|(.., text)| append_bytes(printed, &text));
        result.and(appended)
    }

    fn run_workgroup(&mut self, threads: &mut [Thread]) -> Result<()> {
        for thread in threads.iter_mut() {
            self.start_thread(thread)?;
            self.resume_thread(thread)?;
        }
        self.declare_private_buffers(threads)?;
        while let Some((progress, (trap, mut released))) = self.waiting.pop_first() {
            released.sort_unstable();
            if !matches!(trap.op.kind, OpKind::Barrier | TRACE_POINT) {
                self.run_subgroup_op(trap, threads, &released);
            } else if let (OpKind::Barrier, Some(checker)) = (trap.op.kind, &mut self.checker) {
                checker.on_barrier(&trap.op, &released, |index| threads[index].get_id(self.config));
            }
            let result = released.iter().try_for_each(|&index| self.resume_thread(&mut threads[index]));
            let released_threads = released.iter().map(|&index| &threads[index]);
            let recorded = self.record_step(trap, &progress, released_threads, result.is_ok());
            result.and(recorded)?;
        }
        Ok(())
    }

    /// Executes a shuffle or a reduction for the threads whose sorted indices are `released`.
    fn run_subgroup_op(&mut self, trap: &TrapOp, threads: &mut [Thread], released: &[usize]) {
        let op = &trap.op;
        let subgroup_size = self.config.subgroup_size;
        let block_threads = self.config.count_block_threads() as usize;
        let get_subgroup = |index: usize| (index / block_threads, index % block_threads / subgroup_size as usize);
        let shuffle = ReadLaneOp::try_new(op);
        let value = shuffle.map_or_else(|| ReduceLanesOp::new(op).value(), ReadLaneOp::value);
        let (offset, is_valid) = shuffle.map(|shuffle| (shuffle.offset(), shuffle.valid())).unzip();
        for subgroup in released.chunk_by(|&a, &b| get_subgroup(a) == get_subgroup(b)) {
            let read_lane = |&index: &usize| {
                let Thread { linear_id, frame: Frame { slots, .. }, .. } = &threads[index];
                let offset = offset.map_or(0, |offset| slots[offset.index()]);
                Lane { id: linear_id % subgroup_size, value: slots[value.index()], offset }
            };
            let active: SmallVec<[Lane; 64]> = subgroup.iter().map(read_lane).collect();
            for (&index, &lane) in subgroup.iter().zip(&active) {
                let thread = &mut threads[index];
                let result = lanes::compute_result(trap, subgroup_size, &active, lane);
                if let Some(checker) = &mut self.checker {
                    let is_valid = is_valid.is_none_or(|is_valid| thread.frame.slots[is_valid.index()] != 0);
                    let source = is_valid.then(|| lanes::find_source(trap, subgroup_size, &active, lane));
                    let thread_id = thread.get_id(self.config);
                    if let Some((source_lane, false)) = source {
                        checker.on_inactive_lane(op.span, thread_id, source_lane);
                    }
                    if let Some(recorder) = checker.get_recorder(thread_id) {
                        let first_thread = thread.linear_id - lane.id;
                        let (source, received) = match source {
                            Some((source_lane, true)) => (Source::Thread(first_thread + source_lane), result),
                            Some((source_lane, false)) => (Source::Inactive(first_thread + source_lane), result),
                            None => (Source::Invalid, lane.value),
                        };
                        recorder.record_exchange(LaneExchange { operand: lane.value, result: received, source });
                    }
                }
                thread.frame.slots[op.result().index()] = result;
            }
        }
    }

    fn allocate_frame(&self) -> Result<Frame> {
        ensure_available(size_of_val(&self.initial_slots[..])).map_err(|error| {
            error.followed_by(format_args!("to hold the {} values of a thread", self.initial_slots.len()))
        })?;
        Ok(Frame { slots: self.initial_slots.clone(), private_buffers: Vec::new() })
    }

    /// No instruction overwrites a constant, so frames are reused without a reset.
    fn start_thread(&mut self, thread: &mut Thread) -> Result<()> {
        let mut frame = self.free_frames.pop().map_or_else(|| self.allocate_frame(), Ok)?;
        self.workgroup_buffers
            .iter()
            .for_each(|(slot, buffers)| frame.slots[*slot] = buffers[thread.block_index].to_word());
        for index in 0..self.varying_inputs.len() {
            let (slot, input) = self.varying_inputs[index];
            frame.slots[slot] = match input {
                Input::ThreadId(dim) => coordinates(thread.linear_id.into(), self.config.block)[dim].into(),
                Input::BlockId(dim) => thread.block_id[dim].into(),
                Input::Variable(variable) if frame.slots[slot] == 0 => {
                    let buffer = self.allocate_buffer(self.kernel.variables[variable].bytes)?;
                    frame.private_buffers.push(buffer);
                    buffer.to_word()
                }
                Input::Variable(_) => frame.slots[slot],
                _ => thread.linear_id.into(),
            };
        }
        frame.private_buffers.iter().try_for_each(|&buffer| self.reset_buffer(buffer, false))?;
        thread.frame = frame;
        thread.resume_address = 0;
        Ok(())
    }

    /// Runs a thread until it ends or must wait.
    fn resume_thread(&mut self, thread: &mut Thread) -> Result<()> {
        let thread_index = thread.block_index * self.config.count_block_threads() as usize + thread.linear_id as usize;
        if let Some(checker) = &mut self.checker {
            checker.switch_thread(thread.get_id(self.config), thread_index);
        }
        loop {
            let checker = self.checker.as_deref_mut();
            let stop = self.code.run(&mut thread.frame.slots, &mut thread.resume_address, self.memory, checker);
            let trap = match stop.map_err(|error| thread.add_id(error, self.config))? {
                Stop::Trap(trap) => trap,
                Stop::Stale { buffer, .. } => {
                    self.memory.get(BufferId::from_word(buffer))?.state = CoherenceState::Host;
                    continue;
                }
            };
            if let Some(format) = &trap.format {
                let printed = self.print_values(trap, format, thread);
                printed.map_err(|error| thread.add_id(error.at(trap.op.span), self.config))?;
                continue;
            }
            if trap.op.kind == OpKind::Yield {
                self.free_frames.push(std::mem::take(&mut thread.frame));
            } else {
                let progress = trap.get_progress(&thread.frame.slots).collect();
                self.waiting.entry(progress).or_insert((trap, Vec::new())).1.push(thread_index);
            }
            return Ok(());
        }
    }

    fn print_values(&mut self, trap: &TrapOp, format: &printf::Format, thread: &mut Thread) -> Result<()> {
        if self.checker.as_ref().is_some_and(|checker| checker.discards_output) {
            return Ok(());
        }
        let mut text = Vec::new();
        format.write(&mut text, trap.op.operands[PRINT_IDS..].iter().map(|value| thread.frame.slots[value.index()]));
        self.printed_bytes += text.len();
        if self.printed_bytes > PRINTED_BYTES {
            let message = format!("the launch printed more than the limit of {PRINTED_BYTES} bytes");
            return Err(ErrorKind::Limit.error(message));
        }
        append_bytes(&mut thread.printed, &text)
    }
}
