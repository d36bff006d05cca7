//! A backend, together with the state that kernels and host code share.

use std::ops::Range;

use super::globals::Globals;
use super::{Backend, DeviceOptions, LaunchContext, LocalFuture, open_backend};
use crate::abi::{BufferAddress, BufferId, CoherenceState, Memory};
use crate::diagnostic::{ErrorKind, Result};
use crate::interp::Checker;
use crate::passes::OUT_OF_BOUNDS;
use crate::support::wait::WaitMode;

pub struct Engine {
    pub backend: Box<dyn Backend>,
    pub memory: Memory,
    pub wait_mode: WaitMode,
    /// Overrides the subgroup size that a module declares.
    pub subgroup_size: Option<u32>,
    /// The output of kernels and host code that the caller has not yet taken.
    pub printed: Vec<u8>,
    pub globals: Globals,
    /// Observes a whole run in the interpreter.
    pub checker: Option<Checker>,
}

impl Engine {
    pub fn new(backend: Box<dyn Backend>) -> Self {
        Self {
            backend,
            memory: Memory::default(),
            wait_mode: WaitMode::Blocking,
            subgroup_size: None,
            printed: Vec::new(),
            globals: Globals::default(),
            checker: None,
        }
    }

    pub async fn open(options: &DeviceOptions) -> Result<Self> {
        let backend = open_backend(options).await?;
        let subgroup_size = options.subgroup_size.lanes(backend.target())?;
        Ok(Self { subgroup_size, ..Self::new(backend) })
    }

    pub(super) fn split(&mut self) -> (&mut dyn Backend, LaunchContext<'_>) {
        let Self { backend, memory, printed, checker, .. } = self;
        (&mut **backend, LaunchContext { memory, printed, checker: checker.as_mut() })
    }

    /// Waits for all launches, and returns their first fault.
    pub async fn wait(&mut self) -> Result<()> {
        self.backend.wait(&mut self.memory, self.wait_mode).await
    }

    /// Waits only if a launch in progress could fault. The host calls this so that it prints nothing after a fault.
    pub async fn check_faults(&mut self) -> Result<()> {
        if self.backend.may_fault() { self.wait().await } else { Ok(()) }
    }

    /// Must follow each launch. If the launch prints, the future waits for it and appends its output to `printed`.
    pub fn collect_output(&mut self) -> Option<LocalFuture<'_>> {
        let wait_mode = self.wait_mode;
        let (backend, context) = self.split();
        backend.collect_output(context, wait_mode)
    }

    pub fn free(&mut self, id: BufferId) -> Result<()> {
        self.backend.free(&mut self.memory, id)
    }

    /// Moves to the adapter with this index, or with `None` to the one that was opened.
    pub async fn select_adapter(&mut self, adapter_index: Option<u32>) -> Result<()> {
        self.backend.select_adapter(&mut self.memory, adapter_index, self.wait_mode).await
    }

    /// Updates the host's copy of a buffer, and returns it.
    pub async fn map_buffer(&mut self, id: BufferId, for_writing: bool) -> Result<&mut [u8]> {
        self.backend.download(&mut self.memory, id, self.wait_mode).await?;
        let buffer = self.memory.get(id)?;
        buffer.check_valid()?;
        Ok(if for_writing { buffer.begin_write() } else { &mut buffer.bytes })
    }

    /// Returns bytes that the caller must overwrite. If they are the whole buffer, nothing is downloaded.
    pub async fn map_for_overwrite(&mut self, address: BufferAddress, byte_count: u64) -> Result<&mut [u8]> {
        let range = self.check_range(address, byte_count)?;
        let buffer = self.memory.get(address.buffer)?;
        if range.len() == buffer.bytes.len() {
            buffer.state = CoherenceState::Host;
        }
        Ok(&mut self.map_buffer(address.buffer, true).await?[range])
    }

    /// Tells the checker, if any, that the host has written bytes, or has copied them from `source`.
    pub fn record_host_write(
        &mut self,
        destination: BufferAddress,
        source: Option<BufferAddress>,
        byte_count: u64,
    ) -> Result<()> {
        let Some(checker) = &mut self.checker else { return Ok(()) };
        checker.on_host_write(destination.to_words(), source.map(BufferAddress::to_words), byte_count)
    }

    fn check_range(&mut self, address: BufferAddress, byte_count: u64) -> Result<Range<usize>> {
        let length = self.memory.get(address.buffer)?.length;
        let end = address.byte_offset.checked_add(byte_count).filter(|&end| end <= length);
        end.map(|end| address.byte_offset as usize..end as usize)
            .ok_or_else(|| ErrorKind::KernelFault.error(OUT_OF_BOUNDS))
    }

    /// The ranges may overlap.
    pub async fn copy(&mut self, destination: BufferAddress, source: BufferAddress, byte_count: u64) -> Result<()> {
        if byte_count == 0 {
            return Ok(());
        }
        let destination_range = self.check_range(destination, byte_count)?;
        let source_range = self.check_range(source, byte_count)?;
        if self.backend.copy(&mut self.memory, destination, source, byte_count)? {
            return Ok(());
        }
        if destination.buffer == source.buffer {
            self.map_buffer(source.buffer, true).await?.copy_within(source_range, destination_range.start);
            return Ok(());
        }
        self.map_buffer(source.buffer, false).await?;
        // `Memory` lends one buffer at a time.
        let source_bytes = std::mem::take(&mut self.memory.get(source.buffer)?.bytes);
        let mapped = self.map_for_overwrite(destination, byte_count).await;
        let result = mapped.map(|bytes| bytes.copy_from_slice(&source_bytes[source_range]));
        self.memory.get(source.buffer)?.bytes = source_bytes;
        result
    }
}
