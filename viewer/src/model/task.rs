//! Work that is done off the UI's thread.

use std::sync::mpsc::{Receiver, TryRecvError, channel};

use lanemap::check::Cancel;

use crate::Platform;

/// The pending result of a job. Dropping it cancels the job.
pub struct Task<T> {
    result: Receiver<T>,
    cancel: Cancel,
}

/// The job ended with no result.
pub struct TaskLost;

impl<T: Send + 'static> Task<T> {
    pub fn start(platform: &dyn Platform, job: impl AsyncFnOnce(Cancel) -> T + Send + 'static) -> Self {
        let ((sender, result), cancel) = (channel(), Cancel::default());
        let task = Self { result, cancel: cancel.clone() };
        platform.spawn(Box::new(move || Box::pin(async move { _ = sender.send(job(cancel).await) })));
        task
    }

    /// Takes a task out of its slot once it has ended.
    pub fn finish(slot: &mut Option<Self>) -> Result<Option<T>, TaskLost> {
        let result = match slot.as_ref().map(|task| task.result.try_recv()) {
            None | Some(Err(TryRecvError::Empty)) => return Ok(None),
            Some(result) => result,
        };
        *slot = None;
        result.map(Some).map_err(|_| TaskLost)
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.cancel.cancel();
    }
}
