//! Observes a run in the interpreter for undefined behaviour and for results that depend on scheduling.

mod budget;
mod defined;
mod races;
mod report;
mod shadow;

use std::ops::ControlFlow;

use budget::Budget;
pub use budget::Cancel;
use indexmap::IndexMap;
pub(super) use races::ThreadId;
use races::{AccessRecord, BarrierClock};
pub use report::{Finding, FindingKind, Report, Sighting, Site, UnlaunchedKernel};
use rustc_hash::FxHashSet;
use shadow::ShadowMemory;

use super::machine::{Access, AccessFault, Observer};
use super::trace::{Focus, Recorder};
use crate::abi::LaunchConfig;
use crate::diagnostic::{Error, Result, Span};
use crate::ir::keywords::BarrierScope;
use crate::ir::{Op, Space, attr, coordinates};
use crate::mapping::Topology;
use crate::passes::Kernel;

const MAX_LISTED_LAUNCHES: usize = 1024;

/// The three-dimensional ids of a block, and of a thread in it.
type ThreadCoordinates = ([u32; 3], [u32; 3]);

/// A finding whose spans are not yet resolved to lines.
struct PendingFinding {
    message: String,
    sites: Vec<(Span, Option<ThreadCoordinates>)>,
    launch: Option<usize>,
    byte_offset: Option<u64>,
    count: u64,
}

#[derive(Default)]
pub struct Checker {
    shadow_memory: ShadowMemory,
    clock: BarrierClock,
    findings: IndexMap<(FindingKind, [Span; 2]), PendingFinding>,
    /// `None` is the host.
    current_thread: Option<ThreadId>,
    /// While library kernels run: the op that they implement, at which their findings are reported.
    pub library_op: Option<Span>,
    budget: Budget,
    /// Whether the output of `gpu.printf` is discarded. An infinite loop would fill memory with it.
    pub(super) discards_output: bool,
    launch_count: usize,
    launches: Vec<(String, Topology)>,
    /// The name and span of each kernel that has run.
    launched_kernels: FxHashSet<(String, Span)>,
    focus: Option<Focus>,
    /// Exists from the start of the launch in `focus`.
    pub(super) recorder: Option<Recorder>,
}

impl Checker {
    /// A checker for a whole run, whose output is discarded. The default checker has no step limit.
    pub fn new(step_limit: u64, cancel: Cancel, focus: Option<Focus>) -> Self {
        Self { budget: Budget::new(step_limit, cancel), discards_output: true, focus, ..Self::default() }
    }

    /// A checker for a launch whose spans belong to another source. It shares this checker's budget.
    pub fn for_other_source(&self) -> Self {
        Self { budget: self.budget.clone(), discards_output: self.discards_output, ..Self::default() }
    }

    /// Starts to track a buffer whose contents are undefined.
    pub fn on_allocate(&mut self, buffer: u64, is_workgroup: bool) -> Result<()> {
        self.shadow_memory.add_undefined(buffer, is_workgroup)
    }

    /// The host has written `byte_count` bytes at `target`, or copied them from `source`.
    /// Each of these is a buffer and a byte offset.
    pub fn on_host_write(&mut self, target: (u64, u64), source: Option<(u64, u64)>, byte_count: u64) -> Result<()> {
        self.shadow_memory.overwrite_range(target, source, byte_count)
    }

    /// Returns the block to trace, if this launch is in focus.
    pub(super) fn start_launch(&mut self, kernel: &Kernel, config: &LaunchConfig) -> Option<[u32; 3]> {
        self.clock
            .start_launch(config, (kernel.count_workgroup_blocks(config) * config.count_block_threads()) as usize);
        if self.library_op.is_some() {
            return None;
        }
        self.record_launch(kernel);
        let topology = Topology { grid: config.grid, block: config.block, subgroup_size: config.subgroup_size };
        if self.launch_count < MAX_LISTED_LAUNCHES {
            self.launches.push((kernel.name.clone(), topology));
        }
        let focus = self.focus.filter(|focus| focus.launch == self.launch_count);
        self.launch_count += 1;
        Some(self.recorder.insert(Recorder::new(kernel, topology, focus?.block)).block)
    }

