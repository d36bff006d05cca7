//! Owns a device's buffers and runs its launches.
//!
//! [`Engine`] has what is common to all devices, and calls a [`Backend`] for the rest.

mod background;
mod engine;
mod globals;
mod interpreter;
mod kernel;
mod launch;
mod options;
mod shader;
#[cfg(feature = "gpu")]
pub mod wgpu;

use std::any::Any;
use std::ops::Range;
use std::pin::Pin;
use std::time::Duration;

pub use engine::Engine;
pub use interpreter::{Emulator, Interpreter};
pub use kernel::LoadedKernel;
use launch::{KernelLaunch, LaunchContext};
use options::FeatureMode;
pub use options::{Choice, DeviceOptions, Experimental};

use crate::abi::{BufferAddress, BufferId, CoherenceState, Memory};
use crate::diagnostic::{Result, ensure};
use crate::support::wait::WaitMode;
use crate::target::Target;

type LocalFuture<'a> = Pin<Box<dyn Future<Output = Result<()>> + 'a>>;
type SendFuture<'a> = Pin<Box<dyn Future<Output = Result<()>> + Send + 'a>>;

/// The bytes of a buffer that a wait reads.
#[derive(Clone)]
pub struct ReadRequest {
    pub buffer: BufferId,
    pub range: Range<u64>,
    /// If set, the bytes may arrive in consecutive chunks that are multiples of this size.
    #[cfg_attr(not(feature = "gpu"), expect(dead_code))]
    pub chunk_granularity: Option<u64>,
}

/// What a new buffer contains when it is first read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InitialContents {
    Zeros,
    /// Launches overwrite all of it.
    Undefined,
    /// The host overwrites all of it.
    Uploaded,
}

/// A way to run kernels.
///
/// The provided methods suit a backend that keeps its buffers in [`Memory`] and completes each launch before it
/// returns. A backend with device memory or a queue overrides them.
pub trait Backend: Any + Send {
    fn name(&self) -> &str;

    /// The target that kernels are compiled for, or `None` if they run as core IR.
    fn target(&self) -> Option<&Target>;

    /// Runs or enqueues a launch, which has been validated and is not empty.
    fn launch(&mut self, launch: &mut KernelLaunch, context: LaunchContext) -> Result<()>;

    /// Adds the cooperative matrices that kernels should use to [`target`](Self::target). The first call may run a check.
    fn prepare_matrices(&mut self) {}

    /// Whether the backend can run the WGSL or SPIR-V in a binary.
    fn can_load_shaders(&self) -> bool {
        false
    }

    /// The number of pipelines that the backend has compiled, or has started to compile.
    fn count_pipelines(&self) -> usize {
        0
    }

    fn allocate(&mut self, memory: &mut Memory, byte_count: u64, _contents: InitialContents) -> Result<BufferId> {
        memory.allocate(byte_count)
    }

    fn free(&mut self, memory: &mut Memory, id: BufferId) -> Result<()> {
        memory.free(id)
    }

    /// Frees the memory that is kept for later allocations and transfers.
    fn release_cached_memory(&mut self) -> Result<()> {
        Ok(())
    }

    /// Writes `bytes`, which must be in bounds, after all launches so far.
    fn write(&mut self, memory: &mut Memory, address: BufferAddress, bytes: &[u8]) -> Result<()> {
        memory.write(address, bytes)
    }

    /// Copies bytes in device memory. Returns false if the caller must copy them on the host instead.
    fn copy(
        &mut self,
        _memory: &mut Memory,
        _destination: BufferAddress,
        _source: BufferAddress,
        _byte_count: u64,
    ) -> Result<bool> {
        Ok(false)
    }

    /// Starts to wait for all launches so far, and to read `source`. Returns `None` if no wait is needed; `memory`
    /// then has the contents of `source`.
    fn start_wait(
        &mut self,
        _memory: &mut Memory,
        _source: Option<ReadRequest>,
        _wait_mode: WaitMode,
    ) -> Result<Option<Box<dyn Wait>>> {
        Ok(None)
    }

    /// Whether a wait on the current thread could return a fault.
    fn may_fault(&self) -> bool {
        false
    }

    /// Submits the launches so far without waiting, and returns a fault that is already known.
    fn flush(&mut self, _memory: &mut Memory) -> Result<()> {
        Ok(())
    }

