//! A shared handle to a GPU or to the interpreter.

use std::any::Any;
use std::fmt;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, ThreadId};
use std::time::Duration;

use web_time::Instant;

use crate::backend::{Choice, DeviceOptions, Engine, Interpreter};
use crate::diagnostic::Result;
use crate::interp::Checker;
use crate::passes::DEFAULT_SUBGROUP_SIZE;
use crate::support::wait::{WaitMode, block_on};
use crate::target::Target;

/// A GPU, or the interpreter. Clones are the same device, and threads may share it.
///
/// A launch on a GPU returns at once. The next read or [`wait`](Self::wait) on any thread returns its fault, and
/// so does the next one on the thread that launched it. Each buffer that this launch or a later one wrote then
/// returns an error, until all of it is overwritten.
///
/// ```
/// let device = lanemap::Device::new()?;
/// let numbers = device.buffer(&[1, 2, 3])?;
/// assert_eq!(numbers.read()?, [1, 2, 3]);
/// # Ok::<(), lanemap::Error>(())
/// ```
#[derive(Clone)]
pub struct Device(Arc<SharedDevice>);

struct SharedDevice {
    name: String,
    target: Option<Target>,
    state: Mutex<DeviceState>,
    /// Notified when a [`Reservation`] ends.
    reservation_ended: Condvar,
    /// The kernel library's cache. Its type is erased because the library is built on this module.
    kernel_cache: OnceLock<Box<dyn Any + Send + Sync>>,
}

pub(crate) struct DeviceState {
    pub engine: Engine,
    /// The thread that has a [`Reservation`].
    reserving_thread: Option<ThreadId>,
}

/// While it exists, other threads block in [`Device::lock`]. Unlike the lock, it is reentrant.
pub(crate) struct Reservation<'a> {
    device: &'a Device,
    outer_thread: Option<ThreadId>,
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.device.lock().reserving_thread = self.outer_thread;
        self.device.0.reservation_ended.notify_all();
    }
}

impl Device {
    /// Opens the best adapter, or the interpreter if there is none.
    pub fn new() -> Result<Self> {
        Self::open(&DeviceOptions::default())
    }

    /// The interpreter, which needs no GPU and computes the same results.
    pub fn interpreter() -> Self {
        Self::from_engine(Engine::new(Box::new(Interpreter::default())))
    }

    /// The interpreter with [every check](Choice::Checker) enabled, for testing kernels.
    pub fn checker() -> Self {
        Self::open(&DeviceOptions { choice: Choice::Checker, ..Default::default() })
            .expect("the interpreter is always available")
    }

    /// Opens the device that the options select.
    pub fn open(options: &DeviceOptions) -> Result<Self> {
        block_on(Self::open_async(options))
    }

    /// Like [`open`](Self::open), but does not block, as a browser requires.
    pub async fn open_async(options: &DeviceOptions) -> Result<Self> {
        Engine::open(options).await.map(Self::from_engine)
    }

    pub(super) fn from_engine(engine: Engine) -> Self {
        Self(Arc::new(SharedDevice {
            name: engine.backend.name().into(),
            target: engine.backend.target().cloned(),
            state: Mutex::new(DeviceState { engine, reserving_thread: None }),
            reservation_ended: Condvar::new(),
            kernel_cache: OnceLock::new(),
        }))
    }

    /// The adapter's name with its backend and driver, or `interpreter`.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The features and limits that kernels are compiled for; `None` for the reference interpreter.
    pub fn target(&self) -> Option<&Target> {
        self.0.target.as_ref()
    }

    /// The side of the square `f16` matrices that [subgroup matrices](crate::build::SubgroupMatrix) multiply into `f32`
    /// on the device's tensor cores; `None` if they run on its ordinary arithmetic units.
    ///
    /// The first call on a GPU may run the check that [`DeviceOptions::cooperative_matrices`] describes.
    pub fn cooperative_matrix_side(&self) -> Option<usize> {
        let engine = &mut self.lock().engine;
        engine.backend.prepare_matrices();
        let (target, subgroup_size) = (engine.backend.target()?, engine.subgroup_size.unwrap_or(DEFAULT_SUBGROUP_SIZE));
        let is_usable = target.f16 && target.f16_matrix_side > 0 && target.allows_matrices_for(subgroup_size);
        is_usable.then_some(target.f16_matrix_side as usize)
    }

