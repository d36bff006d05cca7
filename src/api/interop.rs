//! Shares a device, its buffers and a command encoder with other wgpu code.

use std::sync::Arc;

use bytemuck::Pod;

use super::buffer::Buffer;
use super::device::Device;
use super::storage::Storage;
use super::view::View;
use crate::abi::Memory;
use crate::backend::Engine;
use crate::backend::wgpu::WgpuBackend;
use crate::diagnostic::{Error, Result};

/// Returns the caller's encoder when it is dropped, also after a panic.
struct Recording<'a> {
    device: &'a Device,
    encoder: &'a mut wgpu::CommandEncoder,
}

impl Drop for Recording<'_> {
    fn drop(&mut self) {
        if let Some(backend) = self.device.lock().engine.backend.downcast_mut::<WgpuBackend>() {
            backend.end_recording(self.encoder);
        }
    }
}

impl Device {
    /// Runs kernels on the caller's device, with whatever features and limits it has.
    /// Its error handlers are not changed.
    ///
    /// `examples/nbody.rs` shows this with [`adopt`](Self::adopt) and [`record`](Self::record).
    pub fn from_wgpu(device: &wgpu::Device, queue: &wgpu::Queue) -> Result<Self> {
        Ok(Self::from_engine(Engine::new(Box::new(WgpuBackend::from_wgpu(device, queue)?))))
    }

    /// The wgpu device and queue; `None` for the interpreter.
    pub fn to_wgpu(&self) -> Option<(wgpu::Device, wgpu::Queue)> {
        self.with_wgpu(|backend, _| Ok(backend.to_wgpu())).ok()
    }

    /// Imports a buffer of the caller's as an array with one axis, without a copy. It needs the usage `STORAGE`,
    /// and also `COPY_SRC` to be read and `COPY_DST` to be written from the host.
    pub fn adopt<T: Pod>(&self, buffer: &wgpu::Buffer) -> Result<Buffer<T>> {
        let (id, byte_count) = self.with_wgpu(|backend, memory| {
            let id = backend.import_buffer(memory, buffer)?;
            Ok((id, memory.get(id)?.length))
        })?;
        let storage = Arc::new(Storage { device: self.clone(), id, byte_count, is_borrowed: false });
        let element_count = byte_count / size_of::<T>().max(1) as u64;
        Ok(Buffer::from_view(View::dense(storage, size_of::<T>(), &[element_count as usize])))
    }

    /// Submits the launches so far without waiting, so that the caller's next submission comes after them.
    /// Returns the fault of an earlier launch that has completed.
    pub fn flush(&self) -> Result<()> {
        let Engine { backend, memory, .. } = &mut self.lock().engine;
        backend.flush(memory)
    }

    /// Records all that `work` launches and writes into the caller's encoder, to run when the caller submits it.
    /// The first read or wait after that returns their fault. So does `record` or [`flush`](Self::flush) once they
    /// have completed, without blocking; `record` then does not call `work`.
    ///
    /// `work` cannot read or wait, and other threads that use the device block until it returns.
    pub fn record<R>(&self, encoder: &mut wgpu::CommandEncoder, work: impl FnOnce() -> Result<R>) -> Result<R> {
        let _reservation = self.reserve();
        self.with_wgpu(|backend, memory| backend.begin_recording(memory, encoder))?;
        let _recording = Recording { device: self, encoder };
        work()
    }

    /// Whether this is a GPU that can be waited for now.
    pub(super) fn can_wait_for_gpu(&self) -> bool {
        !cfg!(target_family = "wasm") && self.with_wgpu(|backend, _| Ok(!backend.is_recording())).unwrap_or(false)
    }

    fn with_wgpu<T>(&self, action: impl FnOnce(&mut WgpuBackend, &mut Memory) -> Result<T>) -> Result<T> {
        let Engine { backend, memory, .. } = &mut self.lock().engine;
        action(backend.downcast_mut().ok_or_else(|| Error::new("the interpreter has no wgpu device"))?, memory)
    }
}

impl<T: Pod> Buffer<T> {
    /// Returns the wgpu buffer that contains the elements, and the byte offset of the first. Launches so far are
    /// submitted. A buffer that lanemap has allocated can also be used for vertices, indices and copies.
    pub fn to_wgpu(&self) -> Result<(wgpu::Buffer, u64)> {
        let buffer = self.device().with_wgpu(|backend, memory| backend.export_buffer(memory, self.view.storage.id))?;
        Ok((buffer, self.view.start_byte))
    }
}
