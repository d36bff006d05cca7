//! Commands that have been recorded and not yet submitted.

use std::collections::VecDeque;

use wgpu::BufferUsages;

use super::errors::Errors;
use super::queue::{Queue, SubmissionIndex};
use super::reports::{MapNotifier, Reports};
use super::status::{Counter, CounterPipeline, SLOT_BYTES, SLOT_COUNT, StatusBindings, get_slot_offset};
use super::transfers::UploadBuffer;
use crate::backend::shader::OFFSET_ALIGNMENT;
use crate::diagnostic::limits::PRINT_BYTES;
use crate::diagnostic::{Error, ErrorKind, Result, ensure};

/// The number of dispatches after which a batch is submitted, so that the device works while the host records. It
/// starts at the minimum when the device is idle, and doubles with each full batch.
const MIN_BATCH_DISPATCHES: usize = 32;
const MAX_BATCH_DISPATCHES: usize = 512;
/// The host waits beyond this, since each submission retains its commands and uploads.
const MAX_SUBMISSIONS_IN_FLIGHT: usize = 32;
/// The [backlog](Batch::backlog_bytes) at which the host waits for the device.
const MAX_BACKLOG_BYTES: u64 = 256 << 20;
/// Larger writes are split, since wgpu loses the device if it cannot allocate a staging buffer.
const MAX_UPLOAD_BYTES: usize = 64 << 20;
/// The least that one upload adds to the backlog.
const MIN_UPLOAD_COST_BYTES: u64 = 16 << 10;
/// The size limit for the parameters of one dispatch in a uniform buffer.
pub const MAX_UNIFORM_PARAMETER_BYTES: u64 = 16 << 10;
/// wgpu loses a Metal device at 4,096 unsubmitted command buffers, and a pass takes up to three. These two limits
/// together stay below that.
const METAL_PASSES_PER_BATCH: u32 = 256;
const METAL_PASSES_PER_RECORDING: u32 = 1024;
const UNIFORM_BYTES: usize = MAX_BATCH_DISPATCHES * OFFSET_ALIGNMENT;

/// The caller may draw from a buffer that a kernel has filled.
pub const STORAGE_USAGES: BufferUsages = BufferUsages::STORAGE
    .union(BufferUsages::COPY_SRC)
    .union(BufferUsages::COPY_DST)
    .union(BufferUsages::VERTEX)
    .union(BufferUsages::INDEX);

/// How a dispatch gets its parameters.
#[derive(Clone, Copy)]
pub enum Parameters<'a> {
    Immediates(&'a [u32]),
    /// Through [`Batch::uniforms`].
    SharedUniforms(&'a [u32]),
    /// The bind group has a uniform buffer for this dispatch alone.
    InBindGroup,
}

/// Staging buffers that later transfers can reuse.
#[derive(Default)]
pub struct StagingPool {
    pub small: Vec<wgpu::Buffer>,
    pub large: Vec<wgpu::Buffer>,
    /// Oldest first.
    pub uploads: VecDeque<UploadBuffer>,
}

pub struct Batch {
    pub device: wgpu::Device,
    pub queue: Queue,
    pub errors: Errors,
    pub reports: Reports,
    pub status_buffer: wgpu::Buffer,
    pub status_bindings: StatusBindings,
    /// Replaces a slot of the status buffer for kernels that print. It is created on first use.
    pub print_buffer: Option<wgpu::Buffer>,
    /// Exists if `counts_passes`, and from the first recording on.
    counter_pipeline: Option<CounterPipeline>,
    /// Whether each pass ends by incrementing [`Counter::Passes`].
    counts_passes: bool,
    /// Whether the device is the caller's, so that its loss shows only as a failed mapping.
    pub uses_external_device: bool,
    pub has_metal_pass_limits: bool,
    /// A browser cannot block, and OpenGL emulates mapping with copies.
    pub can_block_on_maps: bool,
    pub staging: StagingPool,
    /// The serial number of the next submission.
    pub serial: u64,
    /// The serial number of the last submission that is known to be complete.
    pub completed_serial: u64,
    /// Whether the encoder is the caller's, who submits it at an unknown time.
    pub uses_external_encoder: bool,
    /// The bytes of uploads and of dropped buffers that wgpu may retain until the device is idle.
    pub backlog_bytes: u64,
    pub uniforms: wgpu::Buffer,
    uniform_data: Vec<u8>,
    /// The pass must end before its encoder does, so it comes first.
    pass: Option<wgpu::ComputePass<'static>>,
    encoder: Option<wgpu::CommandEncoder>,
    pipeline: Option<wgpu::ComputePipeline>,
    bind_group: Option<wgpu::BindGroup>,
    immediates: Vec<u32>,
    dispatch_count: usize,
    max_dispatch_count: usize,
    /// The passes of this batch or recording.
    pass_count: u32,
    in_flight: VecDeque<SubmissionIndex>,
}

fn create_descriptor(size: u64, usage: BufferUsages) -> wgpu::BufferDescriptor<'static> {
    wgpu::BufferDescriptor { label: Some("lanemap"), size, usage, mapped_at_creation: false }
}

