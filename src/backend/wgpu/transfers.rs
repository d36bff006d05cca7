//! Large transfers between the host and the device.
//!
//! With unified memory, the host maps the storage buffer itself, so data is copied once. Otherwise it passes through
//! reused staging buffers in chunks, and the host copies one chunk while the device copies another.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use wgpu::{BufferUsages, DeviceType, MapMode};

use super::batch::Batch;
use super::errors::describe_incomplete_work;
use super::queue::SubmissionIndex;
use super::readback::Readback;
use crate::backend::InitialContents;
use crate::diagnostic::Result;
use crate::support::wait::{WaitMode, block_on};

pub const CHUNK_BYTES: u64 = 4 << 20;
/// Smaller writes are cheaper through the queue, which needs no submission of its own.
pub const MIN_CHUNKED_WRITE_BYTES: usize = 1 << 20;
/// The host waits for the device beyond this many chunks of uploads.
const MAX_UPLOAD_BUFFERS: usize = 16;
/// For a smaller buffer, mapping saves no time.
const MIN_MAPPABLE_BYTES: u64 = 64 << 10;
const POLL_INTERVAL: Duration = Duration::from_millis(1);
const AMD_VENDOR_ID: u32 = 0x1002;

/// The usages that let the host map a storage buffer.
#[derive(Clone, Copy)]
pub struct MapUsages {
    uploaded: BufferUsages,
    computed: BufferUsages,
}

impl MapUsages {
    pub fn new(device: &wgpu::Device) -> Self {
        let (info, none) = (device.adapter_info(), BufferUsages::empty());
        let both = BufferUsages::MAP_READ | BufferUsages::MAP_WRITE;
        let (uploaded, computed) = match info.device_type {
            _ if !device.features().contains(wgpu::Features::MAPPABLE_PRIMARY_BUFFERS) => (none, none),
            DeviceType::Cpu => (both, both),
            // These GPUs access memory that the host caches at a lower bandwidth.
            DeviceType::IntegratedGpu if info.vendor == AMD_VENDOR_ID => (BufferUsages::MAP_WRITE, none),
            // `MAP_WRITE` selects write-combined memory, which the host reads very slowly.
            DeviceType::IntegratedGpu => (BufferUsages::MAP_WRITE, BufferUsages::MAP_READ),
            _ => (none, none),
        };
        Self { uploaded, computed }
    }

    pub fn select(self, byte_count: u64, contents: InitialContents) -> BufferUsages {
        match contents {
            _ if byte_count < MIN_MAPPABLE_BYTES => BufferUsages::empty(),
            InitialContents::Uploaded => self.uploaded,
            InitialContents::Zeros | InitialContents::Undefined => self.computed,
        }
    }
}

/// A staging buffer of [`CHUNK_BYTES`], and the last submission that copies from it.
pub struct UploadBuffer {
    buffer: wgpu::Buffer,
    serial: u64,
    submission_index: SubmissionIndex,
}

/// Maps a buffer that no incomplete submission uses. Returns the mapped range, which contains `range`.
fn map_idle_buffer(batch: &mut Batch, buffer: &wgpu::Buffer, mode: MapMode, range: &Range<u64>) -> Result<Range<u64>> {
    let mapped_range = range.start - range.start % wgpu::MAP_ALIGNMENT..range.end.next_multiple_of(4);
    let (sender, receiver) = mpsc::channel();
    let notify = move |result| _ = sender.send(result);
    batch.errors.catch(&batch.device, || buffer.map_async(mode, mapped_range.clone(), notify))?;
    let result = loop {
        batch.queue.poll()?;
        // Another thread's poll may be the one that runs the callback.
        match receiver.recv_timeout(POLL_INTERVAL) {
            Ok(result) => break result.map_err(describe_incomplete_work),
            Err(RecvTimeoutError::Timeout) => {}
            Err(error) => break Err(describe_incomplete_work(error)),
        }
    };
    result.map(|()| mapped_range).map_err(|error| batch.errors.fatal.set(error))
}

