//! Merges loads or stores of adjacent elements into one access of 4, 8 or 16 bytes.
//!
//! A merged access has the `vector` flag if it is aligned to its size. Elements that the target cannot store
//! separately are also merged if they are unaligned, since only the first and last word are then shared with other
//! threads. `legalize-memory-access` splits whatever a buffer's declaration cannot express.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::linear::{LinearForms, Terms};
use crate::analysis::ranges::Ranges;
use crate::diagnostic::Result;
use crate::ir::table::Class;
use crate::ir::views::AccessOp;
use crate::ir::{Block, Body, Op, OpKind, Type, Value, ValueRefs, attr};
use crate::passes::address::Address;
use crate::passes::rewriter::{self, Pass, Rewriter};
use crate::shader::{BufferLocation, Context, accesses_by_buffer, buffer_of, element_of};

/// The sizes of merged accesses, widest first.
const ACCESS_BYTES: [usize; 3] = [16, 8, 4];
/// Bounds the work for each access.
const MAX_OPEN_GROUPS: usize = 64;

/// Accesses with equal keys have indices that differ by a constant.
#[derive(Clone, PartialEq)]
struct ArrayKey<'a> {
    buffer: usize,
    base: Value,
    element_type: &'a Type,
    variable_index: Terms,
}

/// Loads or stores in one block that may all move to the first load, or to the last store.
struct Group<'a> {
    array: ArrayKey<'a>,
    kind: OpKind,
    in_bounds: Value,
    /// By the constant term of their index.
    members: BTreeMap<i32, &'a Op>,
    /// For loads, the constant terms of the stores to `array` since the first load.
    overwritten: FxHashSet<i32>,
}

/// The accesses that become one.
struct Chain<'a> {
    /// In the order of their addresses.
    accesses: Vec<&'a Op>,
    is_aligned: bool,
}

struct ChainFinder<'a> {
    body: &'a Body,
    context: &'a Context<'a>,
    forms: LinearForms<'a>,
    ranges: OnceCell<Ranges<'a>>,
    open_groups: Vec<Group<'a>>,
    /// The chain of each access that is in one.
    chains: FxHashMap<*const Op, Rc<Chain<'a>>>,
}

pub fn run(body: Body, context: &Context) -> Result<Body> {
    let has_equal_kinds = |accesses: &Vec<&Op>| {
        [OpKind::Load, OpKind::Store].iter().any(|&kind| accesses.iter().filter(|op| op.kind == kind).count() > 1)
    };
    if !accesses_by_buffer(&body, context.buffers.borrow().len()).iter().any(has_equal_kinds) {
        return Ok(body);
    }
    let mut finder = ChainFinder {
        body: &body,
        context,
        forms: LinearForms::new(&body),
        ranges: OnceCell::new(),
        open_groups: Vec::new(),
        chains: FxHashMap::default(),
    };
    finder.visit_block(&body.block);
    let chains = finder.chains;
    if chains.is_empty() { Ok(body) } else { rewriter::run(&Vectorize { chains }, &body) }
}

impl Group<'_> {
    /// Records another access to the group's buffer, and returns whether the group can remain open after it.
    fn pass_access(&mut self, kind: OpKind, array: &ArrayKey, offset: i32) -> bool {
        match (self.kind, kind) {
            (OpKind::Load, OpKind::Load) => self.array != *array || !self.overwritten.contains(&offset),
            _ if self.array != *array => false,
            (OpKind::Load, _) => {
                self.overwritten.insert(offset);
                true
            }
            _ => !self.members.contains_key(&offset),
        }
    }
}

impl<'a> ChainFinder<'a> {
    fn visit_block(&mut self, block: &'a Block) {
        for op in block.body() {
            if matches!(op.kind, OpKind::Load | OpKind::Store) {
                self.visit_access(op);
            } else if op.kind.class() != Class::Elementwise && op.kind != OpKind::Builtin {
                self.retain_groups(|_| false);
                op.blocks().for_each(|block| self.visit_block(block));
            }
        }
        self.retain_groups(|_| false);
    }

    fn visit_access(&mut self, op: &'a Op) {
        let (access, buffer) = (AccessOp::new(op), buffer_of(&self.body.values, op));
        if matches!(self.context.get_location(buffer), BufferLocation::Private { .. } | BufferLocation::Status) {
            return;
        }
        if access.element_count() > 1 || !op.attrs.0.is_empty() {
            return self.retain_groups(|group| group.array.buffer != buffer);
        }
        let form = self.forms.of(access.index());
        let element_type = element_of(self.body, op);
        let array = ArrayKey { buffer, base: access.base(), element_type, variable_index: form.terms };
        self.retain_groups(|group| group.array.buffer != buffer || group.pass_access(op.kind, &array, form.constant));

        let (kind, in_bounds) = (op.kind, access.in_bounds());
        let is_match = |group: &&mut Group| group.kind == kind && group.in_bounds == in_bounds && group.array == array;
        if let Some(group) = self.open_groups.iter_mut().find(is_match) {
            group.members.entry(form.constant).or_insert(op);
            return;
        }
        if self.open_groups.len() == MAX_OPEN_GROUPS {
            let oldest = self.open_groups.remove(0);
            self.close_group(oldest);
        }
        let members = [(form.constant, op)].into();
        self.open_groups.push(Group { array, kind, in_bounds, members, overwritten: FxHashSet::default() });
    }

