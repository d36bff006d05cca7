//! Launches a kernel as a compiled shader: the steps that do not depend on what executes the shader.

mod binding_ranges;
mod buffers;
mod compiler;
mod dispatch;
mod dump;
mod general;
mod policy;
mod variants;

use std::sync::Arc;

pub use binding_ranges::BindingRanges;
pub use buffers::{BoundBuffer, BoundBuffers};
use compiler::CompileContext;
pub use dispatch::ShaderLaunch;
use variants::PipelineVariants;

use super::{KernelLaunch, LaunchContext};
use crate::abi::{BufferId, Memory};
use crate::aot::binary::StoredShader;
use crate::diagnostic::{Result, Source};
use crate::passes::Kernel;
use crate::shader::{Shader, SpecializationKey};
use crate::support::weak_map::WeakMap;
use crate::target::Target;

/// Every device accepts binding offsets that are multiples of this.
pub const OFFSET_ALIGNMENT: usize = 256;
/// The size of the widest access. Buffers on a device are padded to a multiple of it.
pub const MAX_ACCESS_BYTES: u64 = 16;

/// Creates a pipeline on any thread.
pub type PipelineFactory<P> = Box<dyn FnOnce(Shader) -> Result<P> + Send>;

/// What executes shaders.
pub trait ShaderDevice {
    /// A shader that is ready to dispatch.
    type Pipeline: Send + 'static;

    /// The number of specialized pipelines that each kernel gets at once, however small its launches are.
    const EAGER_PIPELINE_COUNT: u32 = 0;

    /// Makes a buffer's current contents available to shaders. Returns its size on the device, with padding.
    fn upload(&mut self, memory: &mut Memory, id: BufferId) -> Result<u64>;

    /// Copies [`BoundBuffers::packed`] into one buffer. It is called only if there are any.
    fn pack(&mut self, _buffers: &BoundBuffers) -> Result<()> {
        Ok(())
    }

    fn create_pipeline(&mut self, shader: Shader, source: &Arc<Source>) -> Result<Self::Pipeline>;

    fn can_compile_in_background(&self) -> bool {
        false
    }

    /// Returns `None` unless [`can_compile_in_background`](Self::can_compile_in_background).
    fn get_pipeline_factory(&self, _source: &Arc<Source>) -> Option<PipelineFactory<Self::Pipeline>> {
        None
    }

    /// The hardware subgroup size that `pipeline` runs with, if the device can report it.
    /// It is called only if the target has an [expected size](Target::expected_subgroup_size).
    fn get_subgroup_size(&self, _pipeline: &Self::Pipeline) -> Option<u32> {
        None
    }

    /// It is called only if [`Backend::can_load_shaders`](super::Backend::can_load_shaders) is true.
    fn load_pipeline(&mut self, _shader: &StoredShader, _source: &Arc<Source>) -> Result<Self::Pipeline> {
        unreachable!("this backend does not load shaders")
    }

    /// Runs or enqueues each of [`ShaderLaunch::list_dispatches`], and copies written packed buffers back.
    fn execute(&mut self, pipeline: &Arc<Self::Pipeline>, launch: &ShaderLaunch, context: LaunchContext) -> Result<()>;
}

/// The pipelines for one target, for as long as their kernels are alive.
pub struct PipelineCache<P> {
    pub target: Target,
    /// Whether shaders reach the driver as lanemap's own SPIR-V, which can have `NoContraction`.
    has_no_contraction: bool,
    /// The number of compilations that have been started.
    pub compilation_count: usize,
    kernels: WeakMap<Kernel, PipelineVariants<P>>,
    stored_shaders: WeakMap<StoredShader, Option<Arc<P>>>,
}

impl<P: Send + 'static> PipelineCache<P> {
    pub fn new(target: Target, has_no_contraction: bool) -> Self {
        Self {
            target,
            has_no_contraction,
            compilation_count: 0,
            kernels: WeakMap::default(),
            stored_shaders: WeakMap::default(),
        }
    }

    /// Waits for the compilations in the background, so that the next launches use their pipelines.
    #[cfg(feature = "gpu")]
    pub fn wait_for_compilations(&mut self) {
        self.kernels.values_mut().for_each(PipelineVariants::wait_for_compilations);
    }

    /// Binds the launch's buffers, selects or compiles its pipeline, and executes that on `device`.
    pub fn launch(
        &mut self,
        device: &mut impl ShaderDevice<Pipeline = P>,
        launch: &mut KernelLaunch,
        context: LaunchContext,
    ) -> Result<()> {
        let (kernel, config) = (launch.kernel, launch.config);
        let mut input_values = launch.arguments.to_input_values();
        let mut buffers = BoundBuffers::new(launch, &input_values, &self.target);
        buffers.upload(device, launch, context.memory)?;
        if !buffers.packed().is_empty() {
            buffers.pack(device, launch, self.target.buffer_bytes)?;
            input_values = launch.arguments.to_input_values();
        }
        let blocks_per_workgroup = match launch.stored_shader {
            Some(shader) => shader.entry.blocks_per_workgroup,
            None => kernel.core.get_workgroup_blocks(&config),
        };
        let workgroup_count: [u32; 3] = std::array::from_fn(|axis| config.grid[axis] / blocks_per_workgroup[axis]);
        let is_long_row = workgroup_count[0] > self.target.dispatch_blocks && workgroup_count[1] == 1;
        let shader_launch = ShaderLaunch {
            buffers: &buffers,
            input_values: &input_values,
            workgroup_count,
            is_folded: is_long_row && launch.stored_shader.is_none(),
            max_dispatch_workgroups: self.target.dispatch_blocks,
        };
        let pipeline = match launch.stored_shader {
            Some(shader) => match self.stored_shaders.get_or_default(shader, drop) {
                Some(pipeline) => pipeline.clone(),
                entry => {
                    self.compilation_count += 1;
                    entry.insert(Arc::new(device.load_pipeline(shader, &kernel.source)?)).clone()
                }
            },
            None => {
                let key = self.create_key(launch, &shader_launch);
                let mut compile_context = CompileContext {
                    device: &mut *device,
                    kernel: &kernel.core,
                    source: &kernel.source,
                    target: &self.target,
                    compilation_count: &mut self.compilation_count,
                };
                self.kernels.get_or_default(&kernel.core, drop).select(&mut compile_context, &key, &shader_launch)?
            }
        };
        device.execute(&pipeline, &shader_launch, context)
    }

    fn create_key(&self, launch: &KernelLaunch, shader_launch: &ShaderLaunch) -> SpecializationKey {
        let ShaderLaunch { buffers, input_values, .. } = *shader_launch;
        let core = &launch.kernel.core;
        let mut key = SpecializationKey::new(core, &launch.config, &self.target, &buffers.bindings, Some(input_values));
        key.has_no_contraction = self.has_no_contraction;
        key.allows_aliased_bindings = self.has_no_contraction;
        key.is_folded = shader_launch.is_folded;
        buffers.list_unpadded_inputs().for_each(|input_index| key.forbid_vector_access(input_index));
        key
    }
}