/// Writes whole words to a mappable buffer that no incomplete submission uses.
pub fn write_mapped(batch: &mut Batch, buffer: &wgpu::Buffer, offset: u64, words: &[u8]) -> Result<()> {
    if words.is_empty() {
        return Ok(());
    }
    let mapped_range = map_idle_buffer(batch, buffer, MapMode::Write, &(offset..offset + words.len() as u64))?;
    let start = (offset - mapped_range.start) as usize;
    let view = buffer.get_mapped_range_mut(mapped_range).map_err(describe_incomplete_work);
    view.map_err(|error| batch.errors.fatal.set(error))?.slice(start..).copy_from_slice(words);
    batch.errors.catch(&batch.device, || buffer.unmap())
}

/// Reads a mappable buffer that no incomplete submission uses.
pub fn read_mapped(
    batch: &mut Batch,
    buffer: &wgpu::Buffer,
    range: &Range<u64>,
    on_read: impl FnOnce(&[u8]),
) -> Result<()> {
    let mapped_range = map_idle_buffer(batch, buffer, MapMode::Read, range)?;
    let view = buffer.get_mapped_range(mapped_range.clone()).map_err(describe_incomplete_work);
    let bytes = (range.start - mapped_range.start) as usize..(range.end - mapped_range.start) as usize;
    on_read(&view.map_err(|error| batch.errors.fatal.set(error))?[bytes]);
    batch.errors.catch(&batch.device, || buffer.unmap())
}

/// Writes whole words after all commands so far, and submits each chunk.
pub fn write_in_chunks(batch: &mut Batch, buffer: &wgpu::Buffer, offset: u64, words: &[u8]) -> Result<()> {
    for (offset, chunk) in (offset..).step_by(CHUNK_BYTES as usize).zip(words.chunks(CHUNK_BYTES as usize)) {
        let staging = acquire_upload_buffer(batch)?;
        write_mapped(batch, &staging, 0, chunk)?;
        batch.encoder().copy_buffer_to_buffer(&staging, 0, buffer, offset, chunk.len() as u64);
        let (serial, submission_index) = (batch.serial, batch.submit()?);
        batch.staging.uploads.push_back(UploadBuffer { buffer: staging, serial, submission_index });
    }
    Ok(())
}

fn acquire_upload_buffer(batch: &mut Batch) -> Result<wgpu::Buffer> {
    let uploads = &batch.staging.uploads;
    let is_oldest_idle = uploads.front().is_some_and(|oldest| oldest.serial <= batch.completed_serial);
    if !is_oldest_idle && uploads.len() < MAX_UPLOAD_BUFFERS {
        let created = batch.create_buffer(CHUNK_BYTES, BufferUsages::MAP_WRITE | BufferUsages::COPY_SRC);
        if created.is_ok() || batch.staging.uploads.is_empty() {
            return created;
        }
    }
    let oldest = batch.staging.uploads.pop_front().expect("there is an upload buffer to reuse");
    batch.queue.block_until_complete(oldest.submission_index).map(|()| oldest.buffer)
}

/// Passes `range` to `on_read` in consecutive chunks, each a multiple of `granularity` bytes. Faults stay pending.
pub fn read_in_chunks(
    batch: &mut Batch,
    buffer: &wgpu::Buffer,
    range: &Range<u64>,
    granularity: u64,
    mut on_read: impl FnMut(&[u8]),
) -> Result<()> {
    let chunk_bytes = (CHUNK_BYTES / granularity).max(1) * granularity;
    let mut chunk_starts = range.clone().step_by(chunk_bytes as usize);
    let mut in_flight = VecDeque::new();
    loop {
        for start in chunk_starts.by_ref().take(2 - in_flight.len()) {
            in_flight.push_back(Readback::start(batch, Some((buffer, start..range.end.min(start + chunk_bytes))))?);
        }
        let Some(mut readback) = in_flight.pop_front() else { return Ok(()) };
        block_on(readback.wait_until_complete(batch, WaitMode::Blocking))?;
        readback.finish(batch, &mut on_read)?;
    }
}
