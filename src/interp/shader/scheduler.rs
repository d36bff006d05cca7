//! Schedules the invocations of a dispatch: one workgroup at a time, and one subgroup at a time between barriers.
//!
//! An invocation runs alone until its next barrier or subgroup op. A missing barrier therefore changes the result,
//! and a spin lock, whose critical section has neither, is never contended.

use std::cmp::Ordering;

use smallvec::SmallVec;

use super::matrices::MatrixRegisters;
use super::memory::InvocationMemory;
use super::{Dispatch, GARBAGE_BYTE, ShaderCode};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::interp::code::TrapOp;
use crate::interp::lanes::reduce_values;
use crate::interp::machine::Stop;
use crate::ir::views::{HardwareBallotOp, HardwareReduceOp, HardwareScanOp, HardwareShuffleOp};
use crate::ir::{Op, OpKind, Value};
use crate::shader::Builtin;
use crate::support::headroom::ensure_available;

const MAX_SUBGROUP_SIZE: usize = 128;

#[derive(Default)]
struct Frame {
    slots: Vec<u64>,
    private_arrays: Vec<Vec<u8>>,
}

#[derive(Default)]
struct Invocation<'a> {
    local_index: u32,
    /// Empty unless the invocation has started and not yet ended.
    frame: Frame,
    resume_address: usize,
    /// The barrier or subgroup op at which it waits; `None` once it has ended.
    trap: Option<&'a TrapOp>,
}

struct Scheduler<'a, 'b> {
    shader: &'a ShaderCode,
    /// The initial slots of every invocation.
    initial_slots: Vec<u64>,
    /// The storage bindings, then the workgroup arrays.
    shared_buffers: Vec<&'b mut [u8]>,
    workgroup_counts: [u32; 3],
    workgroup_id: [u32; 3],
    subgroup_size: u32,
    free_frames: Vec<Frame>,
    /// For each hardware subgroup of the workgroup.
    matrix_registers: Vec<MatrixRegisters>,
}

impl Invocation<'_> {
    /// An invocation that has ended is ahead of all that wait.
    fn compare_progress(&self, other: &Self) -> Ordering {
        match (self.trap, other.trap) {
            (Some(trap), Some(other_trap)) if trap.loops.is_empty() && other_trap.loops.is_empty() => {
                trap.address.cmp(&other_trap.address)
            }
            (Some(trap), Some(other_trap)) => {
                trap.get_progress(&self.frame.slots).cmp(other_trap.get_progress(&other.frame.slots))
            }
            (trap, other_trap) => trap.is_none().cmp(&other_trap.is_none()),
        }
    }
}

fn allocate_arrays(array_bytes: &[usize]) -> Result<Vec<Vec<u8>>> {
    array_bytes.iter().map(|&bytes| ensure_available(bytes).map(|()| vec![0; bytes])).collect()
}

impl ShaderCode {
    pub fn dispatch(&self, dispatch: Dispatch) -> Result<()> {
        let mut initial_slots = self.code.frame.clone();
        for (parameter, &word) in self.code.parameters.iter().zip(dispatch.parameters) {
            initial_slots[parameter.index()] = word.into();
        }
        let mut workgroup_arrays = allocate_arrays(&self.workgroup_array_bytes)?;
        let binding_count = dispatch.bindings.len();
        let mut shared_buffers = dispatch.bindings;
        shared_buffers.extend(workgroup_arrays.iter_mut().map(Vec::as_mut_slice));
        let mut scheduler = Scheduler {
            shader: self,
            initial_slots,
            shared_buffers,
            workgroup_counts: dispatch.workgroup_counts,
            workgroup_id: [0; 3],
            subgroup_size: dispatch.subgroup_size,
            free_frames: Vec::new(),
            matrix_registers: vec![
                MatrixRegisters::default();
                self.invocation_count.div_ceil(dispatch.subgroup_size) as usize
            ],
        };
        let create_invocation = |local_index| Invocation { local_index, ..Invocation::default() };
        let mut invocations: Vec<Invocation> = (0..self.invocation_count).map(create_invocation).collect();
        let [width, height, depth] = dispatch.workgroup_counts;
        for id in (0..depth).flat_map(|z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z]))) {
            scheduler.workgroup_id = id;
            scheduler.shared_buffers[binding_count..].iter_mut().for_each(|array| array.fill(GARBAGE_BYTE));
            scheduler.run_workgroup(&mut invocations)?;
        }
        Ok(())
    }
}

