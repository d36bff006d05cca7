//! The findings and the trace of a checked run.

use std::fmt;
use std::sync::Arc;

use super::{Checker, PendingFinding, ThreadCoordinates};
use crate::diagnostic::{Error, ErrorKind, Source, Span};
use crate::interp::trace::{Element, Trace};
use crate::ir::Module;
use crate::mapping::Topology;
use crate::passes::Kernel;

/// The outcome of [`Program::check`](crate::Program::check).
#[derive(Debug)]
#[non_exhaustive]
pub struct Report {
    /// One for each site, or pair of sites, in order of first occurrence.
    pub findings: Vec<Finding>,
    /// The kernel's name and the sizes of each launch, for the first 1,024.
    pub launches: Vec<(String, Topology)>,
    /// The trace of the block in focus, if the run reached its launch.
    pub trace: Option<Trace>,
    /// The kernels of which no thread ran, in source order. Empty `findings` say nothing about them.
    pub unlaunched_kernels: Vec<UnlaunchedKernel>,
    /// Set if no entry or kernel was selected, and `@main` is missing or leaves a kernel unlaunched.
    pub coverage_error: Option<Error>,
}

/// A kernel that a check did not run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct UnlaunchedKernel {
    /// The name of the `gpu.func`. A `gpu.launch` or a mapped loop in function `f` is named `f_kernel`.
    pub name: String,
    /// The line of the kernel, or of the `gpu.binary` that contains it, counted from 1.
    pub line: usize,
    /// Counted from 1.
    pub column: usize,
}

/// The kinds of defect that the checker finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FindingKind {
    /// Two threads access one address, one writes, and no barrier orders them.
    Race,
    /// Only part of a barrier's scope reaches it.
    DivergentBarrier,
    /// A shuffle reads a lane that does not execute it.
    InactiveLane,
    /// A read of memory that nothing has written.
    Uninitialized,
    /// An access outside its memref.
    OutOfBounds,
    /// An access to a buffer that has been deallocated.
    UseAfterFree,
    /// An integer division or remainder by zero.
    DivisionByZero,
    /// A shift by at least the width of its type.
    WideShift,
    /// The run exceeded its limit of steps, or of invalid accesses.
    OutOfSteps,
    /// A fault that ended the run, such as a failed assertion.
    Fault,
}

/// A source location, and the thread that executed it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site {
    /// Counted from 1.
    pub line: usize,
    /// Counted from 1.
    pub column: usize,
    /// The ids of the block and of the thread; `None` is the host.
    pub thread: Option<([u32; 3], [u32; 3])>,
}

/// One defect. It displays as an error for each of its sites.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// The kind of defect.
    pub kind: FindingKind,
    /// A description, without the location.
    pub message: String,
    /// Its first occurrence. A race has two: the later access, then the earlier.
    pub sites: Vec<Site>,
    /// The launch in which it first occurred, counted from 0; `None` is the host.
    pub launch: Option<usize>,
    /// The number of occurrences.
    pub count: u64,
    /// The offset of the access in its buffer.
    byte_offset: Option<u64>,
    errors: Vec<Error>,
}

/// A site of a finding, as it appears in a trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sighting {
    /// An index into [`Trace::steps`].
    pub step: usize,
    /// The thread's linear id.
    pub thread: u32,
    /// The element that it accesses, and whether it writes.
    pub access: Option<(Element, bool)>,
}

impl fmt::Display for FindingKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Race => "Race",
            Self::DivergentBarrier => "Divergent barrier",
            Self::InactiveLane => "Inactive lane",
            Self::Uninitialized => "Uninitialized read",
            Self::OutOfBounds => "Out of bounds",
            Self::UseAfterFree => "Use after free",
            Self::DivisionByZero => "Division by zero",
            Self::WideShift => "Wide shift",
            Self::OutOfSteps => "Out of steps",
            Self::Fault => "Fault",
        })
    }
}

impl Finding {
    pub(crate) fn into_error(mut self) -> Error {
        let first = self.errors.remove(0);
        self.errors.iter().fold(first, |error, other| {
            let line = other.location().map_or(0, |(line, _)| line);
            error.followed_by(format_args!("and at line {line}, {}", other.message()))
        })
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let errors: Vec<String> = self.errors.iter().map(Error::to_string).collect();
        f.write_str(&errors.join("\n").replacen("\nerror: ", "\nnote: ", 1))
    }
}

