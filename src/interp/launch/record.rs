//! Passes the buffers and steps of a traced launch to the recorder.

use super::{Launch, Thread};
use crate::abi::BufferId;
use crate::diagnostic::Result;
use crate::interp::trace::{AddressSpace, Recorder};
use crate::interp::{Checker, TrapOp};
use crate::passes::{Field, Input};

fn get_recorder<'c>(checker: &'c mut Option<&mut Checker>) -> Option<&'c mut Recorder> {
    checker.as_mut()?.recorder.as_mut()
}

impl Launch<'_> {
    /// Declares the buffers in global and workgroup memory.
    pub(super) fn declare_shared_buffers(&mut self, words: &[u64]) -> Result<()> {
        let Some(recorder) = get_recorder(&mut self.checker) else { return Ok(()) };
        let inputs = &self.kernel.inputs;
        for index in self.kernel.list_buffer_inputs() {
            let argument = inputs[index].argument();
            let is_size = |input: &Input| {
                matches!(input, Input::Field { field: Field::Size(_), .. }) && input.argument() == argument
            };
            let sizes = inputs.iter().zip(words).filter(|(input, _)| is_size(input)).map(|(_, &size)| size).collect();
            let buffer = BufferId::from_word(words[index]);
            recorder.declare_buffer(&[buffer], AddressSpace::Global, &self.memory.get(buffer)?.bytes, sizes);
        }
        for (_, buffers) in &self.workgroup_buffers {
            recorder.declare_buffer(buffers, AddressSpace::Workgroup, &self.memory.get(buffers[0])?.bytes, Vec::new());
        }
        Ok(())
    }

    pub(super) fn declare_private_buffers(&mut self, threads: &[Thread]) -> Result<()> {
        let Some(recorder) = get_recorder(&mut self.checker) else { return Ok(()) };
        for (index, &first) in threads[0].frame.private_buffers.iter().enumerate() {
            let buffers: Vec<_> =
                threads.iter().filter_map(|thread| thread.frame.private_buffers.get(index).copied()).collect();
            recorder.declare_buffer(&buffers, AddressSpace::Private, &self.memory.get(first)?.bytes, Vec::new());
        }
        Ok(())
    }

    /// Ends the step in which the `released` threads resumed from `trap`. After a fault, some have no result.
    pub(super) fn record_step<'t>(
        &mut self,
        trap: &TrapOp,
        progress: &[u64],
        released: impl Iterator<Item = &'t Thread>,
        is_complete: bool,
    ) -> Result<()> {
        let Some(recorder) = get_recorder(&mut self.checker) else { return Ok(()) };
        let threads: Vec<&Thread> = released.filter(|thread| thread.block_id == recorder.block).collect();
        let results = trap.op.results.first().zip(trap.result_type.as_ref()).map(|(result, ty)| {
            let read_result =
                |thread: &&Thread| thread.frame.slots.get(result.index()).copied().filter(|_| is_complete);
            (ty, threads.iter().map(read_result).collect::<Option<_>>().unwrap_or_default())
        });
        recorder.end_step(trap, progress, threads.iter().map(|thread| thread.linear_id).collect(), results)
    }
}
