//! Builds the body of one function, with constant folding and common subexpression elimination.
//!
//! Every method takes `&self`, so that expressions nest and regions are closures.

mod control_flow;

use std::cell::{Cell, RefCell};

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use thin_vec::ThinVec;

use super::eval::{Format, encode, sign_extend};
use super::keywords::FastMath;
use super::{Attr, Attrs, Block, Op, OpKind, Region, Scalar, Type, Value, ValueRef, ValueRefs, Values, attr, fold};
use crate::diagnostic::{Error, ErrorKind, Result, Span, limits};

/// A function with its own value table. It has one block, which ends in `scf.yield`.
#[derive(Clone, Debug)]
pub struct Body {
    pub values: Values,
    pub block: Block,
    pub index_bits: u32,
}

impl Body {
    /// For each value, whether any op uses it.
    pub fn used_values(&self) -> Vec<bool> {
        let mut is_used = vec![false; self.values.len()];
        self.block.walk(&mut |op| op.operands.iter().for_each(|operand| is_used[operand.index()] = true));
        is_used
    }
}

/// A scalar type as a key that is cheap to hash and compare. All other types share one key.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct TypeKey(u32);

impl TypeKey {
    fn new(ty: &Type) -> Self {
        Self(match *ty {
            Type::Int(bits, sign) => (bits + 2) << 2 | sign as u32,
            Type::Float(float) => 4 | float as u32,
            Type::Index => 1,
            _ => 0,
        })
    }
}

/// An elementwise op applied to operands.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Expression {
    scalar: Scalar,
    /// No elementwise op has more than three.
    operands: [Option<Value>; 3],
    /// The scalar type of the result, whose shape follows from the operands.
    scalar_type: TypeKey,
}

/// A pure op that is not elementwise, applied to operands.
#[derive(PartialEq, Eq, Hash)]
struct SharedOp {
    kind: OpKind,
    id: usize,
    operands: SmallVec<[Value; 4]>,
}

#[derive(Default)]
struct State {
    values: Values,
    parameters: Vec<Value>,
    /// The constants and poison values, which precede all other ops.
    preamble: Vec<Op>,
    constants: FxHashMap<(TypeKey, u64), Value>,
    poisons: FxHashMap<Type, Value>,
    /// The ops of the blocks being built, outermost first.
    ops: Vec<Op>,
    /// By value, up to the last value that an expression defines.
    definitions: Vec<Option<Expression>>,
    /// The expressions that are in scope, oldest first.
    available_expressions: IndexMap<Expression, Value, FxBuildHasher>,
    /// The same for the ops of [`Builder::emit_shared`], with their results.
    available_ops: IndexMap<SharedOp, SmallVec<[Value; 4]>, FxBuildHasher>,
    /// The condition of each enclosing `scf.if`, and its value in the branch being built.
    known_conditions: Vec<(Value, bool)>,
    nesting_depth: usize,
    first_error: Option<Error>,
}

impl State {
    fn find_known_condition(&self, value: Value) -> Option<bool> {
        self.known_conditions.iter().find(|(condition, _)| *condition == value).map(|&(_, is_true)| is_true)
    }
}

pub struct Builder {
    state: RefCell<State>,
    pub index_bits: u32,
    /// The source location of new ops and errors.
    pub span: Cell<Span>,
    /// The fastmath flags of new float ops.
    pub fast: Cell<FastMath>,
}

impl Builder {
    pub fn new(index_bits: u32) -> Self {
        Self { state: RefCell::default(), index_bits, span: Cell::default(), fast: Cell::default() }
    }

    /// For a function that replaces `old`, and is likely to be about as large.
    pub fn replacing(old: &Body) -> Self {
        let value_count = old.values.len();
        let state = State {
            values: Values::with_capacity(value_count + value_count / 2),
            preamble: Vec::with_capacity(old.block.ops.len()),
            constants: FxHashMap::with_capacity_and_hasher(24, FxBuildHasher),
            ops: Vec::with_capacity(value_count / 2),
            definitions: Vec::with_capacity(value_count + value_count / 2),
            available_expressions: IndexMap::with_capacity_and_hasher(value_count / 2, FxBuildHasher),
            ..State::default()
        };
        Self { state: state.into(), span: old.block.terminator().span.into(), ..Self::new(old.index_bits) }
    }

    /// For adding ops to `body` without copying it. The builder takes the value table of `body`, until
    /// [`finish_prologue`](Self::finish_prologue) returns it.
    pub fn extending(body: &mut Body) -> Self {
        let state = State { values: std::mem::take(&mut body.values), ..State::default() };
        Self { state: state.into(), ..Self::new(body.index_bits) }
    }

    /// Ends the function, or returns the first error.
    pub fn finish(&self, results: &[ValueRef]) -> Result<Body> {
        self.emit(OpKind::Yield, results, &[], []);
        let mut state = self.state.take();
        state.preamble.append(&mut state.ops);
        let block = Block { args: state.parameters, ops: state.preamble };
        state.first_error.map_or(Ok(Body { values: state.values, block, index_bits: self.index_bits }), Err)
    }

