//! Ops, regions, blocks and values.
//!
//! [`views`](super::views) gives typed access to the parts of each kind of op.

use std::ops::Index;
use std::sync::Arc;

use petgraph::graph::DiGraph;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use thin_vec::ThinVec;

use super::table::Class;
use super::views::{AttrKey, AttrType, CondBranchOp, FunctionOp, LaunchOp, ParallelLoopOp, SwitchOp};
use super::{Attr, Attrs, DYNAMIC, FunctionType, Object, OpKind, Type, attr};
use crate::diagnostic::{self, Source, Span};

/// An entry of a list of sizes, strides or offsets: a constant (`Ok`) or an operand (`Err`).
pub type MixedValue = Result<i64, Value>;

/// Replaces each [`DYNAMIC`] in `constants` with the next of `operands`.
pub fn merge_mixed(constants: &[i64], operands: &[Value]) -> Vec<MixedValue> {
    let mut operands = operands.iter().copied();
    let mut next_operand = || operands.next().expect("counted by the verifier");
    constants.iter().map(|&constant| if constant == DYNAMIC { Err(next_operand()) } else { Ok(constant) }).collect()
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);

impl Value {
    /// The handle of this value after `offset` values have been inserted before it.
    pub fn offset_by(self, offset: u32) -> Self {
        Self(self.0 + offset)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The type of each value, and its bits if a [`Builder`](super::Builder) created it as a constant.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Values(Vec<(Type, Option<u64>)>);

impl Values {
    pub fn with_capacity(count: usize) -> Self {
        Self(Vec::with_capacity(count))
    }

    pub fn add(&mut self, ty: Type) -> Value {
        self.0.push((ty, None));
        Value(self.0.len() as u32 - 1)
    }

    /// Moves the values of `other` to the end, and returns the offset to add to their handles.
    pub fn append(&mut self, other: &mut Self) -> u32 {
        let offset = self.0.len() as u32;
        self.0.append(&mut other.0);
        offset
    }

    pub(super) fn add_constant(&mut self, ty: Type, bits: u64) -> Value {
        let value = self.add(ty);
        self.0[value.index()].1 = Some(bits);
        value
    }

    pub fn constant(&self, value: Value) -> Option<u64> {
        self.0[value.index()].1
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether `predicate` is true for the type of some value. It is called once for each of the common types.
    pub fn any_type(&self, predicate: impl Fn(&Type) -> bool) -> bool {
        let mut is_tested = [false; 5];
        self.0.iter().any(|(ty, _)| {
            let common_index = match *ty {
                Type::I1 => 0,
                Type::I32 => 1,
                Type::I64 => 2,
                Type::Index => 3,
                Type::F32 => 4,
                _ => return predicate(ty),
            };
            !std::mem::replace(&mut is_tested[common_index], true) && predicate(ty)
        })
    }

    pub fn types(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self[value].clone()).collect()
    }
}

impl Index<Value> for Values {
    type Output = Type;

    fn index(&self, value: Value) -> &Type {
        &self.0[value.index()].0
    }
}

/// A parsed file.
#[derive(Clone, Debug)]
pub struct Module {
    pub source: Arc<Source>,
    pub values: Values,
    pub root: Op,
    /// The source text of alias definitions. It is retained if verbatim text refers to an alias.
    pub aliases: Vec<String>,
    /// The `loc(…)` of each block argument that has one.
    pub locations: FxHashMap<Value, Arc<String>>,
    /// The `{-# … #-}` section.
    pub resources: Option<String>,
    pub assumptions: Assumptions,
}

impl Module {
    /// A copy whose shaders have no bounds checks.
    pub fn assume_in_bounds(&self) -> Self {
        Self { assumptions: Assumptions { stays_in_bounds: true, ..self.assumptions }, ..self.clone() }
    }
}

/// What Rust code has promised about a module's kernels. MLIR text cannot state these, since it is not trusted.
#[derive(Clone, Copy, Debug, Default)]
pub struct Assumptions {
    /// No kernel reads workgroup memory before it has written it.
    pub writes_workgroup_memory_first: bool,
    /// No kernel accesses memory out of bounds.
    pub stays_in_bounds: bool,
}

/// An operation. `ThinVec` keeps the lists that are usually empty to one word each.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Op {
    pub kind: OpKind,
    pub span: Span,
    pub operands: SmallVec<[Value; 4]>,
    pub results: SmallVec<[Value; 4]>,
    pub attrs: Attrs,
    pub regions: ThinVec<Region>,
    /// Indices of blocks of the enclosing region.
    pub successors: ThinVec<usize>,
    /// `loc(…)` as written.
    pub location: Option<Arc<String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Region {
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Block {
    pub args: Vec<Value>,
    pub ops: Vec<Op>,
}

impl Op {
    /// The attribute with the name of an [`OpKind::Unknown`], or the text of an [`OpKind::Verbatim`].
    pub const NAME: AttrKey<attr::Text> = AttrKey::new("<name>");
    /// The attribute with the `<{…}>` dictionary of an [`OpKind::Unknown`].
    pub const PROPERTIES: &str = "<properties>";

    pub fn new(kind: OpKind, span: Span) -> Self {
        Self {
            kind,
            span,
            operands: SmallVec::new(),
            results: SmallVec::new(),
            attrs: Attrs::default(),
            regions: ThinVec::new(),
            successors: ThinVec::new(),
            location: None,
        }
    }

    /// An op with one region of one block.
    pub fn with_block(kind: OpKind, span: Span, block: Block) -> Self {
        Self { regions: [block.into()].into(), ..Self::new(kind, span) }
    }

    pub fn name(&self) -> &str {
        if self.kind == OpKind::Unknown { self.get(Self::NAME).unwrap_or_default() } else { self.kind.name() }
    }

    pub fn result(&self) -> Value {
        self.results[0]
    }

    /// The operands or results that the op's signature calls `name`, for code that is driven by the op table.
    pub fn group(&self, name: &str) -> &[Value] {
        let signature = self.kind.signature();
        self.group_at(signature.group_named(name))
    }

    /// The operands or results of the group with index `group` in the signature.
    pub fn group_at(&self, group: usize) -> &[Value] {
        let signature = self.kind.signature();
        let values = if group < signature.operand_groups { &self.operands } else { &self.results };
        &values[signature.range(self, group)]
    }

    #[inline]
    pub fn has<T: AttrType>(&self, key: AttrKey<T>) -> bool {
        self.attrs.get(key.name()).is_some()
    }

    /// A required attribute as an [`Attr`], for printing or copying it.
    pub fn attr<T: AttrType>(&self, key: AttrKey<T>) -> &Attr {
        &self.attrs[key.name()]
    }

    pub fn function_type(&self) -> &FunctionType {
        FunctionOp::new(self).signature()
    }

    /// An attribute in the `<{…}>` of an [`OpKind::Unknown`].
    pub fn get_property<T: AttrType>(&self, key: AttrKey<T>) -> Option<T::Output<'_>> {
        match self.attrs.get(Self::PROPERTIES)? {
            Attr::Dict(properties) => T::read(properties.get(key.name())?),
            _ => None,
        }
    }

    /// The first block of a region.
    pub fn block(&self, region: usize) -> &Block {
        &self.regions[region].blocks[0]
    }

    pub fn is_kernel(&self) -> bool {
        self.kind == OpKind::GpuFunc && (self.has(attr::GPU_KERNEL) || self.has(attr::KERNEL_FLAG))
    }

    /// The object of a `gpu.binary` that its offloading handler selects; by default the first.
    pub fn selected_object(&self) -> Option<&Object> {
        let choice = match self.get(attr::OFFLOADING_HANDLER) {
            Some(Attr::SelectObject(choice)) => choice,
            _ => &Attr::i64(0),
        };
        self.get(attr::OBJECTS)?.iter().zip(0..).find_map(|(object, index)| match object {
            Attr::Object(object) if choice.as_int() == Some(index) || *choice == object.target => Some(&**object),
            _ => None,
        })
    }

    /// The number of id and size arguments of a `gpu.launch`'s body, which precede its attributions.
    pub fn count_launch_id_args(&self) -> usize {
        12 + 6 * usize::from(LaunchOp::new(self).cluster_x().is_some())
    }

    /// The lower bound, upper bound and step of each dimension of an `scf.forall` or `scf.parallel`.
    pub fn loop_ranges(&self) -> Vec<[MixedValue; 3]> {
        let parallel = ParallelLoopOp::new(self);
        let lists = [
            (attr::STATIC_LOWER_BOUND, parallel.lower()),
            (attr::STATIC_UPPER_BOUND, parallel.upper()),
            (attr::STATIC_STEP, parallel.step()),
        ];
        let [lower, upper, step] = lists.map(|(key, operands)| match self.kind {
            OpKind::Forall => merge_mixed(self.require(key), operands),
            _ => operands.iter().copied().map(Err).collect(),
        });
        (0..upper.len()).map(|dim| [lower[dim], upper[dim], step[dim]]).collect()
    }

    /// For each dimension of the collapsed shape, the dimensions of the expanded shape that it covers.
    pub fn reassociation(&self) -> Vec<Vec<usize>> {
        let dims = |group: &Attr| group.as_ints().unwrap_or_default().iter().map(|&dim| dim as usize).collect();
        self.require(attr::REASSOCIATION).iter().map(dims).collect()
    }

    /// Each successor of a branch, with the values passed to its block arguments.
    pub fn list_branches(&self) -> Vec<(usize, &[Value])> {
        let arguments = match self.kind {
            OpKind::Br => vec![&self.operands[..]],
            OpKind::CondBr => {
                let branch = CondBranchOp::new(self);
                vec![branch.then_args(), branch.else_args()]
            }
            OpKind::Switch => {
                let switch = SwitchOp::new(self);
                let mut rest = switch.case_args();
                let counts = self.require(attr::CASE_OPERAND_SEGMENTS);
                let cases =
                    counts.iter().map(|&count| rest.split_off(..count as usize).expect("counted by the verifier"));
                std::iter::once(switch.default_args()).chain(cases).collect()
            }
            _ => vec![&[][..]; self.successors.len()],
        };
        self.successors.iter().copied().zip(arguments).collect()
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.regions.iter().flat_map(|region| &region.blocks)
    }

    pub fn blocks_mut(&mut self) -> impl Iterator<Item = &mut Block> {
        self.regions.iter_mut().flat_map(|region| &mut region.blocks)
    }

    /// Visits this op and then every op inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        self.regions.iter().for_each(|region| region.blocks.iter().for_each(|block| block.walk(visit)));
    }

    /// Applies `check` to this op and its nested ops, and returns the first error in program order.
    pub fn try_walk(&self, check: &(impl Fn(&Self) -> diagnostic::Result<()> + Sync)) -> diagnostic::Result<()> {
        check(self)?;
        let check_sequentially = |ops: &[Self]| ops.iter().try_for_each(|op| op.try_walk(check));
        self.blocks().try_for_each(|block| match block.split_for_threads() {
            Some(chunks) => chunks.map(check_sequentially).find_first(Result::is_err).unwrap_or(Ok(())),
            None => check_sequentially(&block.ops),
        })
    }

    /// Whether the op is independent of the enclosing values and blocks.
    pub fn is_self_contained(&self) -> bool {
        self.operands.len() + self.results.len() + self.successors.len() == 0
            && (self.regions.is_empty() || self.kind.class() == Class::Isolated)
    }

    /// Adds `offset` to the handle of every value in the op and its regions.
    pub fn renumber(&mut self, offset: u32) {
        self.operands.iter_mut().chain(&mut self.results).for_each(|value| *value = value.offset_by(offset));
        for block in self.blocks_mut() {
            block.args.iter_mut().for_each(|value| *value = value.offset_by(offset));
            block.ops.iter_mut().for_each(|op| op.renumber(offset));
        }
    }

    /// Whether `predicate` is true for this op or a nested op.
    pub fn any(&self, predicate: &impl Fn(&Self) -> bool) -> bool {
        predicate(self) || self.regions.iter().any(|region| region.blocks.iter().any(|block| block.any(predicate)))
    }

    /// The values that the op's regions use and do not define, in order of first use.
    pub fn find_captured_values(&self) -> Vec<Value> {
        let mut seen = FxHashSet::default();
        self.walk(&mut |op| {
            seen.extend(&op.results);
            seen.extend(op.blocks().flat_map(|block| &block.args));
        });
        let mut captures = Vec::new();
        for block in self.blocks() {
            block.walk(&mut |op| captures.extend(op.operands.iter().filter(|&&value| seen.insert(value))));
        }
        captures
    }
}

impl From<Block> for Region {
    fn from(block: Block) -> Self {
        Self { blocks: vec![block] }
    }
}

impl Block {
    /// Splits the body of a large module into chunks that threads can process independently.
    pub fn split_for_threads(&self) -> Option<rayon::slice::Chunks<'_, Op>> {
        const MIN_PARALLEL_OPS: usize = 256;
        (self.ops.len() >= MIN_PARALLEL_OPS && self.args.is_empty() && self.ops.iter().all(Op::is_self_contained))
            .then(|| self.ops.par_chunks(self.ops.len().div_ceil(4 * rayon::current_num_threads())))
    }

    pub fn terminator(&self) -> &Op {
        self.ops.last().expect("an executable block ends in a terminator")
    }

    /// The ops before the terminator.
    pub fn body(&self) -> &[Op] {
        &self.ops[..self.ops.len() - 1]
    }

    pub fn yielded(&self) -> &[Value] {
        &self.terminator().operands
    }

    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Op)) {
        self.ops.iter().for_each(|op| op.walk(visit));
    }

    pub fn any(&self, predicate: &impl Fn(&Op) -> bool) -> bool {
        self.ops.iter().any(|op| op.any(predicate))
    }
}

impl Region {
    /// The control-flow graph. A node's index is that of its block.
    pub fn graph(&self) -> DiGraph<(), (), usize> {
        let mut graph = DiGraph::default();
        for _ in &self.blocks {
            graph.add_node(());
        }
        for (from, block) in self.blocks.iter().enumerate() {
            graph.extend_with_edges(block.ops.last().iter().flat_map(|op| &op.successors).map(|&to| (from, to)));
        }
        graph
    }
}
