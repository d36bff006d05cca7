//! Queries about the units and iterations of one loop in one launch. Their cost is independent of the launch's size.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::attributes::LoopDim;
use super::topology::linearize;
use super::{AxisUsage, Ids, Mapping, Scope, Topology, Unit, trips};
use crate::diagnostic::limits;
use crate::diagnostic::{ErrorKind, Result, Source, Span, ensure};
use crate::ir::{Builder, Type, ValueRef, attr};

/// The maximum number of ids that are evaluated to invert the map of a `#gpu.loop_dim_map`.
const MAX_INVERTED_IDS: i64 = 1 << 16;

/// A mapped loop, before any launch is known.
#[derive(Clone, Debug)]
pub struct MappedLoop {
    pub source: Arc<Source>,
    pub span: Span,
    pub mapping: Mapping,
    pub usage: AxisUsage,
    /// The mapping and the axis usage of each enclosing mapped loop, outermost first.
    pub outer: Vec<(Mapping, AxisUsage)>,
    /// Each dimension's lower bound, upper bound and step, if all are constants.
    pub ranges: Option<Vec<[i64; 3]>>,
}

/// How a launch distributes the iterations of a mapped loop.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Assignment {
    /// The sizes of the launch.
    pub topology: Topology,
    /// The kind of unit that the iterations are distributed over.
    pub unit: Unit,
    /// The number of units.
    pub units: u64,
    /// The number of active units.
    pub active_units: u64,
    /// The number of iterations in each dimension; `None` if the bounds are known only at run time.
    pub trips: Option<Vec<u64>>,
    mapped: MappedLoop,
    /// The number of consecutive threads in a unit below block level.
    unit_width: u64,
    /// For each dimension with a non-identity map, the id that runs each iteration.
    inverses: Vec<Option<FxHashMap<u64, u64>>>,
}

/// The iterations assigned to one thread, which are those of its unit.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Seat {
    /// The unit's linear id.
    pub physical: u64,
    /// Its id among the active units; `None` if it is inactive.
    pub logical: Option<u64>,
    /// The start, end and step of each counter of the generated loops; `None` if the bounds are not constant.
    counter_ranges: Option<SmallVec<[[i64; 3]; 3]>>,
}

/// One iteration, and the first unit that runs it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Iteration {
    /// The loop's induction values.
    pub values: SmallVec<[i64; 4]>,
    /// The unit's linear id.
    pub physical: u64,
    /// Its id among the active units.
    pub logical: u64,
    counters: SmallVec<[u64; 4]>,
}

fn get_constant(value: ValueRef) -> i64 {
    value.as_signed_constant().expect("constants fold")
}

/// Maps each iteration of `dim` to its id below `id_count`. Returns `None` for an identity map or a sequential
/// dimension.
fn invert_map(dim: &LoopDim, id_count: ValueRef) -> Result<Option<FxHashMap<u64, u64>>> {
    // Only a division by zero prevents constants from folding.
    let fold_to_constant = |value: ValueRef| {
        value.as_signed_constant().ok_or_else(|| ErrorKind::Verify.error("this loop's mapping divides by zero"))
    };
    let (b, id_count) = (id_count.b, fold_to_constant(id_count)?);
    let probe = b.parameter(Type::Index);
    if dim.axis.is_none() || dim.map.apply(b, &[probe])[0] == probe {
        return Ok(None);
    }
    let evaluate_id = |id: i64| Ok((fold_to_constant(dim.map.apply(b, &[b.index(id)])[0])? as u64, id as u64));
    (0..id_count.min(MAX_INVERTED_IDS)).rev().map(evaluate_id).collect::<Result<_>>().map(Some)
}

impl MappedLoop {
    /// The scope inside the outermost `depth` enclosing loops.
    fn get_scope(&self, depth: usize) -> Scope {
        self.outer[..depth].iter().fold(Scope::default(), |scope, (mapping, usage)| scope.inside(mapping, *usage))
    }

    /// Whether only the first block along `axis` runs the loop.
    fn is_serialized(&self, axis: usize) -> bool {
        (self.get_scope(self.outer.len()).serialized_axes | self.usage.serialized_axes) >> axis & 1 == 1
    }
}

