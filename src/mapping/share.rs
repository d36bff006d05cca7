//! The iterations of a loop that one unit runs. Kernels compute them from their ids; constant ids fold to numbers.

use super::attributes::{LoopDim, Mapping, THREAD_AXES, Unit};
use crate::ir::{OpKind, ValueRef};

pub const WARPS_IN_WARPGROUP: i64 = 4;

/// A thread's ids, and the sizes of its launch.
pub struct Ids<'b> {
    /// The block's id along x, y and z, and then the thread's.
    pub ids: [ValueRef<'b>; 6],
    pub sizes: [ValueRef<'b>; 6],
    pub linear_thread: ValueRef<'b>,
    pub subgroup_size: ValueRef<'b>,
}

/// The constraints that enclosing mapped loops put on a loop.
#[derive(Clone, Copy, Default)]
pub struct Scope {
    /// Their narrowest unit below block level. The loop is distributed within that unit.
    pub within: Option<Unit>,
    /// The hardware axes that they use, as a mask like [`Mapping::axes`].
    pub axes: u8,
    /// The axes of the grid along which only the first block runs, as if the grid's size were 1.
    pub serialized_axes: u8,
}

/// How the body of a loop uses the hardware axes, as [`Mapping::axes`] numbers them.
#[derive(Clone, Copy, Debug)]
pub struct AxisUsage {
    /// The axes of the ids that it depends on, of its barriers, and of the mapped loops in it.
    pub used_axes: u8,
    /// What it adds to [`Scope::serialized_axes`], so that barriers can order the mapped loops in it.
    pub serialized_axes: u8,
}

pub struct Share<'b> {
    pub physical: ValueRef<'b>,
    pub units: ValueRef<'b>,
    pub is_active: ValueRef<'b>,
    pub logical: ValueRef<'b>,
    /// The start, end and step of the loops that an active unit runs. [`Mapping::iteration`] converts their counters to
    /// iterations.
    pub ranges: Vec<[ValueRef<'b>; 3]>,
}

/// The number of iterations in each dimension.
pub fn trips<'b>(ranges: &[[ValueRef<'b>; 3]]) -> Vec<ValueRef<'b>> {
    ranges.iter().for_each(|[.., step]| step.b.assert(step.cmp_gt(0), "a loop's step must be positive"));
    ranges
        .iter()
        .map(|&[lower, upper, step]| {
            upper.cmp_gt(lower).select(upper - lower, 0).apply(OpKind::CeilDivUI, step.max_signed(1))
        })
        .collect()
}

impl Unit {
    /// The number of consecutive threads in a unit below block level.
    pub(crate) fn width(self, subgroup_size: ValueRef<'_>) -> ValueRef<'_> {
        match self {
            Self::Warpgroup => subgroup_size * WARPS_IN_WARPGROUP,
            Self::Warp => subgroup_size,
            _ => subgroup_size.const_like(1),
        }
    }
}

impl Scope {
    pub fn inside(self, mapping: &Mapping, usage: AxisUsage) -> Self {
        let within =
            Some(mapping.unit()).filter(|&unit| unit != Unit::Block && !matches!(mapping, Mapping::Processors(_)));
        // A loop over wider units does not reactivate the threads that an enclosing loop excludes.
        let get_width_rank = |unit: &Unit| [Unit::Warp, Unit::Warpgroup].iter().position(|wide| wide == unit);
        Self {
            within: within.into_iter().chain(self.within).min_by_key(get_width_rank),
            axes: self.axes | mapping.axes(),
            serialized_axes: self.serialized_axes | usage.serialized_axes,
        }
    }

    /// Whether a loop with `mapping` may be nested here. No hardware id may be distributed twice.
    pub fn admits(self, mapping: &Mapping) -> bool {
        let subdivides =
            self.within.is_some() && matches!(mapping, Mapping::Linear { .. }) && mapping.axes() == THREAD_AXES;
        subdivides || self.axes & mapping.axes() == 0
    }
}

impl<'b> Ids<'b> {
    /// This unit's linear id, and the number of units.
    fn compute_linear_id(&self, unit: Unit, scope: Scope) -> (ValueRef<'b>, ValueRef<'b>) {
        let (ids, sizes) = (self.ids, self.sizes);
        let (block, blocks) = (ids[0] + sizes[0] * (ids[1] + sizes[1] * ids[2]), sizes[0] * sizes[1] * sizes[2]);
        let (mut thread, mut threads) = (self.linear_thread, sizes[3] * sizes[4] * sizes[5]);
        match unit {
            Unit::Block => return (block, blocks),
            Unit::GridThread => return (block * threads + thread, blocks * threads),
            _ => {}
        }
        for outer in scope
            .within
            .into_iter()
            .chain((unit == Unit::Lane).then_some(Unit::Warp))
            .map(|outer| outer.width(self.subgroup_size))
        {
            (thread, threads) = (
                thread % outer,
                (threads % outer).cmp_eq(0).select(outer, (threads - thread / outer * outer).min_unsigned(outer)),
            );
        }
        let width = unit.width(self.subgroup_size);
        (thread / width, threads.apply(OpKind::CeilDivUI, width))
    }

    /// These ids in a launch whose size is 1 along `axes`.
    fn collapse_axes(&self, axes: u8) -> Self {
        let replace_values = |values: [ValueRef<'b>; 6], value: i64| {
            std::array::from_fn(
                |axis| if axes >> axis & 1 == 1 { values[axis].const_like(value) } else { values[axis] },
            )
        };
        Self { ids: replace_values(self.ids, 0), sizes: replace_values(self.sizes, 1), ..*self }
    }

