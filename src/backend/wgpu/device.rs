//! The [`Backend`] for one wgpu device.

use std::sync::Arc;

use super::adapter::{self, Adapter, Profile};
use super::batch::Batch;
use super::buffers::Buffers;
use super::errors::Errors;
use super::float_support::FloatSupport;
use super::launch::LaunchEncoder;
use super::pipeline::{Pipeline, PipelineBuilder};
use super::shader_module::supports_spirv_passthrough;
use super::timestamps::TimestampQuery;
use super::wait::BufferWait;
use crate::abi::{BufferAddress, BufferId, CoherenceState, Memory};
use crate::backend::shader::PipelineCache;
use crate::backend::{
    Backend, DeviceOptions, FeatureMode, InitialContents, KernelLaunch, LaunchContext, LocalFuture, ReadRequest, Timer,
    Wait,
};
use crate::diagnostic::{Result, ensure};
use crate::support::wait::{WaitMode, block_on};
use crate::target::{MatrixSides, Target};

pub struct WgpuBackend {
    name: String,
    /// The adapter that was opened first, or `None` if the device is the caller's.
    initial_adapter: Option<Adapter>,
    /// Also applies to any adapter that the backend moves to.
    profile: Profile,
    /// The current adapter, if the device has cooperative matrices that must be checked before their first use.
    unchecked_matrix_adapter: Option<Adapter>,
    builder: PipelineBuilder,
    pub(super) batch: Batch,
    pub(super) buffers: Buffers,
    pipelines: PipelineCache<Pipeline>,
    /// The pipeline of the last launch, if its output has not been read.
    printing_pipeline: Option<Arc<Pipeline>>,
}

impl WgpuBackend {
    /// Returns `None` if the options select no adapter.
    pub async fn open(options: &DeviceOptions) -> Result<Option<Self>> {
        let Some(adapter) = adapter::choose_adapter(&options.choice).await? else { return Ok(None) };
        let profile = Profile {
            core_webgpu: options.core_webgpu,
            as_hardware: options.as_hardware,
            matrices: options.cooperative_matrices.0,
        };
        Self::open_adapter(&adapter, profile).await.map(Some)
    }

    pub(super) async fn open_adapter(adapter: &Adapter, profile: Profile) -> Result<Self> {
        let (device, queue, target) = adapter.open(profile).await?;
        let needs_matrix_check =
            profile.matrices == FeatureMode::Checked && device.features().contains(adapter::MATRIX_FEATURES);
        let unchecked_matrix_adapter = needs_matrix_check.then(|| adapter.clone());
        let errors = Errors::with_handlers(&device);
        let backend = Self::new(device, queue, target, errors, profile)?;
        Ok(Self { name: adapter.name(), initial_adapter: Some(adapter.clone()), unchecked_matrix_adapter, ..backend })
    }

    /// Uses a device of the caller's.
    pub fn from_wgpu(device: &wgpu::Device, queue: &wgpu::Queue) -> Result<Self> {
        let target = adapter::create_target(&device.adapter_info(), device.features(), &device.limits());
        let target = FloatSupport::of_device(device).apply_to(target);
        let mut backend = Self::new(device.clone(), queue.clone(), target, Errors::default(), Profile::default())?;
        backend.batch.uses_external_device = true;
        Ok(backend)
    }

    fn new(device: wgpu::Device, queue: wgpu::Queue, target: Target, errors: Errors, profile: Profile) -> Result<Self> {
        let info = device.adapter_info();
        ensure!(
            target.block_threads > 0 && target.dispatch_blocks > 0 && target.storage_buffers >= 2,
            DeviceUnavailable: "the device's limits allow no compute shaders"
        );
        // Vulkan reports aborted work as a lost device. The WebGPU profile runs as a browser does.
        let counts_passes = info.backend != wgpu::Backend::Vulkan || profile.core_webgpu;
        let (has_no_contraction, buffers) = (supports_spirv_passthrough(&device), Buffers::new(&device));
        let batch = Batch::new(device, queue, errors, counts_passes)?;
        Ok(Self {
            name: adapter::format_name(&info),
            initial_adapter: None,
            profile,
            unchecked_matrix_adapter: None,
            builder: PipelineBuilder::new(&batch, &target, profile.core_webgpu),
            pipelines: PipelineCache::new(target, has_no_contraction),
            batch,
            buffers,
            printing_pipeline: None,
        })
    }

