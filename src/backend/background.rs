//! Work that runs on its own thread while the host keeps launching.

use std::thread::{self, JoinHandle};

/// That of a main thread on Linux, since the compiler's passes are recursive.
const STACK_BYTES: usize = 8 << 20;

/// Dropping a task waits for it, so that no thread is inside the driver when the process exits.
pub struct BackgroundTask<T> {
    thread: Option<JoinHandle<T>>,
    result: Option<T>,
}

impl<T: Send + 'static> BackgroundTask<T> {
    /// Returns `None` if no thread can be created, as in a browser.
    pub fn spawn(work: impl FnOnce() -> T + Send + 'static) -> Option<Self> {
        let thread = thread::Builder::new().name("lanemap".into()).stack_size(STACK_BYTES).spawn(work).ok()?;
        Some(Self { thread: Some(thread), result: None })
    }
}

impl<T> BackgroundTask<T> {
    pub fn is_finished(&self) -> bool {
        self.thread.as_ref().is_none_or(JoinHandle::is_finished)
    }

    pub fn wait(&mut self) {
        if let Some(thread) = self.thread.take() {
            self.result = Some(thread.join().unwrap_or_else(|payload| std::panic::resume_unwind(payload)));
        }
    }

    pub fn join(mut self) -> T {
        self.wait();
        self.result.take().expect("the thread has finished")
    }
}

impl<T> Drop for BackgroundTask<T> {
    fn drop(&mut self) {
        _ = self.thread.take().map(JoinHandle::join);
    }
}
