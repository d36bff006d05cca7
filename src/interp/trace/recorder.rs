//! Records the core IR that a traced block executes, and maps it to the source ops.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::buffers::{Allocation, BufferTable, RawAccess};
use super::{AddressSpace, Event, Number, Source, Step, Trace, TracedAccess};
use crate::abi::BufferId;
use crate::diagnostic::{Error, ErrorKind, Result, Span};
use crate::interp::code::TrapOp;
use crate::interp::machine::Access;
use crate::ir::keywords::{Combiner, Keyword};
use crate::ir::views::ReduceLanesOp;
use crate::ir::{Module, Op, OpKind, Type};
use crate::mapping::Topology;
use crate::passes::Kernel;

/// A trace ends at this many steps, or once its steps contain this many threads and accesses in all.
const MAX_STEPS: usize = 1 << 16;
const MAX_ENTRIES: usize = 1 << 21;
/// The length of the prefix of each buffer that is copied at the launch.
const COPIED_BYTES: usize = 1 << 26;

/// One lane's part in a shuffle or a reduction.
pub struct LaneExchange {
    pub operand: u64,
    pub result: u64,
    /// In a reduction, the first thread of its cluster.
    pub source: Source,
}

/// A step whose source op is not yet resolved.
struct PendingStep {
    step: Step,
    span: Span,
    accesses: Vec<RawAccess>,
    /// The span and the iteration of each enclosing loop.
    loops: Vec<(Span, u64)>,
    /// The address of its first instruction.
    address: u32,
}

impl PendingStep {
    fn is_arithmetic(&self) -> bool {
        self.step.event == Event::None && self.accesses.is_empty()
    }
}

pub struct Recorder {
    kernel_name: String,
    kernel_span: Span,
    topology: Topology,
    pub block: [u32; 3],
    allocations: Vec<Allocation>,
    allocation_indices: FxHashMap<u64, usize>,
    steps: Vec<PendingStep>,
    entry_count: usize,
    /// The events since the end of the last step.
    accesses: Vec<RawAccess>,
    exchanges: Vec<LaneExchange>,
    /// The error that ended the launch.
    pub error: Option<Error>,
}

impl Recorder {
    pub fn new(kernel: &Kernel, topology: Topology, block: [u32; 3]) -> Self {
        Self {
            kernel_name: kernel.name.clone(),
            kernel_span: kernel.span,
            topology,
            block: topology.nearest_block(block),
            allocations: Vec::new(),
            allocation_indices: FxHashMap::default(),
            steps: Vec::new(),
            entry_count: 0,
            accesses: Vec::new(),
            exchanges: Vec::new(),
            error: None,
        }
    }

    /// Declares a buffer, or for private memory that of each thread. `sizes` are those of an argument.
    pub fn declare_buffer(&mut self, buffers: &[BufferId], space: AddressSpace, contents: &[u8], sizes: Vec<u64>) {
        let prefix = if space == AddressSpace::Global { &contents[..contents.len().min(COPIED_BYTES)] } else { &[] };
        for buffer in buffers {
            self.allocation_indices.entry(buffer.to_word()).or_insert(self.allocations.len());
        }
        let (bytes, thread_count) = (contents.len() as u64, self.topology.threads().into());
        self.allocations.push(Allocation { space, bytes, thread_count, sizes, initial_bytes: Arc::from(prefix) });
    }

    /// `block` is a linear id.
    pub fn is_traced_block(&self, block: u32) -> bool {
        self.topology.linear_block(self.block) as u32 == block
    }

    pub fn record_access(&mut self, thread: u32, access: &Access) {
        let Access { buffer, byte_offset, byte_count, bits, is_write, .. } = *access;
        let allocation = self.allocation_indices.get(&buffer).copied().filter(|_| self.accesses.len() <= MAX_ENTRIES);
        self.accesses.extend(allocation.map(|allocation| RawAccess {
            thread,
            allocation,
            byte_offset,
            byte_count,
            bits,
            is_write,
        }));
    }

    pub fn record_exchange(&mut self, lane: LaneExchange) {
        self.exchanges.push(lane);
    }