    /// Inserts the ops of a builder that is [`extending`](Self::extending) `body` at its start. Returns their number.
    pub fn finish_prologue(self, body: &mut Body) -> Result<usize> {
        let Body { values, block: prologue, .. } = self.finish(&[])?;
        let op_count = prologue.body().len();
        body.values = values;
        body.block.ops.splice(..0, prologue.ops.into_iter().take(op_count));
        Ok(op_count)
    }

    /// Records that the function is unsupported. Callers continue with poison values, and `finish` fails.
    pub fn refuse(&self, message: impl Into<String>) {
        self.fail(ErrorKind::Unsupported.error(message));
    }

    /// Records `error` at the current span, unless there is an earlier error.
    pub fn fail(&self, error: Error) {
        self.state.borrow_mut().first_error.get_or_insert(error.at(self.span.get()));
    }

    /// Whether building should stop, because of an error or because the function has too many values.
    pub fn has_failed(&self) -> bool {
        if self.state.borrow().values.len() > limits::FUNCTION_VALUES {
            self.refuse_as_too_large();
        }
        self.state.borrow().first_error.is_some()
    }

    pub fn refuse_as_too_large(&self) {
        let limit = limits::FUNCTION_VALUES;
        let message = format!("after inlining and unrolling, the function exceeds the limit of {limit} values");
        self.fail(ErrorKind::Limit.error(message));
    }

