//! Assigns the buffers of a launch to bindings.

use std::ops::Range;

use smallvec::SmallVec;

use super::{MAX_ACCESS_BYTES, ShaderDevice};
use crate::abi::{BufferId, BufferLocation, Memory, ShaderInterface};
use crate::backend::KernelLaunch;
use crate::diagnostic::{ErrorKind, Result, commas};
use crate::shader::Bindings;
use crate::target::Target;

/// One buffer of a launch.
pub struct BoundBuffer {
    pub id: BufferId,
    /// The bytes that the shader can access.
    pub range: Range<u64>,
    /// For a packed buffer, the byte offset of `range` in the shared binding.
    pub packed_offset: u64,
    /// Whether the size on the device is a multiple of [`MAX_ACCESS_BYTES`]. Only an imported buffer's may not be.
    is_padded: bool,
}

impl BoundBuffer {
    pub fn byte_count(&self) -> u64 {
        self.range.end - self.range.start
    }
}

/// The buffers of a launch. If the device has too few bindings, the last binding is *packed*: it contains copies of
/// all remaining buffers.
pub struct BoundBuffers {
    pub(super) bindings: Bindings,
    /// The distinct buffers, in the order of their bindings.
    buffers: SmallVec<[BoundBuffer; 8]>,
    /// The size of the packed binding.
    pub packed_bytes: u64,
}

impl BoundBuffers {
    #[inline]
    pub(super) fn new(launch: &KernelLaunch, input_values: &[u64], target: &Target) -> Self {
        let bindings = match launch.stored_shader {
            Some(shader) => shader.bindings(),
            None => Bindings::new(&launch.kernel.core, target, |input_index| input_values[input_index]),
        };
        Self { bindings, buffers: SmallVec::new(), packed_bytes: 0 }
    }

    pub(super) fn upload(
        &mut self,
        device: &mut impl ShaderDevice,
        launch: &KernelLaunch,
        memory: &mut Memory,
    ) -> Result<()> {
        // Buffers are numbered in the order of their first inputs.
        for &(input_index, buffer_index) in &self.bindings.inputs {
            if buffer_index < self.buffers.len() {
                continue;
            }
            let argument_index = get_argument_index(launch, input_index);
            let id = launch.arguments.get_memref(argument_index).buffer;
            let device_bytes = device.upload(memory, id).map_err(|error| {
                let argument = launch.kernel.describe_argument(argument_index);
                error.map_message(|message| format!("{argument} cannot be uploaded: {message}"))
            })?;
            self.buffers.push(BoundBuffer {
                id,
                range: launch.binding_ranges.get_range(id, device_bytes),
                packed_offset: 0,
                is_padded: device_bytes.is_multiple_of(MAX_ACCESS_BYTES),
            });
        }
        Ok(())
    }

    /// Lays out the packed binding, and makes the byte offsets of its memrefs relative to it.
    pub(super) fn pack(
        &mut self,
        device: &mut impl ShaderDevice,
        launch: &mut KernelLaunch,
        max_binding_bytes: u64,
    ) -> Result<()> {
        for buffer in &mut self.buffers[self.bindings.unpacked_count..] {
            buffer.packed_offset = self.packed_bytes;
            self.packed_bytes += buffer.byte_count().next_multiple_of(MAX_ACCESS_BYTES);
        }
        let result = if self.packed_bytes <= max_binding_bytes {
            device.pack(self)
        } else {
            Err(ErrorKind::Limit.error(format!(
                "their total size, {} bytes, exceeds the device's max_storage_buffer_binding_size \
                 ({max_binding_bytes} bytes)",
                self.packed_bytes
            )))
        };
        result.map_err(|error| {
            let argument_indices = self.bindings.packed().map(|(index, _)| get_argument_index(launch, index));
            let arguments = commas(argument_indices.map(|index| launch.kernel.describe_argument(index)));
            error.map_message(|message| {
                format!("the device has too few bindings, so {arguments} must share one: {message}")
            })
        })?;
        for (input_index, buffer_index) in self.bindings.packed() {
            let argument_index = get_argument_index(launch, input_index);
            let memref = launch.arguments.get_memref_mut(argument_index);
            memref.base_byte += self.buffers[buffer_index].packed_offset;
            memref.end_byte += self.buffers[buffer_index].packed_offset;
        }
        Ok(())
    }

    /// The buffers that have a binding each.
    pub fn unpacked(&self) -> &[BoundBuffer] {
        &self.buffers[..self.bindings.unpacked_count]
    }

    /// The buffers that share the last binding.
    pub fn packed(&self) -> &[BoundBuffer] {
        &self.buffers[self.bindings.unpacked_count..]
    }

    /// The buffer of `BufferLocation::Storage(binding_index)`, or `None` for the packed binding.
    pub fn get_binding(&self, binding_index: usize) -> Option<&BoundBuffer> {
        self.unpacked().get(binding_index)
    }

    /// The buffers that the shader may write, each with whether it is packed.
    pub fn list_written(&self, interface: &ShaderInterface) -> impl Iterator<Item = (&BoundBuffer, bool)> {
        interface.bindings.iter().filter(|binding| binding.is_written).flat_map(|binding| {
            let (buffers, is_packed) = match binding.location {
                BufferLocation::Storage(index) if index < self.bindings.unpacked_count => {
                    (&self.buffers[index..=index], false)
                }
                BufferLocation::Storage(_) => (self.packed(), true),
                _ => (&[][..], false),
            };
            buffers.iter().map(move |buffer| (buffer, is_packed))
        })
    }

    /// The indices of the inputs whose buffers may end inside an access of [`MAX_ACCESS_BYTES`].
    pub(super) fn list_unpadded_inputs(&self) -> impl Iterator<Item = usize> {
        let inputs = self.bindings.inputs.iter();
        inputs.filter(|&&(_, buffer_index)| !self.buffers[buffer_index].is_padded).map(|&(input_index, _)| input_index)
    }
}

fn get_argument_index(launch: &KernelLaunch, input_index: usize) -> usize {
    launch.kernel.core.inputs[input_index].argument().expect("a buffer is a part of an argument")
}
