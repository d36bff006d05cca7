//! Finds the id axes that the body of each mapped loop depends on, through values, control flow and private memory.

use rustc_hash::FxHashMap;

use super::buffers::{Access, Buffer, Buffers, is_allocation, is_atomic};
use crate::analysis::flow::{get_control_operands, mark_reachable, visit_flows};
use crate::ir::keywords::BarrierScope;
use crate::ir::table::Class;
use crate::ir::views::ParallelLoopOp;
use crate::ir::{Block, Body, Op, OpKind, Space, Value, attr};
use crate::mapping::{GRID_AXES, Mapping, THREAD_AXES, Unit};

/// Extends the bits of [`Mapping::axes`]: the value differs between subgroups, but not within one.
pub const SUBGROUP_AXIS: u8 = 0o100;
/// The same for warpgroups.
pub const WARPGROUP_AXIS: u8 = 0o200;

/// What one mapped loop depends on.
#[derive(Clone, Copy)]
pub struct LoopDependence {
    /// The axes that its bounds and its body read, excluding the mapped loops in the body.
    pub read_axes: u8,
    /// The axes on which it depends whether a thread reaches the loop.
    pub guard_axes: u8,
    /// The axes that the barriers in its body synchronize, excluding the mapped loops in the body.
    pub barrier_axes: u8,
}

/// Replaces [`SUBGROUP_AXIS`] and [`WARPGROUP_AXIS`] with the hardware axes that those ids are computed from.
pub fn to_hardware_axes(axes: u8) -> u8 {
    if axes & (SUBGROUP_AXIS | WARPGROUP_AXIS) == 0 { axes } else { axes & GRID_AXES | THREAD_AXES }
}

/// Calls `visit` with each op of `block` and its regions, without entering the bodies of mapped loops.
pub fn walk_level<'a>(block: &'a Block, visit: &mut impl FnMut(&'a Op)) {
    for op in &block.ops {
        visit(op);
        if !Mapping::is_mapped(op) {
            op.blocks().for_each(|block| walk_level(block, visit));
        }
    }
}

/// The axes that `op` reads, whatever its operands are.
fn get_id_axes(op: &Op) -> u8 {
    use OpKind::*;
    let dim = || op.get(attr::DIMENSION).map_or(0, |dim| dim as u8);
    match op.kind {
        BlockId | ClusterId | ClusterBlockId => 0o01 << dim(),
        ThreadId => 0o10 << dim(),
        GlobalId => 0o11 << dim(),
        SubgroupId => SUBGROUP_AXIS,
        LaneId | LinearId | MmaExtract | MmaInsert => THREAD_AXES,
        kind if kind.class() == Class::Collective && kind != Barrier => THREAD_AXES,
        _ => 0,
    }
}

fn find_barrier_axes(block: &Block) -> u8 {
    let mut axes = 0;
    walk_level(block, &mut |op| match (op.kind, op.get(attr::BARRIER_SCOPE)) {
        (OpKind::Barrier, Some(BarrierScope::Cluster)) => axes |= GRID_AXES | THREAD_AXES,
        (OpKind::Barrier, _) => axes |= THREAD_AXES,
        _ => {}
    });
    axes
}

/// The nodes that describe the position of an op.
#[derive(Clone, Copy)]
struct Context {
    /// Collects what the innermost mapped loop's body reads; `None` outside all mapped loops.
    level: Option<Value>,
    /// Depends on the conditions and bounds of all enclosing ops.
    guard: Value,
    /// The axes along which the enclosing mapped loops give threads different iterations.
    loop_axes: u8,
    /// The axes along which threads are known to run the op separately.
    replicated_axes: u8,
}

/// The dependence graph. Its nodes are the body's values, followed by auxiliary ones.
struct Graph<'a> {
    buffers: &'a Buffers,
    is_launch: bool,
    node_count: u32,
    /// Each edge goes from a node to one that depends on it, and has the axes that it propagates.
    edges: Vec<(Value, Value, u8)>,
    sources: Vec<(Value, u8)>,
    /// The node for the contents of each buffer that may be private.
    contents: FxHashMap<Buffer, Value>,
    /// The buffers that mapped loops allocate, each with the node of that loop's body.
    local_buffers: FxHashMap<Buffer, Value>,
    /// The context and the barrier axes of each mapped loop's body, in pre-order.
    loops: Vec<(Context, u8)>,
}