    /// For the backend that started a [`Wait`] or a [`Timer`] of this module.
    pub(super) fn downcast(backend: &mut dyn Backend) -> &mut Self {
        backend.downcast_mut().expect("a wait or a timer returns to the backend that started it")
    }

    /// Applies to the pipelines that are compiled from now on.
    pub(super) fn set_matrix_sides(&mut self, sides: MatrixSides) {
        self.pipelines.target.set_matrix_sides(sides);
    }

    fn as_backend(&mut self) -> &mut dyn Backend {
        self
    }

    /// Downloads every buffer, and replaces the device with one on another adapter.
    async fn switch_adapter(&mut self, memory: &mut Memory, index: Option<u32>, wait_mode: WaitMode) -> Result<()> {
        let adapter = index.map(adapter::get_adapter).transpose()?.or_else(|| self.initial_adapter.clone());
        let Some(adapter) = adapter.filter(|adapter| adapter.name() != self.name) else { return Ok(()) };
        ensure!(
            self.initial_adapter.is_some() && !self.buffers.has_shared_buffers(),
            Unsupported: "a device that is shared with other wgpu code cannot move to another adapter"
        );
        self.as_backend().wait(memory, wait_mode).await?;
        for id in memory.list_ids() {
            self.as_backend().download(memory, id, wait_mode).await?;
            let buffer = memory.get(id)?;
            buffer.bytes.resize(buffer.length as usize, 0);
            if buffer.state == CoherenceState::Synchronized {
                buffer.state = CoherenceState::Host;
            }
        }
        let replacement = Self::open_adapter(&adapter, self.profile).await?;
        *self = Self { initial_adapter: self.initial_adapter.clone(), ..replacement };
        Ok(())
    }

    /// Returns the next known fault for the current thread as an error, and invalidates the buffers that it affects.
    pub(super) fn take_fault(&mut self, memory: &mut Memory) -> Result<()> {
        let Some((error, invalid_buffers)) = self.batch.reports.take_fault() else { return Ok(()) };
        for id in invalid_buffers {
            self.buffers.invalidate(memory, id);
        }
        self.buffers.trim_after_late_oom(&mut self.batch);
        Err(error)
    }

    /// Like [`take_fault`](Self::take_fault), but first retires the submissions that have completed.
    pub(super) fn poll_faults(&mut self, memory: &mut Memory) -> Result<()> {
        self.batch.queue.poll()?;
        self.batch.retire_reports()?;
        self.take_fault(memory)
    }
}

impl Backend for WgpuBackend {
    fn name(&self) -> &str {
        &self.name
    }

    fn target(&self) -> Option<&Target> {
        Some(&self.pipelines.target)
    }

    fn launch(&mut self, launch: &mut KernelLaunch, context: LaunchContext) -> Result<()> {
        let Self { batch, buffers, printing_pipeline, builder, .. } = self;
        let mut encoder = LaunchEncoder { batch, buffers, printing_pipeline, builder };
        self.pipelines.launch(&mut encoder, launch, context)
    }

    fn prepare_matrices(&mut self) {
        if let Some(adapter) = self.unchecked_matrix_adapter.take() {
            self.set_matrix_sides(super::matrices::select_matrix_sides(&adapter));
        }
    }

    fn can_load_shaders(&self) -> bool {
        true
    }

    fn count_pipelines(&self) -> usize {
        self.pipelines.compilation_count
    }

    fn release_cached_memory(&mut self) -> Result<()> {
        self.buffers.trim_caches(&mut self.batch);
        self.batch.clear_backlog()
    }

    fn allocate(&mut self, memory: &mut Memory, byte_count: u64, contents: InitialContents) -> Result<BufferId> {
        let id = memory.register(byte_count)?;
        self.buffers.create(&mut self.batch, id, byte_count, contents).inspect_err(|_| _ = memory.free(id))?;
        Ok(id)
    }

    fn free(&mut self, memory: &mut Memory, id: BufferId) -> Result<()> {
        if !self.buffers.release_extra_reference(id) {
            memory.free(id)?;
            self.buffers.release(&mut self.batch, id);
        }
        Ok(())
    }

