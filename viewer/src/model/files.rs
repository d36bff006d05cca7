//! Opening, saving and reloading, with a confirmation wherever edits would be lost.

use std::path::{Path, PathBuf};

use super::{Document, GALLERY, InitialView, Model, Notice, Playground, Session};
use crate::Dialog;

/// Something that replaces or closes the document.
#[derive(Clone, Debug, PartialEq)]
pub enum Intent {
    /// Open this file.
    Open(PathBuf),
    /// Open the example with this index in the gallery.
    Example(usize),
    /// Open a new playground.
    Playground,
    /// Load the file's new contents.
    Reload(Document),
    /// Close the viewer.
    Quit,
}

/// What to do with edits that an [`Intent`] would lose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// Save them, and continue.
    Save,
    /// Discard them, and continue.
    Discard,
    /// Keep them, and cancel the action.
    Keep,
}

impl Model {
    /// Does this now, or asks first if there are edits.
    pub fn request(&mut self, intent: Intent) {
        if self.session.document.is_edited() { self.question = Some(intent) } else { self.execute_intent(intent) }
    }

    /// The action that waits for an [`Answer`].
    pub fn question(&self) -> Option<&Intent> {
        self.question.as_ref()
    }

    /// Answers the question. If saving fails, nothing more happens.
    pub fn answer(&mut self, answer: Answer) {
        match (self.question.take(), answer) {
            (Some(Intent::Reload(file)), Answer::Keep) => self.session.document.record_external_change(file),
            (Some(intent), Answer::Discard) => self.execute_intent(intent),
            (Some(intent), Answer::Save) => {
                self.save();
                if !self.session.document.is_edited() {
                    self.execute_intent(intent);
                }
            }
            _ => {}
        }
    }

    /// Whether the window may close.
    pub fn has_quit(&self) -> bool {
        self.has_quit
    }

    pub(super) fn execute_intent(&mut self, intent: Intent) {
        match intent {
            Intent::Open(path) => self.notice = self.open(&path).err().map(Notice::Error),
            Intent::Example(index) => {
                let example = &GALLERY[index];
                self.start(Session { example: Some(index), ..example.session() }, example.opening);
            }
            Intent::Playground => {
                self.start(Session::of_playground("playground.mlir", Playground::default()), InitialView::Usual)
            }
            Intent::Reload(file) => self.session.document = file,
            Intent::Quit => self.has_quit = true,
        }
    }

    /// Opens a file with no question. If it cannot be read, the document stays.
    pub fn open(&mut self, path: &Path) -> Result<(), String> {
        self.read(path).map(|document| self.start(Session { document, ..Session::default() }, InitialView::Usual))
    }

    /// Asks for a file, and requests it.
    pub fn choose_file(&mut self) {
        self.platform.ask(Dialog::Open).into_iter().for_each(|path| self.request(Intent::Open(path)));
    }

    fn read(&self, path: &Path) -> Result<Document, String> {
        Document::decode(path, &self.platform.read(path).map_err(|error| format!("{}: {error}", path.display()))?)
    }

    /// Reloads the file if it has changed. A read error is ignored, since an editor may be replacing it.
    pub fn watch(&mut self) {
        let document = &self.session.document;
        let file = document.path().and_then(|path| self.read(path).ok());
        if let Some(file) = file.filter(|file| document.differs_from_saved(file) && self.question.is_none()) {
            self.request(Intent::Reload(file));
        }
    }

    /// Saves to the document's file, or asks for one.
    pub fn save(&mut self) {
        match self.session.document.path() {
            Some(path) => self.save_to(&PathBuf::from(path)),
            None => self.save_as(),
        }
    }

    /// Asks for a file, and saves there.
    pub fn save_as(&mut self) {
        self.prompt_save_path("mlir").into_iter().for_each(|path| self.save_to(&path));
    }

    fn save_to(&mut self, path: &Path) {
        if self.write(path, Ok(self.session.document.encode())) {
            self.session.document.saved_as(path);
        }
    }

    /// Asks for a file with this extension, and writes a picture there.
    pub fn export(&mut self, extension: &str, draw: impl FnOnce() -> Result<Vec<u8>, String>) {
        if let Some(path) = self.prompt_save_path(extension) {
            self.write(&path, draw());
        }
    }

    fn prompt_save_path(&self, extension: &str) -> Option<PathBuf> {
        self.platform.ask(Dialog::Save(Path::new(self.session.document.name()).with_extension(extension)))
    }

    fn write(&mut self, path: &Path, contents: Result<Vec<u8>, String>) -> bool {
        let result = contents.and_then(|bytes| self.platform.write(path, &bytes).map_err(|error| error.to_string()));
        self.notice = Some(match &result {
            Ok(()) => Notice::Success(format!("Saved {}", path.display())),
            Err(error) => Notice::Error(format!("{} cannot be written: {error}", path.display())),
        });
        result.is_ok()
    }
}