/// Dropping a wgpu buffer takes time linear in the count of live buffers from the same device *handle*, so each
/// gets a handle of its own. The handle's list only lets `Device::destroy` check for mapped views, which is why the
/// few buffers that stay mapped use the shared handle.
fn create_untracked_buffer(device: &wgpu::Device, descriptor: &wgpu::BufferDescriptor) -> wgpu::Buffer {
    #[cfg(not(target_family = "wasm"))]
    if let Some(core_device) = device.as_core()
        && !descriptor.mapped_at_creation
        && (descriptor.usage.contains(BufferUsages::STORAGE) || !descriptor.usage.contains(BufferUsages::MAP_READ))
    {
        return wgpu::Device::from_core(core_device).create_buffer(descriptor);
    }
    device.create_buffer(descriptor)
}

impl Batch {
    pub fn new(device: wgpu::Device, queue: wgpu::Queue, mut errors: Errors, counts_passes: bool) -> Result<Self> {
        let mut create =
            |bytes, usage| errors.catch(&device, || device.create_buffer(&create_descriptor(bytes, usage)));
        let uniforms =
            create(UNIFORM_BYTES as u64 + MAX_UNIFORM_PARAMETER_BYTES, BufferUsages::UNIFORM | BufferUsages::COPY_DST)?;
        let status_usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        let status_buffer = create(get_slot_offset(SLOT_COUNT), status_usage)?;
        let status_bindings = errors.catch(&device, || StatusBindings::new(&device))?;
        let backend = device.adapter_info().backend;
        let mut batch = Self {
            queue: Queue { device: device.clone(), raw: queue, fatal: errors.fatal.clone() },
            has_metal_pass_limits: backend == wgpu::Backend::Metal,
            can_block_on_maps: !cfg!(target_family = "wasm") && backend != wgpu::Backend::Gl,
            device,
            errors,
            reports: Reports::new(),
            status_buffer,
            status_bindings,
            print_buffer: None,
            counter_pipeline: None,
            counts_passes,
            uses_external_device: false,
            staging: StagingPool::default(),
            serial: 1,
            completed_serial: 0,
            uses_external_encoder: false,
            backlog_bytes: 0,
            uniforms,
            uniform_data: Vec::new(),
            pass: None,
            encoder: None,
            pipeline: None,
            bind_group: None,
            immediates: Vec::new(),
            dispatch_count: 0,
            max_dispatch_count: MIN_BATCH_DISPATCHES,
            pass_count: 0,
            in_flight: VecDeque::new(),
        };
        if counts_passes {
            batch.create_counter_pipeline()?;
        }
        Ok(batch)
    }

    fn create_counter_pipeline(&mut self) -> Result<()> {
        if self.counter_pipeline.is_none() {
            let create = || CounterPipeline::new(&self.device, &self.status_buffer);
            self.counter_pipeline = Some(self.errors.catch(&self.device, create)?);
        }
        Ok(())
    }

    pub fn create_buffer(&mut self, bytes: u64, usage: BufferUsages) -> Result<wgpu::Buffer> {
        self.errors.catch(&self.device, || create_untracked_buffer(&self.device, &create_descriptor(bytes, usage)))
    }