    pub(super) fn start_workgroup(&mut self) {
        self.clock.start_workgroup();
    }

    /// If the launch was traced, its error belongs to the trace and is not returned.
    pub(super) fn end_launch(&mut self, result: Result<()>) -> Result<()> {
        if let Some(recorder) = &mut self.recorder {
            recorder.error = result.err();
            return Ok(());
        }
        result.inspect(|()| self.current_thread = None)
    }

    /// Returns `Break` after a traced launch. Only one of its blocks has run, so the program must not continue.
    pub fn get_control_flow(&self) -> ControlFlow<()> {
        if self.recorder.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    /// Sets the thread that runs next. `thread_index` is its index in the workgroup.
    pub(super) fn switch_thread(&mut self, thread: ThreadId, thread_index: usize) {
        self.current_thread = Some(thread);
        self.clock.thread_index = thread_index;
    }

    /// The recorder, if `thread` is in the traced block.
    pub(super) fn get_recorder(&mut self, thread: ThreadId) -> Option<&mut Recorder> {
        self.recorder.as_mut().filter(|recorder| recorder.is_traced_block(thread.block))
    }

    fn get_current_launch(&self) -> Option<usize> {
        self.current_thread.filter(|_| self.library_op.is_none()).map(|_| self.launch_count - 1)
    }

    fn get_coordinates(&self, thread: ThreadId) -> ThreadCoordinates {
        let config = &self.clock.config;
        (coordinates(thread.block.into(), config.grid), coordinates(thread.thread.into(), config.block))
    }

    /// Counts an occurrence of a finding. Occurrences with the same `kind` and spans are merged.
    fn add_finding(
        &mut self,
        kind: FindingKind,
        sites: &[(Span, Option<ThreadId>)],
        format_message: impl FnOnce() -> String,
    ) -> &mut PendingFinding {
        let library_site = self.library_op.map(|span| [(span, None)]);
        let sites = library_site.as_ref().map_or(sites, |site| site);
        let mut spans = [sites[0].0, sites[sites.len() - 1].0];
        spans.sort_by_key(|span| span.start);
        if !self.findings.contains_key(&(kind, spans)) {
            let finding = PendingFinding {
                message: format_message(),
                sites: sites.iter().map(|&(span, thread)| (span, thread.map(|id| self.get_coordinates(id)))).collect(),
                launch: self.get_current_launch(),
                byte_offset: None,
                count: 0,
            };
            self.findings.insert((kind, spans), finding);
        }
        let finding = &mut self.findings[&(kind, spans)];
        finding.count += 1;
        finding
    }

    /// The threads with the sorted `thread_indices` in the workgroup pass the barrier `op`.
    pub(super) fn on_barrier(&mut self, op: &Op, thread_indices: &[usize], get_thread: impl Fn(usize) -> ThreadId) {
        let scope = op.get(attr::BARRIER_SCOPE).unwrap_or(BarrierScope::Workgroup);
        let mut remaining = if op.has(attr::IMPLIED) { &[] } else { thread_indices };
        while let Some(&first) = remaining.first() {
            let expected = self.clock.get_scope_threads(first, scope);
            let arrived;
            (arrived, remaining) = remaining.split_at(remaining.partition_point(|index| expected.contains(index)));
            let (arrived_count, expected_count) = (arrived.len(), expected.len());
            if arrived_count < expected_count {
                let is_absent = |index: &usize| arrived.binary_search(index).is_err();
                let absent = expected.into_iter().find(is_absent).map(&get_thread);
                self.add_finding(FindingKind::DivergentBarrier, &[(op.span, absent)], || {
                    format!(
                        "only {arrived_count} of {expected_count} threads reach this barrier; the one named does not"
                    )
                });
            }
        }
        let spaces = op.get(attr::ADDRESS_SPACES);
        let is_fenced =
            |space| spaces.is_none_or(|spaces| spaces.iter().any(|listed| Space::of(listed) == Some(space)));
        self.clock.pass_barrier(scope, [Space::Global, Space::Workgroup].map(is_fenced), thread_indices);
    }

    /// A valid shuffle in `thread` reads `lane`, which does not execute it.
    pub(super) fn on_inactive_lane(&mut self, span: Span, thread: ThreadId, lane: u32) {
        self.add_finding(FindingKind::InactiveLane, &[(span, Some(thread))], || {
            format!("this shuffle reads lane {lane}, which is inactive")
        });
    }

    fn add_race(&mut self, access: &Access, is_workgroup: bool, other: AccessRecord, is_other_write: bool) {
        let byte_offset = access.byte_offset;
        let format_message = || {
            let space = if is_workgroup { "workgroup" } else { "global" };
            let [later, earlier] =
                [access.is_write, is_other_write].map(|writes| if writes { "write" } else { "read" });
            format!(
                "a data race at byte {byte_offset} of a buffer in {space} memory: \
                 no barrier orders this {later} and another thread's {earlier}"
            )
        };
        let sites = [(access.span, self.current_thread), (other.span, Some(other.thread))];
        self.add_finding(FindingKind::Race, &sites, format_message).byte_offset.get_or_insert(byte_offset);
    }
}

impl Observer for Checker {
    fn on_access(&mut self, access: Access) -> Result<()> {
        let Access { span, byte_offset, byte_count, is_write, is_atomic, .. } = access;
        let add_context = |error: Error| error.followed_by("to check this access").at(span);
        if let Some(thread) = self.current_thread
            && let Some(recorder) = self.get_recorder(thread)
        {
            recorder.record_access(thread.thread.into(), &access);
        }
        let shadow = self.shadow_memory.get_buffer(access.buffer).map_err(add_context)?;
        let is_workgroup = shadow.is_workgroup;
        let was_defined = shadow.defined.contains_range(byte_offset, byte_count);
        if is_write && !was_defined {
            shadow.defined.set_bits(byte_offset, byte_count.into(), u64::MAX).map_err(add_context)?;
        }
        // The host runs between launches, so its accesses cannot race.
        let mut conflict = None;
        if let Some(thread) = self.current_thread {
            let record = AccessRecord { thread, span, time: self.clock.time, is_atomic, is_outdated: false };
            let is_silent = access.is_silent && was_defined;
            let visited = shadow.visit_cells(byte_offset, byte_count, |history| {
                conflict = conflict.or(self.clock.record_access(history, record, is_workgroup, is_write, is_silent));
            });
            visited.map_err(add_context)?;
        }
        if !was_defined && !is_write {
            let sites = [(span, self.current_thread)];
            let format_message = || "this reads uninitialized memory".into();
            self.add_finding(FindingKind::Uninitialized, &sites, format_message).byte_offset.get_or_insert(byte_offset);
        }
        if let Some((other, is_other_write)) = conflict {
            self.add_race(&access, is_workgroup, other, is_other_write);
        }
        Ok(())
    }

    #[inline]
    fn on_step(&mut self, get_span: impl FnOnce() -> Span) -> Result<()> {
        self.budget.count_step(get_span)
    }

    fn on_access_fault(&mut self, fault: AccessFault, span: Span) -> Result<()> {
        let (kind, error) = match fault {
            AccessFault::OutOfBounds(error) => (FindingKind::OutOfBounds, error),
            AccessFault::UseAfterFree(error) => (FindingKind::UseAfterFree, error),
        };
        self.add_finding(kind, &[(span, self.current_thread)], || error.message().into());
        self.budget.count_skipped_access(span)
    }

    fn on_undefined_result(&mut self, is_shift: bool, span: Span) {
        let (kind, message) = if is_shift {
            (FindingKind::WideShift, "this shift is by at least the width of its type")
        } else {
            (FindingKind::DivisionByZero, "this is a division by zero")
        };
        self.add_finding(kind, &[(span, self.current_thread)], || message.into());
    }
}
