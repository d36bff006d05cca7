//! The device's copy of each buffer.

use rustc_hash::FxHashMap;
use wgpu::BufferUsages;

use super::batch::{Batch, STORAGE_USAGES};
use super::bind_groups::BindGroupCache;
use super::pipeline::BufferBinding;
use super::pool::{BufferPool, PoolBudget};
use super::transfers::{MIN_CHUNKED_WRITE_BYTES, MapUsages, write_in_chunks, write_mapped};
use crate::abi::{BufferId, CoherenceState, Memory};
use crate::backend::InitialContents;
use crate::backend::shader::{BoundBuffer, BoundBuffers, MAX_ACCESS_BYTES};
use crate::diagnostic::{Result, ensure};

/// Uploading to a buffer that the current batch uses needs a submission. Up to this size, a new buffer is cheaper.
const MAX_DUPLICATED_BYTES: u64 = 64 << 10;

pub struct DeviceBuffer {
    pub buffer: wgpu::Buffer,
    /// The serial of the last batch that used it.
    last_use_serial: u64,
    /// The serial of the last submission that uploaded or read it.
    last_transfer_serial: u64,
    /// The bytes that it adds to the [`PoolBudget`]; 0 if it is imported.
    budgeted_bytes: u64,
    /// Whether the caller has the buffer too, or commands that use it. Such a buffer is never pooled.
    pub is_shared: bool,
    /// How often a fault has invalidated it. A read that spans a change has copied invalid data.
    pub invalidation_count: u32,
    /// The device's `late_oom_count` at its creation. After a change, it may be the allocation that failed.
    late_oom_count: u32,
}

impl DeviceBuffer {
    fn new(batch: &Batch, buffer: wgpu::Buffer, is_shared: bool) -> Self {
        let late_oom_count = batch.errors.late_oom_count;
        let budgeted_bytes = if is_shared { 0 } else { buffer.size() };
        Self {
            buffer,
            last_use_serial: 0,
            last_transfer_serial: 0,
            budgeted_bytes,
            is_shared,
            invalidation_count: 0,
            late_oom_count,
        }
    }

    pub fn mark_transferred(&mut self, serial: u64) {
        self.last_transfer_serial = serial;
    }

    /// Whether no command can use the buffer once the submission with `completed_serial` is complete.
    pub fn is_idle(&self, completed_serial: u64) -> bool {
        !self.is_shared && self.last_use_serial.max(self.last_transfer_serial) <= completed_serial
    }

    /// Writes whole words, after all commands so far.
    fn write(&mut self, batch: &mut Batch, byte_offset: u64, words: &[u8]) -> Result<()> {
        self.is_shared |= batch.uses_external_encoder;
        let can_map = batch.can_block_on_maps && !batch.uses_external_encoder;
        if can_map && self.buffer.usage().contains(BufferUsages::MAP_WRITE) && self.is_idle(batch.completed_serial) {
            return write_mapped(batch, &self.buffer, byte_offset, words);
        }
        let buffer = self.check_usage(BufferUsages::COPY_DST)?;
        let result = if can_map && words.len() >= MIN_CHUNKED_WRITE_BYTES {
            write_in_chunks(batch, buffer, byte_offset, words)
        } else {
            if !batch.uses_external_encoder && self.last_use_serial == batch.serial {
                batch.submit()?;
            }
            batch.write(buffer, byte_offset, words)
        };
        self.mark_transferred(batch.serial);
        result
    }

    /// An imported buffer may lack a usage.
    pub fn check_usage(&self, usage: BufferUsages) -> Result<&wgpu::Buffer> {
        ensure!(self.buffer.usage().contains(usage), "this operation needs a wgpu buffer with {usage:?}");
        Ok(&self.buffer)
    }
}

pub struct Buffers {
    by_slot: Vec<Option<DeviceBuffer>>,
    /// Each imported or exported buffer has one id, so that views of it are known to alias.
    shared_ids: FxHashMap<wgpu::Buffer, BufferId>,
    /// For a buffer that was imported while it already had an id, its reference count minus one.
    extra_references: FxHashMap<BufferId, usize>,
    /// Backs the packed binding of a launch.
    packed_buffer: Option<wgpu::Buffer>,
    pool: BufferPool,
    budget: PoolBudget,
    max_buffer_bytes: u64,
    map_usages: MapUsages,
    /// The device's `late_oom_count` when the caches were last trimmed for that reason.
    late_oom_count: u32,
    pub bind_groups: BindGroupCache,
}

impl Buffers {
    pub fn new(device: &wgpu::Device) -> Self {
        let device_type = device.adapter_info().device_type;
        let is_gpu = matches!(device_type, wgpu::DeviceType::DiscreteGpu | wgpu::DeviceType::IntegratedGpu);
        Self {
            by_slot: Vec::new(),
            shared_ids: FxHashMap::default(),
            extra_references: FxHashMap::default(),
            packed_buffer: None,
            pool: BufferPool::default(),
            budget: PoolBudget::new(is_gpu && !cfg!(target_family = "wasm")),
            max_buffer_bytes: device.limits().max_buffer_size,
            map_usages: MapUsages::new(device),
            late_oom_count: 0,
            bind_groups: BindGroupCache::default(),
        }
    }