    /// The contents are whole words. wgpu's own `create_buffer_init` panics if the buffer cannot be created.
    pub fn create_buffer_init(&mut self, contents: &[u8], usage: BufferUsages) -> Result<wgpu::Buffer> {
        let descriptor =
            wgpu::BufferDescriptor { mapped_at_creation: true, ..create_descriptor(contents.len() as u64, usage) };
        let buffer = self.errors.catch(&self.device, || self.device.create_buffer(&descriptor))?;
        let convert_error = |error| Error::caused_by("the device failed", &error).with_kind(ErrorKind::Internal);
        buffer.get_mapped_range_mut(..).map_err(convert_error)?.copy_from_slice(contents);
        self.errors.catch(&self.device, || buffer.unmap()).map(|()| buffer)
    }

    pub fn get_print_buffer(&mut self) -> Result<wgpu::Buffer> {
        let buffer = match self.print_buffer.take() {
            Some(buffer) => buffer,
            None => self.create_buffer(SLOT_BYTES + PRINT_BYTES, STORAGE_USAGES)?,
        };
        Ok(self.print_buffer.insert(buffer).clone())
    }

    /// The encoder, outside any pass.
    pub fn encoder(&mut self) -> &mut wgpu::CommandEncoder {
        if self.pass.is_some() && self.counts_passes {
            self.increment_counter(Counter::Passes);
            self.reports.open.pass_count += 1;
        }
        (self.pass, self.pipeline, self.bind_group) = (None, None, None);
        self.encoder.get_or_insert_with(|| self.device.create_command_encoder(&Default::default()))
    }

    /// Writes whole words. Unless the encoder is the caller's, the write precedes the batch, which must not use `buffer`.
    pub fn write(&mut self, buffer: &wgpu::Buffer, offset: u64, words: &[u8]) -> Result<()> {
        if words.is_empty() {
            return Ok(());
        }
        if self.uses_external_encoder {
            let staging = self.create_buffer_init(words, BufferUsages::MAP_WRITE | BufferUsages::COPY_SRC)?;
            self.encoder().copy_buffer_to_buffer(&staging, 0, buffer, offset, words.len() as u64);
            return Ok(());
        }
        for (offset, words) in (offset..).step_by(MAX_UPLOAD_BYTES).zip(words.chunks(MAX_UPLOAD_BYTES)) {
            self.limit_backlog()?;
            self.errors.catch(&self.device, || self.queue.raw.write_buffer(buffer, offset, words))?;
            self.backlog_bytes += MIN_UPLOAD_COST_BYTES.max(words.len() as u64);
        }
        Ok(())
    }

    /// Ends the pass, and begins another.
    pub fn begin_pass(&mut self, timestamp_writes: Option<wgpu::ComputePassTimestampWrites>) {
        let descriptor = wgpu::ComputePassDescriptor { label: Some("lanemap"), timestamp_writes };
        self.pass = Some(self.encoder().begin_compute_pass(&descriptor).forget_lifetime());
        self.pass_count += 1;
    }

    fn require_pass(&mut self) {
        if self.pass.is_none() {
            self.begin_pass(None);
        }
    }

    /// Makes the open report change the pass counter, so that stale contents of its staging buffer are detected.
    pub fn require_counted_pass(&mut self) {
        if self.counts_passes && self.reports.open.pass_count == 0 {
            self.require_pass();
        }
    }

    /// The pass must end next, since this replaces its pipeline.
    fn increment_counter(&mut self, counter: Counter) {
        self.require_pass();
        let pass = self.pass.as_mut().expect("a pass is open");
        self.counter_pipeline.as_ref().expect("it is created before any counter is used").increment(pass, counter);
    }