impl Seat {
    /// Returns the zero-based iteration number of each generated loop at which the thread runs `iteration`, or `None`
    /// if it does not run it.
    pub fn round_of(&self, iteration: &Iteration) -> Option<Vec<u64>> {
        let round = |(&[first, end, step], &counter): (&[i64; 3], &u64)| {
            let distance = (first..end).contains(&(counter as i64)).then(|| counter - first as u64)?;
            distance.is_multiple_of(step as u64).then(|| distance / step as u64)
        };
        self.logical.and(self.counter_ranges.as_ref())?.iter().zip(&iteration.counters).map(round).collect()
    }

    /// Whether the thread is active, but has no iteration to run.
    pub fn is_idle(&self) -> bool {
        self.logical.is_some() && self.counter_ranges.iter().flatten().any(|[first, end, _]| first >= end)
    }
}

impl Assignment {
    pub(super) fn new(mapped: &MappedLoop, topology: Topology) -> Result<Self> {
        let has_threads = ![topology.grid, topology.block, [topology.subgroup_size; 3]].as_flattened().contains(&0);
        ensure!(has_threads, "the launch has no threads to run this loop");
        let (thread_count, limit) = (topology.threads(), limits::BLOCK_THREADS);
        ensure!(thread_count <= limit, Limit: "the block has {thread_count} threads, which exceeds the limit of {limit}");
        ensure!(
            i64::try_from(topology.blocks().saturating_mul(topology.threads().into())).is_ok(),
            Limit: "the number of threads in the launch does not fit in an index"
        );
        let (b, unit) = (Builder::new(64), mapped.mapping.unit());
        let ranges = mapped.ranges.iter().flatten().map(|range| range.map(|bound| b.index(bound)));
        let trips = trips(&ranges.collect::<Vec<_>>());
        let share = mapped.mapping.share(
            &create_ids(&b, &topology, 0, 0),
            mapped.get_scope(mapped.outer.len()),
            &trips,
            mapped.usage,
        );
        let mut assignment = Self {
            topology,
            unit,
            units: get_constant(share.units) as u64,
            active_units: 0,
            trips: mapped.ranges.as_ref().map(|_| trips.iter().map(|&trip| get_constant(trip) as u64).collect()),
            mapped: mapped.clone(),
            unit_width: get_constant(unit.width(b.index(topology.subgroup_size.into()))) as u64,
            inverses: Vec::new(),
        };
        assignment.active_units = match &mapped.mapping {
            Mapping::Linear { .. } => get_constant(share.ranges[0][2]) as u64,
            _ => {
                assignment.logical_axes().map(|axis| assignment.count_units_on_axis(axis)).fold(1, u64::saturating_mul)
            }
        };
        if let Mapping::Processors(dims) = &mapped.mapping {
            let invert = |(dim, &[_, ids, _]): (&LoopDim, &[ValueRef; 3])| invert_map(dim, ids);
            assignment.inverses = dims.iter().zip(&share.ranges).map(invert).collect::<Result<_>>()?;
        }
        // With constant ids, only the assertions that fail remain after folding.
        let body = b.finish(&[])?;
        let failure = body.block.ops.iter().find_map(|op| op.get(attr::MESSAGE));
        failure.map_or(Ok(assignment), |message| Err(ErrorKind::Verify.error(message)))
    }

    /// The linear block id and the linear thread id of the first thread of the unit `physical`.
    pub fn start_of(&self, physical: u64) -> (u64, u32) {
        let (thread, threads) = (physical.saturating_mul(self.unit_width), u64::from(self.topology.threads()));
        if self.unit == Unit::Block { (physical, 0) } else { (thread / threads, (thread % threads) as u32) }
    }

    /// The seat of a thread, given linear block and thread ids. It is inactive if it is inactive in an enclosing loop.
    pub fn seat(&self, block: u64, thread: u32) -> Seat {
        let (b, outer) = (Builder::new(64), &self.mapped.outer);
        let ids = create_ids(&b, &self.topology, block, thread);
        let is_active_at = |depth: usize| {
            let (mapping, usage) = &outer[depth];
            mapping.share(&ids, self.mapped.get_scope(depth), &[], *usage).is_active.as_constant()
        };
        let seat = self.compute_seat(&ids);
        Seat { logical: seat.logical.filter(|_| (0..outer.len()).all(|depth| is_active_at(depth) == Some(1))), ..seat }
    }

    /// The seat of each thread of `block`.
    pub fn seats(&self, block: u64) -> Vec<Seat> {
        (0..self.topology.threads()).map(|thread| self.seat(block, thread)).collect()
    }

    /// The seat of a unit, ignoring the enclosing loops.
    pub(super) fn seat_of_unit(&self, physical: u64) -> Seat {
        let (block, thread) = self.start_of(physical);
        self.compute_seat(&create_ids(&Builder::new(64), &self.topology, block, thread))
    }

