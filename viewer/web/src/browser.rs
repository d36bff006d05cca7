//! The platform of a browser.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use lanemap_viewer::{Dialog, Job, Platform};

use crate::page;

/// A page has no disk. Its files are copies of those that the user has given it or downloaded.
#[derive(Clone, Default)]
pub struct Browser {
    files: Rc<RefCell<HashMap<PathBuf, Vec<u8>>>>,
}

impl Browser {
    pub fn keep(&self, path: &Path, contents: Vec<u8>) {
        self.files.borrow_mut().insert(path.into(), contents);
    }
}

impl Platform for Browser {
    /// The job has the page's only thread, so the frame that announces it is shown first.
    fn spawn(&self, job: Job) {
        wasm_bindgen_futures::spawn_local(async {
            page::after_paint().await;
            job().await;
        });
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.files.borrow().get(path).cloned().ok_or(io::ErrorKind::NotFound.into())
    }

    fn write(&self, path: &Path, contents: &[u8]) -> io::Result<()> {
        page::download(&path.to_string_lossy(), contents);
        self.keep(path, contents.into());
        Ok(())
    }

    fn ask(&self, dialog: Dialog) -> Option<PathBuf> {
        match dialog {
            // The file comes later, as one that is dropped does.
            Dialog::Open => {
                page::choose_file();
                None
            }
            Dialog::Save(name) => Some(name),
        }
    }
}
