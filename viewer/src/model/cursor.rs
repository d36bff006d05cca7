//! What is being looked at in the chosen block.

use std::ops::Range;

use lanemap::check::{Finding, Focus, Sighting, Site, Trace};
use serde::{Deserialize, Serialize};

/// Which picture is shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    /// Blocks, threads and iterations.
    #[default]
    Layout,
    /// The lanes at one point of the run.
    Steps,
}

/// How much of a trace is taken at a time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stride {
    /// One op.
    #[default]
    Op,
    /// All from one barrier to the next.
    Phase,
}

/// What is shown of the chosen block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    /// Which picture.
    pub mode: Mode,
    /// An index into the kernel's mapped loops.
    pub chosen_loop: usize,
    /// An index into the trace.
    pub step: usize,
    /// Whether that step is shown alone, or with its phase.
    pub stride: Stride,
}

impl Cursor {
    /// The displayed steps.
    pub(crate) fn steps(&self, trace: &Trace) -> Range<usize> {
        match self.stride {
            Stride::Op => self.step.min(trace.steps.len())..(self.step + 1).min(trace.steps.len()),
            Stride::Phase => trace.phase(self.step),
        }
    }
}

/// What a new document shows first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InitialView {
    /// Its mapping, or else its first exchange or access.
    Usual,
    /// What the checker finds.
    FirstFinding,
}

/// A finding that is being looked at.
#[derive(Clone)]
pub struct SelectedFinding {
    pub finding: Finding,
    pub site: usize,
    /// One for each site. It is empty until the site's block has been traced.
    pub sightings: Vec<Option<Sighting>>,
}

impl SelectedFinding {
    pub fn site(&self) -> Option<&Site> {
        self.finding.sites.get(self.site)
    }

    pub fn focus(&self) -> Option<Focus> {
        Some(Focus { launch: self.finding.launch?, block: self.site()?.thread?.0 })
    }
}
