//! The execution trace of one block, op by op, with all its threads in lockstep.

mod buffers;
mod footprint;
mod number;
mod recorder;

use std::ops::Range;

pub use buffers::{AddressSpace, Element, TracedBuffer};
pub use footprint::{Cost, Footprint, Hardware, Traffic, Usage};
pub use number::Number;
pub(super) use recorder::{LaneExchange, Recorder};

use crate::diagnostic::Error;
use crate::mapping::Topology;

/// The block to trace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Focus {
    /// The launch, counted from 0.
    pub launch: usize,
    /// The block's id. An id outside the grid is clamped to it.
    pub block: [u32; 3],
}

/// The trace of one block. Threads are identified by their linear ids.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trace {
    /// The kernel's name.
    pub kernel: String,
    /// The line that the kernel starts on.
    pub line: usize,
    /// The launch's sizes.
    pub topology: Topology,
    /// The block's id.
    pub block: [u32; 3],
    /// An op has a step each time that it runs. A folded or dead op has none.
    pub steps: Vec<Step>,
    /// The buffers that the block accessed.
    pub buffers: Vec<TracedBuffer>,
    /// Why the trace stops before the kernel's end, if it does.
    pub cut_short: Option<Error>,
}

/// One op, run by some threads together.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Step {
    /// The op's line.
    pub line: usize,
    /// The column that it starts in.
    pub column: usize,
    /// Its name.
    pub op: &'static str,
    /// The threads that run it, in order.
    pub threads: Vec<u32>,
    /// For each of those, the scalar that it computes, reads or writes. It is empty if the op has none.
    pub values: Vec<Number>,
    /// In the order of the threads.
    pub accesses: Vec<TracedAccess>,
    /// How the threads communicate.
    pub event: Event,
    /// The line and the iteration of each enclosing loop.
    loops: Vec<(usize, u64)>,
}

/// How the threads of a step communicate. Each list has an entry for each of the step's threads.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Event {
    /// They do not.
    #[default]
    None,
    /// They wait at a barrier.
    Barrier,
    /// Each reads the value of another lane.
    Shuffle {
        /// Each thread's operand.
        offered: Vec<Number>,
        /// Each thread's source lane.
        sources: Vec<Source>,
    },
    /// Clusters of lanes combine their values.
    Reduction {
        /// The operation, such as `add`.
        combiner: &'static str,
        /// Each thread's operand.
        offered: Vec<Number>,
        /// The first thread of each one's cluster.
        leaders: Vec<u32>,
    },
}

/// The source of a lane's result in a shuffle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// This thread.
    Thread(u32),
    /// This thread, which does not execute the shuffle. The checker reports that.
    Inactive(u32),
    /// A lane beyond the shuffle's width, so the result is the lane's own operand.
    Invalid,
}

/// One read or write.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct TracedAccess {
    /// The thread that made it.
    pub thread: u32,
    /// An atomic is a read and then a write.
    pub is_write: bool,
    /// The element that it accessed.
    pub element: Element,
    /// The byte offset of that element in its buffer.
    pub byte: u64,
}

impl Step {
    /// A thread's index in this step's lists, if it runs the step.
    pub fn position(&self, thread: u32) -> Option<usize> {
        self.threads.binary_search(&thread).ok()
    }

    /// Each thread's operand in a shuffle or a reduction.
    pub fn offered(&self) -> Option<&[Number]> {
        match &self.event {
            Event::Shuffle { offered, .. } | Event::Reduction { offered, .. } => Some(offered),
            Event::None | Event::Barrier => None,
        }
    }

    /// A thread's accesses.
    pub fn accesses_of(&self, thread: u32) -> &[TracedAccess] {
        let find_start = |thread| self.accesses.partition_point(|access| access.thread < thread);
        &self.accesses[find_start(thread)..find_start(thread + 1)]
    }

    /// The iteration, from 0, of each enclosing loop that starts on `line`. A mapped loop may be lowered to several.
    pub fn rounds(&self, line: usize) -> impl Iterator<Item = u64> {
        self.loops.iter().filter(move |&&(loop_line, _)| loop_line == line).map(|&(_, iteration)| iteration)
    }
}

impl Trace {
    /// The range of steps between two barriers that contains `step`. A barrier ends its phase.
    pub fn phase(&self, step: usize) -> Range<usize> {
        let is_barrier = |step: &Step| step.event == Event::Barrier;
        let (before, after) = self.steps.split_at(step.min(self.steps.len()));
        let start = before.iter().rposition(is_barrier).map_or(0, |barrier| barrier + 1);
        start..after.iter().position(is_barrier).map_or(self.steps.len(), |barrier| before.len() + barrier + 1)
    }
}
