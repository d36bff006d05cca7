//! Encodes the commands of a launch.

use std::sync::Arc;

use super::batch::{Batch, Parameters};
use super::bind_groups::BindGroupKey;
use super::buffers::Buffers;
use super::errors::Errors;
use super::pipeline::{Pipeline, PipelineBuilder};
use super::printing::{begin_printing_launch, end_printing_launch};
use crate::abi::{BufferId, BufferLocation, CoherenceState, Memory};
use crate::aot::binary::StoredShader;
use crate::backend::LaunchContext;
use crate::backend::shader::{BoundBuffers, PipelineFactory, ShaderDevice, ShaderLaunch};
use crate::diagnostic::{Result, Source, ensure};
use crate::shader::Shader;

/// The parts of a [`WgpuBackend`](super::WgpuBackend) that a launch uses.
pub struct LaunchEncoder<'a> {
    pub batch: &'a mut Batch,
    pub buffers: &'a mut Buffers,
    pub printing_pipeline: &'a mut Option<Arc<Pipeline>>,
    pub builder: &'a PipelineBuilder,
}

impl ShaderDevice for LaunchEncoder<'_> {
    type Pipeline = Pipeline;

    fn upload(&mut self, memory: &mut Memory, id: BufferId) -> Result<u64> {
        self.buffers.upload(self.batch, memory, id)?;
        Ok(self.buffers.get_mut(id).buffer.size())
    }

    fn pack(&mut self, buffers: &BoundBuffers) -> Result<()> {
        self.buffers.pack(self.batch, buffers)
    }

    fn create_pipeline(&mut self, shader: Shader, source: &Arc<Source>) -> Result<Pipeline> {
        self.builder.compile(&mut self.batch.errors, shader, source)
    }

    fn can_compile_in_background(&self) -> bool {
        self.builder.supports_background_thread
    }

    fn get_pipeline_factory(&self, source: &Arc<Source>) -> Option<PipelineFactory<Pipeline>> {
        if !self.can_compile_in_background() {
            return None;
        }
        let (builder, source) = (self.builder.clone(), source.clone());
        // Each thread has its own error scopes.
        Some(Box::new(move |shader| builder.compile(&mut Errors::default(), shader, &source)))
    }

    fn get_subgroup_size(&self, pipeline: &Pipeline) -> Option<u32> {
        pipeline.raw.get_subgroup_size()
    }

    fn load_pipeline(&mut self, shader: &StoredShader, source: &Arc<Source>) -> Result<Pipeline> {
        self.builder.load(&mut self.batch.errors, shader, source)
    }

    fn execute(&mut self, pipeline: &Arc<Pipeline>, launch: &ShaderLaunch, context: LaunchContext) -> Result<()> {
        if pipeline.has_prints() {
            ensure!(
                !self.batch.uses_external_encoder,
                Unsupported: "a kernel that prints cannot be recorded into the caller's encoder"
            );
            begin_printing_launch(self.batch)?;
        }
        self.encode_dispatches(pipeline, launch)?;
        if pipeline.has_prints() {
            end_printing_launch(self.batch, pipeline)?;
            *self.printing_pipeline = Some(pipeline.clone());
        }
        // The dispatches may have continued into another batch.
        for buffer in launch.buffers.unpacked() {
            self.buffers.mark_used(self.batch, buffer.id);
        }
        for (buffer, is_packed) in launch.buffers.list_written(&pipeline.interface) {
            if is_packed {
                self.buffers.unpack(self.batch, buffer);
            }
            context.memory.get(buffer.id)?.state = CoherenceState::Device;
            self.batch.reports.open.add_write(buffer.id);
        }
        self.batch.reports.faults.prune_freed_buffers(context.memory);
        Ok(())
    }
}

impl LaunchEncoder<'_> {
    fn encode_dispatches(&mut self, pipeline: &Pipeline, launch: &ShaderLaunch) -> Result<()> {
        let Self { batch, buffers, .. } = self;
        let mut key = BindGroupKey { pipeline_id: pipeline.id, bindings: Default::default() };
        for binding in &pipeline.interface.bindings {
            if let BufferLocation::Storage(binding_index) = binding.location {
                key.bindings.push(buffers.bind(batch, launch.buffers.get_binding(binding_index)));
            }
        }
        for dispatch in launch.list_dispatches(&pipeline.interface) {
            batch.reserve_dispatch()?;
            let words = &dispatch.parameters[..];
            let uncached_group;
            let (group, parameters) = if pipeline.interface.uses_immediates {
                (buffers.bind_groups.get_or_create(batch, pipeline, &key)?, Parameters::Immediates(words))
            } else if batch.uses_external_encoder {
                uncached_group = pipeline.create_bind_group_with_parameters(batch, &key.bindings, words)?;
                (&uncached_group, Parameters::InBindGroup)
            } else {
                (buffers.bind_groups.get_or_create(batch, pipeline, &key)?, Parameters::SharedUniforms(words))
            };
            let status_group = pipeline.bind_status_buffer(batch)?;
            batch.dispatch(&pipeline.raw, group, status_group.as_ref(), parameters, dispatch.workgroup_count);
        }
        Ok(())
    }
}
