//! Selects the pipeline for a launch.
//!
//! Range analysis runs with the launch's sizes and integer arguments. A *specialized* pipeline omits each check that
//! it proves. Until the [`Policy`] finds one worthwhile and it is compiled, the launch runs on a specialized pipeline
//! that assumes less, or else on a [general](super::general) one.

use std::sync::Arc;

use indexmap::IndexMap;
use lru::LruCache;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::compiler::{CompileContext, CompileTask, Compiler};
use super::general::GeneralPipelines;
use super::policy::{Demand, LaunchSize, Policy, Urgency};
use super::{ShaderDevice, ShaderLaunch};
use crate::diagnostic::{ErrorKind, Result};
use crate::passes::Kernel;
use crate::shader::{BaseAlignment, Facts, SpecializationKey};

/// For one specialization key, the number of selections that are cached to avoid repeating the analysis.
const MAX_CACHED_SELECTIONS: usize = 1024;
/// For one specialization key, the number of variants at which those without a pipeline are discarded.
const MAX_VARIANTS: usize = 256;

/// The inputs of range analysis.
#[derive(Clone, PartialEq, Eq, Hash)]
struct LaunchValues {
    workgroup_count: [u32; 3],
    /// `None` for a parameter that is not part of an integer argument.
    parameters: SmallVec<[Option<u32>; 16]>,
}

/// What is known of the launches with equal [`LaunchValues`].
struct Selection {
    variant_index: usize,
    size: LaunchSize,
    repeat_count: u64,
}

/// The launches with equal facts.
struct Variant<P> {
    facts: Facts,
    launch_count: u64,
    /// It assumes exactly `facts`.
    pipeline: Option<Arc<P>>,
    task: Option<CompileTask<P>>,
    /// The other variant's pipeline that assumes the most of `facts`, and nothing else.
    substitute: Option<Arc<P>>,
}

/// The specialized pipelines of one specialization key.
struct Specialization<P> {
    compiler: Compiler,
    family_index: usize,
    variants: Vec<Variant<P>>,
    selections: LruCache<LaunchValues, Selection, FxBuildHasher>,
}

/// The specialization keys that can share a general pipeline.
struct Family<P> {
    general: GeneralPipelines<P>,
    has_specialized_pipeline: bool,
}

/// The pipelines of one kernel.
pub struct PipelineVariants<P> {
    specializations: IndexMap<SpecializationKey, Specialization<P>, FxBuildHasher>,
    families: IndexMap<SpecializationKey, Family<P>, FxBuildHasher>,
    policy: Policy,
}

impl<P> Default for PipelineVariants<P> {
    fn default() -> Self {
        Self { specializations: IndexMap::default(), families: IndexMap::default(), policy: Policy::default() }
    }
}

