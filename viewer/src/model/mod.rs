//! The viewer's state: the document, the selection, and the results of analysing them.

pub(crate) mod analysis;
mod comparison;
mod cursor;
mod document;
mod files;
mod gallery;
pub(crate) mod highlight;
mod mapping_attribute;
mod navigation;
mod notice;
mod playground;
mod session;
mod task;
pub(crate) mod tokens;
pub(crate) mod view_model;
pub(crate) mod words;

use std::sync::Arc;

use analysis::{Analysis, Input};
pub use cursor::{Cursor, Mode, Stride};
use cursor::{InitialView, SelectedFinding};
pub use document::Document;
pub use files::{Answer, Intent};
pub use gallery::{Example, GALLERY};
use lanemap::check::{FindingKind, Focus, Report};
use lanemap::{Error, SubgroupSize};
pub use mapping_attribute::MappingAttribute;
pub use navigation::Move;
pub use notice::Notice;
pub use playground::Playground;
pub use session::Session;
use task::{Task, TaskLost};
use view_model::ViewModel;

use crate::Platform;

/// A session and its analysis. The analysis follows any change at the next [`update`](Self::update).
pub struct Model {
    /// What the user has chosen.
    pub session: Session,
    /// The status message, which lasts until the text changes.
    pub notice: Option<Notice>,
    platform: Box<dyn Platform>,
    steps: u64,
    /// The input of the most recently spawned tasks.
    requested: Option<(Input, Focus)>,
    tracing: Option<Task<lanemap::Result<Analysis>>>,
    checking: Option<Task<lanemap::Result<Report>>>,
    comparing: Option<Task<Notice>>,
    was_cancelled: bool,
    /// The last successful analysis.
    analysis: Option<Arc<Analysis>>,
    view_model: Option<ViewModel>,
    error: Option<Error>,
    report: Option<Arc<Report>>,
    followed: Option<SelectedFinding>,
    /// How to show a new document, once it has been analysed.
    opening: Option<InitialView>,
    /// How many documents have been opened, and how many of them have been analysed.
    documents_opened: u64,
    documents_shown: u64,
    question: Option<Intent>,
    has_quit: bool,
}

impl Model {
    /// Opens the first example. Each run in the interpreter gets this many steps.
    pub fn new(platform: Box<dyn Platform>, steps: u64) -> Self {
        let mut model = Self::resume(platform, steps, Session::default());
        model.execute_intent(Intent::Example(0));
        model
    }

    /// Restores a saved session.
    pub fn resume(platform: Box<dyn Platform>, steps: u64, session: Session) -> Self {
        Self {
            session,
            notice: None,
            platform,
            steps,
            requested: None,
            tracing: None,
            checking: None,
            comparing: None,
            was_cancelled: false,
            analysis: None,
            view_model: None,
            error: None,
            report: None,
            followed: None,
            opening: None,
            documents_opened: 0,
            documents_shown: 0,
            question: None,
            has_quit: false,
        }
    }

    /// The previous view model stays until the new document has been analysed.
    fn start(&mut self, session: Session, opening: InitialView) {
        self.session = Session { cursor: self.session.cursor, ..session };
        (self.opening, self.requested) = (Some(opening), None);
        self.documents_opened += 1;
    }

    /// Spawns the tasks that the session requires, and collects the results of finished ones.
    pub fn update(&mut self) {
        self.spawn_tasks();
        if self.poll_tasks().is_err() {
            self.notice = Some(Notice::Error("A job ended with no result, which is a bug in lanemap".into()));
        }
        self.apply_pending_navigation();
        self.spawn_tasks();
        let analysis = self.analysis.clone();
        self.view_model =
            analysis.and_then(|analysis| ViewModel::new(analysis, self.session.cursor, self.view_model.take()));
    }

    fn spawn_tasks(&mut self) {
        let (Session { document, focus, .. }, platform) = (&self.session, &*self.platform);
        let (subgroup_size, focus) = (self.session.subgroup_size.map(SubgroupSize::Lanes).unwrap_or_default(), *focus);
        let same =
            self.requested.clone().filter(|(old, _)| *old.text == document.text && old.subgroup_size == subgroup_size);
        let input = match same {
            Some((_, requested)) if requested == focus => return,
            Some((input, _)) => input,
            None => {
                let (name, text) = (document.name().into(), document.text.as_str().into());
                let input = Input { name, text, subgroup_size, steps: self.steps };
                let checked = input.clone();
                self.checking = Some(Task::start(platform, async move |cancel| checked.check(cancel)));
                (self.report, self.followed, self.comparing, self.notice) = (None, None, None, None);
                self.was_cancelled = false;
                input
            }
        };
        self.requested = Some((input.clone(), focus));
        self.tracing = Some(Task::start(platform, async move |cancel| Analysis::new(input, focus, cancel)));
    }

    fn poll_tasks(&mut self) -> Result<(), TaskLost> {
        match Task::finish(&mut self.tracing)? {
            Some(Ok(analysis)) => {
                self.session.focus = analysis.focus;
                self.requested = Some((analysis.input.clone(), analysis.focus));
                (self.analysis, self.error) = (Some(analysis.into()), None);
            }
            Some(Err(error)) => self.error = Some(error),
            None => {}
        }
        // An error that stops the checker also fails the analysis, which reports it.
        if let Some(report) = Task::finish(&mut self.checking)? {
            self.report = report.ok().map(Arc::new);
        }
        self.notice = Task::finish(&mut self.comparing)?.or(self.notice.take());
        Ok(())
    }