    /// Ensures that one more dispatch fits, with its parameters and a slot of the status buffer.
    pub fn reserve_dispatch(&mut self) -> Result<()> {
        let are_slots_full = self.reports.open.count_slots() >= SLOT_COUNT;
        if self.uses_external_encoder {
            if are_slots_full {
                self.close_recorded_report()?;
            }
            ensure!(
                !self.has_metal_pass_limits || self.pass.is_some() || self.pass_count < METAL_PASSES_PER_RECORDING,
                Limit: "this recording exceeds the limit of {METAL_PASSES_PER_RECORDING} compute passes on Metal, where each \
                 write or copy between launches starts a pass; submit the encoder and record into another"
            );
        } else if are_slots_full
            || self.dispatch_count >= self.max_dispatch_count
            || self.uniform_data.len() >= UNIFORM_BYTES
            || self.has_metal_pass_limits && self.pass_count >= METAL_PASSES_PER_BATCH
        {
            self.max_dispatch_count = MAX_BATCH_DISPATCHES.min(2 * self.max_dispatch_count);
            self.submit()?;
        }
        Ok(())
    }

    /// Keeps as many dispatches as possible in one submission until the next wait, so that they run without gaps.
    pub fn defer_submission(&mut self) {
        self.max_dispatch_count = MAX_BATCH_DISPATCHES;
    }

    pub fn dispatch(
        &mut self,
        pipeline: &wgpu::ComputePipeline,
        group: &wgpu::BindGroup,
        status_group: Option<&wgpu::BindGroup>,
        parameters: Parameters,
        [x, y, z]: [u32; 3],
    ) {
        self.require_pass();
        let pass = self.pass.as_mut().expect("a pass is open");
        if self.pipeline.as_ref() != Some(pipeline) {
            pass.set_pipeline(self.pipeline.insert(pipeline.clone()));
            self.immediates.clear();
            self.bind_group = None;
        }
        if let Some(status_group) = status_group {
            pass.set_bind_group(StatusBindings::GROUP_INDEX, status_group, &[]);
        }
        match parameters {
            Parameters::Immediates(words) => {
                if self.bind_group.as_ref() != Some(group) {
                    pass.set_bind_group(0, &*self.bind_group.insert(group.clone()), &[]);
                }
                if self.immediates != words {
                    words.clone_into(&mut self.immediates);
                    pass.set_immediates(0, bytemuck::cast_slice(words));
                }
            }
            Parameters::SharedUniforms(words) => {
                pass.set_bind_group(0, group, &[self.uniform_data.len() as u32]);
                self.uniform_data.extend(bytemuck::cast_slice(words));
                self.uniform_data.resize(self.uniform_data.len().next_multiple_of(OFFSET_ALIGNMENT), 0);
            }
            Parameters::InBindGroup => pass.set_bind_group(0, group, &[0]),
        }
        pass.dispatch_workgroups(x, y, z);
        self.dispatch_count += 1;
    }

    /// Encodes the copy of the used part of the status buffer, and clears its slots for the next report.
    /// Returns the staging buffer, which the caller maps.
    fn close_report(&mut self) -> Result<(wgpu::Buffer, MapNotifier)> {
        let (slots_start, slots_end) = (get_slot_offset(0), get_slot_offset(self.reports.open.count_slots()));
        let staging_bytes = slots_end.next_power_of_two();
        let staging = match self.reports.take_staging(staging_bytes) {
            Some(staging) => staging,
            None => self.create_buffer(staging_bytes, BufferUsages::MAP_READ | BufferUsages::COPY_DST)?,
        };
        self.require_counted_pass();
        if self.uses_external_encoder {
            self.increment_counter(Counter::Recordings);
        }
        let status_buffer = self.status_buffer.clone();
        let encoder = self.encoder();
        encoder.copy_buffer_to_buffer(&status_buffer, 0, &staging, 0, slots_end);
        if slots_end > slots_start {
            encoder.clear_buffer(&status_buffer, slots_start, Some(slots_end - slots_start));
        }
        Ok((staging.clone(), self.reports.close_with_staging(staging, self.uses_external_encoder)))
    }

    fn close_recorded_report(&mut self) -> Result<()> {
        let (staging, notifier) = self.close_report()?;
        self.encoder().map_buffer_on_submit(&staging, wgpu::MapMode::Read, .., |mapped| notifier.notify(mapped));
        Ok(())
    }