    /// Whether the id is zero along each of `axes`.
    fn is_first(&self, ids: [ValueRef<'b>; 6], axes: u8) -> ValueRef<'b> {
        (0..6)
            .filter(|axis| axes >> axis & 1 == 1)
            .fold(self.linear_thread.b.bool(true), |all, axis| all & ids[axis].cmp_eq(0))
    }
}

/// The product of one or more counts, which must fit in an index.
fn multiply_checked<'b>(counts: &[ValueRef<'b>], description: &str) -> ValueRef<'b> {
    counts[1..].iter().fold(counts[0], |total, &count| {
        let fits = total.mul_high(count).cmp_eq(0) & (total * count).cmp_ge(0);
        total.b.assert(fits, &format!("the number of {description} does not fit in an index"));
        total * count
    })
}

impl Mapping {
    pub fn share<'b>(&self, thread_ids: &Ids<'b>, scope: Scope, trips: &[ValueRef<'b>], usage: AxisUsage) -> Share<'b> {
        let share = self.compute_share(&thread_ids.collapse_axes(scope.serialized_axes), scope, trips, usage.used_axes);
        let (physical, units) = thread_ids.compute_linear_id(self.unit(), scope);
        let is_active =
            share.is_active & thread_ids.is_first(thread_ids.ids, scope.serialized_axes | usage.serialized_axes);
        Share { physical, units, is_active, ..share }
    }

    /// The share in a launch with no serialized axes.
    fn compute_share<'b>(
        &self,
        thread_ids: &Ids<'b>,
        scope: Scope,
        trips: &[ValueRef<'b>],
        used_axes: u8,
    ) -> Share<'b> {
        let (b, (physical, units)) = (thread_ids.linear_thread.b, thread_ids.compute_linear_id(self.unit(), scope));
        let share = Share { physical, units, is_active: b.bool(true), logical: physical, ranges: Vec::new() };
        match self {
            Self::Linear { mask, unit, .. } => {
                match unit {
                    // The host checks that the number of threads in a launch fits in 64 bits.
                    _ if b.index_bits == 64 => {}
                    Unit::Block => _ = multiply_checked(&thread_ids.sizes[..3], "blocks"),
                    Unit::GridThread => _ = multiply_checked(&thread_ids.sizes, "threads"),
                    _ => {}
                }
                let (is_active, logical) =
                    mask.as_ref().map_or((share.is_active, physical), |mask| mask.look_up(physical));
                let active_units = mask.as_ref().map_or(units, |mask| mask.look_up(units).1);
                b.assert(
                    active_units.cmp_ne(0) | b.bool(mask.is_none()),
                    "the mask leaves no unit of this launch active",
                );
                Share {
                    is_active,
                    logical,
                    ranges: vec![[
                        logical,
                        multiply_checked(&[&[b.index(1)], trips].concat(), "iterations"),
                        active_units.max_unsigned(1),
                    ]],
                    ..share
                }
            }
            Self::Spatial { unit, axes } => {
                let (first, width, mut ids, mut sizes) = (
                    if *unit == Unit::Block { 0 } else { 3 },
                    unit.width(thread_ids.subgroup_size),
                    thread_ids.ids,
                    thread_ids.sizes,
                );
                b.assert(
                    (sizes[first] % width).cmp_eq(0),
                    "the block's x size must be a multiple of the unit that the loop is mapped to",
                );
                (ids[first], sizes[first]) = (ids[first] / width, (sizes[first] / width).max_unsigned(1));
                let unused = axes.iter().fold(self.axes(), |unused, axis| unused & !(1 << (first + axis)));
                Share {
                    is_active: thread_ids.is_first(ids, unused),
                    ranges: axes
                        .iter()
                        .zip(trips)
                        .map(|(axis, &trip)| [ids[first + axis], trip, sizes[first + axis]])
                        .collect(),
                    ..share
                }
            }
            Self::Processors(dims) => {
                let range = |(dim, &trip): (&LoopDim, &ValueRef<'b>)| {
                    dim.axis.map_or([b.index(0), trip, b.index(1)], |axis| {
                        [thread_ids.ids[axis], dim.bound.apply(b, &[trip])[0], thread_ids.sizes[axis]]
                    })
                };
                Share {
                    is_active: thread_ids.is_first(thread_ids.ids, !(scope.axes | self.axes() | used_axes)),
                    ranges: dims.iter().zip(trips).map(range).collect(),
                    ..share
                }
            }
        }
    }

    /// Converts the counters of a share's ranges to the step count in each dimension, and whether the loop has that
    /// iteration.
    pub fn iteration<'b>(
        &self,
        counters: &[ValueRef<'b>],
        trips: &[ValueRef<'b>],
        true_value: ValueRef<'b>,
    ) -> (Vec<ValueRef<'b>>, ValueRef<'b>) {
        match self {
            Self::Linear { order, .. } => {
                let (mut step_counts, mut rest) = (trips.to_vec(), counters[0]);
                for (index, &dim) in order.iter().enumerate() {
                    let trip = trips[dim].max_unsigned(1);
                    (step_counts[dim], rest) =
                        if index + 1 == order.len() { (rest, rest) } else { (rest % trip, rest / trip) };
                }
                (step_counts, true_value)
            }
            Self::Spatial { .. } => (counters.into(), true_value),
            Self::Processors(dims) => {
                let step_counts: Vec<ValueRef> = dims
                    .iter()
                    .zip(counters)
                    .map(|(dim, &id)| if dim.axis.is_some() { dim.map.apply(true_value.b, &[id])[0] } else { id })
                    .collect();
                let exists = step_counts
                    .iter()
                    .zip(trips)
                    .fold(true_value, |all, (step_count, &trip)| all & step_count.cmp_ult(trip));
                (step_counts, exists)
            }
        }
    }
}
