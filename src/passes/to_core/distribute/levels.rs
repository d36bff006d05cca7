//! Decides for each mapped loop which threads run an iteration together, and where its buffers are allocated.
//!
//! A *level* is the body of a mapped loop, excluding the bodies of the mapped loops in it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::buffers::{Buffer, Buffers, is_allocation, is_print};
use super::dependence::{LoopDependence, SUBGROUP_AXIS, WARPGROUP_AXIS, analyze_loops, to_hardware_axes, walk_level};
use crate::diagnostic::Result;
use crate::ir::views::{AttrKey, ParallelLoopOp};
use crate::ir::{Block, Body, Op, OpKind, Space, Value};
use crate::mapping::{AxisUsage, GRID_AXES, Mapping, Scope, THREAD_AXES, Unit};
use crate::passes::partition::Partition;

/// The attribute that has a mapped loop's index in [`Levels`].
const LEVEL_INDEX: AttrKey<usize> = AttrKey::new("lanemap.level");

pub struct Level {
    pub mapping: Mapping,
    /// The scope that the loop is in.
    pub scope: Scope,
    pub usage: AxisUsage,
    /// The groups of threads that perform each shared write once. `None` if every thread runs the whole level.
    pub groups: Option<Partition>,
    /// Whether the first thread of a group may not reach the loop.
    pub needs_election: bool,
    /// Whether the level accesses no memory, and runs at most one mapped loop, once.
    pub is_perfect_nest: bool,
    /// If set, every thread runs the level, and `groups` applies only to these buffers.
    managed_buffers: Option<FxHashSet<Buffer>>,
}

pub struct Levels {
    pub buffers: Buffers,
    levels: Vec<Level>,
    /// The allocations that do not stay as declared: in workgroup memory for each group, or else private.
    placements: FxHashMap<Value, Option<Partition>>,
}

/// Whether the regions of `op` may run more than once.
pub fn is_loop(op: &Op) -> bool {
    use OpKind::*;
    !matches!(op.kind, If | AffineIf | IndexSwitch | AllocaScope)
}

/// Numbers the mapped loops in pre-order, and reports the first invalid mapping.
fn number_loops(block: &mut Block, loop_count: &mut usize) -> Result<()> {
    for op in &mut block.ops {
        if Mapping::of(op).map_err(|error| error.at(op.span))?.is_some() {
            op.attrs.insert(LEVEL_INDEX.with(*loop_count));
            *loop_count += 1;
        }
        op.blocks_mut().try_for_each(|block| number_loops(block, loop_count))?;
    }
    Ok(())
}

fn get_level_index(op: &Op) -> Option<usize> {
    op.get(LEVEL_INDEX).filter(|_| Mapping::is_mapped(op))
}

/// The axes that a loop with this dependence needs all ids of.
fn get_required_axes(dependence: LoopDependence) -> u8 {
    to_hardware_axes(dependence.read_axes | dependence.guard_axes) | dependence.barrier_axes
}

/// The axes along which the threads of a group differ.
fn get_finer_axes(groups: Partition) -> u8 {
    match groups {
        Partition::WARPS => THREAD_AXES,
        Partition::Subgroups(_) => THREAD_AXES | SUBGROUP_AXIS,
        Partition::Axes(axes) => THREAD_AXES & !axes | SUBGROUP_AXIS | WARPGROUP_AXIS,
    }
}

/// The groups of threads that are given the same iteration in the scope `inside`; `None` for single threads.
fn find_units(inside: Scope, active_axes: u8) -> Option<Partition> {
    let mapped_axes = inside.axes & THREAD_AXES;
    match inside.within {
        Some(Unit::Warp) => Some(Partition::WARPS),
        Some(Unit::Warpgroup) => Some(Partition::WARPGROUPS),
        Some(_) => None,
        None => (mapped_axes == 0 || active_axes & !mapped_axes != 0).then_some(Partition::Axes(mapped_axes)),
    }
}

/// The groups of threads in `units` that a level with these `read_axes` does not distinguish.
fn find_groups(mapping: &Mapping, units: Partition, active_axes: u8, read_axes: u8) -> Option<Partition> {
    match (mapping, units) {
        (Mapping::Processors(_), Partition::Axes(mapped_axes)) => {
            let axes = mapped_axes | to_hardware_axes(read_axes) & THREAD_AXES;
            (active_axes & !axes != 0).then_some(Partition::Axes(axes))
        }
        _ => (read_axes & get_finer_axes(units) == 0).then_some(units),
    }
}

impl Level {
    /// Whether one thread of a group prints on behalf of all.
    pub fn manages_output(&self) -> bool {
        self.managed_buffers.is_none()
    }
}

impl Levels {
    /// `is_launch` is false if `body` is a mapped loop of host code.
    pub fn new(body: &mut Body, is_launch: bool) -> Result<Self> {
        number_loops(&mut body.block, &mut 0)?;
        let buffers = Buffers::new(body);
        let dependences = analyze_loops(body, &buffers, is_launch);
        let mut levels = Self { buffers, levels: Vec::new(), placements: FxHashMap::default() };
        levels.add_levels(&body.block, Scope::default(), &dependences, is_launch);
        Ok(levels)
    }

    /// `None` unless `op` is a mapped loop.
    pub fn get_level(&self, op: &Op) -> Option<&Level> {
        get_level_index(op).map(|index| &self.levels[index])
    }

