//! Moving through a trace, and following a finding into it.

use lanemap::check::Finding;

use super::Model;
use super::cursor::{Cursor, InitialView, Mode, SelectedFinding, Stride};

/// A move through a trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    /// To the op or phase before.
    Back(Stride),
    /// To the op or phase after.
    Forward(Stride),
    /// To this step, or to the last if there are fewer.
    To(usize),
}

impl Model {
    /// Moves, and shows the steps. A change of stride first shows the present step at that stride.
    pub fn step(&mut self, movement: Move) {
        let Some(trace) = self.analysis.as_ref().and_then(|analysis| analysis.trace.as_ref()) else { return };
        let cursor = &mut self.session.cursor;
        let shown = cursor.steps(trace);
        let (step, stride) = match movement {
            Move::To(step) => (step, cursor.stride),
            Move::Back(stride) | Move::Forward(stride) if stride != cursor.stride || cursor.mode != Mode::Steps => {
                (cursor.step, stride)
            }
            Move::Back(stride) => (shown.start.saturating_sub(1), stride),
            Move::Forward(stride) => (shown.end, stride),
        };
        *cursor = Cursor { mode: Mode::Steps, step: step.min(trace.steps.len().saturating_sub(1)), stride, ..*cursor };
        self.followed = None;
    }

    /// Goes to one site of a finding: to its launch, its block and its step.
    pub fn follow(&mut self, finding: &Finding, site: usize) {
        let followed = SelectedFinding { finding: finding.clone(), site, sightings: Vec::new() };
        self.session.focus = followed.focus().unwrap_or(self.session.focus);
        self.followed = Some(followed);
    }

    /// The finding that is being looked at, and which of its sites.
    pub fn followed(&self) -> Option<(&Finding, usize)> {
        self.followed.as_ref().map(|followed| (&followed.finding, followed.site))
    }

    /// Stops looking at it.
    pub fn unfollow(&mut self) {
        self.followed = None;
    }

    /// The source lines that the view refers to, primary first. Empty if the analysis is out of date.
    pub fn list_displayed_lines(&self) -> Vec<usize> {
        match (&self.followed, &self.view_model) {
            (Some(followed), _) => {
                followed.site().into_iter().chain(&followed.finding.sites).map(|site| site.line).collect()
            }
            (_, Some(view_model)) if self.get_current_analysis().is_some() => view_model.lines(),
            _ => Vec::new(),
        }
    }

    /// Applies the cursor changes that were waiting for a task's result.
    pub(super) fn apply_pending_navigation(&mut self) {
        let Some(analysis) = self.get_current_analysis().filter(|_| self.tracing.is_none()).cloned() else { return };
        let steps = analysis.trace.as_ref().map_or(&[][..], |trace| &trace.steps);
        if let Some(opening) = self.opening.take_if(|opening| *opening == InitialView::Usual || self.checking.is_none())
        {
            let first_access = || steps.iter().position(|step| !step.accesses.is_empty());
            self.session.cursor = Cursor {
                mode: if analysis.loops.is_empty() && !steps.is_empty() { Mode::Steps } else { Mode::Layout },
                chosen_loop: analysis.first_loop(),
                step: steps.iter().position(|step| step.offered().is_some()).or_else(first_access).unwrap_or(0),
                stride: Stride::Op,
            };
            self.documents_shown += 1;
            let report = self.report().filter(|_| opening == InitialView::FirstFinding);
            report.iter().flat_map(|report| report.findings.first()).for_each(|finding| self.follow(finding, 0));
        }
        self.followed.take_if(|followed| followed.focus().is_some_and(|focus| focus != self.session.focus));
        let is_due =
            |followed: &&mut SelectedFinding| followed.sightings.is_empty() && followed.focus() == Some(analysis.focus);
        if let Some((followed, trace)) = self.followed.as_mut().filter(is_due).zip(analysis.trace.as_ref()) {
            followed.sightings = followed.finding.sightings(trace);
            let at_line = || steps.iter().position(|step| Some(step.line) == followed.site().map(|site| site.line));
            let step = followed.sightings[followed.site].map(|sighting| sighting.step).or_else(at_line);
            let step = step.unwrap_or(steps.len().saturating_sub(1));
            self.session.cursor = Cursor { mode: Mode::Steps, step, stride: Stride::Op, ..self.session.cursor };
        }
        let cursor = &mut self.session.cursor;
        cursor.step = cursor.step.min(steps.len().saturating_sub(1));
        cursor.chosen_loop = cursor.chosen_loop.min(analysis.loops.len().saturating_sub(1));
        cursor.mode = if steps.is_empty() { Mode::Layout } else { cursor.mode };
    }
}