    pub fn value_ref(&self, value: Value) -> ValueRef<'_> {
        ValueRef { b: self, value }
    }

    #[inline]
    pub(super) fn get_type(&self, value: Value) -> Type {
        self.state.borrow().values[value].clone()
    }

    #[inline]
    pub(super) fn get_format(&self, value: Value) -> Option<Format> {
        Format::of(&self.state.borrow().values[value], self.index_bits)
    }

    /// The bits of a constant, or of the condition of an enclosing `scf.if`.
    #[inline]
    pub(super) fn as_constant(&self, value: Value) -> Option<u64> {
        let state = self.state.borrow();
        state.values.constant(value).or_else(|| state.find_known_condition(value).map(u64::from))
    }

    /// Returns a constant if `value` is the condition of an enclosing `scf.if`, and otherwise `value`.
    #[inline]
    fn fold_known_condition<'b>(&'b self, value: ValueRef<'b>) -> ValueRef<'b> {
        let known = self.state.borrow().find_known_condition(value.value);
        known.map_or(value, |is_true| self.bool(is_true))
    }

    /// The elementwise op that defines `value`, and its operands.
    pub(super) fn get_definition(&self, value: Value) -> Option<(Scalar, [Option<ValueRef<'_>>; 3])> {
        let state = self.state.borrow();
        let Expression { scalar, operands, .. } = (*state.definitions.get(value.index())?)?;
        Some((scalar, operands.map(|operand| Some(self.value_ref(operand?)))))
    }

    /// Adds a parameter to the function.
    pub fn parameter(&self, ty: Type) -> ValueRef<'_> {
        let mut state = self.state.borrow_mut();
        let value = state.values.add(ty);
        state.parameters.push(value);
        self.value_ref(value)
    }

    /// An op that defines `result`, and has no operands yet.
    #[inline]
    fn create_op(&self, result: Value, kind: OpKind, attrs: Attrs) -> Op {
        let mut op = Op { attrs, ..Op::new(kind, self.span.get()) };
        op.results.push(result);
        op
    }

    /// The scalar of type `ty` that has the low bits of `bits`.
    pub fn constant(&self, ty: &Type, bits: u64) -> ValueRef<'_> {
        let Some(bits) = Format::of(ty, self.index_bits).map(|format| format.wrap(bits)) else {
            return self.poison(ty);
        };
        let existing = self.state.borrow().constants.get(&(TypeKey::new(ty), bits)).copied();
        self.value_ref(existing.unwrap_or_else(|| self.add_constant(ty, bits)))
    }

    fn add_constant(&self, ty: &Type, bits: u64) -> Value {
        let mut state = self.state.borrow_mut();
        let extended_bits = if *ty == Type::Index { sign_extend(bits, self.index_bits) as u64 } else { bits };
        let value = state.values.add_constant(ty.clone(), bits);
        let attrs = [attr::VALUE.with(Attr::number(extended_bits, ty))].into();
        state.preamble.push(self.create_op(value, OpKind::Constant, attrs));
        state.constants.insert((TypeKey::new(ty), bits), value);
        value
    }

    /// An integer, or the float nearest to it.
    pub fn number(&self, ty: &Type, value: i64) -> ValueRef<'_> {
        self.constant(ty, ty.as_float().map_or(value as u64, |float| encode(value as f64, float)))
    }

    /// An `index`. It is an error if `value` does not fit.
    pub fn index(&self, value: i64) -> ValueRef<'_> {
        self.number(&Type::Index, self.fit_index(value))
    }

    /// Returns `value`, and records an error if it does not fit in an `index`.
    pub fn fit_index(&self, value: i64) -> i64 {
        if self.index_bits == 32 && i32::try_from(value).is_err() {
            self.refuse(format!("{value} does not fit in an index, which the data layout makes 32 bits wide"));
        }
        value
    }

    pub fn i32(&self, value: i64) -> ValueRef<'_> {
        self.number(&Type::I32, value)
    }

    pub fn i64(&self, value: i64) -> ValueRef<'_> {
        self.number(&Type::I64, value)
    }

    pub fn bool(&self, value: bool) -> ValueRef<'_> {
        self.constant(&Type::I1, value.into())
    }

    /// A value that no result depends on. If it is computed, it is zero.
    pub fn poison(&self, ty: &Type) -> ValueRef<'_> {
        let State { poisons, values, preamble, .. } = &mut *self.state.borrow_mut();
        self.value_ref(*poisons.entry(ty.clone()).or_insert_with(|| {
            let value = values.add(ty.clone());
            preamble.push(self.create_op(value, OpKind::Poison, Attrs::default()));
            value
        }))
    }

    /// A poison value of the type of each of `values`.
    pub fn poisons(&self, values: &[ValueRef]) -> ValueRefs<'_> {
        values.iter().map(|value| self.poison(&value.ty())).collect()
    }

    fn is_poison(&self, value: ValueRef) -> bool {
        self.state.borrow().poisons.get(&value.ty()) == Some(&value.value)
    }

    /// Appends an op, with no folding.
    pub fn emit(&self, kind: OpKind, operands: &[ValueRef], types: &[Type], attrs: impl Into<Attrs>) -> ValueRefs<'_> {
        self.emit_with_regions(kind, operands, types, attrs.into(), ThinVec::new())
    }

    pub fn emit_with_regions(
        &self,
        kind: OpKind,
        operands: &[ValueRef],
        types: &[Type],
        attrs: Attrs,
        regions: ThinVec<Region>,
    ) -> ValueRefs<'_> {
        let (mut op, mut results) = (Op { attrs, regions, ..Op::new(kind, self.span.get()) }, ValueRefs::new());
        operands.iter().for_each(|&operand| op.operands.push(self.fold_known_condition(operand).value));
        let mut state = self.state.borrow_mut();
        for ty in types {
            let value = state.values.add(ty.clone());
            op.results.push(value);
            results.push(self.value_ref(value));
        }
        state.ops.push(op);
        results
    }

    /// Appends a pure op, or reuses an equal one that is in scope. `id` identifies the attributes of the op.
    pub fn emit_shared(
        &self,
        kind: OpKind,
        id: usize,
        operands: &[ValueRef],
        types: &[Type],
        create_attrs: impl FnOnce() -> Attrs,
    ) -> ValueRefs<'_> {
        let key = SharedOp { kind, id, operands: operands.iter().map(|operand| operand.value).collect() };
        if let Some(results) = self.state.borrow().available_ops.get(&key) {
            return results.iter().map(|&result| self.value_ref(result)).collect();
        }
        let results = self.emit(kind, operands, types, create_attrs());
        self.state.borrow_mut().available_ops.insert(key, results.iter().map(|result| result.value).collect());
        results
    }

    /// An elementwise op with one result, of type `ty`. It is folded, or reused, if possible.
    pub fn scalar<'b>(&'b self, scalar: impl Into<Scalar>, operands: &[ValueRef<'b>], ty: Type) -> ValueRef<'b> {
        let mut scalar = scalar.into();
        if scalar.fast != self.fast.get() && scalar.kind.signature().attr(attr::FASTMATH.name()).is_some() {
            scalar.fast = self.fast.get();
        }
        let folded = &mut [operands[0]; 3][..operands.len()];
        folded.iter_mut().zip(operands).for_each(|(folded, &operand)| *folded = self.fold_known_condition(operand));
        if let Some(simplified) = fold::simplify(scalar, folded, &ty) {
            return simplified;
        }
        let operands = std::array::from_fn(|index| Some(folded.get(index)?.value));
        let expression = Expression { scalar, operands, scalar_type: TypeKey::new(ty.scalar_type()) };
        let State { available_expressions, values, definitions, ops, .. } = &mut *self.state.borrow_mut();
        self.value_ref(*available_expressions.entry(expression).or_insert_with(|| {
            let result = values.add(ty);
            let mut op = self.create_op(result, scalar.kind, scalar.attrs());
            folded.iter().for_each(|operand| op.operands.push(operand.value));
            ops.push(op);
            definitions.resize(result.index(), None);
            definitions.push(Some(expression));
            result
        }))
    }

    /// Emits an assertion, which fails the run at the current span unless `condition` is true.
    pub fn assert(&self, condition: ValueRef, message: &str) {
        if condition.as_constant() != Some(1) {
            self.emit(OpKind::Assert, &[condition], &[], [attr::MESSAGE.with(message)]);
        }
    }
}
