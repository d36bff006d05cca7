//! The tables of passes from source IR to core IR.

use super::inputs::{Input, Variable};
use super::manager::{EntryPass, PassContext, PassInfo, Pipeline};
use super::to_core::{arithmetic, complex, distribute, loops, lower_memrefs, scalarize, sparse, subgroups};
use super::{Side, apply_facts, dce};
use crate::analysis::ranges::Ranges;
use crate::diagnostic::Result;
use crate::ir::stage::Stage::{Core, Source};
use crate::ir::stage::{CoreStage, SourceStage};
use crate::ir::{Body, Layout, OpKind};

/// What the passes to core IR read, and what they find.
pub struct Context {
    pub function_name: String,
    pub side: Side,
    /// False for a mapped loop in host code that becomes a kernel.
    pub is_launch: bool,
    pub memory_layout: Layout,
    /// The parameters that `lower-memrefs` adds to the body.
    pub added_inputs: Vec<Input>,
    pub variables: Vec<Variable>,
    pub has_vector_accesses: bool,
}

pub const INLINE: EntryPass<SourceStage> = EntryPass::new("inline");

pub const PIPELINE: Pipeline<Context, SourceStage, CoreStage> = Pipeline::new(&[
    PassInfo::new("lower-sparse", Source, |body, _| sparse::run(body)).enable_if(Context::is_host),
    PassInfo::new("distribute", Source, |body, context: &mut Context| distribute::run(body, context.is_launch))
        .enable_if(Context::is_kernel),
    PassInfo::new("lower-loops", Source, |body, _| loops::run(body)),
    PassInfo::new("lower-complex", Source, |body, _| complex::run(body)),
    PassInfo::new("scalarize", Source, |body, _| scalarize::run(body)),
    PassInfo::new("expand-arithmetic", Source, |body, _| arithmetic::run(body)),
    PassInfo::new("lower-subgroup-ops", Source, |body, _| subgroups::run(body)).enable_if(Context::is_kernel),
    PassInfo::new("lower-memrefs", Core, run_lower_memrefs),
    PassInfo::new("canonicalize", Core, |body, _| dce::run(body)),
    PassInfo::new("fold-ranges", Core, fold_ranges).enable_if(Context::is_host),
]);

pub fn list_pass_names() -> impl Iterator<Item = &'static str> {
    [INLINE.name].into_iter().chain(PIPELINE.list_names())
}

impl Context {
    pub fn new(function_name: &str, side: Side, is_launch: bool, memory_layout: Layout) -> Self {
        Self {
            function_name: function_name.into(),
            side,
            is_launch,
            memory_layout,
            added_inputs: Vec::new(),
            variables: Vec::new(),
            has_vector_accesses: false,
        }
    }

    fn is_host(&self) -> bool {
        self.side == Side::Host
    }

    fn is_kernel(&self) -> bool {
        self.side == Side::Device
    }
}

impl PassContext for Context {
    fn get_function_name(&self) -> &str {
        &self.function_name
    }
}

fn run_lower_memrefs(mut body: Body, context: &mut Context) -> Result<Body> {
    context.has_vector_accesses = body.block.any(&|op| matches!(op.kind, OpKind::LoadLane | OpKind::StoreLane));
    (body, context.added_inputs, context.variables) = lower_memrefs::run(&body, context.side, &context.memory_layout)?;
    Ok(body)
}

/// A kernel's ranges depend on its launch, so the shader pipeline folds those.
fn fold_ranges(body: Body, _: &mut Context) -> Result<Body> {
    apply_facts::assume(&body, &Ranges::new(&body, &|_| None).facts)
}