    /// The `threads` have resumed from `trap`, which they reached with this `progress`.
    /// `results` is the type of their result, and its bits for each thread.
    pub fn end_step(
        &mut self,
        trap: &TrapOp,
        progress: &[u64],
        threads: Vec<u32>,
        results: Option<(&Type, Vec<u64>)>,
    ) -> Result<()> {
        let op = &trap.op;
        let lanes = std::mem::take(&mut self.exchanges);
        let (ty, results) = results.unwrap_or((const { &Type::I64 }, Vec::new()));
        let decode_lanes =
            |bits: fn(&LaneExchange) -> u64| lanes.iter().map(|lane| Number::new(bits(lane), ty)).collect();
        let offered = decode_lanes(|lane| lane.operand);
        let sources = lanes.iter().map(|lane| lane.source);
        let event = match (op.kind, ReduceLanesOp::try_new(op).map(ReduceLanesOp::combiner)) {
            (OpKind::Barrier, _) => Event::Barrier,
            (OpKind::ReadLane, _) => Event::Shuffle { offered, sources: sources.collect() },
            (_, Some(combiner)) => {
                let get_leader = |source| if let Source::Thread(thread) = source { Some(thread) } else { None };
                Event::Reduction {
                    combiner: Combiner::KEYWORDS.cases[combiner.number() as usize],
                    offered,
                    leaders: sources.filter_map(get_leader).collect(),
                }
            }
            _ => Event::None,
        };
        let values = match lanes.is_empty() {
            true => results.into_iter().map(|bits| Number::new(bits, ty)).collect(),
            false => decode_lanes(|lane| lane.result),
        };
        let accesses = std::mem::take(&mut self.accesses);
        self.entry_count += threads.len() + accesses.len();
        let iterations = progress.chunks(2).map(|start_and_count| start_and_count[1] - 1);
        self.push_step(PendingStep {
            step: Step { threads, values, event, ..Step::default() },
            span: op.span,
            accesses,
            loops: trap.loops.iter().map(|counted| counted.span).zip(iterations).collect(),
            address: trap.address,
        });
        if self.steps.len() < MAX_STEPS && self.entry_count < MAX_ENTRIES {
            return Ok(());
        }
        Err(ErrorKind::Limit.error(format!("the trace is full after {} steps", self.steps.len())).at(op.span))
    }

    /// A source op may have several trace points. Those with only arithmetic are merged into its other steps.
    fn push_step(&mut self, pending: PendingStep) {
        let is_preamble = pending.span == self.kernel_span && pending.is_arithmetic();
        match self.steps.last_mut().filter(|last| last.span == pending.span && last.address < pending.address) {
            _ if is_preamble || pending.step.threads.is_empty() => {}
            Some(last) if last.is_arithmetic() => *last = pending,
            Some(_) if pending.is_arithmetic() => {}
            _ => self.steps.push(pending),
        }
    }

    pub fn finish(self, module: &Module) -> Trace {
        let source = &module.source;
        let mut ops = FxHashMap::<Span, &Op>::default();
        module.root.walk(&mut |op| _ = ops.insert(op.span, op));
        let mut buffer_table = BufferTable::new(module, &self.allocations);
        let mut steps = Vec::new();
        for PendingStep { mut step, span, accesses, loops, .. } in self.steps {
            let op = ops.get(&span).copied().unwrap_or(&module.root);
            (step.line, step.column) = source.locate(span);
            step.op = op.kind.name();
            step.loops = loops.into_iter().map(|(span, iteration)| (source.locate(span).0, iteration)).collect();
            let mut accessed_values = Vec::new();
            for access in &accesses {
                let (element, value) = buffer_table.add_access(op, steps.len(), access);
                let RawAccess { thread, is_write, byte_offset, .. } = *access;
                step.accesses.push(TracedAccess { thread, is_write, element, byte: byte_offset });
                accessed_values.push(value);
            }
            if step.event == Event::None && !accessed_values.is_empty() {
                step.values = get_thread_values(&step, &accessed_values).unwrap_or_default();
            } else if step.event == Event::None && !has_scalar_result(module, op) {
                step.values.clear();
            }
            steps.push(step);
        }
        Trace {
            kernel: self.kernel_name,
            line: source.locate(self.kernel_span).0,
            topology: self.topology,
            block: self.block,
            steps,
            buffers: buffer_table.buffers,
            cut_short: self.error.map(|error| error.within(&module.source)),
        }
    }
}

/// Whether the last value that an op's code computes is the op's result.
fn has_scalar_result(module: &Module, op: &Op) -> bool {
    let is_scalar = |ty: &Type| *ty == Type::Index || ty.bits().is_some();
    op.regions.is_empty() && matches!(op.results[..], [result] if is_scalar(&module.values[result]))
}

/// The value that each thread last read or wrote, if each accessed only one element.
fn get_thread_values(step: &Step, accessed_values: &[Number]) -> Option<Vec<Number>> {
    let mut end = 0;
    let get_last_value = |&thread: &u32| {
        let accesses = step.accesses_of(thread);
        let first = accesses.first()?;
        end += accesses.len();
        accesses.iter().all(|access| access.element == first.element).then(|| accessed_values[end - 1])
    };
    step.threads.iter().map(get_last_value).collect()
}