    /// Whether the interpreter runs the kernels that are compiled for [`target`](Self::target).
    pub(crate) fn is_emulated(&self) -> bool {
        self.lock().engine.backend.downcast_mut::<crate::backend::Emulator>().is_some()
    }

    /// The number of pipelines that the device has compiled, or has started to compile. If it keeps growing, launches
    /// are waiting for the compiler.
    pub fn count_pipelines(&self) -> usize {
        self.lock().engine.backend.count_pipelines()
    }

    /// Waits for all launches, and returns their first fault.
    pub fn wait(&self) -> Result<()> {
        block_on(self.read_back(None, WaitMode::Blocking, |_| ()))
    }

    /// Like [`wait`](Self::wait), on any executor.
    pub async fn wait_async(&self) -> Result<()> {
        self.read_back(None, WaitMode::Yielding, |_| ()).await
    }

    /// Frees the memory that is kept for later allocations and transfers, and waits for the launches that use it.
    ///
    /// A GPU keeps dropped buffers for reuse, up to about 1.5 times its peak use in all. Other adapters keep 512 MiB.
    /// An allocation that fails frees them too.
    pub fn release_cached_memory(&self) -> Result<()> {
        self.lock().engine.backend.release_cached_memory()
    }

    /// Takes what kernels have printed since the last call. While more than 64 MiB has not been taken, a launch of a
    /// kernel that prints is rejected.
    pub fn take_printed(&self) -> Vec<u8> {
        std::mem::take(&mut self.lock().engine.printed)
    }

    /// Waits for the launches that `work` makes, and returns their duration. It is measured with the GPU's timestamps
    /// if those are valid, and otherwise with the host's clock.
    pub fn time(&self, work: impl FnOnce() -> Result<()>) -> Result<Duration> {
        self.wait()?;
        let timer = self.lock().engine.backend.start_timer()?;
        let start = Instant::now();
        work()?;
        if let Some(timer) = &timer {
            timer.stop(&mut *self.lock().engine.backend);
        }
        self.wait()?;
        let host_time = start.elapsed();
        let Some(timer) = timer else { return Ok(host_time) };
        Ok(timer.read_elapsed_time(&mut *self.lock().engine.backend)?.unwrap_or(host_time))
    }

    /// Whether [`time`](Self::time) would succeed and measure a GPU.
    pub(crate) fn can_time_launches(&self) -> bool {
        #[cfg(feature = "gpu")]
        return self.can_wait_for_gpu();
        #[cfg(not(feature = "gpu"))]
        false
    }

    /// Ignores poisoning, since a panic in the caller's closure or writer leaves the state consistent.
    pub(crate) fn lock(&self) -> MutexGuard<'_, DeviceState> {
        let is_reserved =
            |state: &mut DeviceState| state.reserving_thread.is_some_and(|id| id != thread::current().id());
        let state = self.0.state.lock().unwrap_or_else(PoisonError::into_inner);
        self.0.reservation_ended.wait_while(state, is_reserved).unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives the current thread exclusive use of the device.
    pub(crate) fn reserve(&self) -> Reservation<'_> {
        Reservation { device: self, outer_thread: self.lock().reserving_thread.replace(thread::current().id()) }
    }

    /// Sets the checker that observes all launches and host code, and returns the previous one.
    pub(crate) fn replace_checker(&self, checker: Option<Checker>) -> Option<Checker> {
        std::mem::replace(&mut self.lock().engine.checker, checker)
    }

    /// Sets how host functions wait for the device.
    pub(crate) fn set_wait_mode(&self, wait_mode: WaitMode) {
        self.lock().engine.wait_mode = wait_mode;
    }

    /// The subgroup size that the device was opened with, if any.
    pub(crate) fn subgroup_size(&self) -> Option<u32> {
        self.lock().engine.subgroup_size
    }

    /// Returns the kernel library's cache, which `create` initializes on first use.
    pub(crate) fn get_kernel_cache<T: Any + Send + Sync>(&self, create: impl FnOnce() -> T) -> &T {
        self.0.kernel_cache.get_or_init(|| Box::new(create())).downcast_ref().expect("the cache has only one type")
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Device").field(&self.name()).finish()
    }
}
