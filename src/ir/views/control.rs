//! Views of functions, structured control flow and branches.

use std::ops::Range;

use super::attr::{Array, I64List, Index, IntList, SymbolPath};
use super::views;
use crate::ir::affine::{Map, Set};
use crate::ir::{FunctionType, MixedValue, Type, Value, merge_mixed};

views! {
    FunctionOp(Func | GpuFunc) {
        ty: attr<Type> = FUNCTION_TYPE;
        /// Has no blocks in a declaration.
        body: region = "body";
        entry_block: block = "body";
    }
    CallOp(Call) {
        callee: attr<SymbolPath> = CALLEE;
        args: values = "args";
    }
    CallIndirectOp(CallIndirect) {
        callee: value = "callee";
        args: values = "args";
    }
    SelectOp(Select) {
        condition: value = "condition";
        true_value: value = "then";
        false_value: value = "else";
    }
    IfOp(If) {
        condition: value = "condition";
        then_block: block = "then";
        /// Every `scf.if` in a `Body` has one. In a `Module`, use `else_region`.
        else_block: block = "else";
        else_region: region = "else";
    }
    ForOp(For) {
        lower: value = "lower";
        upper: value = "upper";
        step: value = "step";
        inits: values = "inits";
        is_unsigned: flag = UNSIGNED_CMP;
        body: block = "body";
    }
    WhileOp(While) {
        inits: values = "inits";
        before: block = "before";
        after: block = "after";
    }
    LoopOp(For | While) {
        inits: values = "inits";
    }
    IndexSwitchOp(IndexSwitch) {
        selector: value = "selector";
        cases: attr<I64List> = CASES;
    }
    ParallelLoopOp(Forall | Parallel) {
        lower: values = "lower";
        upper: values = "upper";
        step: values = "step";
        /// The initial values of the reductions of an `scf.parallel`.
        inits: values = "inits";
        /// The shared outputs of an `scf.forall`.
        outputs: values = "outputs";
        body: block = "body";
    }
    CondBranchOp(CondBr) {
        condition: value = "condition";
        then_args: values = "then";
        else_args: values = "else";
    }
    SwitchOp(Switch) {
        selector: value = "flag";
        default_args: values = "default";
        case_args: values = "cases";
        case_values: optional_attr<IntList> = CASE_VALUES;
    }
    AssertOp(Assert) {
        condition: value = "condition";
    }
    /// An affine op that applies one map to its `inputs`.
    AffineMapOp(
        AffineApply | AffineMin | AffineMax | AffineLoad | AffineStore | AffineVectorLoad | AffineVectorStore
            | AffinePrefetch
    ) {
        memref: optional = "memref";
        stored_value: optional = "value";
        inputs: values = "inputs";
        affine_map: attr<Map> = MAP;
    }
    AffineBasisOp(AffineLinearize | AffineDelinearize) {
        indices: values = "indices";
        linear_index: optional = "linear";
        dynamic_basis: values = "basis";
        static_basis: attr<I64List> = STATIC_BASIS;
    }
    AffineForOp(AffineFor) {
        lower_inputs: values = "lower";
        upper_inputs: values = "upper";
        inits: values = "inits";
        lower_map: attr<Map> = LOWER_BOUND_MAP;
        upper_map: attr<Map> = UPPER_BOUND_MAP;
        step: attr<Index> = STEP;
        body: block = "body";
    }
    AffineParallelOp(AffineParallel) {
        inputs: values = "inputs";
        lower_map: attr<Map> = LOWER_BOUNDS_MAP;
        upper_map: attr<Map> = UPPER_BOUNDS_MAP;
        /// How many results of `lower_map` bound each dimension.
        lower_group_sizes: attr<IntList> = LOWER_BOUNDS_GROUPS;
        upper_group_sizes: attr<IntList> = UPPER_BOUNDS_GROUPS;
        steps: attr<IntList> = STEPS;
        reductions: attr<Array> = REDUCTIONS;
        body: block = "body";
    }
    AffineIfOp(AffineIf) {
        inputs: values = "inputs";
        condition: attr<Set> = CONDITION_SET;
    }
}

impl<'a> FunctionOp<'a> {
    pub fn signature(self) -> &'a FunctionType {
        self.ty().as_function().expect("checked by the verifier")
    }
}

impl<'a> AssertOp<'a> {
    /// Empty if the message is not UTF-8.
    pub fn message(self) -> &'a str {
        self.op.get(super::attr::MESSAGE).unwrap_or_default()
    }
}

impl<'a> ForOp<'a> {
    /// `[lower, upper, step]`
    pub fn bounds(self) -> [Value; 3] {
        [self.lower(), self.upper(), self.step()]
    }

    pub fn induction_variable(self) -> Value {
        self.body().args[0]
    }

    /// The block arguments for the loop-carried values.
    pub fn carried(self) -> &'a [Value] {
        &self.body().args[1..]
    }
}

impl<'a> WhileOp<'a> {
    /// The block arguments for the loop-carried values.
    pub fn carried(self) -> &'a [Value] {
        &self.before().args
    }

    pub fn condition(self) -> Value {
        self.before().yielded()[0]
    }

    /// The values that `scf.condition` forwards to the `after` block or to the results.
    pub fn forwarded(self) -> &'a [Value] {
        &self.before().yielded()[1..]
    }
}

impl AffineBasisOp<'_> {
    pub fn basis(self) -> Vec<MixedValue> {
        merge_mixed(self.static_basis(), self.dynamic_basis())
    }
}

/// A map, its operands, and the range of its results that bounds each dimension.
pub type AffineBounds<'a> = (&'a Map, &'a [Value], Vec<Range<usize>>);

impl<'a> AffineParallelOp<'a> {
    /// The lower and the upper bounds.
    pub fn bounds(self) -> [AffineBounds<'a>; 2] {
        let to_ranges = |sizes: &[i64]| {
            let next_range = |end: &mut usize, &size: &i64| {
                *end += size as usize;
                Some(*end - size as usize..*end)
            };
            sizes.iter().scan(0, next_range).collect()
        };
        let (lower_inputs, upper_inputs) = self.inputs().split_at(self.lower_map().inputs());
        [
            (self.lower_map(), lower_inputs, to_ranges(&self.lower_group_sizes())),
            (self.upper_map(), upper_inputs, to_ranges(&self.upper_group_sizes())),
        ]
    }
}

impl<'a> LoopOp<'a> {
    /// The arguments of the first region for the loop-carried values.
    pub fn carried(self) -> &'a [Value] {
        let args = &self.op.block(0).args;
        &args[args.len() - self.inits().len()..]
    }
}