    /// Closes the groups for which `stays_open` is false.
    fn retain_groups(&mut self, mut stays_open: impl FnMut(&mut Group<'a>) -> bool) {
        let closed: Vec<Group> = self.open_groups.extract_if(.., |group| !stays_open(group)).collect();
        closed.into_iter().for_each(|group| self.close_group(group));
    }

    fn close_group(&mut self, group: Group<'a>) {
        let members: Vec<(i32, &Op)> = group.members.into_iter().collect();
        for run in members.chunk_by(|(lower, _), (upper, _)| lower + 1 == *upper) {
            let run: Vec<&Op> = run.iter().map(|&(_, op)| op).collect();
            let mut remaining = &run[..];
            while remaining.len() > 1 {
                let Some(chain) = self.find_chain(remaining) else {
                    remaining = &remaining[1..];
                    continue;
                };
                remaining = &remaining[chain.accesses.len()..];
                let chain = Rc::new(chain);
                self.chains.extend(chain.accesses.iter().map(|&op| (std::ptr::from_ref(op), chain.clone())));
            }
        }
    }

    /// The longest chain at the start of `run`, whose accesses are to adjacent elements.
    fn find_chain(&self, run: &[&'a Op]) -> Option<Chain<'a>> {
        let element_bytes = element_of(self.body, run[0]).bytes()? as usize;
        let is_native = element_bytes >= 4 || element_bytes == 2 && self.context.target.i16;
        let has_aligned_word = || run.iter().take(4).any(|op| self.is_aligned(op, 4));
        let mut sizes = ACCESS_BYTES.into_iter().filter(|bytes| (2..=run.len()).contains(&(bytes / element_bytes)));
        let (bytes, is_aligned) = match sizes.clone().find(|&bytes| self.is_aligned(run[0], bytes)) {
            Some(bytes) => (bytes, true),
            None => (sizes.next().filter(|_| !is_native && !has_aligned_word())?, false),
        };
        Some(Chain { accesses: run[..bytes / element_bytes].into(), is_aligned })
    }

    fn is_aligned(&self, op: &Op, bytes: usize) -> bool {
        let (ranges, access) = (self.ranges.get_or_init(|| Ranges::new(self.body, &|_| None)), AccessOp::new(op));
        let element_zeros = element_of(self.body, op).bytes().map_or(0, u64::ilog2);
        // A buffer that may end inside a vector has a base with less than 16 bytes of alignment.
        let base_zeros = if bytes > 4 { 4 } else { 2 };
        ranges.of(access.base()).zeros >= base_zeros && ranges.of(access.index()).zeros + element_zeros >= bytes.ilog2()
    }
}

struct Vectorize<'a> {
    chains: FxHashMap<*const Op, Rc<Chain<'a>>>,
}

impl Chain<'_> {
    /// The position in `accesses` of the first load or the last store in the block, which the merged access replaces.
    fn find_anchor(&self) -> usize {
        // A block's ops are contiguous, so their addresses are in program order.
        let positions =
            (0..self.accesses.len()).map(|position| (std::ptr::from_ref(self.accesses[position]), position));
        let anchor = if self.accesses[0].kind == OpKind::Load { positions.min() } else { positions.max() };
        anchor.expect("a chain has accesses").1
    }

    fn emit_access(&self, r: &Rewriter, anchor: usize) {
        let (anchor_address, attrs) = (Address::of(r, self.accesses[anchor]), attr::VECTOR.flag_if(self.is_aligned));
        let start = Address { index: anchor_address.index + -(anchor as i64), ..anchor_address };
        let values: Vec<Value> = self.accesses.iter().map(|op| AccessOp::new(op).accessed_value()).collect();
        if self.accesses[0].kind == OpKind::Load {
            r.bind(&values, &r.b.emit(OpKind::Load, &start.operands(), &r.part_types(&values), attrs));
        } else {
            r.b.emit(OpKind::Store, &[&start.operands()[..], &r.lookup_all(&values)].concat(), &[], attrs);
        }
    }
}

impl Pass for Vectorize<'_> {
    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        let chain = self.chains.get(&std::ptr::from_ref(op))?;
        let anchor = chain.find_anchor();
        if std::ptr::eq(op, chain.accesses[anchor]) {
            chain.emit_access(r, anchor);
        }
        Some(r.lookup_all(&op.results))
    }
}