    fn compute_seat(&self, ids: &Ids) -> Seat {
        let MappedLoop { mapping, usage, outer, .. } = &self.mapped;
        let share = mapping.share(
            ids,
            self.mapped.get_scope(outer.len()),
            &self.create_trip_constants(ids.linear_thread.b),
            *usage,
        );
        let logical = match mapping {
            Mapping::Linear { .. } => get_constant(share.logical) as u64,
            _ => self.linearize_along(self.logical_axes(), |axis| {
                get_constant(ids.ids[axis]) as u64 / self.get_unit_width(axis)
            }),
        };
        Seat {
            physical: get_constant(share.physical) as u64,
            logical: (share.is_active.as_constant() == Some(1)).then_some(logical),
            counter_ranges: self
                .trips
                .as_ref()
                .map(|_| share.ranges.iter().map(|range| range.map(get_constant)).collect()),
        }
    }

    /// The induction values of the first `count` iterations of `seat`, and whether it has more.
    pub fn iterations_of(&self, seat: &Seat, count: usize) -> (Vec<Vec<i64>>, bool) {
        let (Some(ranges), Some(_)) = (&seat.counter_ranges, seat.logical) else { return (Vec::new(), false) };
        let b = Builder::new(64);
        let mut counter_tuples = vec![Vec::new()];
        for &[first, end, step] in ranges {
            let counters = || {
                let all = std::iter::successors(Some(first), move |counter| counter.checked_add(step));
                all.take_while(move |&counter| counter < end).map(|counter| b.index(counter))
            };
            counter_tuples = counter_tuples
                .iter()
                .flat_map(|outer| counters().map(move |counter| [&outer[..], &[counter]].concat()))
                .take(count.saturating_add(1))
                .collect();
        }
        let iterations = counter_tuples.iter().take(count).filter_map(|counters| {
            Some(self.compute_induction_values(self.compute_step_counts(&b, counters)?).into_vec())
        });
        (iterations.collect(), counter_tuples.len() > count)
    }

    /// The iteration with the row-major linear index `index`, if any unit runs it.
    ///
    /// This is the inverse of the formula that kernels evaluate. Tests check that the two agree.
    pub fn iteration(&self, mut index: u64) -> Option<Iteration> {
        let trips = self.trips.as_ref().filter(|trips| !trips.contains(&0))?;
        let mut step_counts: SmallVec<[u64; 4]> = smallvec![0; trips.len()];
        for (step_count, trip) in step_counts.iter_mut().zip(trips).rev() {
            (*step_count, index) = (index % trip, index / trip);
        }
        let values = (index == 0).then(|| self.compute_induction_values(step_counts.iter().copied()))?;
        if let Mapping::Linear { order, mask, .. } = &self.mapped.mapping {
            let counter = linearize(order.iter().rev().map(|&dim| (step_counts[dim], trips[dim])));
            let logical = counter % self.active_units;
            let physical = mask.as_ref().map_or(Some(logical), |mask| mask.physical_id(logical as u32).map(u64::from));
            return Some(Iteration { values, physical: physical?, logical, counters: smallvec![counter] });
        }
        for (step_count, inverse) in step_counts.iter_mut().zip(&self.inverses) {
            *step_count = inverse.as_ref().map_or(Some(*step_count), |ids| ids.get(step_count).copied())?;
        }
        let id = |axis| {
            self.find_dim_on_axis(axis)
                .filter(|_| !self.mapped.is_serialized(axis))
                .map_or(0, |dim| step_counts[dim] % self.count_units_on_axis(axis))
        };
        let (physical, logical) =
            (self.linearize_along(self.unit_axes(), id), self.linearize_along(self.logical_axes(), id));
        Some(Iteration { values, physical, logical, counters: step_counts })
    }

    /// The linear index of the iteration that `seat` runs at `rounds`. It is the inverse of [`Seat::round_of`].
    pub fn index_of(&self, seat: &Seat, rounds: &[u64]) -> Option<u64> {
        let (b, ranges) =
            (Builder::new(64), seat.counter_ranges.as_ref().filter(|ranges| ranges.len() == rounds.len())?);
        let counter = |(&[first, _, step], &round): (&[i64; 3], &u64)| b.index(step) * round as i64 + first;
        let step_counts = self.compute_step_counts(&b, &ranges.iter().zip(rounds).map(counter).collect::<Vec<_>>())?;
        Some(linearize(step_counts.zip(self.trips.iter().flatten().copied())))
    }