    fn get_entry(&mut self, id: BufferId) -> &mut Option<DeviceBuffer> {
        if id.slot() >= self.by_slot.len() {
            self.by_slot.resize_with(id.slot() + 1, || None);
        }
        &mut self.by_slot[id.slot()]
    }

    /// The buffer must exist on the device.
    pub fn get_mut(&mut self, id: BufferId) -> &mut DeviceBuffer {
        self.by_slot[id.slot()].as_mut().expect("the buffer has been uploaded")
    }

    /// Allocates device memory for a buffer.
    pub fn create(&mut self, batch: &mut Batch, id: BufferId, length: u64, contents: InitialContents) -> Result<()> {
        let padded_bytes = length.max(1).next_multiple_of(MAX_ACCESS_BYTES);
        let limit = self.max_buffer_bytes;
        ensure!(
            padded_bytes <= limit,
            Limit: "a buffer of {length} bytes exceeds the device's limit, max_buffer_size ({limit} bytes)"
        );
        let usage = STORAGE_USAGES | self.map_usages.select(padded_bytes, contents);
        let pooled = match contents {
            _ if batch.uses_external_encoder => None,
            InitialContents::Uploaded => self.pool.take_oldest_if(padded_bytes, usage, |pooled| {
                pooled.last_use_serial < batch.serial || padded_bytes > MAX_DUPLICATED_BYTES
            }),
            _ => self.pool.take_newest(padded_bytes, usage),
        };
        let device_buffer = match pooled {
            Some(mut pooled) => {
                if contents == InitialContents::Zeros {
                    batch.encoder().clear_buffer(&pooled.buffer, 0, None);
                    batch.reports.open.cleared_buffers.push(id);
                    pooled.last_use_serial = batch.serial;
                }
                pooled
            }
            None => {
                if self.pool.byte_count > self.budget.get_capacity(padded_bytes) {
                    self.drain_pool(batch);
                }
                batch.limit_backlog()?;
                let buffer = self.retry_after_trim(batch, |batch| batch.create_buffer(padded_bytes, usage))?;
                DeviceBuffer::new(batch, buffer, false)
            }
        };
        self.budget.add_live_bytes(device_buffer.budgeted_bytes);
        *self.get_entry(id) = Some(device_buffer);
        Ok(())
    }

    pub fn import(&mut self, batch: &Batch, memory: &mut Memory, buffer: &wgpu::Buffer) -> Result<BufferId> {
        if let Some(&id) = self.shared_ids.get(buffer) {
            *self.extra_references.entry(id).or_default() += 1;
            return Ok(id);
        }
        let id = memory.register(buffer.size())?;
        *self.get_entry(id) = Some(DeviceBuffer::new(batch, buffer.clone(), true));
        self.shared_ids.insert(buffer.clone(), id);
        Ok(id)
    }

    pub fn export(&mut self, id: BufferId) -> wgpu::Buffer {
        let device_buffer = self.get_mut(id);
        device_buffer.is_shared = true;
        let buffer = device_buffer.buffer.clone();
        self.shared_ids.insert(buffer.clone(), id);
        buffer
    }

    /// Returns false if the buffer has only one reference, so that it must be freed.
    pub fn release_extra_reference(&mut self, id: BufferId) -> bool {
        let reference_count = self.extra_references.remove(&id).unwrap_or(0);
        if reference_count > 1 {
            self.extra_references.insert(id, reference_count - 1);
        }
        reference_count > 0
    }

    pub fn has_shared_buffers(&self) -> bool {
        self.by_slot.iter().flatten().any(|buffer| buffer.is_shared)
    }

    /// If `allocate` fails, frees all cached buffers and calls it once more.
    pub fn retry_after_trim<T>(&mut self, batch: &mut Batch, allocate: impl Fn(&mut Batch) -> Result<T>) -> Result<T> {
        allocate(batch).or_else(|_| {
            self.trim_caches(batch);
            batch.clear_backlog()?;
            allocate(batch)
        })
    }

    pub fn trim_caches(&mut self, batch: &mut Batch) {
        self.drain_pool(batch);
        (self.packed_buffer, batch.staging) = Default::default();
    }

    /// Drops the cached buffers once a browser has reported a failed allocation, which may be one of them.
    pub fn trim_after_late_oom(&mut self, batch: &mut Batch) {
        if self.late_oom_count != batch.errors.late_oom_count {
            self.late_oom_count = batch.errors.late_oom_count;
            self.trim_caches(batch);
            batch.print_buffer = None;
        }
    }

    fn drain_pool(&mut self, batch: &mut Batch) {
        batch.backlog_bytes += self.pool.byte_count;
        (self.pool, self.bind_groups) = Default::default();
    }

    /// Makes reads of a buffer fail until all of it is overwritten. Does nothing if `id` has been freed.
    pub fn invalidate(&mut self, memory: &mut Memory, id: BufferId) {
        if memory.get(id).is_ok() {
            memory.invalidate(id);
            let buffer = self.get_mut(id);
            buffer.invalidation_count = buffer.invalidation_count.wrapping_add(1);
        }
    }