    /// A description of the running task.
    pub fn activity(&self) -> Option<&'static str> {
        let tasks = [
            (self.tracing.is_some(), "Tracing"),
            (self.checking.is_some(), "Checking every block"),
            (self.comparing.is_some(), "Running on the GPU"),
        ];
        tasks.into_iter().find_map(|(is_running, activity)| is_running.then_some(activity))
    }

    /// Stops all work. A kernel that is on the GPU runs to its end, but nobody waits for it.
    pub fn cancel(&mut self) {
        self.was_cancelled |= self.tracing.is_some() || self.checking.is_some();
        (self.tracing, self.checking, self.comparing) = (None, None, None);
    }

    /// Whether results are missing because their tasks were cancelled.
    pub fn was_cancelled(&self) -> bool {
        self.was_cancelled
    }

    /// Restarts the cancelled tasks.
    pub fn restart(&mut self) {
        self.requested = None;
    }

    /// The error that prevents the analysis of the current text.
    pub fn error(&self) -> Option<&Error> {
        self.error.as_ref()
    }

    /// The notice, or else that error in one line.
    pub fn status(&self) -> Option<Notice> {
        self.notice.clone().or_else(|| {
            let error = self.error.as_ref()?;
            let location = error.location().map_or(String::new(), |(line, column)| format!(":{line}:{column}"));
            Some(Notice::Error(format!("{}{location}: {}", self.session.document.name(), error.message())))
        })
    }

    /// What the checker found, once it has run.
    pub fn report(&self) -> Option<Arc<Report>> {
        self.report.clone()
    }

    /// The WGSL of the last good text.
    pub fn wgsl(&self) -> &str {
        self.analysis.as_ref().map_or("", |analysis| &analysis.wgsl)
    }

    pub(crate) fn view_model(&self) -> Option<ViewModel> {
        let followed = self.followed.clone().filter(|followed| !followed.sightings.is_empty());
        self.view_model.clone().map(|view_model| ViewModel { followed, ..view_model })
    }

    pub(crate) fn documents_opened(&self) -> u64 {
        self.documents_opened
    }

    pub(crate) fn documents_shown(&self) -> u64 {
        self.documents_shown
    }

    /// The analysis, if it matches the current text.
    fn get_current_analysis(&self) -> Option<&Arc<Analysis>> {
        self.analysis.as_ref().filter(|analysis| *analysis.input.text == self.session.document.text)
    }

    /// Why the program should not go to the GPU now, where nothing could stop an endless loop.
    pub fn get_gpu_blocker(&self) -> Option<&'static str> {
        match &self.report {
            None => Some("The checker has to finish first."),
            Some(report) if report.findings.iter().any(|finding| finding.kind == FindingKind::OutOfSteps) => {
                Some("The program did not end in the interpreter, and might hang the GPU.")
            }
            Some(report) if report.launches.is_empty() => Some("The program launches no kernel."),
            Some(_) => None,
        }
    }

    /// Runs the program on the GPU. Whether it agrees with the interpreter comes as a notice.
    pub fn run_on_gpu(&mut self) {
        if let Some((input, _)) = self.requested.clone().filter(|_| self.get_gpu_blocker().is_none()) {
            self.notice = None;
            self.comparing =
                Some(Task::start(&*self.platform, async move |_| comparison::compare_backends(&input).await));
        }
    }

    /// The playground's settings, unless its text has been edited by hand.
    pub fn playground(&self) -> Option<Playground> {
        self.session.playground.clone().filter(|playground| playground.to_mlir() == self.session.document.text)
    }

    /// Regenerates the text from these settings.
    pub fn set_playground(&mut self, playground: Playground) {
        self.session.document.text = playground.to_mlir();
        self.session.playground = Some(playground);
    }

    /// The mapping of the displayed loop, and whether the text still has it where it was.
    pub fn mapping(&self) -> Option<(MappingAttribute, bool)> {
        if let Some(playground) = self.playground() {
            return MappingAttribute::parse(&playground.mapping).map(|attribute| (attribute, true));
        }
        let (old, offset) = self.shown_loop()?;
        let text = &*self.session.document.text;
        let read = |text: &str| MappingAttribute::parse(&text[MappingAttribute::locate(text, offset)?]);
        let current = text.starts_with(old.get(..offset)?).then(|| read(text)).flatten();
        current.map(|attribute| (attribute, true)).or_else(|| Some((read(old)?, false)))
    }

    /// Replaces the mapping of the displayed loop.
    pub fn set_mapping(&mut self, mapping: &MappingAttribute) {
        if let Some(playground) = self.playground() {
            return self.set_playground(Playground { mapping: mapping.to_string(), ..playground });
        }
        let found = self.shown_loop().filter(|_| self.mapping().is_some_and(|(_, is_in_place)| is_in_place));
        if let Some(list) = found.and_then(|(_, offset)| MappingAttribute::locate(&self.session.document.text, offset))
        {
            self.session.document.text.replace_range(list, &mapping.to_string());
        }
    }

    /// The analysed text, and the byte offset of the displayed loop in it.
    fn shown_loop(&self) -> Option<(&str, usize)> {
        let view_model = self.view_model.as_ref()?;
        Some((&view_model.analysis.input.text, view_model.chosen_loop()?.map.offset()))
    }
}