    /// The linear index of the first iteration that `seat` runs.
    pub fn first_of(&self, seat: &Seat) -> Option<u64> {
        let dims = seat.logical.and(seat.counter_ranges.as_ref()).filter(|_| !seat.is_idle())?.len();
        self.index_of(seat, &vec![0; dims])
    }

    /// The total number of iterations, if the bounds are constant.
    pub fn total(&self) -> Option<u64> {
        Some(self.trips.as_ref()?.iter().copied().fold(1, u64::saturating_mul))
    }

    /// The induction value of dimension `dim` after `steps` steps.
    pub fn induction_value(&self, dim: usize, steps: u64) -> Option<i64> {
        let &[lower, _, step] = self.mapped.ranges.as_ref()?.get(dim)?;
        Some(lower.wrapping_add(step.wrapping_mul(steps as i64)))
    }

    /// Converts a thread's counters to the step count in each dimension. Returns `None` if the loop has no such
    /// iteration.
    fn compute_step_counts<'b>(
        &self,
        b: &'b Builder,
        counters: &[ValueRef<'b>],
    ) -> Option<impl Iterator<Item = u64> + use<'b>> {
        let (step_counts, exists) =
            self.mapped.mapping.iteration(counters, &self.create_trip_constants(b), b.bool(true));
        (exists.as_constant() == Some(1))
            .then(|| step_counts.into_iter().map(|step_count| get_constant(step_count) as u64))
    }

    fn compute_induction_values(&self, step_counts: impl Iterator<Item = u64>) -> SmallVec<[i64; 4]> {
        step_counts.enumerate().filter_map(|(dim, steps)| self.induction_value(dim, steps)).collect()
    }

    fn create_trip_constants<'b>(&self, b: &'b Builder) -> Vec<ValueRef<'b>> {
        self.trips.iter().flatten().map(|&trip| b.index(trip as i64)).collect()
    }

    /// The loop dimension that is mapped to a hardware axis: 0 to 2 for the grid's, and 3 to 5 for the block's.
    fn find_dim_on_axis(&self, axis: usize) -> Option<usize> {
        match &self.mapped.mapping {
            Mapping::Spatial { axes, .. } => axes.iter().position(|&mapped_axis| mapped_axis == axis % 3),
            Mapping::Processors(dims) => dims.iter().position(|dim| dim.axis == Some(axis)),
            Mapping::Linear { .. } => None,
        }
    }

    fn get_unit_width(&self, axis: usize) -> u64 {
        if axis == 3 { self.unit_width } else { 1 }
    }

    /// The number of units along `axis`.
    fn count_units_on_axis(&self, axis: usize) -> u64 {
        (u64::from([self.topology.grid, self.topology.block][axis / 3][axis % 3]) / self.get_unit_width(axis)).max(1)
    }

    /// The axes that make up a unit's linear id, slowest first.
    fn unit_axes(&self) -> impl Iterator<Item = usize> + use<> {
        let axes: &[usize] = match self.unit {
            Unit::Block => &[2, 1, 0],
            Unit::GridThread => &[2, 1, 0, 5, 4, 3],
            _ => &[5, 4, 3],
        };
        axes.iter().copied()
    }

    /// The axes along which more than the first unit is active.
    fn logical_axes(&self) -> impl Iterator<Item = usize> {
        let all = matches!(self.mapped.mapping, Mapping::Processors(_));
        self.unit_axes()
            .filter(move |&axis| !self.mapped.is_serialized(axis) && (all || self.find_dim_on_axis(axis).is_some()))
    }

    fn linearize_along(&self, axes: impl Iterator<Item = usize>, id: impl Fn(usize) -> u64) -> u64 {
        linearize(axes.map(|axis| (id(axis), self.count_units_on_axis(axis))))
    }
}

fn create_ids<'b>(b: &'b Builder, topology: &Topology, block: u64, thread: u32) -> Ids<'b> {
    let create_constants =
        |grid_and_block: [[u32; 3]; 2]| std::array::from_fn(|axis| b.index(grid_and_block[axis / 3][axis % 3].into()));
    Ids {
        ids: create_constants([topology.block_id(block), topology.place(thread).id]),
        sizes: create_constants([topology.grid, topology.block]),
        linear_thread: b.index(thread.into()),
        subgroup_size: b.index(topology.subgroup_size.into()),
    }
}
