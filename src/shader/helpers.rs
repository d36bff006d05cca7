//! Helper functions: pure functions of scalars that a shader defines once and calls by name.
//!
//! Passes put their larger expansions in them, which keeps shader text short enough to review. Drivers inline them.

use std::cell::{Cell, RefCell};

use smallvec::SmallVec;

use super::Context;
use crate::diagnostic::Result;
use crate::ir::keywords::FastMath;
use crate::ir::table::signature::Types;
use crate::ir::{Block, Body, Builder, OpKind, ValueRef, ValueRefs, Values, attr};

/// Its parameters are the arguments of the body's block, and its results are what that block yields.
#[derive(Clone, Debug)]
pub struct HelperFunction {
    pub name: String,
    pub body: Body,
}

/// The helper functions of a shader that is being legalized.
#[derive(Default)]
pub struct HelperTable {
    pub functions: RefCell<Vec<HelperFunction>>,
    /// The index of the first function that the running pass has created. Passes change the signatures of older ones.
    first_reusable: Cell<usize>,
}

type BuildBody<'a> = Box<dyn for<'f> FnOnce(&[ValueRef<'f>]) -> ValueRefs<'f> + 'a>;

impl HelperTable {
    fn find_function(&self, name: &str, arguments: &[ValueRef]) -> Option<usize> {
        let functions = self.functions.borrow();
        (self.first_reusable.get()..functions.len()).find(|&index| {
            let HelperFunction { name: other_name, body } = &functions[index];
            let parameter_types = body.block.args.iter().map(|&parameter| body.values[parameter].clone());
            other_name == name && parameter_types.eq(arguments.iter().map(|argument| argument.ty()))
        })
    }

    fn add_function(&self, name: &str, arguments: &[ValueRef], build: BuildBody) -> Result<usize> {
        let caller = arguments[0].b;
        let b = Builder::new(caller.index_bits);
        b.span.set(caller.span.get());
        let parameters: ValueRefs = arguments.iter().map(|argument| b.parameter(argument.ty())).collect();
        let body = b.finish(&build(&parameters))?;
        let mut functions = self.functions.borrow_mut();
        functions.push(HelperFunction { name: name.into(), body });
        Ok(functions.len() - 1)
    }

    fn emit_call<'b>(&self, name: &str, arguments: &[ValueRef<'b>], build: BuildBody) -> Result<ValueRefs<'b>> {
        let b = arguments[0].b;
        if arguments.iter().all(|argument| argument.as_constant().is_some()) {
            let caller_flags = b.fast.replace(FastMath::default());
            let results = build(arguments);
            b.fast.set(caller_flags);
            return Ok(results);
        }
        let index = match self.find_function(name, arguments) {
            Some(index) => index,
            None => self.add_function(name, arguments, build)?,
        };
        let functions = self.functions.borrow();
        let body = &functions[index].body;
        let result_types: Types = body.block.yielded().iter().map(|&result| body.values[result].clone()).collect();
        let create_attrs = || [attr::HELPER_INDEX.with(index), attr::HELPER_NAME.with(name)].into();
        Ok(b.emit_shared(OpKind::CallHelper, index, arguments, &result_types, create_attrs))
    }
}

impl Context<'_> {
    /// Calls the helper function `name`. `build` creates its body once for each name and list of argument types, so
    /// `name` must reflect whatever `build` captures. The body starts with no fastmath flags.
    ///
    /// If all `arguments` are constants, `build` runs inline, so that the result folds.
    pub fn call_function<'b, const ARGUMENTS: usize, const RESULTS: usize>(
        &self,
        name: &str,
        arguments: [ValueRef<'b>; ARGUMENTS],
        build: impl for<'f> FnOnce([ValueRef<'f>; ARGUMENTS]) -> [ValueRef<'f>; RESULTS],
    ) -> [ValueRef<'b>; RESULTS] {
        let build: BuildBody =
            Box::new(|parameters| SmallVec::from_slice(&build(std::array::from_fn(|index| parameters[index]))));
        match self.helpers.emit_call(name, &arguments, build) {
            Ok(results) => std::array::from_fn(|index| results[index]),
            // A helper can fail only by exceeding a limit of the builder, which is a bug in the pass.
            Err(error) => unreachable!("the helper function {name} cannot be built: {error}"),
        }
    }

    /// Runs `pass` on the entry body and on each helper function that exists before the pass starts.
    pub fn run_on_functions(&self, entry: Body, pass: fn(Body, &Self) -> Result<Body>) -> Result<Body> {
        let function_count = self.helpers.functions.borrow().len();
        self.helpers.first_reusable.set(function_count);
        for index in 0..function_count {
            // The pass may add functions, so the table cannot stay borrowed.
            let placeholder = Body { values: Values::default(), block: Block::default(), index_bits: entry.index_bits };
            let body = std::mem::replace(&mut self.helpers.functions.borrow_mut()[index].body, placeholder);
            let body = pass(body, self)?;
            self.helpers.functions.borrow_mut()[index].body = body;
        }
        pass(entry, self)
    }
}