    /// If the last launch prints, returns a future that waits for it and appends its output to `context.printed`.
    fn collect_output<'a>(&'a mut self, _context: LaunchContext<'a>, _wait_mode: WaitMode) -> Option<LocalFuture<'a>> {
        None
    }

    /// Moves to the adapter with this index, or with `None` to the one that was opened.
    fn select_adapter<'a>(
        &'a mut self,
        _memory: &'a mut Memory,
        _adapter_index: Option<u32>,
        _wait_mode: WaitMode,
    ) -> LocalFuture<'a> {
        Box::pin(std::future::ready(Ok(())))
    }

    /// Returns `None` if the device has no timestamps.
    fn start_timer(&mut self) -> Result<Option<Box<dyn Timer>>> {
        Ok(None)
    }
}

/// A wait in progress. It borrows nothing, so that other threads can use the backend meanwhile.
pub trait Wait: Send {
    fn wait_for_device(&mut self, wait_mode: WaitMode) -> SendFuture<'_>;

    /// Returns the first fault of the launches, or else passes the requested bytes to `on_read`. Returns false if
    /// [`wait_for_device`](Self::wait_for_device) must be called again. `backend` is the one that started the wait.
    fn try_finish(
        &mut self,
        backend: &mut dyn Backend,
        memory: &mut Memory,
        on_read: &mut dyn FnMut(&mut Memory, &[u8]),
    ) -> Result<bool>;
}

/// Measures device time. `backend` is the one that started the timer.
pub trait Timer {
    fn stop(&self, backend: &mut dyn Backend);

    /// Must follow [`stop`](Self::stop) and then a wait. Returns `None` if the timestamps are not plausible.
    fn read_elapsed_time(&self, backend: &mut dyn Backend) -> Result<Option<Duration>>;
}

impl dyn Backend {
    pub fn downcast_mut<B: Backend>(&mut self) -> Option<&mut B> {
        (self as &mut dyn Any).downcast_mut()
    }

    /// Waits for all launches and reads `source`, with no other use of the backend in between. `on_read` is called
    /// only if a wait is needed.
    async fn read_back(
        &mut self,
        memory: &mut Memory,
        source: Option<ReadRequest>,
        wait_mode: WaitMode,
        mut on_read: impl FnMut(&mut Memory, &[u8]),
    ) -> Result<()> {
        let Some(mut wait) = self.start_wait(memory, source, wait_mode)? else { return Ok(()) };
        loop {
            wait.wait_for_device(wait_mode).await?;
            if wait.try_finish(self, memory, &mut on_read)? {
                return Ok(());
            }
        }
    }

    /// Waits for all launches, and returns their first fault.
    async fn wait(&mut self, memory: &mut Memory, wait_mode: WaitMode) -> Result<()> {
        self.read_back(memory, None, wait_mode, |_, _| ()).await
    }

    /// Updates the host's copy of a buffer, if the device has a newer one.
    async fn download(&mut self, memory: &mut Memory, id: BufferId, wait_mode: WaitMode) -> Result<()> {
        let buffer = memory.get(id)?;
        if buffer.state != CoherenceState::Device {
            return Ok(());
        }
        let (length, mut offset) = (buffer.length, 0);
        let store_chunk = |memory: &mut Memory, chunk: &[u8]| {
            if let Ok(buffer) = memory.get(id) {
                // A buffer that was created on the device has no bytes on the host yet.
                buffer.bytes.resize(length as usize, 0);
                buffer.bytes[offset..][..chunk.len()].copy_from_slice(chunk);
                offset += chunk.len();
            }
        };
        let request = ReadRequest { buffer: id, range: 0..length, chunk_granularity: Some(1) };
        self.read_back(memory, Some(request), wait_mode, store_chunk).await?;
        memory.get(id).map(|buffer| buffer.state = CoherenceState::Synchronized)
    }
}

async fn open_backend(options: &DeviceOptions) -> Result<Box<dyn Backend>> {
    if let Some(emulator) = Emulator::open(options)? {
        return Ok(Box::new(emulator));
    }
    #[cfg(feature = "gpu")]
    if let Some(backend) = wgpu::WgpuBackend::open(options).await? {
        return Ok(Box::new(backend));
    }
    ensure!(!matches!(options.choice, Choice::Gpu | Choice::Named(_)), DeviceUnavailable: "no GPU adapter was found");
    Ok(Box::new(Interpreter { checks_launches: options.choice == Choice::Checker }))
}
