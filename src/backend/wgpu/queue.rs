//! Submits commands, and polls or waits for them.
//!
//! `wgpu::Device::poll` panics on a lost device, so native backends go through wgpu-core, which returns an error.

use futures_channel::oneshot;
use wgpu::wgt::PollType;

use super::errors::{FatalError, describe_incomplete_work};
use crate::diagnostic::{Error, Result};
use crate::support::wait::WaitMode;

/// wgpu-core's index of a submission. Other backends have none, so a wait there covers all submissions.
pub type SubmissionIndex = Option<u64>;

/// Each error of a queue is fatal.
#[derive(Clone)]
pub struct Queue {
    pub device: wgpu::Device,
    pub raw: wgpu::Queue,
    pub fatal: FatalError,
}

impl Queue {
    /// Returns `None` if wgpu did not accept the submission. It ignores the encoder's deferred actions.
    pub fn submit(&self, commands: wgpu::CommandBuffer) -> Option<SubmissionIndex> {
        #[cfg(not(target_family = "wasm"))]
        if let Some(queue) = self.raw.as_core() {
            return queue.submit(&[commands.as_core()?]).map(Some);
        }
        self.raw.submit([commands]);
        Some(None)
    }

    /// Runs the callbacks of completed submissions, without blocking.
    pub fn poll(&self) -> Result<()> {
        self.poll_device(PollType::Poll)
    }

    /// Returns at once in a browser, which cannot block.
    pub fn block_until_complete(&self, submission_index: SubmissionIndex) -> Result<()> {
        self.poll_device(PollType::Wait { submission_index, timeout: None })
    }

    /// Another thread's poll may still be about to run the submission's callbacks when this returns.
    pub async fn wait_until_complete(&self, submission_index: SubmissionIndex, wait_mode: WaitMode) -> Result<()> {
        if !cfg!(target_family = "wasm") && wait_mode == WaitMode::Blocking {
            return self.block_until_complete(submission_index);
        }
        let (sender, receiver) = oneshot::channel();
        if cfg!(target_family = "wasm") {
            self.raw.on_submitted_work_done(|| _ = sender.send(Ok(())));
        } else {
            let queue = self.clone();
            let block = move || _ = sender.send(queue.block_until_complete(submission_index));
            std::thread::Builder::new().spawn(block).map_err(describe_incomplete_work)?;
        }
        receiver.await.map_err(describe_incomplete_work)?
    }

    fn poll_device(&self, poll_type: PollType<u64>) -> Result<()> {
        if let Err(error) = poll_backend(&self.device, poll_type) {
            self.fatal.set(error);
        }
        self.fatal.check()
    }
}

#[cfg(not(target_family = "wasm"))]
fn poll_backend(device: &wgpu::Device, poll_type: PollType<u64>) -> Result<()> {
    if let Some(device) = device.as_core() {
        let convert_error =
            |error| Error::caused_by("the device was lost", &error).with_kind(crate::diagnostic::ErrorKind::DeviceLost);
        return device.poll(poll_type).map(drop).map_err(convert_error);
    }
    let poll_type = if poll_type.is_wait() { PollType::wait_indefinitely() } else { PollType::Poll };
    device.poll(poll_type).map(drop).map_err(describe_incomplete_work)
}

/// A browser polls by itself.
#[cfg(target_family = "wasm")]
fn poll_backend(_: &wgpu::Device, _: PollType<u64>) -> Result<(), Error> {
    Ok(())
}