    /// Pools or drops the device's copy of a freed buffer.
    pub fn release(&mut self, batch: &mut Batch, id: BufferId) {
        let Some(freed) = self.get_entry(id).take() else { return };
        self.budget.remove_live_bytes(freed.budgeted_bytes);
        let (byte_count, capacity) = (freed.buffer.size(), self.budget.get_capacity(0));
        if freed.is_shared || byte_count > capacity || freed.late_oom_count != batch.errors.late_oom_count {
            self.bind_groups.remove_users(&freed.buffer);
            // The caller may keep an imported or exported buffer alive, so waiting would not free it.
            if self.shared_ids.remove(&freed.buffer).is_none() {
                batch.backlog_bytes += byte_count;
            }
            return;
        }
        if self.pool.byte_count + byte_count > capacity || self.pool.has_too_many_sizes() {
            self.drain_pool(batch);
        }
        self.pool.insert(freed);
    }

    /// Ensures that the device has the buffer's current contents.
    pub fn upload(&mut self, batch: &mut Batch, memory: &mut Memory, id: BufferId) -> Result<()> {
        let host_buffer = memory.get(id)?;
        host_buffer.check_valid()?;
        if self.get_entry(id).is_none() {
            let is_zeroed = host_buffer.state == CoherenceState::Zeroed;
            let contents = if is_zeroed { InitialContents::Zeros } else { InitialContents::Uploaded };
            self.create(batch, id, host_buffer.length, contents)?;
        }
        if host_buffer.state == CoherenceState::Host {
            self.write(batch, id, 0, &host_buffer.bytes)?;
            host_buffer.state = CoherenceState::Synchronized;
        }
        Ok(())
    }

    /// `byte_offset` must be a multiple of 4. The rest of the last word is zeroed.
    pub fn write(&mut self, batch: &mut Batch, id: BufferId, byte_offset: u64, bytes: &[u8]) -> Result<()> {
        let (whole_words, tail) = bytes.split_at(bytes.len() / 4 * 4);
        let mut last_word = [0; 4];
        last_word[..tail.len()].copy_from_slice(tail);
        let (device_buffer, tail_offset) = (self.get_mut(id), byte_offset + whole_words.len() as u64);
        device_buffer.write(batch, byte_offset, whole_words)?;
        if tail.is_empty() { Ok(()) } else { device_buffer.write(batch, tail_offset, &last_word) }
    }

    /// Records that the current batch uses a buffer, and returns it.
    pub fn mark_used(&mut self, batch: &Batch, id: BufferId) -> &wgpu::Buffer {
        let device_buffer = self.get_mut(id);
        device_buffer.last_use_serial = batch.serial;
        device_buffer.is_shared |= batch.uses_external_encoder;
        &device_buffer.buffer
    }

    /// With `None`, returns the packed binding.
    pub fn bind(&mut self, batch: &Batch, bound: Option<&BoundBuffer>) -> BufferBinding {
        match bound {
            Some(bound) => {
                BufferBinding { buffer: self.mark_used(batch, bound.id).clone(), range: bound.range.clone() }
            }
            None => BufferBinding::new_whole(self.get_packed_buffer()),
        }
    }

    fn get_packed_buffer(&self) -> wgpu::Buffer {
        self.packed_buffer.clone().expect("the launch's buffers have been packed")
    }

    /// Copies the buffers that share a binding into it.
    pub fn pack(&mut self, batch: &mut Batch, buffers: &BoundBuffers) -> Result<()> {
        for bound in buffers.packed() {
            self.get_mut(bound.id).check_usage(BufferUsages::COPY_SRC | BufferUsages::COPY_DST)?;
        }
        if self.packed_buffer.as_ref().is_none_or(|buffer| buffer.size() < buffers.packed_bytes) {
            if let Some(old_buffer) = self.packed_buffer.take() {
                self.bind_groups.remove_users(&old_buffer);
            }
            let allocate =
                |batch: &mut Batch| batch.create_buffer(buffers.packed_bytes.max(MAX_ACCESS_BYTES), STORAGE_USAGES);
            self.packed_buffer = Some(self.retry_after_trim(batch, allocate)?);
        }
        let packed = self.get_packed_buffer();
        for bound in buffers.packed() {
            let (buffer, byte_count) = (self.mark_used(batch, bound.id), bound.byte_count());
            batch.encoder().copy_buffer_to_buffer(buffer, bound.range.start, &packed, bound.packed_offset, byte_count);
        }
        Ok(())
    }

    /// Copies one buffer back out of the packed binding.
    pub fn unpack(&mut self, batch: &mut Batch, bound: &BoundBuffer) {
        let packed = self.get_packed_buffer();
        let (buffer, byte_count) = (self.mark_used(batch, bound.id), bound.byte_count());
        batch.encoder().copy_buffer_to_buffer(&packed, bound.packed_offset, buffer, bound.range.start, byte_count);
    }
}
