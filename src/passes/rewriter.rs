//! Copies a function into a [`Builder`], and lets a pass replace ops and convert one value into several *parts*.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use crate::diagnostic::Result;
use crate::ir::table::Class;
use crate::ir::table::signature::Types;
use crate::ir::views::{CallHelperOp, ForOp, WhileOp};
use crate::ir::{
    Attr, Block, Body, Builder, Op, OpKind, Region, Scalar, Type, Value, ValueRef, ValueRefs, Values, attr,
};

/// A larger value table may be that of a whole module, of which a rewriter reads only one function.
const MAX_DENSE_VALUES: usize = 4096;

pub trait Pass {
    /// The types of the parts that replace one value of type `ty`.
    fn convert_type(&self, ty: &Type) -> Types {
        smallvec![ty.clone()]
    }

    /// Builds the replacement of `op`, and returns the parts of all its results. `None` copies the op.
    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>>;
}

/// Runs `pass` on a whole body.
pub fn run(pass: &dyn Pass, body: &Body) -> Result<Body> {
    let b = Builder::replacing(body);
    let r = Rewriter { b: &b, old: &body.values, pass, mapping: ValueMapping::new(body.values.len()).into() };
    b.finish(&r.block(&body.block, &r.parameters(&body.block.args)))
}

/// Copies the parameters and ops of `body` into `b`, for a pass that only adds a prologue or an epilogue.
pub fn copy_body(b: &Builder, body: &Body) {
    struct Identity;

    impl Pass for Identity {
        fn rewrite<'b>(&'b self, _: &Rewriter<'b>, _: &Op) -> Option<ValueRefs<'b>> {
            None
        }
    }

    let r = Rewriter::new(b, &body.values, &Identity);
    r.block(&body.block, &r.parameters(&body.block.args));
}

/// Runs `pass` if `is_needed` is true for an op of `body`, or if the pass converts the type of a value.
pub fn run_if(is_needed: impl Fn(&Op) -> bool, pass: &dyn Pass, body: Body) -> Result<Body> {
    let is_converted = |ty: &Type| pass.convert_type(ty)[..] != *std::slice::from_ref(ty);
    // The value table has few distinct types, but it also has those of removed values.
    let may_convert = body.values.any_type(is_converted);
    let converts_any = |values: &[Value]| may_convert && values.iter().any(|&value| is_converted(&body.values[value]));
    if converts_any(&body.block.args) || body.block.any(&|op| is_needed(op) || converts_any(&op.results)) {
        run(pass, &body)
    } else {
        Ok(body)
    }
}

/// The start and end of a range of [`ValueMapping::parts`].
type PartRange = (u32, u32);

/// Maps each old value to its parts.
struct ValueMapping {
    /// For the first old values, by index.
    dense: Vec<Option<PartRange>>,
    /// For the other old values.
    sparse: FxHashMap<Value, PartRange>,
    parts: Vec<Value>,
}

impl ValueMapping {
    fn new(dense_count: usize) -> Self {
        Self { dense: vec![None; dense_count], sparse: FxHashMap::default(), parts: Vec::with_capacity(dense_count) }
    }

    #[inline]
    fn get(&self, value: Value) -> Option<&[Value]> {
        let (start, end) =
            self.dense.get(value.index()).map_or_else(|| self.sparse.get(&value).copied(), |range| *range)?;
        Some(&self.parts[start as usize..end as usize])
    }

    fn insert(&mut self, value: Value, parts: impl Iterator<Item = Value>) {
        let start = self.parts.len() as u32;
        parts.for_each(|part| self.parts.push(part));
        let range = (start, self.parts.len() as u32);
        match self.dense.get_mut(value.index()) {
            Some(entry) => *entry = Some(range),
            None => _ = self.sparse.insert(value, range),
        }
    }
}

pub struct Rewriter<'b> {
    pub b: &'b Builder,
    /// The values of the function being read.
    pub old: &'b Values,
    pass: &'b dyn Pass,
    mapping: RefCell<ValueMapping>,
}

impl<'b> Rewriter<'b> {
    pub fn new(b: &'b Builder, old: &'b Values, pass: &'b dyn Pass) -> Self {
        let dense_count = if old.len() <= MAX_DENSE_VALUES { old.len() } else { 0 };
        Self { b, old, pass, mapping: ValueMapping::new(dense_count).into() }
    }

