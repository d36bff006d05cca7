//! Turns a region of blocks and branches, irreducible or not, into `scf.if` and `scf.while`.
//!
//! Blocks are emitted in topological order, each guarded by a flag that is true if the thread branches to it. A cycle
//! becomes a loop over its blocks, with the back edges to one of them removed. Threads therefore reconverge at the
//! first block that they have in common.

use std::cell::RefCell;

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use petgraph::visit::{Dfs, Walker};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::ir::verify::check_supported;
use crate::ir::views::{CondBranchOp, SwitchOp};
use crate::ir::{Block, Op, OpKind, Region, Type, Value, ValueRef, ValueRefs};
use crate::passes::rewriter::Rewriter;

/// The target of a return.
const EXIT: usize = usize::MAX;

/// State that outlives a block.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Slot {
    /// Whether the thread branches to this block, followed by the block arguments.
    Edge(usize),
    /// A value that other blocks use.
    Value(Value),
}

/// Inlines `region` and returns its results, whose converted types are `results`.
pub fn inline_region<'b>(r: &Rewriter<'b>, region: &Region, args: &[ValueRef<'b>], results: &[Type]) -> ValueRefs<'b> {
    if let [only] = &region.blocks[..]
        && !matches!(only.terminator().kind, OpKind::Unreachable | OpKind::Unknown)
    {
        return r.block(only, args);
    }
    let graph = region.graph();
    let reachable: Vec<usize> = Dfs::new(&graph, 0.into()).iter(&graph).map(|block| block.index()).collect();
    let mut defining_blocks = FxHashMap::default();
    for (block_index, block) in region.blocks.iter().enumerate() {
        defining_blocks.extend(list_defined_values(block).map(|value| (value, block_index)));
    }
    let mut live_across_blocks = FxHashSet::default();
    for &block_index in &reachable {
        region.blocks[block_index].walk(&mut |op| {
            live_across_blocks.extend(op.operands.iter().filter(|value| {
                defining_blocks.get(value).is_some_and(|&defining_block| defining_block != block_index)
            }))
        });
    }
    let structurizer =
        Structurizer { r, blocks: &region.blocks, results, live_across_blocks, edges: RefCell::default() };
    structurizer.live_across_blocks.iter().for_each(|&value| r.bind(&[value], &r.poison(&[value])));
    structurizer.write(&[Slot::Edge(0)], &[&[r.b.bool(true)], args].concat());
    structurizer.emit_sequence(&reachable, &[0]);
    structurizer.read(&[Slot::Edge(EXIT)])[1..].into()
}

fn list_defined_values(block: &Block) -> impl Iterator<Item = Value> {
    block.args.iter().chain(block.ops.iter().flat_map(|op| &op.results)).copied()
}

struct Structurizer<'a, 'b> {
    r: &'a Rewriter<'b>,
    blocks: &'a [Block],
    results: &'a [Type],
    live_across_blocks: FxHashSet<Value>,
    edges: RefCell<FxHashMap<usize, ValueRefs<'b>>>,
}

impl<'b> Structurizer<'_, 'b> {
    fn get_successors(&self, block: usize) -> &[usize] {
        let successors = &self.blocks[block].terminator().successors;
        if successors.is_empty() { &[EXIT] } else { successors }
    }

    /// The state of an edge that no thread takes.
    fn make_untaken_edge(&self, target: usize) -> ValueRefs<'b> {
        let types = self.blocks.get(target).map_or_else(|| self.results.into(), |block| self.r.part_types(&block.args));
        std::iter::once(self.r.b.bool(false)).chain(types.iter().map(|ty| self.r.b.poison(ty))).collect()
    }

    fn read(&self, slots: &[Slot]) -> ValueRefs<'b> {
        let read = |slot: &Slot| match *slot {
            Slot::Edge(target) => {
                self.edges.borrow().get(&target).cloned().unwrap_or_else(|| self.make_untaken_edge(target))
            }
            Slot::Value(value) => self.r.lookup(value),
        };
        slots.iter().flat_map(read).collect()
    }

    fn write(&self, slots: &[Slot], mut values: &[ValueRef<'b>]) {
        for &slot in slots {
            let slot_values = values.split_off(..self.read(&[slot]).len()).expect("a value for each part");
            match slot {
                Slot::Edge(target) => _ = self.edges.borrow_mut().insert(target, slot_values.into()),
                Slot::Value(value) => self.r.bind(&[value], slot_values),
            }
        }
    }

    /// Emits `blocks`, which threads enter at `entries`. The caller handles the edges to the first entry.
    fn emit_sequence(&self, blocks: &[usize], entries: &[usize]) {
        let mut graph = DiGraphMap::<usize, (), FxBuildHasher>::default();
        blocks.iter().for_each(|&block| _ = graph.add_node(block));
        for &from in blocks {
            for &to in self.get_successors(from) {
                if to != entries[0] && graph.contains_node(to) {
                    graph.add_edge(from, to, ());
                }
            }
        }
        let mut pending_targets: FxHashSet<usize> = entries.iter().copied().collect();
        for mut component in kosaraju_scc(&graph).into_iter().rev().take_while(|_| !self.r.b.has_failed()) {
            component.sort_unstable();
            let component_entries: Vec<usize> =
                component.iter().copied().filter(|block| pending_targets.remove(block)).collect();
            let is_loop = component.len() > 1 || graph.contains_edge(component[0], component[0]);
            let mut exits: Vec<usize> = component
                .iter()
                .flat_map(|&block| self.get_successors(block))
                .copied()
                .filter(|to| !is_loop || component.binary_search(to).is_err())
                .collect();
            exits.sort_unstable();
            exits.dedup();
            let values = component
                .iter()
                .flat_map(|&block| list_defined_values(&self.blocks[block]))
                .filter(|value| self.live_across_blocks.contains(value));
            let written: Vec<Slot> = exits.iter().copied().map(Slot::Edge).chain(values.map(Slot::Value)).collect();

            let incoming: Vec<ValueRefs> = component_entries
                .iter()
                .map(|&entry| self.edges.borrow_mut().remove(&entry).unwrap_or_else(|| self.make_untaken_edge(entry)))
                .collect();
            // If no edge bypasses these blocks, every thread executes them.
            let is_reached = incoming.iter().fold(self.r.b.bool(pending_targets.is_empty()), |any, edge| edge[0] | any);
            let before = self.read(&written);
            let run = || {
                if is_loop {
                    self.emit_loop(&component, &component_entries, &incoming.concat(), &written)
                } else {
                    self.emit_block(component[0], &incoming[0][1..])
                }
                self.read(&written)
            };
            self.write(&written, &self.r.b.if_else(is_reached, run, || before));
            pending_targets.extend(exits);
        }
    }

    fn emit_loop(&self, blocks: &[usize], entries: &[usize], incoming: &[ValueRef<'b>], written: &[Slot]) {
        let edges: Vec<Slot> = entries.iter().copied().map(Slot::Edge).collect();
        let iteration = |carried: &[ValueRef<'b>]| {
            self.write(&edges, carried);
            self.emit_sequence(blocks, entries);
            let next = self.read(&[&edges, written].concat());
            (next[0], next)
        };
        let has_back_edge = |&&block: &&usize| self.get_successors(block).contains(&entries[0]);
        let latch = blocks.iter().rfind(has_back_edge).expect("a cycle leads to each of its blocks");
        let outer_span = self.r.b.span.replace(self.blocks[*latch].terminator().span);
        let last = self.r.b.while_loop(incoming, iteration, |arguments| arguments[..incoming.len()].into());
        self.r.b.span.set(outer_span);
        self.edges.borrow_mut().remove(&entries[0]);
        self.write(written, &last[incoming.len()..]);
    }

    fn emit_block(&self, block_index: usize, args: &[ValueRef<'b>]) {
        let (r, block) = (self.r, &self.blocks[block_index]);
        r.bind(&block.args, args);
        r.ops(block.body());
        let terminator = block.terminator();
        let outer_span = r.b.span.replace(terminator.span);
        let mut taken: Vec<(usize, ValueRefs)> = Vec::new();
        for (target, is_taken, arguments) in self.list_exits(terminator) {
            let edge: ValueRefs = [&[is_taken], &arguments[..]].concat().into();
            match taken.iter_mut().find(|(earlier, _)| *earlier == target) {
                Some((_, earlier)) => *earlier = r.b.if_else(is_taken, || edge, || earlier.clone()),
                None => taken.push((target, edge)),
            }
        }
        self.edges.borrow_mut().extend(taken);
        r.b.span.set(outer_span);
    }

    /// Each target of a terminator, whether it is taken, and the values passed.
    fn list_exits(&self, terminator: &Op) -> Vec<(usize, ValueRef<'b>, ValueRefs<'b>)> {
        let (r, always) = (self.r, self.r.b.bool(true));
        let conditions = match terminator.kind {
            OpKind::Br => vec![always],
            OpKind::CondBr => {
                let condition = r.lookup_single(CondBranchOp::new(terminator).condition());
                vec![condition, !condition]
            }
            OpKind::Switch => {
                if let Err(error) = check_supported(terminator, r.old) {
                    r.b.fail(error.at(terminator.span));
                }
                let switch = SwitchOp::new(terminator);
                let cases: Vec<ValueRef> = switch
                    .case_values()
                    .unwrap_or_default()
                    .iter()
                    .map(|&case| r.lookup_single(switch.selector()).cmp_eq(case))
                    .collect();
                [vec![cases.iter().fold(always, |none, &case| none & !case)], cases].concat()
            }
            OpKind::Unreachable => {
                r.b.assert(!always, "ub.unreachable was reached");
                return Vec::new();
            }
            OpKind::Unknown => {
                r.b.refuse(crate::passes::describe_unsupported_op(terminator));
                return Vec::new();
            }
            _ => return vec![(EXIT, always, r.lookup_all(&terminator.operands))],
        };
        terminator
            .list_branches()
            .into_iter()
            .zip(conditions)
            .map(|((target, arguments), is_taken)| (target, is_taken, r.lookup_all(arguments)))
            .collect()
    }
}