impl Finding {
    /// For each site, its occurrence in a trace of the finding's launch; `None` if it is in another block.
    ///
    /// Where a loop repeats the two accesses of a race, these are the two whose steps are closest.
    pub fn sightings(&self, trace: &Trace) -> Vec<Option<Sighting>> {
        let occurrences: Vec<_> = self.sites.iter().map(|site| self.list_occurrences(site, trace)).collect();
        if let [later, earlier] = &occurrences[..] {
            let pair_with_neighbours = |&sighting: &Sighting| {
                let next_index = earlier.partition_point(|other| other.step < sighting.step);
                earlier[next_index.saturating_sub(1)..].iter().take(2).map(move |&other| [sighting, other])
            };
            let pairs = later.iter().flat_map(pair_with_neighbours);
            if let Some(pair) = pairs.min_by_key(|[a, b]| a.step.abs_diff(b.step)) {
                return pair.map(Some).into();
            }
        }
        occurrences.iter().map(|sightings| sightings.first().copied()).collect()
    }

    fn list_occurrences(&self, site: &Site, trace: &Trace) -> Vec<Sighting> {
        let Some((_, id)) = site.thread.filter(|&(block, _)| block == trace.block) else { return Vec::new() };
        let thread = trace.topology.linear_thread(id);
        let steps_at_site =
            trace.steps.iter().enumerate().filter(|(_, step)| (step.line, step.column) == (site.line, site.column));
        let sightings = steps_at_site.filter_map(|(index, step)| {
            let access = step.accesses_of(thread).iter().rfind(|access| Some(access.byte) == self.byte_offset);
            let is_occurrence = match self.kind {
                FindingKind::Race | FindingKind::Uninitialized => access.is_some(),
                FindingKind::DivergentBarrier => step.position(thread).is_none(),
                FindingKind::OutOfBounds => step.position(thread).is_some() && step.accesses_of(thread).is_empty(),
                _ => step.position(thread).is_some(),
            };
            let access = access.map(|access| (access.element, access.is_write));
            is_occurrence.then_some(Sighting { step: index, thread, access })
        });
        sightings.collect()
    }
}

fn create_site((line, column): (usize, usize), thread: Option<ThreadCoordinates>) -> Site {
    Site { line, column, thread }
}

fn describe_thread(thread: Option<ThreadCoordinates>) -> String {
    thread.map_or("on the host".into(), |(block, thread)| format!("block {block:?}, thread {thread:?}"))
}

impl PendingFinding {
    fn resolve_spans(self, kind: FindingKind, source: &Arc<Source>) -> Finding {
        let Self { message, sites, launch, byte_offset, count } = self;
        let frequency = if count == 1 { "once".into() } else { format!("{count} times in all") };
        let messages = [
            format!("{message} ({}; {frequency})", describe_thread(sites[0].1)),
            format!("this is the other access ({})", describe_thread(sites[sites.len() - 1].1)),
        ];
        let create_error = |(&(span, _), message)| ErrorKind::KernelFault.error(message).at(span).within(source);
        let errors = sites.iter().zip(messages).map(create_error).collect();
        let sites = sites.into_iter().map(|(span, thread)| create_site(source.locate(span), thread)).collect();
        Finding { kind, message, sites, launch, count, byte_offset, errors }
    }
}

impl Checker {
    pub fn record_launch(&mut self, kernel: &Kernel) {
        self.launched_kernels.insert((kernel.name.clone(), kernel.span));
    }

    pub fn has_launched(&self, name: &str, span: Span) -> bool {
        self.launched_kernels.contains(&(name.into(), span))
    }

    /// The report with its trace, if a launch was traced. `fault` is the error that ended the run, if any.
    pub fn report_with_trace(mut self, module: &Module, fault: Option<Error>) -> Report {
        let trace = self.recorder.take().map(|recorder| recorder.finish(module));
        Report { trace, ..self.report(&module.source, fault) }
    }

    /// The report without a trace.
    pub fn report(self, source: &Arc<Source>, fault: Option<Error>) -> Report {
        let thread = self.current_thread.map(|thread| self.get_coordinates(thread));
        let fault = fault.map(|error| error.within(source)).map(|error| Finding {
            kind: if self.budget.is_exhausted() { FindingKind::OutOfSteps } else { FindingKind::Fault },
            message: error.message().into(),
            sites: error.location().map(|location| create_site(location, thread)).into_iter().collect(),
            launch: self.get_current_launch(),
            count: 1,
            byte_offset: None,
            errors: vec![error],
        });
        let findings = self.findings.into_iter().map(|((kind, _), finding)| finding.resolve_spans(kind, source));
        Report {
            findings: findings.chain(fault).collect(),
            launches: self.launches,
            trace: None,
            unlaunched_kernels: Vec::new(),
            coverage_error: None,
        }
    }
}