    fn write(&mut self, memory: &mut Memory, address: BufferAddress, bytes: &[u8]) -> Result<()> {
        let (id, start) = (address.buffer, address.byte_offset);
        let buffer = memory.get(id)?;
        if buffer.state != CoherenceState::Device && !buffer.bytes.is_empty() {
            return memory.write(address, bytes);
        }
        let end = start + bytes.len() as u64;
        let aligned_range = start / 4 * 4..end.next_multiple_of(4).min(buffer.length);
        if aligned_range == (start..end) {
            self.buffers.write(&mut self.batch, id, start, bytes)?;
        } else {
            // wgpu writes whole words, so this is a read-modify-write.
            let source = Some(ReadRequest { buffer: id, range: aligned_range.clone(), chunk_granularity: None });
            let mut words = Vec::new();
            let on_read = |_: &mut Memory, old_bytes: &[u8]| words.extend_from_slice(old_bytes);
            block_on(self.as_backend().read_back(memory, source, WaitMode::Blocking, on_read))?;
            words[(start - aligned_range.start) as usize..][..bytes.len()].copy_from_slice(bytes);
            self.buffers.write(&mut self.batch, id, aligned_range.start, &words)?;
        }
        memory.get(id)?.state = CoherenceState::Device;
        Ok(())
    }

    fn copy(
        &mut self,
        memory: &mut Memory,
        destination: BufferAddress,
        source: BufferAddress,
        byte_count: u64,
    ) -> Result<bool> {
        let is_aligned =
            (destination.byte_offset | source.byte_offset | byte_count).is_multiple_of(wgpu::COPY_BUFFER_ALIGNMENT);
        let is_on_device = memory.get(source.buffer)?.state == CoherenceState::Device;
        if !is_on_device || !is_aligned || destination.buffer == source.buffer {
            return Ok(false);
        }
        memory.get(destination.buffer)?.check_valid()?;
        if self.buffers.upload(&mut self.batch, memory, destination.buffer).is_err() {
            return Ok(false);
        }
        let [from, to] =
            [source, destination].map(|address| self.buffers.mark_used(&self.batch, address.buffer).clone());
        self.batch.encoder().copy_buffer_to_buffer(&from, source.byte_offset, &to, destination.byte_offset, byte_count);
        memory.get(destination.buffer)?.state = CoherenceState::Device;
        self.batch.reports.open.add_write(destination.buffer);
        Ok(true)
    }

    fn start_wait(
        &mut self,
        memory: &mut Memory,
        source: Option<ReadRequest>,
        wait_mode: WaitMode,
    ) -> Result<Option<Box<dyn Wait>>> {
        if let Some(request) = &source
            && memory.get(request.buffer)?.state != CoherenceState::Device
        {
            // If another thread's read has invalidated the buffer, the fault itself is the more useful error.
            return self.take_fault(memory).map(|()| None);
        }
        Ok(Some(Box::new(BufferWait::start(self, source, wait_mode)?)))
    }

    fn may_fault(&self) -> bool {
        self.batch.reports.may_fault()
    }

    fn flush(&mut self, memory: &mut Memory) -> Result<()> {
        if self.batch.uses_external_encoder {
            return Ok(());
        }
        self.batch.submit()?;
        self.poll_faults(memory)
    }

    fn collect_output<'a>(&'a mut self, context: LaunchContext<'a>, wait_mode: WaitMode) -> Option<LocalFuture<'a>> {
        let pipeline = self.printing_pipeline.take()?;
        Some(Box::pin(async move {
            super::printing::read_output(&mut self.batch, &pipeline.interface, context.printed, wait_mode).await?;
            self.as_backend().wait(context.memory, wait_mode).await
        }))
    }

    fn select_adapter<'a>(
        &'a mut self,
        memory: &'a mut Memory,
        adapter_index: Option<u32>,
        wait_mode: WaitMode,
    ) -> LocalFuture<'a> {
        Box::pin(self.switch_adapter(memory, adapter_index, wait_mode))
    }

    fn start_timer(&mut self) -> Result<Option<Box<dyn Timer>>> {
        self.pipelines.wait_for_compilations();
        Ok(TimestampQuery::start(&mut self.batch)?.map(|query| Box::new(query) as _))
    }
}