impl<'a> Scheduler<'a, '_> {
    fn run_workgroup(&mut self, invocations: &mut [Invocation<'a>]) -> Result<()> {
        loop {
            for subgroup in invocations.chunks_mut(self.subgroup_size as usize) {
                for invocation in subgroup.iter_mut() {
                    // Either all invocations wait at a barrier, or none has started.
                    if invocation.trap.is_none() {
                        self.start_invocation(invocation)?;
                    }
                    self.resume_invocation(invocation)?;
                }
                while self.run_subgroup_op(subgroup)? {}
            }
            let Some((barrier, first)) = find_earliest(invocations) else { return Ok(()) };
            if let Some(absent) = invocations.iter().find(|other| other.compare_progress(first).is_ne()) {
                let message = format!(
                    "internal error: the shader has a barrier in divergent control flow: \
                     in workgroup {:?}, invocation {} reaches it and invocation {} does not",
                    self.workgroup_id, first.local_index, absent.local_index
                );
                return Err(ErrorKind::Internal.error(message).at(barrier.op.span));
            }
        }
    }

    /// Executes the earliest op at which lanes of `subgroup` wait, and resumes those lanes.
    /// Returns false if that op is a barrier, or all lanes have ended.
    fn run_subgroup_op(&mut self, subgroup: &mut [Invocation<'a>]) -> Result<bool> {
        let Some((trap, first)) = find_earliest(subgroup).filter(|(trap, _)| trap.op.kind != OpKind::Barrier) else {
            return Ok(false);
        };
        let op = &trap.op;
        let active_lanes: SmallVec<[usize; MAX_SUBGROUP_SIZE]> =
            (0..subgroup.len()).filter(|&lane| subgroup[lane].compare_progress(first).is_eq()).collect();
        let read_value = |lane: usize, value: Value| subgroup[lane].frame.slots[value.index()];
        let results: SmallVec<[u64; MAX_SUBGROUP_SIZE]> = match op.kind {
            OpKind::HardwareShuffle => {
                let shuffle = HardwareShuffleOp::new(op);
                let garbage = u32::from_le_bytes([GARBAGE_BYTE; 4]).into();
                let mut values = [garbage; MAX_SUBGROUP_SIZE];
                active_lanes.iter().for_each(|&lane| values[lane] = read_value(lane, shuffle.value()));
                let sources = active_lanes.iter().map(|&lane| read_value(lane, shuffle.lane()) as usize);
                sources.map(|source| values.get(source).copied().unwrap_or(garbage)).collect()
            }
            OpKind::HardwareReduce => {
                let value = HardwareReduceOp::new(op).value();
                let result = reduce_values(trap, active_lanes.iter().map(|&lane| read_value(lane, value)));
                SmallVec::from_elem(result, active_lanes.len())
            }
            OpKind::HardwareScan => {
                let values = active_lanes.iter().map(|&lane| read_value(lane, HardwareScanOp::new(op).value()));
                let add = |sum: &mut u64, value| {
                    let next_sum = reduce_values(trap, [*sum, value].into_iter());
                    Some(std::mem::replace(sum, next_sum))
                };
                values.scan(0, add).collect()
            }
            OpKind::HardwareBallot => {
                let ballot = HardwareBallotOp::new(op);
                let get_bit = |&lane: &usize| u128::from(read_value(lane, ballot.predicate())) << lane;
                let bits: u128 = active_lanes.iter().map(get_bit).sum();
                let get_word = |&lane: &usize| (bits >> (32 * read_value(lane, ballot.word()))) as u32;
                active_lanes.iter().map(get_word).map(u64::from).collect()
            }
            OpKind::HardwareFence => SmallVec::new(),
            OpKind::LoadMatrix | OpKind::StoreMatrix | OpKind::MmaCompute | OpKind::MmaElementwise => {
                let handle = self.run_matrix_op(op, subgroup, &active_lanes).map_err(|error| error.at(op.span))?;
                handle.map_or_else(SmallVec::new, |handle| SmallVec::from_elem(handle, active_lanes.len()))
            }
            kind => {
                let message = format!("internal error: {} is not an op of legal IR", kind.name());
                return Err(ErrorKind::Internal.error(message).at(op.span));
            }
        };
        for (&lane, result) in active_lanes.iter().zip(results) {
            subgroup[lane].frame.slots[op.result().index()] = result;
        }
        active_lanes.into_iter().try_for_each(|lane| self.resume_invocation(&mut subgroup[lane]))?;
        Ok(true)
    }

    fn run_matrix_op(&mut self, op: &Op, subgroup: &[Invocation], active_lanes: &[usize]) -> Result<Option<u64>> {
        let lanes: Vec<&[u64]> = active_lanes.iter().map(|&lane| &subgroup[lane].frame.slots[..]).collect();
        let registers = &mut self.matrix_registers[(subgroup[0].local_index / self.subgroup_size) as usize];
        self.shader.matrix_code.execute(op, &lanes, self.subgroup_size as usize, registers, &mut self.shared_buffers)
    }

    fn allocate_frame(&self) -> Result<Frame> {
        ensure_available(size_of_val(&self.initial_slots[..]))?;
        let private_arrays = allocate_arrays(&self.shader.private_array_bytes)?;
        Ok(Frame { slots: self.initial_slots.clone(), private_arrays })
    }

    /// No instruction overwrites a constant or a parameter, so frames are reused without a reset.
    fn start_invocation(&mut self, invocation: &mut Invocation) -> Result<()> {
        let mut frame = self.free_frames.pop().map_or_else(|| self.allocate_frame(), Ok)?;
        frame.private_arrays.iter_mut().for_each(|array| array.fill(0));
        for &(builtin, slot) in &self.shader.builtins {
            frame.slots[slot as usize] = u64::from(match builtin {
                Builtin::LocalIndex => invocation.local_index,
                Builtin::HardwareLane => invocation.local_index % self.subgroup_size,
                Builtin::HardwareSubgroup => invocation.local_index / self.subgroup_size,
                Builtin::HardwareSubgroupSize => self.subgroup_size,
                Builtin::Workgroup(dim) => self.workgroup_id[dim as usize],
                Builtin::Workgroups(dim) => self.workgroup_counts[dim as usize],
            });
        }
        invocation.frame = frame;
        invocation.resume_address = 0;
        Ok(())
    }

    /// Runs an invocation until it ends or must wait.
    fn resume_invocation(&mut self, invocation: &mut Invocation<'a>) -> Result<()> {
        let Frame { slots, private_arrays } = &mut invocation.frame;
        let mut memory = InvocationMemory { shared: &mut self.shared_buffers, private: private_arrays };
        let stop = self.shader.code.run_observed(slots, &mut invocation.resume_address, &mut memory, &mut ());
        let Stop::Trap(trap) = stop.map_err(|error| self.add_invocation_id(error, invocation))? else {
            unreachable!("a shader's buffers are never stale")
        };
        invocation.trap = (trap.op.kind != OpKind::Yield).then_some(trap);
        if invocation.trap.is_none() {
            self.free_frames.push(std::mem::take(&mut invocation.frame));
        }
        Ok(())
    }

    #[cold]
    fn add_invocation_id(&self, error: Error, invocation: &Invocation) -> Error {
        error.followed_by(format_args!("(workgroup {:?}, invocation {})", self.workgroup_id, invocation.local_index))
    }
}

/// The first of the waiting invocations that have the least progress, with its trap.
fn find_earliest<'i, 'a>(invocations: &'i [Invocation<'a>]) -> Option<(&'a TrapOp, &'i Invocation<'a>)> {
    let earliest = invocations.iter().min_by(|a, b| a.compare_progress(b))?;
    Some((earliest.trap?, earliest))
}
