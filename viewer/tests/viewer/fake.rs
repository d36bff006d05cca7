//! A platform whose files are in memory, and whose jobs run when a test says so.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use lanemap_viewer::{Dialog, Job, Platform};

#[derive(Default)]
pub struct World {
    pub files: HashMap<PathBuf, Vec<u8>>,
    /// What the next dialog gives.
    pub answer: Option<PathBuf>,
    pub is_read_only: bool,
    /// If it is there, jobs wait in it. Otherwise they run at once.
    pub queue: Option<Vec<Job>>,
}

#[derive(Clone, Default)]
pub struct Fake(pub Rc<RefCell<World>>);

impl Platform for Fake {
    fn spawn(&self, job: Job) {
        match &mut self.0.borrow_mut().queue {
            Some(queue) => queue.push(job),
            None => pollster::block_on(job()),
        }
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.0.borrow().files.get(path).cloned().ok_or(io::ErrorKind::NotFound.into())
    }

    fn write(&self, path: &Path, contents: &[u8]) -> io::Result<()> {
        let mut world = self.0.borrow_mut();
        if world.is_read_only {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        world.files.insert(path.into(), contents.into());
        Ok(())
    }

    fn ask(&self, _: Dialog) -> Option<PathBuf> {
        self.0.borrow_mut().answer.take()
    }
}
