//! Emulates a GPU: compiles and launches kernels as the wgpu backend does for a target, and interprets the legal IR.

use std::sync::Arc;

use crate::abi::{BufferId, BufferLocation, Memory, ShaderInterface, StatusLayout};
use crate::backend::shader::{BoundBuffer, BoundBuffers, MAX_ACCESS_BYTES, PipelineCache, ShaderDevice, ShaderLaunch};
use crate::backend::{Backend, Choice, DeviceOptions, FeatureMode, KernelLaunch, LaunchContext};
use crate::diagnostic::{Result, Source, ensure};
use crate::interp::{Dispatch, ShaderCode};
use crate::shader::Shader;
use crate::support::headroom::ensure_available;
use crate::target::{MatrixSides, Target};

const DEFAULT_SUBGROUP_SIZE: u32 = 32;

pub struct Emulator {
    name: String,
    device: EmulatedDevice,
    pipelines: PipelineCache<Pipeline>,
    matrix_sides: MatrixSides,
}

/// Buffers stay in host memory. Each launch works on copies that are padded and packed as on a GPU.
struct EmulatedDevice {
    subgroup_size: u32,
}

struct Pipeline {
    code: ShaderCode,
    interface: ShaderInterface,
}

impl Emulator {
    /// Returns `None` if `options` names no target.
    pub fn open(options: &DeviceOptions) -> Result<Option<Self>> {
        let Some(mut target) = options.target.clone() else {
            ensure!(options.hardware_subgroup_size.is_none(), "a hardware subgroup size requires a target");
            return Ok(None);
        };
        ensure!(
            matches!(options.choice, Choice::Best | Choice::Interpreter),
            "only the interpreter can run kernels for another target"
        );
        let subgroup_size = select_subgroup_size(&target, options.hardware_subgroup_size)?;
        let mut name = format!("interpreter for {}", target.get_builtin_name().unwrap_or("a custom target"));
        if target.subgroup_sizes.is_some() {
            name += &format!(", hardware subgroups of {subgroup_size}");
        }
        let has_no_contraction = target.is_builtin_vulkan();
        let matrix_sides = match options.cooperative_matrices.0 {
            FeatureMode::Disabled => MatrixSides::NONE,
            FeatureMode::Checked | FeatureMode::Enabled => target.get_typical_matrix_sides(),
        };
        target.set_matrix_sides(MatrixSides::NONE);
        let pipelines = PipelineCache::new(target, has_no_contraction);
        Ok(Some(Self { name, device: EmulatedDevice { subgroup_size }, pipelines, matrix_sides }))
    }
}

fn select_subgroup_size(target: &Target, requested_size: Option<u32>) -> Result<u32> {
    if target.subgroup_sizes.is_none() {
        ensure!(requested_size.is_none(), "the target has no hardware subgroups, so their size cannot be chosen");
        return Ok(DEFAULT_SUBGROUP_SIZE);
    }
    let sizes = target.list_subgroup_sizes();
    let nearest_size = sizes.iter().copied().min_by_key(|size| size.abs_diff(DEFAULT_SUBGROUP_SIZE));
    let size = requested_size.or(nearest_size).unwrap_or(DEFAULT_SUBGROUP_SIZE);
    ensure!(sizes.contains(&size), "the target's hardware subgroup sizes are {sizes:?}, which exclude {size}");
    Ok(size)
}

impl Backend for Emulator {
    fn name(&self) -> &str {
        &self.name
    }

    fn target(&self) -> Option<&Target> {
        Some(&self.pipelines.target)
    }

    fn prepare_matrices(&mut self) {
        self.pipelines.target.set_matrix_sides(self.matrix_sides);
    }

    fn launch(&mut self, launch: &mut KernelLaunch, context: LaunchContext) -> Result<()> {
        self.pipelines.launch(&mut self.device, launch, context)
    }

    fn count_pipelines(&self) -> usize {
        self.pipelines.compilation_count
    }
}

impl ShaderDevice for EmulatedDevice {
    type Pipeline = Pipeline;

    /// Interpreting a launch takes longer than compiling it.
    const EAGER_PIPELINE_COUNT: u32 = 8;

    fn upload(&mut self, memory: &mut Memory, id: BufferId) -> Result<u64> {
        Ok(memory.get(id)?.length.max(1).next_multiple_of(MAX_ACCESS_BYTES))
    }

    fn create_pipeline(&mut self, shader: Shader, _source: &Arc<Source>) -> Result<Pipeline> {
        Ok(Pipeline { code: ShaderCode::new(&shader), interface: shader.interface })
    }

