//! All that the viewer needs from the system it runs on. The time comes with egui's input.

use std::io;
use std::path::{Path, PathBuf};
use std::pin::Pin;

/// Work to be done away from the frame. It starts a future, since a browser's GPU can only be awaited.
pub type Job = Box<dyn FnOnce() -> Pin<Box<dyn Future<Output = ()>>> + Send>;

/// A question whose answer is a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Dialog {
    /// Which MLIR file to open.
    Open,
    /// Where to write a file, for which this is a good name.
    Save(PathBuf),
}

/// Threads, files and dialogs.
pub trait Platform {
    /// Runs a job without blocking the caller.
    fn spawn(&self, job: Job);

    /// A file's contents.
    fn read(&self, path: &Path) -> io::Result<Vec<u8>>;

    /// Replaces a file atomically.
    fn write(&self, path: &Path, contents: &[u8]) -> io::Result<()>;

    /// `None` if the user cancels.
    fn ask(&self, dialog: Dialog) -> Option<PathBuf>;
}
