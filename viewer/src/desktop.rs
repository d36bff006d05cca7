//! The platform of a desktop.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{fs, thread};

use atomic_write_file::AtomicWriteFile;
use lanemap_viewer::{Dialog, Job, Platform};

/// The parser and the passes recurse as deep as the text nests, and require the size of a main thread's stack.
const STACK_BYTES: usize = 8 << 20;

pub struct Desktop;

impl Platform for Desktop {
    fn spawn(&self, job: Job) {
        // A job that cannot start is dropped, and its task reports that.
        _ = thread::Builder::new().stack_size(STACK_BYTES).spawn(|| pollster::block_on(job()));
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        fs::read(path)
    }

    fn write(&self, path: &Path, contents: &[u8]) -> io::Result<()> {
        // A link stays a link: it is its target that is replaced.
        let mut file = AtomicWriteFile::open(fs::canonicalize(path).as_deref().unwrap_or(path))?;
        file.write_all(contents)?;
        file.commit()
    }

    fn ask(&self, dialog: Dialog) -> Option<PathBuf> {
        let files = rfd::FileDialog::new();
        match dialog {
            Dialog::Open => files.add_filter("MLIR", &["mlir"]).add_filter("All files", &["*"]).pick_file(),
            Dialog::Save(name) => files.set_file_name(name.to_string_lossy()).save_file(),
        }
    }
}
