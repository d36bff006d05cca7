//! Divides the threads of a block into groups, each of which runs one iteration of a mapped loop at a time.

use super::threads::{id, linear_id, subgroup_size};
use crate::abi::launch::LaunchConfig;
use crate::ir::views::{AllocationOp, AttrKey};
use crate::ir::{Builder, Op, OpKind, Space, Type, Value, ValueRef, attr};
use crate::mapping::WARPS_IN_WARPGROUP;

/// The attribute of an allocation that has a slice for each group. Its last operand is the index of the slice.
const PARTITION: AttrKey<attr::I64List> = AttrKey::new("lanemap.partition");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Partition {
    /// A group is this many consecutive subgroups.
    Subgroups(u32),
    /// The threads of a group have the same ids along these axes, which are bits 3 to 5 as in `Mapping::axes`.
    Axes(u8),
}

/// The dimensions of the block, 0 to 2, that are in the set `axes`.
fn list_dimensions(axes: u8) -> impl Iterator<Item = usize> {
    (0..3).filter(move |dim| axes >> (3 + dim) & 1 == 1)
}

impl Partition {
    /// One group that contains all threads.
    pub const BLOCK: Self = Self::Axes(0);
    pub const WARPS: Self = Self::Subgroups(1);
    pub const WARPGROUPS: Self = Self::Subgroups(WARPS_IN_WARPGROUP as u32);

    /// The partition and the slice index of an op that [`emit_allocation`](Self::emit_allocation) built.
    pub fn decode_allocation(op: &Op) -> Option<(Self, Value)> {
        let partition = match *op.get(PARTITION)? {
            [0, axes] => Self::Axes(axes as u8),
            [count @ 1..=WARPS_IN_WARPGROUP, 0] => Self::Subgroups(count as u32),
            _ => return None,
        };
        Some((partition, *AllocationOp::try_new(op)?.symbols().first()?))
    }

    pub fn count_groups(self, config: &LaunchConfig) -> u32 {
        match self {
            Self::Subgroups(count) => config.count_block_threads().div_ceil(count * config.subgroup_size),
            Self::Axes(axes) => list_dimensions(axes).map(|dim| config.block[dim]).product(),
        }
    }

    fn emit_group_index(self, b: &Builder) -> ValueRef<'_> {
        match self {
            Self::Subgroups(count) => linear_id(b) / (subgroup_size(b) * i64::from(count)),
            Self::Axes(axes) => list_dimensions(axes)
                .fold(b.index(0), |index, dim| index * id(b, OpKind::BlockDim, dim) + id(b, OpKind::ThreadId, dim)),
        }
    }

    /// Whether the thread has the lowest id in its group.
    pub fn emit_is_first_thread(self, b: &Builder) -> ValueRef<'_> {
        match self {
            Self::BLOCK => linear_id(b).cmp_eq(0),
            Self::Subgroups(count) => (linear_id(b) % (subgroup_size(b) * i64::from(count))).cmp_eq(0),
            Self::Axes(axes) => list_dimensions(!axes)
                .fold(b.bool(true), |is_first, dim| is_first & id(b, OpKind::ThreadId, dim).cmp_eq(0)),
        }
    }

    /// Allocates a memref of type `ty` for each group in workgroup memory, and returns that of the thread's group.
    pub fn emit_allocation<'b>(self, b: &'b Builder, ty: Type, sizes: &[ValueRef<'b>]) -> ValueRef<'b> {
        let encoded = match self {
            Self::Subgroups(count) => [count.into(), 0],
            Self::Axes(axes) => [0, axes.into()],
        };
        let attrs = [
            attr::SPACE.with(Space::Workgroup),
            PARTITION.with(&encoded),
            attr::OPERAND_SEGMENTS.with(&[sizes.len() as i64, 1]),
        ];
        b.emit(OpKind::Alloca, &[sizes, &[self.emit_group_index(b)]].concat(), &[ty], attrs)[0]
    }
}
