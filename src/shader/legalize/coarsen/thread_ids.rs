//! Computes the ids of the threads that an invocation runs.
//!
//! With subgroups of 32 lanes on groups of 8 invocations, invocation `i` runs lanes `i`, `i + 8`, `i + 16` and
//! `i + 24`. If the layout has *adjacent* threads, it runs lanes `4i` to `4i + 3`, whose accesses can be vectorized.

use crate::ir::{Builder, OpKind, ValueRef};
use crate::shader::layout::WorkgroupLayout;
use crate::shader::{Builtin, Context};

/// An invocation's position among the [groups](WorkgroupLayout::group_size) of its workgroup.
#[derive(Clone, Copy)]
pub struct InvocationPosition<'b> {
    pub layout: WorkgroupLayout,
    pub group_size: i64,
    /// The index of the invocation's group in the workgroup.
    pub group: ValueRef<'b>,
    /// The index of the invocation in its group.
    pub lane: ValueRef<'b>,
    /// See [`WorkgroupLayout::threads_per_subgroup`].
    pub threads_per_subgroup: i64,
}

/// A thread's index in its workgroup, as a sum of three terms.
#[derive(Clone, Copy)]
pub struct ThreadId<'b> {
    /// A multiple of `alignment` that is uniform within the group.
    group_offset: ValueRef<'b>,
    /// A multiple of `alignment`.
    constant_offset: i64,
    /// Less than `alignment`.
    lane_offset: ValueRef<'b>,
    alignment: i64,
}

impl<'b> InvocationPosition<'b> {
    pub fn new(b: &'b Builder, context: &Context) -> Self {
        let layout = context.layout;
        let group_size = layout.group_size().unwrap_or(layout.invocations);
        let index = Builtin::LocalIndex.read(b);
        let group = match layout.group_count() {
            1 => b.i32(0),
            _ if layout.vector_lanes == Some(group_size) => Builtin::HardwareSubgroup.read(b),
            _ => index / i64::from(group_size),
        };
        let lane = if group_size == layout.invocations { index } else { index % i64::from(group_size) };
        let threads_per_subgroup = layout.threads_per_subgroup(context.key.launch_config.subgroup_size).into();
        Self { layout, group_size: group_size.into(), group, lane, threads_per_subgroup }
    }

    /// The id of the invocation's thread `thread_index`. `group` differs from `self.group` in a serialized layout.
    pub fn get_thread_id(self, group: ValueRef<'b>, thread_index: i64) -> ThreadId<'b> {
        let Self { layout, group_size, lane, threads_per_subgroup, .. } = self;
        let threads_per_group = group_size * i64::from(layout.coarsening_factor);
        if layout.has_adjacent_threads {
            let alignment = threads_per_subgroup * group_size;
            return ThreadId {
                group_offset: group * threads_per_group,
                constant_offset: thread_index / threads_per_subgroup * alignment,
                lane_offset: lane * threads_per_subgroup + thread_index % threads_per_subgroup,
                alignment,
            };
        }
        let (group_stride, thread_stride) = match layout.hardware_lanes {
            Some(_) => (threads_per_group, group_size),
            // With the largest stride, an invocation's threads tend to differ only in y, and share what depends on x.
            None => (group_size, i64::from(layout.invocations * layout.serial_trip_count)),
        };
        ThreadId {
            group_offset: group * group_stride,
            constant_offset: thread_index * thread_stride,
            lane_offset: lane,
            alignment: group_size,
        }
    }
}

impl<'b> ThreadId<'b> {
    pub fn to_value(self) -> ValueRef<'b> {
        add_reassociated([self.group_offset, self.lane_offset]) + self.constant_offset
    }

    /// Divides the id so that the result does not depend on the terms that cannot affect it. A driver can then see
    /// that a quotient is uniform, and threads share a remainder. `None` if the divisor does not separate the terms.
    pub fn divide(self, division: Division) -> Option<ValueRef<'b>> {
        let divisor = division.divisor;
        let aligned_offset = self.group_offset + self.constant_offset % divisor;
        if divisor % self.alignment != 0 {
            None
        } else if division.is_remainder {
            Some(add_reassociated([aligned_offset % divisor, self.lane_offset]))
        } else {
            Some(aligned_offset / divisor + self.constant_offset / divisor)
        }
    }
}

/// An unsigned division by a constant.
#[derive(Clone, Copy)]
pub struct Division {
    pub divisor: i64,
    is_remainder: bool,
}

impl Division {
    /// The division that an op of this `kind` with the constant right operand `rhs` computes, if any.
    pub fn recognize(kind: OpKind, rhs: i64) -> Option<Self> {
        let (divisor, is_remainder) = match kind {
            OpKind::ShrUI if rhs < 31 => (1 << rhs, false),
            OpKind::AndI if (rhs + 1).count_ones() == 1 => (rhs + 1, true),
            OpKind::DivUI | OpKind::RemUI if rhs > 0 => (rhs, kind == OpKind::RemUI),
            _ => return None,
        };
        Some(Self { divisor, is_remainder })
    }
}

/// Adds two values with their constant terms last, so that an invocation's threads share the rest of the sum.
pub fn add_reassociated<'b>(operands: [ValueRef<'b>; 2]) -> ValueRef<'b> {
    let [(lhs, lhs_constant), (rhs, rhs_constant)] =
        operands.map(|operand| operand.as_offset().unwrap_or((operand, operand.const_like(0))));
    (lhs + rhs) + (lhs_constant + rhs_constant)
}
