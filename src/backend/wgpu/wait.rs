//! A wait that returns faults, and may read a part of a kernel's buffer.

use wgpu::BufferUsages;

use super::WgpuBackend;
use super::readback::Readback;
use super::transfers::{CHUNK_BYTES, read_in_chunks, read_mapped};
use crate::abi::Memory;
use crate::abi::memory::invalid_buffer_error;
use crate::backend::{Backend, ReadRequest, SendFuture, Wait};
use crate::diagnostic::Result;
use crate::support::wait::WaitMode;

/// How a buffer's bytes reach the host.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ReadMethod {
    /// They are copied to one staging buffer before the wait.
    Staged,
    /// The buffer is mapped after the wait.
    Mapped,
    /// They are copied after the wait, in chunks that are multiples of this many bytes.
    Chunked(u64),
}

struct Read {
    request: ReadRequest,
    method: ReadMethod,
    /// The buffer's invalidation count at the start of the wait.
    invalidation_count: u32,
}

pub struct BufferWait {
    readback: Readback,
    read: Option<Read>,
}

impl BufferWait {
    pub fn start(backend: &mut WgpuBackend, request: Option<ReadRequest>, wait_mode: WaitMode) -> Result<Self> {
        let request = request.filter(|request| !request.range.is_empty());
        let method = request.as_ref().map_or(ReadMethod::Staged, |request| choose_method(backend, request, wait_mode));
        Self::start_with_method(backend, request, method)
    }

    fn start_with_method(backend: &mut WgpuBackend, request: Option<ReadRequest>, method: ReadMethod) -> Result<Self> {
        let WgpuBackend { batch, buffers, .. } = backend;
        let mut copy_source = None;
        if let Some(request) = request.as_ref().filter(|_| method == ReadMethod::Staged) {
            let buffer = buffers.get_mut(request.buffer).check_usage(BufferUsages::COPY_SRC)?;
            copy_source = Some((buffer.clone(), request.range.clone()));
        }
        batch.check_can_submit()?;
        let copy_source = copy_source.as_ref().map(|(buffer, range)| (buffer, range.clone()));
        let readback = buffers.retry_after_trim(batch, |batch| Readback::start(batch, copy_source.clone()))?;
        let read = request.map(|request| {
            let device_buffer = buffers.get_mut(request.buffer);
            if method == ReadMethod::Staged {
                device_buffer.mark_transferred(readback.serial);
            }
            Read { invalidation_count: device_buffer.invalidation_count, request, method }
        });
        Ok(Self { readback, read })
    }
}

/// Only a blocking read may copy after the wait. An async one must not see the launches that its thread makes meanwhile.
fn choose_method(backend: &mut WgpuBackend, request: &ReadRequest, wait_mode: WaitMode) -> ReadMethod {
    let device_buffer = backend.buffers.get_mut(request.buffer);
    let is_large = request.range.end - request.range.start > 2 * CHUNK_BYTES;
    match request.chunk_granularity {
        _ if wait_mode != WaitMode::Blocking || !backend.batch.can_block_on_maps => ReadMethod::Staged,
        _ if device_buffer.is_shared => ReadMethod::Staged,
        _ if device_buffer.buffer.usage().contains(BufferUsages::MAP_READ) => ReadMethod::Mapped,
        Some(granularity) if is_large => ReadMethod::Chunked(granularity),
        _ => ReadMethod::Staged,
    }
}

impl Wait for BufferWait {
    fn wait_for_device(&mut self, wait_mode: WaitMode) -> SendFuture<'_> {
        Box::pin(self.readback.wait_for_device(wait_mode))
    }

    fn try_finish(
        &mut self,
        backend: &mut dyn Backend,
        memory: &mut Memory,
        on_read: &mut dyn FnMut(&mut Memory, &[u8]),
    ) -> Result<bool> {
        let backend = WgpuBackend::downcast(backend);
        if !self.readback.is_complete(&mut backend.batch)? {
            return Ok(false);
        }
        backend.take_fault(memory)?;
        let Some(Read { request, method, invalidation_count }) = &self.read else { return Ok(true) };
        let device_buffer = backend.buffers.get_mut(request.buffer);
        // Another thread may have taken a fault during the wait.
        if device_buffer.invalidation_count != *invalidation_count {
            return Err(invalid_buffer_error());
        }
        // Or it may have used the buffer.
        if *method != ReadMethod::Staged && !device_buffer.is_idle(self.readback.serial) {
            *self = Self::start_with_method(backend, Some(request.clone()), ReadMethod::Staged)?;
            return Ok(false);
        }
        let (batch, buffer) = (&mut backend.batch, &device_buffer.buffer);
        let on_read = |bytes: &[u8]| on_read(memory, bytes);
        match *method {
            ReadMethod::Staged => self.readback.finish(batch, on_read)?,
            ReadMethod::Mapped => read_mapped(batch, buffer, &request.range, on_read)?,
            ReadMethod::Chunked(granularity) => read_in_chunks(batch, buffer, &request.range, granularity, on_read)?,
        }
        Ok(true)
    }
}
