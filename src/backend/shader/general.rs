//! General pipelines, each of which is correct for a wide class of shapes.
//!
//! A kernel's first one assumes that sizes are moderate, so that most index arithmetic needs only 32 bits, and that
//! aligned memrefs stay aligned. A launch that violates either gets a pipeline without that assumption.

use std::sync::Arc;

use super::compiler::{CompileContext, Compiler};
use super::{ShaderDevice, ShaderLaunch};
use crate::abi::{Parameter, Source};
use crate::diagnostic::Result;
use crate::passes::{Field, Input, Kernel};
use crate::shader::{BaseAlignment, SpecializationKey};

/// The product of two such values fits in 30 bits.
const MAX_FACTOR: u32 = (1 << 15) - 1;
/// The sum of two such values fits in 31 bits.
const MAX_TERM: u32 = (1 << 30) - 1;
const MAX_COUNT: u32 = i32::MAX as u32;
/// With this many workgroups along an axis, thread ids fit in 31 bits.
const MAX_WORKGROUPS: u32 = (1 << 20) - 1;

struct GeneralPipeline<P> {
    key: SpecializationKey,
    max_workgroup_count: [u32; 3],
    /// The parameters that are assumed to be from 0 to a maximum.
    parameter_bounds: Vec<(Parameter, u32)>,
    pipeline: Arc<P>,
}

impl<P> GeneralPipeline<P> {
    fn supports(&self, key: &SpecializationKey, launch: &ShaderLaunch) -> bool {
        key.implies_inputs_of(&self.key)
            && launch.workgroup_count.iter().zip(&self.max_workgroup_count).all(|(count, max)| count <= max)
            && self.parameter_bounds.iter().all(|&(parameter, max)| launch.encode(parameter, [0; 3]) <= max)
    }
}

/// The general pipelines for the keys that are equal when generalized to [`BaseAlignment::Scalar`].
pub struct GeneralPipelines<P>(Vec<GeneralPipeline<P>>);

impl<P> Default for GeneralPipelines<P> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<P> GeneralPipelines<P> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `key` is the launch's own.
    pub fn find(&self, key: &SpecializationKey, launch: &ShaderLaunch) -> Option<&Arc<P>> {
        self.0.iter().find(|general| general.supports(key, launch)).map(|general| &general.pipeline)
    }

    /// Compiles a pipeline for a launch that no existing one supports.
    pub fn add<D: ShaderDevice<Pipeline = P>>(
        &mut self,
        context: &mut CompileContext<D>,
        key: &SpecializationKey,
        launch: &ShaderLaunch,
    ) -> Result<Arc<P>> {
        let is_first = self.is_empty();
        let keeps_alignment = is_first || self.0.iter().any(|general| key.implies_inputs_of(&general.key));
        let alignment = if keeps_alignment { BaseAlignment::Vector } else { BaseAlignment::Scalar };
        let key = key.generalize(context.kernel, alignment);
        let max_workgroup_count = choose_grid_bounds(launch, is_first);
        let mut compiler = Compiler::new(context, key.clone())?;
        loop {
            let parameters = compiler.specialized.parameters.clone();
            let choose_bound = |&parameter| choose_parameter_bound(context.kernel, launch, parameter, is_first);
            let bounds: Vec<_> = parameters.iter().map(choose_bound).collect();
            let facts = compiler.specialized.find_facts_within(max_workgroup_count, &bounds);
            let compiled = compiler.compile(context, &facts)?;
            if let Some(pipeline) = compiler.check_subgroup_size(context, compiled)? {
                let bounded = parameters.into_iter().zip(bounds).filter_map(|(parameter, max)| Some((parameter, max?)));
                let parameter_bounds = bounded.collect();
                self.0.push(GeneralPipeline { key, max_workgroup_count, parameter_bounds, pipeline: pipeline.clone() });
                return Ok(pipeline);
            }
        }
    }
}

fn choose_grid_bounds(launch: &ShaderLaunch, is_first: bool) -> [u32; 3] {
    let bounds = [MAX_FACTOR, MAX_WORKGROUPS, MAX_COUNT];
    let find_bound =
        |count| bounds[usize::from(!is_first)..].iter().copied().find(|&max| count <= max).unwrap_or(count);
    launch.workgroup_count.map(find_bound)
}

/// The greatest value of `parameter` that the pipeline supports; `None` if it supports all, negative ones included.
fn choose_parameter_bound(kernel: &Kernel, launch: &ShaderLaunch, parameter: Parameter, is_first: bool) -> Option<u32> {
    let value = launch.get_integer_parameter(kernel, parameter)?;
    let Source::Input(input_index) = parameter.source else { return None };
    let bounds: &[u32] = match (kernel.inputs[input_index], is_first) {
        // Any other integer may be data, such as a seed.
        (_, true) if !kernel.is_index_argument(input_index) => &[MAX_FACTOR],
        (_, false) if !kernel.is_index_argument(input_index) => &[],
        (_, false) => &[MAX_COUNT],
        (Input::Field { field: Field::Bytes | Field::Base | Field::Offset, .. }, _) => &[MAX_TERM, MAX_COUNT],
        (Input::Field { argument, field: Field::Size(_) }, _) if kernel.arguments[argument].shape().len() == 1 => {
            &[MAX_TERM, MAX_COUNT]
        }
        _ => &[MAX_FACTOR, MAX_TERM, MAX_COUNT],
    };
    bounds.iter().copied().find(|&max| value <= max)
}
