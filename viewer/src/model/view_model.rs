//! The displayed part of an analysis.

use std::ops::Range;
use std::sync::Arc;

use lanemap::check::{Footprint, Sighting, Step, Trace};
use lanemap::mapping::{Topology, Unit};

use super::analysis::{Analysis, HARDWARE, Loop};
use super::cursor::{Cursor, Mode, SelectedFinding, Stride};

/// It is cheap to clone.
#[derive(Clone)]
pub struct ViewModel {
    pub analysis: Arc<Analysis>,
    pub cursor: Cursor,
    pub topology: Topology,
    pub block: [u32; 3],
    /// The footprint of the displayed steps.
    pub footprint: Arc<Footprint>,
    pub followed: Option<SelectedFinding>,
}

impl ViewModel {
    /// `None` if the analysis has no launch. Returns `last` if it is unchanged.
    pub(super) fn new(analysis: Arc<Analysis>, cursor: Cursor, last: Option<Self>) -> Option<Self> {
        if let Some(last) = last.filter(|last| Arc::ptr_eq(&last.analysis, &analysis) && last.cursor == cursor) {
            return Some(last);
        }
        let declared = analysis.loops.get(cursor.chosen_loop).map(|chosen| chosen.assignment.topology);
        let topology = analysis.trace.as_ref().map(|trace| trace.topology).or(declared)?;
        let block = topology.nearest_block(analysis.focus.block);
        let view_model = Self { analysis, cursor, topology, block, footprint: Arc::default(), followed: None };
        let footprint = match (view_model.chosen_loop(), view_model.trace()) {
            (Some(chosen), _) => chosen.footprint.clone(),
            (_, Some(trace)) if view_model.step_range().len() < trace.steps.len() => {
                trace.footprint(view_model.steps(), &HARDWARE).into()
            }
            _ => view_model.analysis.footprint.clone(),
        };
        Some(Self { footprint, ..view_model })
    }

    pub fn trace(&self) -> Option<&Trace> {
        self.analysis.trace.as_ref()
    }

    /// The loop whose layout is displayed.
    pub fn chosen_loop(&self) -> Option<&Loop> {
        self.analysis.loops.get(self.cursor.chosen_loop).filter(|_| self.cursor.mode == Mode::Layout)
    }

    /// The loop that shares work among blocks: the chosen one, or else the first of its kernel.
    pub fn block_loop(&self) -> Option<&Loop> {
        let chosen = self.chosen_loop()?;
        let same_launch = self.analysis.loops.iter().filter(|other| {
            other.map.kernel_line == chosen.map.kernel_line && other.assignment.topology == self.topology
        });
        [chosen].into_iter().chain(same_launch).find(|found| found.map.unit == Unit::Block)
    }

    /// A layout shows the whole run.
    pub fn step_range(&self) -> Range<usize> {
        self.trace().map_or(0..0, |trace| match self.cursor.mode {
            Mode::Layout => 0..trace.steps.len(),
            Mode::Steps => self.cursor.steps(trace),
        })
    }

    /// The displayed steps. For a loop, those are the ones in its body.
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        let (all, line) =
            (self.trace().map_or(&[][..], |trace| &trace.steps), self.chosen_loop().map(|it| it.map.line));
        all[self.step_range()].iter().filter(move |step| line.is_none_or(|line| step.rounds(line).next().is_some()))
    }

    /// The displayed step, if there is only one.
    pub fn op(&self) -> Option<&Step> {
        self.steps().next().filter(|_| (self.cursor.mode, self.cursor.stride) == (Mode::Steps, Stride::Op))
    }

    /// Where the followed finding is seen in this block.
    pub fn sightings(&self) -> impl Iterator<Item = Sighting> {
        let followed = self.followed.iter().filter(|_| self.cursor.mode == Mode::Steps);
        followed.flat_map(|followed| &followed.sightings).flatten().copied()
    }

    /// Whether that finding is about an element, and so is drawn with arrows.
    pub fn shows_bad_access(&self) -> bool {
        self.sightings().any(|seen| seen.access.is_some())
    }

    pub fn lines(&self) -> Vec<usize> {
        match self.cursor.mode {
            Mode::Layout => self.chosen_loop().map(|chosen| chosen.map.line).into_iter().collect(),
            Mode::Steps => self.steps().map(|step| step.line).collect(),
        }
    }

    /// Every loop of the launch, as `lanemap map --svg` draws it.
    pub fn to_svg(&self) -> String {
        lanemap::mapping::to_svg(&self.analysis.loops.iter().map(|found| found.map.clone()).collect::<Vec<_>>())
    }
}
