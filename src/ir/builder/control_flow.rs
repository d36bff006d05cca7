//! Builds blocks, `scf.if`, `scf.for` and `scf.while`.

use super::Builder;
use crate::diagnostic::{ErrorKind, limits};
use crate::ir::{Attrs, Block, OpKind, Region, Type, Value, ValueRef, ValueRefs, attr};

/// Every op in a branch searches the known conditions, so their number is limited.
const MAX_CONJUNCTION_DEPTH: u32 = 3;

/// Emits a block's ops, given its arguments. It is boxed so that the code around it is not instantiated for each of
/// hundreds of closures.
type BuildBlock<'f, 'b> = Box<dyn FnOnce(&[ValueRef<'b>]) -> ValueRefs<'b> + 'f>;

impl Builder {
    /// Runs `build` one nesting level deeper. It is an error if that exceeds the limit.
    pub fn nested<T>(&self, build: impl FnOnce() -> T) -> T {
        self.state.borrow_mut().nesting_depth += 1;
        if self.state.borrow().nesting_depth > limits::INLINED_NESTING {
            let limit = limits::INLINED_NESTING;
            let message = format!("after inlining, regions and calls nest deeper than the limit of {limit}");
            self.fail(ErrorKind::Limit.error(message));
        }
        let result = build();
        self.state.borrow_mut().nesting_depth -= 1;
        result
    }

    /// Builds a block that ends in `terminator`, whose operands `build` returns.
    pub fn block<'b>(
        &'b self,
        arg_types: &[Type],
        terminator: OpKind,
        build: impl FnOnce(&[ValueRef<'b>]) -> ValueRefs<'b>,
    ) -> Block {
        self.build_block(arg_types, terminator, Box::new(build))
    }

    fn build_block<'b>(&'b self, arg_types: &[Type], terminator: OpKind, build: BuildBlock<'_, 'b>) -> Block {
        let mut state = self.state.borrow_mut();
        let first_op = state.ops.len();
        let (expression_count, shared_op_count) = (state.available_expressions.len(), state.available_ops.len());
        let args: ValueRefs = arg_types.iter().map(|ty| self.value_ref(state.values.add(ty.clone()))).collect();
        drop(state);
        let yielded = self.nested(|| build(&args));
        self.emit(terminator, &yielded, &[], []);

        // The block's values go out of scope.
        let mut state = self.state.borrow_mut();
        while state.available_expressions.len() > expression_count {
            state.available_expressions.pop();
        }
        while state.available_ops.len() > shared_op_count {
            state.available_ops.pop();
        }
        Block { args: args.iter().map(|arg| arg.value).collect(), ops: state.ops.drain(first_op..).collect() }
    }

    /// Builds the branch in which `condition` has the value `is_true`.
    fn build_branch<'b>(&'b self, condition: ValueRef, is_true: bool, build: BuildBlock<'_, 'b>) -> Block {
        let outer_count = self.state.borrow().known_conditions.len();
        self.assume_condition(condition.value, is_true, 0);
        let block = self.build_block(&[], OpKind::Yield, build);
        self.state.borrow_mut().known_conditions.truncate(outer_count);
        block
    }

    /// A true conjunction also makes its operands known.
    fn assume_condition(&self, condition: Value, is_true: bool, depth: u32) {
        self.state.borrow_mut().known_conditions.push((condition, is_true));
        if let Some((scalar, operands)) = self.get_definition(condition)
            && (scalar.kind, is_true) == (OpKind::AndI, true)
            && depth < MAX_CONJUNCTION_DEPTH
        {
            operands.into_iter().flatten().for_each(|operand| self.assume_condition(operand.value, true, depth + 1));
        }
    }

    /// `scf.if`, or only one of the branches if `condition` is a constant.
    pub fn if_else<'b>(
        &'b self,
        condition: ValueRef<'b>,
        then: impl FnOnce() -> ValueRefs<'b>,
        otherwise: impl FnOnce() -> ValueRefs<'b>,
    ) -> ValueRefs<'b> {
        match condition.as_constant() {
            Some(0) => otherwise(),
            Some(_) => then(),
            None => self.build_if(condition, Box::new(|_| then()), Box::new(|_| otherwise())),
        }
    }

    fn build_if<'b>(
        &'b self,
        condition: ValueRef<'b>,
        then: BuildBlock<'_, 'b>,
        otherwise: BuildBlock<'_, 'b>,
    ) -> ValueRefs<'b> {
        let first_inner_value = self.state.borrow().values.len();
        let mut blocks = [self.build_branch(condition, true, then), self.build_branch(condition, false, otherwise)];
        let [then_values, else_values] =
            blocks.each_mut().map(|block| std::mem::take(&mut block.ops.last_mut().expect("the yield").operands));
        let (mut result_types, mut hoisted_results) = (Vec::new(), Vec::new());
        for (&then_value, &else_value) in then_values.iter().zip(&else_values) {
            let values = [then_value, else_value].map(|value| self.value_ref(value));
            let hoisted = self.hoist_result(condition, values, first_inner_value);
            if hoisted.is_none() {
                result_types.push(values[0].ty());
                for (block, value) in blocks.iter_mut().zip(values) {
                    block.ops.last_mut().expect("the yield").operands.push(value.value);
                }
            }
            hoisted_results.push(hoisted);
        }
        let mut results = ValueRefs::new().into_iter();
        if !result_types.is_empty() || blocks.iter().any(|block| !block.body().is_empty()) {
            let regions = blocks.map(Region::from).into();
            results =
                self.emit_with_regions(OpKind::If, &[condition], &result_types, Attrs::default(), regions).into_iter();
        }
        hoisted_results.into_iter().filter_map(|hoisted| hoisted.or_else(|| results.next())).collect()
    }

    /// If both branches yield a value from outside the `scf.if`, selects between these, which can be folded further.
    fn hoist_result<'b>(
        &'b self,
        condition: ValueRef<'b>,
        [then_value, else_value]: [ValueRef<'b>; 2],
        first_inner_value: usize,
    ) -> Option<ValueRef<'b>> {
        let is_outer = |value: ValueRef| {
            value.value.index() < first_inner_value || value.as_constant().is_some() || self.is_poison(value)
        };
        if !is_outer(then_value) || !is_outer(else_value) {
            None
        } else if then_value == else_value || self.is_poison(else_value) {
            Some(then_value)
        } else if self.is_poison(then_value) {
            Some(else_value)
        } else {
            then_value.ty().bits().map(|_| condition.select(then_value, else_value))
        }
    }

    /// Runs `then` if `condition` is true. Otherwise the results, which have `types`, are poison.
    pub fn only_if<'b>(
        &'b self,
        condition: ValueRef<'b>,
        types: &[Type],
        then: impl FnOnce() -> ValueRefs<'b>,
    ) -> ValueRefs<'b> {
        self.if_else(condition, then, || types.iter().map(|ty| self.poison(ty)).collect())
    }

    /// An `scf.if` with no results and no else branch.
    pub fn when<'b>(&'b self, condition: ValueRef<'b>, then: impl FnOnce()) {
        self.only_if(condition, &[], || {
            then();
            ValueRefs::new()
        });
    }

    /// `scf.for` over `[lower, upper, step]`. `body` takes the induction variable and the carried values.
    pub fn for_loop<'b>(
        &'b self,
        bounds: [ValueRef<'b>; 3],
        is_unsigned: bool,
        inits: &[ValueRef<'b>],
        body: impl FnOnce(ValueRef<'b>, &[ValueRef<'b>]) -> ValueRefs<'b>,
    ) -> ValueRefs<'b> {
        self.build_for(bounds, is_unsigned, inits, Box::new(|args| body(args[0], &args[1..])))
    }

    fn build_for<'b>(
        &'b self,
        bounds: [ValueRef<'b>; 3],
        is_unsigned: bool,
        inits: &[ValueRef<'b>],
        body: BuildBlock<'_, 'b>,
    ) -> ValueRefs<'b> {
        let arg_types: Vec<Type> = bounds[..1].iter().chain(inits).map(|value| value.ty()).collect();
        let block = self.build_block(&arg_types, OpKind::Yield, body);
        let attrs = attr::UNSIGNED_CMP.flag_if(is_unsigned);
        self.emit_with_regions(OpKind::For, &[&bounds, inits].concat(), &arg_types[1..], attrs, [block.into()].into())
    }

    /// `scf.while`. `before` returns the condition, and the values that are forwarded to `after` or to the results.
    pub fn while_loop<'b>(
        &'b self,
        inits: &[ValueRef<'b>],
        before: impl FnOnce(&[ValueRef<'b>]) -> (ValueRef<'b>, ValueRefs<'b>),
        after: impl FnOnce(&[ValueRef<'b>]) -> ValueRefs<'b>,
    ) -> ValueRefs<'b> {
        let init_types: Vec<Type> = inits.iter().map(|init| init.ty()).collect();
        let before = self.block(&init_types, OpKind::Condition, |args| {
            let (condition, mut forwarded) = before(args);
            forwarded.insert(0, condition);
            forwarded
        });
        let types = self.state.borrow().values.types(&before.yielded()[1..]);
        let after = self.block(&types, OpKind::Yield, after);
        self.emit_with_regions(OpKind::While, inits, &types, Attrs::default(), [before.into(), after.into()].into())
    }

    /// Runs `body` once, and again while the condition that it returns is true.
    pub fn do_while<'b>(
        &'b self,
        inits: &[ValueRef<'b>],
        body: impl FnOnce(&[ValueRef<'b>]) -> (ValueRef<'b>, ValueRefs<'b>),
    ) -> ValueRefs<'b> {
        self.while_loop(inits, body, |carried| carried.into())
    }
}