    /// `None` if the allocation stays as declared, and `Some(None)` if it becomes private.
    pub fn get_placement(&self, allocation: Value) -> Option<Option<Partition>> {
        self.placements.get(&allocation).copied()
    }

    /// Whether the threads of a group in `level` share `buffer`, so that one of them writes it on behalf of all.
    pub fn is_managed(&self, level: &Level, buffer: Buffer) -> bool {
        match (&level.managed_buffers, buffer) {
            (Some(managed_buffers), _) => managed_buffers.contains(&buffer),
            (None, Buffer::Argument) => true,
            (None, Buffer::Variable(variable)) => self
                .get_placement(variable)
                .map_or(self.buffers.get_space(buffer) == Space::Workgroup, |groups| groups.is_some()),
        }
    }

    fn add_levels(&mut self, block: &Block, scope: Scope, dependences: &[LoopDependence], is_launch: bool) {
        walk_level(block, &mut |op| {
            if let Some(mapping) = Mapping::of_verified(op) {
                let level = self.create_level(op, mapping, scope, dependences, is_launch);
                let inside = scope.inside(&level.mapping, level.usage);
                self.levels.push(level);
                self.add_levels(ParallelLoopOp::new(op).body(), inside, dependences, is_launch);
            }
        });
    }

    fn create_level(
        &mut self,
        op: &Op,
        mut mapping: Mapping,
        scope: Scope,
        dependences: &[LoopDependence],
        is_launch: bool,
    ) -> Level {
        if let Mapping::Linear { unit: Unit::Block, mask, .. } = &mut mapping {
            // The only block that runs a serialized loop may not be in its mask.
            mask.take_if(|_| scope.serialized_axes != 0);
        }
        let dependence = dependences[self.levels.len()];
        let is_perfect_nest = self.is_perfect_nest(ParallelLoopOp::new(op).body());
        let (mut nested_axes, mut used_axes) = (0, get_required_axes(dependence));
        ParallelLoopOp::new(op).body().walk(&mut |inner| {
            nested_axes |= Mapping::of_verified(inner).map_or(0, |mapping| mapping.axes());
            used_axes |= get_level_index(inner).map_or(0, |index| get_required_axes(dependences[index]));
        });
        // No barrier orders different blocks, so a single one must run everything that has to be in order.
        let nested_grid_axes = nested_axes & GRID_AXES;
        let is_serialized = !is_perfect_nest && get_required_axes(dependence) & nested_grid_axes == 0;
        let usage = AxisUsage {
            used_axes: used_axes | nested_axes,
            serialized_axes: if is_serialized { nested_grid_axes } else { 0 },
        };

        let active_axes =
            THREAD_AXES & if matches!(mapping, Mapping::Processors(_)) { usage.used_axes } else { u8::MAX };
        let units = find_units(scope.inside(&mapping, usage), active_axes);
        let groups = units.and_then(|units| find_groups(&mapping, units, active_axes, dependence.read_axes));
        let promoted_buffers = self.place_allocations(ParallelLoopOp::new(op).body(), units, groups);
        let managed_buffers = (is_launch && dependence.barrier_axes != 0).then_some(promoted_buffers);
        let groups = groups.filter(|_| managed_buffers.as_ref().is_none_or(|buffers| !buffers.is_empty()));
        let needs_election = groups.is_some_and(|groups| dependence.guard_axes & get_finer_axes(groups) != 0);
        Level { mapping, scope, usage, groups, needs_election, is_perfect_nest, managed_buffers }
    }

    fn is_perfect_nest(&self, body: &Block) -> bool {
        let (mut has_effects, mut loop_count) = (false, 0);
        walk_level(body, &mut |op| {
            has_effects |= is_print(op) || !self.buffers.list_accesses(op).is_empty();
            // A sequential loop around a mapped loop counts as a second one.
            loop_count += usize::from(is_loop(op) && op.any(&Mapping::is_mapped));
        });
        !has_effects && loop_count <= 1
    }

    /// Gives each iteration its own instance of the buffers that `body` allocates.
    /// Returns the buffers that move from the default space to workgroup memory.
    fn place_allocations(
        &mut self,
        body: &Block,
        units: Option<Partition>,
        groups: Option<Partition>,
    ) -> FxHashSet<Buffer> {
        let (mut allocations, mut written_buffers) = (Vec::new(), FxHashSet::default());
        walk_level(body, &mut |op| {
            allocations.extend(is_allocation(op).then(|| op.result()));
            if Mapping::is_mapped(op) {
                op.walk(&mut |inner| {
                    let writes = self.buffers.list_accesses(inner).into_iter().filter(|access| access.is_write);
                    written_buffers.extend(writes.map(|access| access.buffer));
                });
            }
        });
        let mut promoted_buffers = FxHashSet::default();
        for allocation in allocations {
            let buffer = Buffer::Variable(allocation);
            match self.buffers.get_space(buffer) {
                Space::Workgroup if units != Some(Partition::BLOCK) => _ = self.placements.insert(allocation, units),
                Space::Generic if groups.is_some() && written_buffers.contains(&buffer) => {
                    self.placements.insert(allocation, groups);
                    promoted_buffers.insert(buffer);
                }
                _ => {}
            }
        }
        promoted_buffers
    }
}