    /// Submits the batch, and takes the caller's encoder in exchange for an empty one.
    pub fn begin_recording(&mut self, encoder: &mut wgpu::CommandEncoder) -> Result<()> {
        self.create_counter_pipeline()?;
        self.submit()?;
        self.encoder = Some(std::mem::replace(encoder, self.device.create_command_encoder(&Default::default())));
        self.uses_external_encoder = true;
        Ok(())
    }

    /// Returns the caller's encoder.
    pub fn end_recording(&mut self, encoder: &mut wgpu::CommandEncoder) {
        if (self.pass_count > 0 || self.reports.open.has_writes())
            && let Err(error) = self.close_recorded_report()
        {
            // The recorded slots would never be read or cleared.
            self.errors.fatal.set(error);
        }
        std::mem::swap(self.encoder(), encoder);
        (self.encoder, self.uses_external_encoder, self.dispatch_count, self.pass_count) = (None, false, 0, 0);
    }

    pub fn check_can_submit(&self) -> Result<()> {
        ensure!(
            !self.uses_external_encoder,
            "cannot wait for the device while launches are recorded into the caller's encoder"
        );
        self.errors.fatal.check()
    }

    /// Also creates a report for an empty batch, if a wait needs that to detect a lost device or submitted recordings.
    pub fn submit_for_wait(&mut self) -> Result<SubmissionIndex> {
        self.submit_batch(self.uses_external_device || self.reports.has_recordings())
    }

    pub fn submit(&mut self) -> Result<SubmissionIndex> {
        self.submit_batch(false)
    }

    fn submit_batch(&mut self, forces_report: bool) -> Result<SubmissionIndex> {
        self.check_can_submit()?;
        let needs_counters = self.encoder.is_some() && (self.counts_passes || self.reports.has_recordings());
        let mapping = if forces_report || needs_counters || self.reports.open.count_slots() > 0 {
            Some(self.close_report()?)
        } else {
            self.reports.close_without_staging();
            None
        };
        self.encoder();
        let encoder = self.encoder.take().expect("it has just been created");
        let submitted = self.errors.catch(&self.device, || {
            if !self.uniform_data.is_empty() {
                self.queue.raw.write_buffer(&self.uniforms, 0, &self.uniform_data);
            }
            let submitted = self.queue.submit(encoder.finish());
            if let Some((staging, notifier)) = mapping {
                staging.map_async(wgpu::MapMode::Read, .., |mapped| notifier.notify(mapped));
            }
            submitted.ok_or_else(|| ErrorKind::DeviceLost.error("the device was lost"))
        });
        self.uniform_data.clear();
        (self.serial, self.dispatch_count, self.pass_count) = (self.serial + 1, 0, 0);
        let submission_index = submitted.and_then(|index| index).map_err(|error| self.errors.fatal.set(error))?;
        self.in_flight.push_back(submission_index);
        if self.in_flight.len() > MAX_SUBMISSIONS_IN_FLIGHT {
            self.queue.block_until_complete(self.in_flight.pop_front().flatten())?;
        }
        self.retire_reports().map(|()| submission_index)
    }

    /// Does not block, and returns only fatal errors. Faults stay pending.
    pub fn retire_reports(&mut self) -> Result<()> {
        self.reports.retire_received(&mut self.errors)
    }

    pub fn limit_backlog(&mut self) -> Result<()> {
        if self.backlog_bytes >= MAX_BACKLOG_BYTES { self.clear_backlog() } else { Ok(()) }
    }

    /// Waits for all commands, unless they are the caller's to submit, so that wgpu frees their resources.
    pub fn clear_backlog(&mut self) -> Result<()> {
        if !self.uses_external_encoder {
            let (serial, submission_index) = (self.serial, self.submit()?);
            self.queue.block_until_complete(submission_index)?;
            self.mark_complete(serial);
        }
        Ok(())
    }

    /// Must follow a wait for all submissions, the last of which had `serial`.
    pub fn mark_complete(&mut self, serial: u64) {
        self.completed_serial = self.completed_serial.max(serial);
        self.max_dispatch_count = MIN_BATCH_DISPATCHES;
        self.backlog_bytes = 0;
        self.in_flight.clear();
    }
}
