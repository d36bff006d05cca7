//! Shares buffers and a command encoder with the caller's wgpu code.

use super::WgpuBackend;
use crate::abi::{BufferId, CoherenceState, Memory};
use crate::diagnostic::{Result, ensure};

impl WgpuBackend {
    pub fn to_wgpu(&self) -> (wgpu::Device, wgpu::Queue) {
        (self.batch.device.clone(), self.batch.queue.raw.clone())
    }

    pub fn import_buffer(&mut self, memory: &mut Memory, buffer: &wgpu::Buffer) -> Result<BufferId> {
        ensure!(
            buffer.usage().contains(wgpu::BufferUsages::STORAGE),
            "kernels need a wgpu buffer to have the usage STORAGE"
        );
        ensure!(
            buffer.size() > 0 && buffer.size().is_multiple_of(4),
            "the size of a wgpu buffer must be a positive multiple of 4 bytes, but is {}",
            buffer.size()
        );
        self.buffers.import(&self.batch, memory, buffer)
    }

    /// Also submits all launches so far, unless they are being recorded.
    pub fn export_buffer(&mut self, memory: &mut Memory, id: BufferId) -> Result<wgpu::Buffer> {
        self.buffers.upload(&mut self.batch, memory, id)?;
        memory.get(id)?.state = CoherenceState::Device;
        if !self.batch.uses_external_encoder {
            self.batch.submit()?;
        }
        Ok(self.buffers.export(id))
    }

    /// Starts recording into an encoder of the caller's, unless there is a known fault to return.
    pub fn begin_recording(&mut self, memory: &mut Memory, encoder: &mut wgpu::CommandEncoder) -> Result<()> {
        ensure!(!self.batch.uses_external_encoder, "the device is recording into another encoder");
        self.poll_faults(memory)?;
        self.batch.begin_recording(encoder)
    }

    pub fn is_recording(&self) -> bool {
        self.batch.uses_external_encoder
    }

    pub fn end_recording(&mut self, encoder: &mut wgpu::CommandEncoder) {
        self.batch.end_recording(encoder);
    }
}
