//! Compiles the pipelines of one specialization key, on this thread or in the background.
//!
//! If a pipeline does not get the target's expected subgroup size, the kernel is recompiled for the size that it got.
//! If that guess fails too, it is recompiled for the device's whole range of sizes.

use std::sync::Arc;

use super::ShaderDevice;
use super::dump::dump_shader;
use crate::backend::background::BackgroundTask;
use crate::diagnostic::{Result, Source};
use crate::passes::Kernel;
use crate::shader::{Facts, Shader, SpecializationKey, Specialized};
use crate::target::Target;

/// What compiling for the launches of one kernel needs.
pub struct CompileContext<'a, D> {
    pub device: &'a mut D,
    pub kernel: &'a Kernel,
    pub source: &'a Arc<Source>,
    pub target: &'a Target,
    /// The number of compilations that the device has started.
    pub compilation_count: &'a mut usize,
}

/// A pipeline whose subgroup size has not been checked.
pub struct Compiled<P> {
    pipeline: P,
    /// The hardware subgroup size that its shader assumes.
    required_subgroup_size: Option<u32>,
}

pub type CompileTask<P> = BackgroundTask<Result<Compiled<P>>>;

pub struct Compiler {
    pub specialized: Arc<Specialized>,
    /// Replaces the device's target after a pipeline got an unexpected subgroup size.
    revised_target: Option<Box<Target>>,
}

impl Compiler {
    pub fn new<D>(context: &CompileContext<D>, key: SpecializationKey) -> Result<Self> {
        Ok(Self { specialized: Arc::new(Specialized::new(context.kernel, key, context.target)?), revised_target: None })
    }

    pub fn compile<D: ShaderDevice>(
        &self,
        context: &mut CompileContext<D>,
        facts: &Facts,
    ) -> Result<Compiled<D::Pipeline>> {
        let target = self.revised_target.as_deref().unwrap_or(context.target);
        *context.compilation_count += 1;
        compile_pipeline(&self.specialized, facts, target, |shader| {
            context.device.create_pipeline(shader, context.source)
        })
    }

    /// Returns `None` if the device cannot compile in the background.
    pub fn start_compile<D: ShaderDevice>(
        &self,
        context: &mut CompileContext<D>,
        facts: &Facts,
    ) -> Option<CompileTask<D::Pipeline>> {
        let create_pipeline = context.device.get_pipeline_factory(context.source)?;
        let target = self.revised_target.as_deref().unwrap_or(context.target).clone();
        let (specialized, facts) = (self.specialized.clone(), facts.clone());
        let task = BackgroundTask::spawn(move || compile_pipeline(&specialized, &facts, &target, create_pipeline))?;
        *context.compilation_count += 1;
        Some(task)
    }

    /// Returns `None` if the pipeline got a subgroup size for which its shader is not correct. `specialized` then has
    /// another workgroup layout, so the caller must discard its facts and compile again.
    pub fn check_subgroup_size<D: ShaderDevice>(
        &mut self,
        context: &CompileContext<D>,
        Compiled { pipeline, required_subgroup_size }: Compiled<D::Pipeline>,
    ) -> Result<Option<Arc<D::Pipeline>>> {
        let find_other_size = |required| context.device.get_subgroup_size(&pipeline).filter(|&size| size != required);
        let Some(actual_size) = required_subgroup_size.and_then(find_other_size) else {
            return Ok(Some(Arc::new(pipeline)));
        };
        let expected_subgroup_size = if self.revised_target.is_none() { actual_size } else { 0 };
        let target = Box::new(Target { expected_subgroup_size, ..context.target.clone() });
        self.specialized = Arc::new(Specialized::new(context.kernel, self.specialized.key.clone(), &target)?);
        self.revised_target = Some(target);
        Ok(None)
    }
}

fn compile_pipeline<P>(
    specialized: &Specialized,
    facts: &Facts,
    target: &Target,
    create_pipeline: impl FnOnce(Shader) -> Result<P>,
) -> Result<Compiled<P>> {
    let shader = specialized.legalize(facts, target)?;
    dump_shader(&shader, &specialized.name)?;
    let required_subgroup_size =
        Some(target.expected_subgroup_size).filter(|&size| size != 0 && shader.uses_subgroups());
    Ok(Compiled { pipeline: create_pipeline(shader)?, required_subgroup_size })
}
