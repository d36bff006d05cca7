//! A wait for all commands so far, which may also copy a range of a buffer to the host.

use std::ops::Range;

use futures_channel::oneshot;
use wgpu::BufferUsages;

use super::batch::Batch;
use super::errors::{describe_incomplete_work, out_of_memory_error};
use super::queue::{Queue, SubmissionIndex};
use crate::diagnostic::Result;
use crate::support::wait::WaitMode;

/// Reads up to this size share a pool of staging buffers.
const SMALL_STAGING_BYTES: u64 = 4096;
/// Up to this size, staging buffers are rounded up to a power of two, so that a read that grows can reuse them.
const MAX_ROUNDED_STAGING_BYTES: u64 = 16 << 20;
/// A read in chunks has two in flight.
const MAX_LARGE_STAGING_BUFFERS: usize = 2;

/// It borrows nothing, so other threads can launch while one waits.
pub struct Readback {
    queue: Queue,
    submission_index: SubmissionIndex,
    /// The serial number of its submission.
    pub serial: u64,
    /// The reports with a lower id must retire before it is complete.
    end_report_id: u64,
    /// The number of error scopes that must be resolved before it is complete.
    scope_count: u64,
    /// The staging buffer, and how many of its bytes are mapped.
    copy: Option<(wgpu::Buffer, u64)>,
    /// The requested bytes, within the whole words that are copied.
    byte_range: Range<usize>,
    map_receiver: Option<oneshot::Receiver<Result<()>>>,
    map_result: Result<()>,
}

impl Readback {
    /// Submits the batch, followed by a copy of `source`. Its range is not empty.
    pub fn start(batch: &mut Batch, source: Option<(&wgpu::Buffer, Range<u64>)>) -> Result<Self> {
        batch.check_can_submit()?;
        let (mut copy, mut byte_range) = (None, 0..0);
        if let Some((buffer, range)) = source {
            let aligned_range = range.start / 4 * 4..range.end.next_multiple_of(4);
            byte_range = (range.start - aligned_range.start) as usize..(range.end - aligned_range.start) as usize;
            copy = Some(encode_copy(batch, buffer, &aligned_range)?);
        }
        let (serial, submission_index) = (batch.serial, batch.submit_for_wait()?);
        let map_staging = |(staging, bytes): &(wgpu::Buffer, u64)| {
            let (sender, receiver) = oneshot::channel();
            let notify = |mapped: Result<(), _>| _ = sender.send(mapped.map_err(describe_incomplete_work));
            let map = || staging.map_async(wgpu::MapMode::Read, ..*bytes, notify);
            batch.errors.catch(&batch.device, map).map(|()| receiver)
        };
        let map_receiver = copy.as_ref().map(map_staging).transpose()?;
        Ok(Self {
            queue: batch.queue.clone(),
            submission_index,
            serial,
            end_report_id: batch.reports.next_id,
            scope_count: batch.errors.count_deferred_scopes(),
            copy,
            byte_range,
            map_receiver,
            map_result: Ok(()),
        })
    }

    /// Waits for the device. The caller repeats this until [`is_complete`](Self::is_complete) returns true.
    pub async fn wait_for_device(&mut self, wait_mode: WaitMode) -> Result<()> {
        self.queue.wait_until_complete(self.submission_index, wait_mode).await?;
        if let Some(receiver) = self.map_receiver.take() {
            self.map_result = receiver.await.map_err(describe_incomplete_work).and_then(|mapped| mapped);
        }
        Ok(())
    }

    /// Retires reports, and returns whether the outcome of all commands before the readback is known.
    pub fn is_complete(&self, batch: &mut Batch) -> Result<bool> {
        batch.retire_reports()?;
        let is_complete =
            batch.reports.are_retired(self.end_report_id) && batch.errors.resolved_scope_count >= self.scope_count;
        if is_complete {
            batch.mark_complete(self.serial);
        } else {
            // Another thread has polled the device, and is about to run the missing map callback.
            std::thread::yield_now();
        }
        Ok(is_complete)
    }

    /// Waits with no other use of the device in between. Faults stay pending.
    pub async fn wait_until_complete(&mut self, batch: &mut Batch, wait_mode: WaitMode) -> Result<()> {
        loop {
            self.wait_for_device(wait_mode).await?;
            if self.is_complete(batch)? {
                return Ok(());
            }
        }
    }

    /// Passes the copied bytes of a complete readback to `on_mapped`.
    pub fn finish<T>(&mut self, batch: &mut Batch, on_mapped: impl FnOnce(&[u8]) -> T) -> Result<T> {
        let Some((staging, bytes)) = self.copy.take() else { return Ok(on_mapped(&[])) };
        // Only a browser rejects submissions, and there the last report is that of the copy.
        let rejected_id = batch.reports.last_rejected_id;
        if rejected_id != 0 && rejected_id + 1 >= self.end_report_id {
            return Err(out_of_memory_error());
        }
        let view =
            self.map_result.clone().and_then(|()| staging.get_mapped_range(..bytes).map_err(describe_incomplete_work));
        let result = on_mapped(&view.map_err(|error| batch.errors.fatal.set(error))?[self.byte_range.clone()]);
        staging.unmap();
        if staging.size() == SMALL_STAGING_BYTES {
            batch.staging.small.push(staging)
        } else {
            batch.staging.large.insert(0, staging);
            batch.staging.large.truncate(MAX_LARGE_STAGING_BUFFERS);
        }
        Ok(result)
    }

    /// Reads one range, with no other use of the device in between. Faults stay pending.
    pub async fn read_words(
        batch: &mut Batch,
        buffer: &wgpu::Buffer,
        range: Range<u64>,
        wait_mode: WaitMode,
    ) -> Result<Vec<u32>> {
        let mut readback = Self::start(batch, Some((buffer, range)))?;
        readback.wait_until_complete(batch, wait_mode).await?;
        readback.finish(batch, bytemuck::pod_collect_to_vec)
    }
}

fn acquire_staging_buffer(batch: &mut Batch, bytes: u64) -> Result<wgpu::Buffer> {
    let pool = if bytes <= SMALL_STAGING_BYTES { &mut batch.staging.small } else { &mut batch.staging.large };
    pool.retain(|pooled| pooled.size() >= bytes);
    if let Some(pooled) = pool.pop() {
        return Ok(pooled);
    }
    let size = if bytes <= MAX_ROUNDED_STAGING_BYTES { bytes.next_power_of_two() } else { bytes };
    batch.create_buffer(size.max(SMALL_STAGING_BYTES), BufferUsages::MAP_READ | BufferUsages::COPY_DST)
}

/// Returns the staging buffer and the count of bytes that are copied to it.
fn encode_copy(batch: &mut Batch, buffer: &wgpu::Buffer, range: &Range<u64>) -> Result<(wgpu::Buffer, u64)> {
    let bytes = range.end - range.start;
    let staging = acquire_staging_buffer(batch, bytes)?;
    // With no pass between them, this copy and the report's are in one Metal command buffer, and are aborted together.
    batch.require_counted_pass();
    batch.encoder().copy_buffer_to_buffer(buffer, range.start, &staging, 0, bytes);
    Ok((staging, bytes))
}
