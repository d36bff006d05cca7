//! The allocations behind buffers, and transfers to and from them.

use std::sync::Arc;

use super::device::Device;
use crate::abi::{BufferAddress, BufferId};
use crate::backend::{Engine, InitialContents, ReadRequest};
use crate::diagnostic::Result;
use crate::support::wait::WaitMode;

/// An allocation, which is freed with its last view.
pub struct Storage {
    pub device: Device,
    pub id: BufferId,
    pub byte_count: u64,
    /// Whether it belongs to a host function, which frees it instead.
    pub is_borrowed: bool,
}

impl Storage {
    pub fn new(device: &Device, byte_count: u64, contents: InitialContents) -> Result<Arc<Self>> {
        let Engine { backend, memory, .. } = &mut device.lock().engine;
        let id = backend.allocate(memory, byte_count, contents)?;
        Ok(Arc::new(Self { device: device.clone(), id, byte_count, is_borrowed: false }))
    }

    pub fn write(&self, byte_offset: u64, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let Engine { backend, memory, .. } = &mut self.device.lock().engine;
        if bytes.len() as u64 != self.byte_count {
            memory.get(self.id)?.check_valid()?;
        }
        backend.write(memory, BufferAddress { buffer: self.id, byte_offset }, bytes)
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        if !self.is_borrowed {
            let result = self.device.lock().engine.free(self.id);
            debug_assert!(result.is_ok(), "only this storage frees its buffer");
        }
    }
}

impl Device {
    /// Waits for all launches, and passes the bytes of `source` to `on_read`. The device is not locked during the wait.
    pub(super) async fn read_back(
        &self,
        source: Option<ReadRequest>,
        wait_mode: WaitMode,
        mut on_read: impl FnMut(&[u8]),
    ) -> Result<()> {
        let mut wait = {
            let Engine { backend, memory, .. } = &mut self.lock().engine;
            match (backend.start_wait(memory, source.clone(), wait_mode)?, source) {
                (Some(wait), _) => wait,
                (None, Some(request)) => return memory.read(request.buffer, request.range).map(on_read),
                (None, None) => return Ok(()),
            }
        };
        loop {
            wait.wait_for_device(wait_mode).await?;
            let Engine { backend, memory, .. } = &mut self.lock().engine;
            if wait.try_finish(&mut **backend, memory, &mut |_, bytes| on_read(bytes))? {
                return Ok(());
            }
        }
    }
}
