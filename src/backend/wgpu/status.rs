//! The device's status buffer: a header with two counters, then one slot for each dispatch that can fault.
//!
//! A shader sees only its slot, through a bind group of its own. [`StatusLayout`] describes a slot.

use std::sync::Arc;

use crate::abi::{FaultSite, ShaderInterface, StatusLayout};
use crate::backend::shader::OFFSET_ALIGNMENT;
use crate::diagnostic::{Error, Source};

/// The size of a slot, and of the header.
pub const SLOT_BYTES: u64 = StatusLayout::HEADER_BYTES.next_multiple_of(OFFSET_ALIGNMENT as u64);
/// With the header, this makes the buffer's size a power of two.
pub const SLOT_COUNT: usize = 511;

/// The byte offset of a slot, which is also the size of the header and all slots before it.
pub const fn get_slot_offset(slot_index: usize) -> u64 {
    (slot_index as u64 + 1) * SLOT_BYTES
}

/// The words of the header. They wrap around, and are never cleared.
#[derive(Clone, Copy)]
pub enum Counter {
    /// Compute passes that ran to their end. Metal and DirectX 12 signal an aborted submission as complete.
    Passes,
    /// Reports of recordings that were executed. The host does not see when the caller submits those.
    Recordings,
}

impl Counter {
    pub fn get_offset(self) -> u64 {
        self as u64 * OFFSET_ALIGNMENT as u64
    }
}

/// The bind groups of the slots, which all pipelines share.
///
/// A dynamic offset would make lavapipe copy the descriptor set for each dispatch, and other drivers rebind all buffers.
pub struct StatusBindings {
    pub layout: wgpu::BindGroupLayout,
    /// By slot index. They are created on first use.
    pub slot_groups: Vec<Option<wgpu::BindGroup>>,
}

impl StatusBindings {
    pub const GROUP_INDEX: u32 = 1;

    pub fn new(device: &wgpu::Device) -> Self {
        let ty = wgpu::BufferBindingType::Storage { read_only: false };
        let ty = wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
        let entries =
            [wgpu::BindGroupLayoutEntry { binding: 0, visibility: wgpu::ShaderStages::COMPUTE, ty, count: None }];
        let layout =
            device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries });
        Self { layout, slot_groups: vec![None; SLOT_COUNT] }
    }

    /// Moves a shader's status buffer, if it has one, from the first binding of group 0 to its own group.
    pub fn move_to_own_group(module: &mut naga::Module, interface: &ShaderInterface) {
        if !interface.has_status_buffer() {
            return;
        }
        let bindings = module.global_variables.iter_mut().filter_map(|(_, variable)| variable.binding.as_mut());
        for binding in bindings.filter(|binding| binding.group == 0) {
            match binding.binding.checked_sub(1) {
                Some(number) => binding.binding = number,
                None => binding.group = Self::GROUP_INDEX,
            }
        }
    }
}

/// Increments a [`Counter`] with a dispatch of one thread.
pub struct CounterPipeline {
    pipeline: wgpu::ComputePipeline,
    groups: [wgpu::BindGroup; 2],
}

impl CounterPipeline {
    pub fn new(device: &wgpu::Device, status_buffer: &wgpu::Buffer) -> Self {
        const SOURCE: &str = "@group(0) @binding(0) var<storage, read_write> count: u32;
            @compute @workgroup_size(1) fn increment() { count += 1u; }";
        let label = Some("lanemap counter");
        let source = wgpu::ShaderSource::Wgsl(SOURCE.into());
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: None,
            module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label, source }),
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });
        let layout = pipeline.get_bind_group_layout(0);
        let groups = [Counter::Passes, Counter::Recordings].map(|counter| {
            let (offset, size) = (counter.get_offset(), wgpu::BufferSize::new(16));
            let resource = wgpu::BindingResource::Buffer(wgpu::BufferBinding { buffer: status_buffer, offset, size });
            let entries = [wgpu::BindGroupEntry { binding: 0, resource }];
            device.create_bind_group(&wgpu::BindGroupDescriptor { label, layout: &layout, entries: &entries })
        });
        Self { pipeline, groups }
    }

    pub fn increment(&self, pass: &mut wgpu::ComputePass, counter: Counter) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.groups[counter as usize], &[]);
        pass.dispatch_workgroups(1, 1, 1);
    }
}

/// What the fault numbers of one shader mean.
pub struct FaultSites {
    pub sites: Vec<FaultSite>,
    pub source: Arc<Source>,
}

impl FaultSites {
    pub fn decode_fault(&self, fault_word: u32) -> Option<Error> {
        StatusLayout::decode_fault(&self.sites, fault_word).map(|error| error.within(&self.source))
    }
}