    /// The parts that replace an old value.
    pub fn lookup(&self, value: Value) -> ValueRefs<'b> {
        self.lookup_all(&[value])
    }

    /// The replacement of an old value that has one part.
    pub fn lookup_single(&self, value: Value) -> ValueRef<'b> {
        self.b.value_ref(self.mapping.borrow().get(value).expect("a definition precedes its uses")[0])
    }

    /// The parts of all `values`, concatenated.
    pub fn lookup_all(&self, values: &[Value]) -> ValueRefs<'b> {
        let (mapping, mut all_parts) = (self.mapping.borrow(), ValueRefs::new());
        for &value in values {
            let parts = mapping.get(value).expect("a definition precedes its uses");
            parts.iter().for_each(|&part| all_parts.push(self.b.value_ref(part)));
        }
        all_parts
    }

    /// The replacements of the first `N` operands of `op`, which must have one part each.
    pub fn operands<const N: usize>(&self, op: &Op) -> [ValueRef<'b>; N] {
        std::array::from_fn(|index| self.lookup_single(op.operands[index]))
    }

    /// A constant or the replacement of an old value, as an index.
    pub fn index(&self, entry: Result<i64, Value>) -> ValueRef<'b> {
        entry.map_or_else(|value| self.lookup_single(value), |constant| self.b.index(constant))
    }

    pub fn is_bound(&self, value: Value) -> bool {
        self.mapping.borrow().get(value).is_some()
    }

    /// The types of the parts of all `values`, concatenated.
    pub fn part_types(&self, values: &[Value]) -> Types {
        match *values {
            [] => Types::new(),
            [value] => self.pass.convert_type(&self.old[value]),
            _ => values.iter().flat_map(|&value| self.pass.convert_type(&self.old[value])).collect(),
        }
    }

    /// A poison value for each part of `values`.
    pub fn poison(&self, values: &[Value]) -> ValueRefs<'b> {
        self.part_types(values).iter().map(|ty| self.b.poison(ty)).collect()
    }

    /// Adds a parameter to the new function for each part of `values`.
    pub fn parameters(&self, values: &[Value]) -> ValueRefs<'b> {
        self.part_types(values).into_iter().map(|ty| self.b.parameter(ty)).collect()
    }

    /// Maps the old `values` to their concatenated `parts`.
    pub fn bind(&self, values: &[Value], parts: &[ValueRef]) {
        let (mut mapping, mut parts) = (self.mapping.borrow_mut(), parts.iter().map(|part| part.value));
        for &value in values {
            let count = if values.len() == 1 { parts.len() } else { self.pass.convert_type(&self.old[value]).len() };
            mapping.insert(value, parts.by_ref().take(count));
        }
    }

    /// Records that `op` is unsupported, and returns poison for its results.
    pub fn refuse(&self, op: &Op, message: impl Into<String>) -> ValueRefs<'b> {
        self.b.refuse(message);
        self.poison(&op.results)
    }

    /// Rewrites `ops`. The ops that replace one get its span and its fastmath flags.
    pub fn ops(&self, ops: &[Op]) {
        let (outer_span, outer_flags) = (self.b.span.get(), self.b.fast.get());
        for op in ops {
            self.b.span.set(op.span);
            self.b.fast.set(op.get(attr::FASTMATH).unwrap_or_default());
            if self.b.has_failed() {
                self.bind(&op.results, &self.poison(&op.results));
            } else if let Some(results) = self.pass.rewrite(self, op) {
                self.bind(&op.results, &results);
            } else if let Some(result) = self.try_copy_scalar(op) {
                self.mapping.borrow_mut().insert(op.result(), std::iter::once(result.value));
            } else {
                self.bind(&op.results, &self.copy(op));
            }
        }
        self.b.span.set(outer_span);
        self.b.fast.set(outer_flags);
    }

    /// Inlines `block` with the arguments `args`, and returns the operands of its terminator.
    pub fn block(&self, block: &Block, args: &[ValueRef]) -> ValueRefs<'b> {
        self.bind(&block.args, args);
        self.ops(block.body());
        self.lookup_all(block.yielded())
    }

    /// Inlines a region of `op` that has no arguments, and may be empty.
    pub fn inline_region(&self, op: &Op, region_index: usize) -> ValueRefs<'b> {
        op.regions[region_index].blocks.first().map(|block| self.block(block, &[])).unwrap_or_default()
    }

    /// Applies `op`, which is elementwise and has one result, to other `operands`. The result has the type `ty`.
    pub fn scalar(&self, op: &Op, operands: &[ValueRef<'b>], ty: Type) -> ValueRef<'b> {
        let is_cast = || op.kind.signature().find_group("in").is_some();
        match operands {
            [operand] if operand.ty() == ty && is_cast() => *operand,
            [_] if op.has(attr::ROUNDING_MODE) => self.b.emit(op.kind, operands, &[ty], op.attrs.clone())[0],
            _ => self.b.scalar(Scalar::of(op), operands, ty),
        }
    }

    /// Does what [`copy`](Self::copy) does for most ops, without building lists: for a constant or an elementwise op
    /// whose operands and result have one part each.
    fn try_copy_scalar(&self, op: &Op) -> Option<ValueRef<'b>> {
        let is_constant = op.kind == OpKind::Constant;
        let is_elementwise = op.kind.class() == Class::Elementwise && op.kind != OpKind::Select;
        let (&[result], true) = (&op.results[..], is_constant || is_elementwise) else { return None };
        let types = self.pass.convert_type(&self.old[result]);
        let [ty] = &types[..] else { return None };
        if is_constant {
            return self.copy_number(op, ty);
        }
        let mut operands = [self.b.value_ref(result); 3];
        let operands = operands.get_mut(..op.operands.len())?;
        for (operand, &old) in operands.iter_mut().zip(&op.operands) {
            let &[part] = self.mapping.borrow().get(old)? else { return None };
            operand.value = part;
        }
        Some(self.scalar(op, operands, ty.clone()))
    }

    /// Copies an `arith.constant` if it is a number.
    fn copy_number(&self, op: &Op, ty: &Type) -> Option<ValueRef<'b>> {
        match *op.require(attr::VALUE) {
            Attr::Int(value, Type::Index) if *ty == Type::Index => Some(self.b.index(value)),
            Attr::Int(value, _) => Some(self.b.number(ty, value)),
            Attr::Float(bits, _) => Some(self.b.constant(ty, bits)),
            _ => None,
        }
    }

    pub fn copy(&self, op: &Op) -> ValueRefs<'b> {
        self.copy_with_operands(op, self.lookup_all(&op.operands))
    }

    /// `operands` are the parts of all operands of the copy.
    pub fn copy_with_operands(&self, op: &Op, operands: ValueRefs<'b>) -> ValueRefs<'b> {
        let (b, types) = (self.b, self.part_types(&op.results));
        let emit_shared = |id| b.emit_shared(op.kind, id, &operands, &types, || op.attrs.clone());
        match op.kind {
            OpKind::Constant => match self.copy_number(op, &types[0]) {
                Some(number) => number.into_list(),
                None => b.emit(op.kind, &[], &types, op.attrs.clone()),
            },
            OpKind::Poison => self.poison(&op.results),
            OpKind::Select if !self.old[op.operands[0]].is_vector() => {
                let (true_parts, false_parts) = operands[1..].split_at(types.len());
                true_parts.iter().zip(false_parts).map(|(&lhs, &rhs)| operands[0].select(lhs, rhs)).collect()
            }
            OpKind::If => b.if_else(operands[0], || self.inline_region(op, 0), || self.inline_region(op, 1)),
            OpKind::For => self.copy_for(ForOp::new(op), &operands),
            OpKind::While => self.copy_while(WhileOp::new(op), &operands),
            OpKind::Builtin => emit_shared(op.require(attr::BUILTIN_INPUT) as usize),
            OpKind::CallHelper => emit_shared(CallHelperOp::new(op).callee_index()),
            OpKind::Assert if operands[0].as_constant() == Some(1) => ValueRefs::new(),
            kind if kind.class() == Class::Elementwise && types.len() == 1 => {
                self.scalar(op, &operands, types[0].clone()).into_list()
            }
            kind => {
                let regions = op.regions.iter().map(|region| Region {
                    blocks: region.blocks.iter().map(|block| self.copy_block(block)).collect(),
                });
                b.emit_with_regions(kind, &operands, &types, op.attrs.clone(), regions.collect())
            }
        }
    }

    fn copy_for(&self, op: ForOp, operands: &[ValueRef<'b>]) -> ValueRefs<'b> {
        let (&bounds, inits) = operands.split_first_chunk().expect("the bounds and the step");
        self.b.for_loop(bounds, op.is_unsigned(), inits, |induction_variable, carried| {
            self.block(op.body(), &[&[induction_variable], carried].concat())
        })
    }

    fn copy_while(&self, op: WhileOp, inits: &[ValueRef<'b>]) -> ValueRefs<'b> {
        let copy_before = |args: &[ValueRef]| {
            let mut forwarded = self.block(op.before(), args);
            (forwarded.remove(0), forwarded)
        };
        self.b.while_loop(inits, copy_before, |args| self.block(op.after(), args))
    }

    fn copy_block(&self, block: &Block) -> Block {
        let terminator = block.terminator();
        let mut copy = self.b.block(&self.part_types(&block.args), terminator.kind, |args| self.block(block, args));
        copy.ops.last_mut().expect("the terminator").regions = match terminator.kind {
            OpKind::Reduce => terminator.blocks().map(|combiner| self.copy_block(combiner).into()).collect(),
            // Only tensors give an `scf.forall.in_parallel` any ops to copy.
            _ => terminator.blocks().map(|_| Block::default().into()).collect(),
        };
        copy
    }
}