impl<P: Send + 'static> PipelineVariants<P> {
    pub fn select<D: ShaderDevice<Pipeline = P>>(
        &mut self,
        context: &mut CompileContext<D>,
        key: &SpecializationKey,
        launch: &ShaderLaunch,
    ) -> Result<Arc<P>> {
        let index = match self.specializations.get_index_of(key) {
            Some(index) => index,
            None => self.add_specialization(context, key)?,
        };
        loop {
            if let Some(pipeline) = self.try_select(context, index, launch)? {
                return Ok(pipeline);
            }
        }
    }

    #[cfg(feature = "gpu")]
    pub fn wait_for_compilations(&mut self) {
        let variants = self.specializations.values_mut().flat_map(|specialization| &mut specialization.variants);
        variants.filter_map(|variant| variant.task.as_mut()).for_each(CompileTask::wait);
    }

    fn add_specialization<D>(&mut self, context: &CompileContext<D>, key: &SpecializationKey) -> Result<usize> {
        let compiler = Compiler::new(context, key.clone())?;
        let family = self.families.entry(key.generalize(context.kernel, BaseAlignment::Scalar));
        let family_index = family.index();
        family.or_insert_with(|| Family { general: GeneralPipelines::default(), has_specialized_pipeline: false });
        let selections = LruCache::unbounded_with_hasher(FxBuildHasher);
        let specialization = Specialization { compiler, family_index, variants: Vec::new(), selections };
        Ok(self.specializations.insert_full(key.clone(), specialization).0)
    }

    /// Returns `None` if a new pipeline got an unexpected subgroup size, so that the selection must start over.
    fn try_select<D: ShaderDevice<Pipeline = P>>(
        &mut self,
        context: &mut CompileContext<D>,
        specialization_index: usize,
        launch: &ShaderLaunch,
    ) -> Result<Option<Arc<P>>> {
        let (key, specialization) = self.specializations.get_index_mut(specialization_index).expect("it is listed");
        let (variant_index, demand) = specialization.record_launch(context.kernel, launch);
        let variant = &mut specialization.variants[variant_index];
        if variant.pipeline.is_some() {
            return Ok(variant.pipeline.clone());
        }

        let family = &mut self.families[specialization.family_index];
        let is_first = !family.has_specialized_pipeline && family.general.is_empty();
        let has_static_shape = specialization
            .compiler
            .specialized
            .parameters
            .iter()
            .all(|&parameter| launch.get_integer_parameter(context.kernel, parameter).is_none());
        let is_eager = self.policy.count_pipelines() < D::EAGER_PIPELINE_COUNT
            || is_first && (demand.size.is_large() || has_static_shape);
        let mut urgency = match is_eager {
            true => Urgency::Immediate,
            false => self.policy.get_urgency(demand, context.device.can_compile_in_background()),
        };
        if urgency == Urgency::Background && variant.task.is_none() {
            variant.task = specialization.compiler.start_compile(context, &variant.facts);
            match variant.task {
                Some(_) => self.policy.add_pipeline(demand.size),
                None => urgency = Urgency::Immediate,
            }
        }

        if urgency != Urgency::Immediate && !variant.task.as_ref().is_some_and(CompileTask::is_finished) {
            if let Some(pipeline) = variant.substitute.as_ref().or_else(|| family.general.find(key, launch)) {
                return Ok(Some(pipeline.clone()));
            }
            match family.general.add(context, key, launch) {
                // The checks that it keeps may need more of a resource than the device has.
                Err(error) if error.kind() == ErrorKind::Limit => {}
                result => return result.map(Some),
            }
        }

        let compiled = match variant.task.take() {
            Some(task) => task.join()?,
            None => {
                let compiled = specialization.compiler.compile(context, &variant.facts)?;
                self.policy.add_pipeline(demand.size);
                compiled
            }
        };
        let pipeline = specialization.compiler.check_subgroup_size(context, compiled)?;
        match &pipeline {
            Some(pipeline) => specialization.set_pipeline(variant_index, pipeline),
            None => specialization.retain_variants(|_| false),
        }
        family.has_specialized_pipeline |= pipeline.is_some();
        Ok(pipeline)
    }
}

impl<P> Specialization<P> {
    /// Counts a launch, and returns the index of its variant.
    fn record_launch(&mut self, kernel: &Kernel, launch: &ShaderLaunch) -> (usize, Demand) {
        let parameters = self.compiler.specialized.parameters.iter();
        let values = LaunchValues {
            workgroup_count: launch.workgroup_count,
            parameters: parameters.map(|&parameter| launch.get_integer_parameter(kernel, parameter)).collect(),
        };
        let selection = match self.selections.get_mut(&values) {
            Some(selection) => selection,
            None => {
                let specialized = &self.compiler.specialized;
                let size = LaunchSize::new(kernel, launch, specialized.count_workgroup_threads());
                let facts = specialized.facts(Some(values.workgroup_count), &values.parameters);
                let variant_index = self.find_or_add_variant(facts);
                if self.selections.len() >= MAX_CACHED_SELECTIONS {
                    self.selections.pop_lru();
                }
                self.selections.get_or_insert_mut(values, || Selection { variant_index, size, repeat_count: 0 })
            }
        };
        let variant = &mut self.variants[selection.variant_index];
        selection.repeat_count += 1;
        variant.launch_count += 1;
        let Selection { variant_index, size, repeat_count } = *selection;
        (variant_index, Demand { size, repeat_count, launch_count: variant.launch_count })
    }

    fn find_or_add_variant(&mut self, facts: Facts) -> usize {
        if let Some(index) = self.variants.iter().position(|variant| variant.facts == facts) {
            return index;
        }
        if self.variants.len() >= MAX_VARIANTS {
            self.retain_variants(|variant| variant.pipeline.is_some() || variant.task.is_some());
        }
        let substitute = self.find_substitute(&facts);
        self.variants.push(Variant { facts, launch_count: 0, pipeline: None, task: None, substitute });
        self.variants.len() - 1
    }

    fn retain_variants(&mut self, predicate: impl Fn(&Variant<P>) -> bool) {
        self.variants.retain(predicate);
        self.selections.clear();
    }

    fn set_pipeline(&mut self, variant_index: usize, pipeline: &Arc<P>) {
        self.variants[variant_index].pipeline = Some(pipeline.clone());
        for index in 0..self.variants.len() {
            self.variants[index].substitute = self.find_substitute(&self.variants[index].facts);
        }
    }

    fn find_substitute(&self, facts: &Facts) -> Option<Arc<P>> {
        let is_applicable = |variant: &&Variant<P>| {
            variant.pipeline.is_some() && variant.facts.iter().all(|fact| facts.binary_search(fact).is_ok())
        };
        self.variants.iter().filter(is_applicable).max_by_key(|variant| variant.facts.len())?.pipeline.clone()
    }
}