impl Graph<'_> {
    fn add_node(&mut self) -> Value {
        self.node_count += 1;
        Value::default().offset_by(self.node_count - 1)
    }

    fn add_edges<'v>(&mut self, sources: impl IntoIterator<Item = &'v Value>, target: Value) {
        self.edges.extend(sources.into_iter().map(|&source| (source, target, u8::MAX)));
    }

    fn get_contents(&mut self, buffer: Buffer) -> Value {
        let node = self.contents.get(&buffer).copied().unwrap_or_else(|| self.add_node());
        self.contents.insert(buffer, node);
        node
    }

    /// Connects the memory accesses of `op`, whose node is `node`.
    fn add_accesses(&mut self, op: &Op, node: Value, context: Context) {
        for access in self.buffers.list_accesses(op) {
            let space = self.buffers.get_space(access.buffer);
            if matches!(space, Space::Generic | Space::Private) {
                self.add_private_access(op, access, node, context);
            } else if is_atomic(op) {
                self.sources.push((op.result(), context.replicated_axes));
                self.add_edges(&context.level, op.result());
            }
        }
    }

    fn add_private_access(&mut self, op: &Op, access: Access, node: Value, context: Context) {
        let contents = self.get_contents(access.buffer);
        if access.is_read {
            self.add_edges([&contents], node);
        }
        if !access.is_write {
            return;
        }
        // What an inner loop writes in the default space is shared, unless the allocating body reads finer ids.
        let is_promotable = self.buffers.get_space(access.buffer) == Space::Generic;
        match self.local_buffers.get(&access.buffer).copied() {
            Some(level) if is_promotable || context.level == Some(level) => self.add_edges([&level], contents),
            _ => {
                let yielded = op.blocks().flat_map(Block::yielded);
                self.add_edges(yielded.chain([&node, &context.guard]), contents);
                self.sources.push((contents, context.loop_axes));
            }
        }
    }

    /// Connects the results and block arguments of `op`, whose node is `node`.
    fn add_definitions(&mut self, op: &Op, node: Value) {
        if matches!(op.kind, OpKind::If | OpKind::For | OpKind::While) {
            visit_flows(op, |target, source| self.edges.push((source, target, u8::MAX)));
        } else {
            let terminators = op.blocks().filter_map(|block| block.ops.last());
            self.add_edges(terminators.flat_map(|terminator| &terminator.operands), node);
        }
        let is_subgroup_uniform =
            matches!(op.kind, OpKind::SubgroupReduce | OpKind::SubgroupBroadcast | OpKind::Ballot)
                && !op.has(attr::CLUSTER_SIZE);
        let propagated = if is_subgroup_uniform || op.kind == OpKind::AllReduce { GRID_AXES } else { u8::MAX };
        for &defined in op.results.iter().chain(op.blocks().flat_map(|block| &block.args)) {
            self.edges.push((node, defined, propagated));
            self.sources.extend(is_subgroup_uniform.then_some((defined, SUBGROUP_AXIS)));
        }
    }

    /// Returns the context of the regions of `op`, whose node is `node`.
    fn enter_regions(&mut self, op: &Op, node: Value, outer: Context) -> Context {
        let guard = self.add_node();
        self.add_edges([&outer.guard, &node], guard);
        let Some(mapping) = Mapping::of_verified(op) else { return Context { guard, ..outer } };
        let level = self.add_node();
        self.add_edges([&node], level);
        let axes = match mapping.unit() {
            Unit::Warp => SUBGROUP_AXIS,
            Unit::Warpgroup => WARPGROUP_AXIS,
            _ => mapping.axes(),
        };
        let barrier_axes = find_barrier_axes(ParallelLoopOp::new(op).body());
        let replicated_axes = if self.is_launch { barrier_axes } else { 0 };
        let context = Context { level: Some(level), guard, loop_axes: outer.loop_axes | axes, replicated_axes };
        self.loops.push((context, barrier_axes));
        context
    }

    fn add_block(&mut self, block: &Block, context: Context) {
        for op in &block.ops {
            let node = self.add_node();
            self.sources.push((node, get_id_axes(op)));
            self.add_edges(get_control_operands(op), node);
            if let Some(level) = context.level {
                self.add_edges(op.operands.iter().chain([&node]), level);
                self.local_buffers.extend(is_allocation(op).then(|| (Buffer::Variable(op.result()), level)));
            }
            self.add_accesses(op, node, context);
            self.add_definitions(op, node);
            if !op.regions.is_empty() {
                let inner = self.enter_regions(op, node, context);
                op.blocks().for_each(|block| self.add_block(block, inner));
            }
        }
    }

    /// The axes that each node depends on.
    fn solve(&self) -> Vec<u8> {
        let mut node_axes = vec![0; self.node_count as usize];
        for axis in (0..u8::BITS).map(|bit| 1 << bit) {
            let roots = self.sources.iter().filter(|(_, axes)| axes & axis != 0).map(|&(node, _)| node);
            let edges = self.edges.iter().filter(|(.., axes)| axes & axis != 0);
            let edges: Vec<_> = edges.map(|&(source, target, _)| (source, target)).collect();
            for (axes, is_reached) in
                node_axes.iter_mut().zip(mark_reachable(self.node_count as usize, &edges, roots.collect()))
            {
                *axes |= if is_reached { axis } else { 0 };
            }
        }
        node_axes
    }
}

/// Returns an entry for each mapped loop, in pre-order. `is_launch` is false for a mapped loop of host code.
pub fn analyze_loops(body: &Body, buffers: &Buffers, is_launch: bool) -> Vec<LoopDependence> {
    let mut graph = Graph {
        buffers,
        is_launch,
        node_count: body.values.len() as u32,
        edges: Vec::new(),
        sources: Vec::new(),
        contents: FxHashMap::default(),
        local_buffers: FxHashMap::default(),
        loops: Vec::new(),
    };
    let guard = graph.add_node();
    graph
        .add_block(&body.block, Context { level: None, guard, loop_axes: 0, replicated_axes: GRID_AXES | THREAD_AXES });
    let node_axes = graph.solve();
    let describe_loop = |&(context, barrier_axes): &(Context, u8)| LoopDependence {
        read_axes: context.level.map_or(0, |level| node_axes[level.index()]),
        guard_axes: node_axes[context.guard.index()],
        barrier_axes,
    };
    graph.loops.iter().map(describe_loop).collect()
}
