//! Runs a table of passes. It verifies, prints and times each one as the [`instrumentation`] says.

use std::marker::PhantomData;

use super::instrumentation;
use crate::diagnostic::Result;
use crate::ir::Body;
use crate::ir::stage::{Stage, StageMarker, StagedBody};

/// What the passes of one pipeline share.
pub trait PassContext {
    /// The name of the function that is compiled.
    fn get_function_name(&self) -> &str;

    /// Calls `visit` with the name and body of each helper function that the passes have created.
    fn visit_helper_functions(&self, _visit: &mut dyn FnMut(&str, &Body) -> Result<()>) -> Result<()> {
        Ok(())
    }
}

/// One row of a pass table.
pub struct PassInfo<C> {
    /// What `--print-ir-after` calls it.
    pub name: &'static str,
    /// The stage of its output.
    pub stage: Stage,
    /// Whether the target or the launch calls for the pass. A pass checks for itself whether the body has work for it.
    pub is_enabled: fn(&C) -> bool,
    pub run: fn(Body, &mut C) -> Result<Body>,
}

impl<C> PassInfo<C> {
    pub const fn new(name: &'static str, stage: Stage, run: fn(Body, &mut C) -> Result<Body>) -> Self {
        Self { name, stage, is_enabled: |_| true, run }
    }

    pub const fn enable_if(self, is_enabled: fn(&C) -> bool) -> Self {
        Self { is_enabled, ..self }
    }
}

/// Passes that take a body from the stage `Input` to the stage `Output`.
pub struct Pipeline<'t, C, Input, Output> {
    passes: &'t [PassInfo<C>],
    stages: PhantomData<fn(Input) -> Output>,
}

impl<'t, C: PassContext, Input, Output: StageMarker> Pipeline<'t, C, Input, Output> {
    /// The last pass that is enabled must produce the stage `Output`.
    pub const fn new(passes: &'t [PassInfo<C>]) -> Self {
        assert!(passes[passes.len() - 1].stage as u8 == Output::STAGE as u8, "the last pass has another stage");
        Self { passes, stages: PhantomData }
    }

    pub fn list_names(&self) -> impl Iterator<Item = &'static str> + use<'t, C, Input, Output> {
        self.passes.iter().map(|pass| pass.name)
    }

    pub fn run(&self, input: StagedBody<Input>, context: &mut C) -> Result<StagedBody<Output>> {
        let mut body = input.into_body();
        for pass in self.passes {
            if (pass.is_enabled)(context) {
                body = instrumentation::time_pass(pass.name, || (pass.run)(body, context))?;
                let inspect =
                    |name: &str, body: &Body| instrumentation::inspect_body(pass.name, name, body, pass.stage);
                inspect(context.get_function_name(), &body)?;
                context.visit_helper_functions(&mut { inspect })?;
            }
        }
        Ok(StagedBody::new_unchecked(body))
    }
}

/// A pass that builds a new body in the stage `S` from something that it only borrows, such as a module.
pub struct EntryPass<S> {
    pub name: &'static str,
    stage: PhantomData<S>,
}

impl<S: StageMarker> EntryPass<S> {
    pub const fn new(name: &'static str) -> Self {
        Self { name, stage: PhantomData }
    }

    pub fn run(&self, function_name: &str, build: impl FnOnce() -> Result<Body>) -> Result<StagedBody<S>> {
        let body = instrumentation::time_pass(self.name, build)?;
        instrumentation::inspect_body(self.name, function_name, &body, S::STAGE)?;
        Ok(StagedBody::new_unchecked(body))
    }
}