    fn get_subgroup_size(&self, _pipeline: &Pipeline) -> Option<u32> {
        Some(self.subgroup_size)
    }

    fn execute(&mut self, pipeline: &Arc<Pipeline>, launch: &ShaderLaunch, context: LaunchContext) -> Result<()> {
        let interface = &pipeline.interface;
        let bindings = interface.bindings.iter();
        let bindings =
            bindings.map(|binding| create_binding(binding.location, interface, launch.buffers, context.memory));
        let mut bindings = bindings.collect::<Result<Vec<_>>>()?;
        let result = self.run_dispatches(pipeline, launch, &mut bindings, context.printed);
        if result.is_err() {
            launch.buffers.list_written(interface).for_each(|(buffer, _)| context.memory.invalidate(buffer.id));
            return result;
        }
        for (binding, words) in interface.bindings.iter().zip(&bindings).filter(|(binding, _)| binding.is_written) {
            for buffer in list_buffers(binding.location, launch.buffers) {
                let host_bytes = &mut context.memory.get(buffer.id)?.begin_write()[buffer.range.start as usize..];
                copy_prefix(host_bytes, &bytemuck::cast_slice(words)[get_range_in_binding(buffer)]);
            }
        }
        Ok(())
    }
}

impl EmulatedDevice {
    /// Appends the launch's output to `printed`, and returns its fault as an error.
    fn run_dispatches(
        &self,
        pipeline: &Pipeline,
        launch: &ShaderLaunch,
        bindings: &mut [Vec<u32>],
        printed: &mut Vec<u8>,
    ) -> Result<()> {
        let Pipeline { code, interface } = pipeline;
        let status_index = interface.bindings.iter().position(|binding| binding.location == BufferLocation::Status);
        for dispatch in launch.list_dispatches(interface) {
            code.dispatch(Dispatch {
                parameters: &dispatch.parameters,
                bindings: bindings.iter_mut().map(|words| bytemuck::cast_slice_mut(words)).collect(),
                workgroup_counts: dispatch.workgroup_count,
                subgroup_size: self.subgroup_size,
            })?;
            // On a GPU, the dispatches share a status buffer only if they print. Otherwise the first fault is reported.
            let has_fault = status_index.is_some_and(|index| bindings[index][StatusLayout::FAULT_WORD] != 0);
            if has_fault && interface.prints.is_empty() {
                break;
            }
        }
        let Some(status) = status_index.map(|index| &bindings[index]) else { return Ok(()) };
        let record_word_count = StatusLayout::count_record_words(status[StatusLayout::PRINT_CURSOR_WORD]);
        interface.format_print_records(&status[StatusLayout::HEADER_WORD_COUNT..][..record_word_count], printed)?;
        StatusLayout::decode_fault(&interface.sites, status[StatusLayout::FAULT_WORD]).map_or(Ok(()), Err)
    }
}

/// The buffers that the binding at `location` contains.
fn list_buffers(location: BufferLocation, buffers: &BoundBuffers) -> &[BoundBuffer] {
    let BufferLocation::Storage(index) = location else { return &[] };
    buffers.get_binding(index).map_or(buffers.packed(), std::slice::from_ref)
}

fn get_range_in_binding(buffer: &BoundBuffer) -> std::ops::Range<usize> {
    buffer.packed_offset as usize..(buffer.packed_offset + buffer.byte_count()) as usize
}

/// Copies as many bytes as both slices have. A binding is longer than its buffer by the padding.
fn copy_prefix(destination: &mut [u8], source: &[u8]) {
    let byte_count = destination.len().min(source.len());
    destination[..byte_count].copy_from_slice(&source[..byte_count]);
}

/// The initial contents of the binding at `location`.
fn create_binding(
    location: BufferLocation,
    interface: &ShaderInterface,
    buffers: &BoundBuffers,
    memory: &mut Memory,
) -> Result<Vec<u32>> {
    let buffers = list_buffers(location, buffers);
    let byte_count = buffers.last().map_or(interface.status_bytes() as usize, |last| get_range_in_binding(last).end);
    ensure_available(byte_count)?;
    let mut words = vec![0u32; byte_count.div_ceil(4)];
    for buffer in buffers {
        let host_bytes = &memory.get(buffer.id)?.bytes[buffer.range.start as usize..];
        copy_prefix(&mut bytemuck::cast_slice_mut(&mut words)[get_range_in_binding(buffer)], host_bytes);
    }
    Ok(words)
}
