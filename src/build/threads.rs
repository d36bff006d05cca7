//! Thread ids, barriers, shuffles, ballots, and collective reductions and scans.

use super::combine::Combine;
use super::kinds::{Class, Integer, Kind, Number};
use super::tracer::{emit, emit_effect, get_tracer};
use super::value::{Operand, Val};
use crate::ir::dlti::Table;
use crate::ir::keywords::{Dimension, Keyword, ShuffleMode};
use crate::ir::{Attr, OpKind, Region, Type, attr};

/// An axis of the grid or of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    /// The first axis, which varies fastest between consecutive lanes.
    X,
    /// The second axis.
    Y,
    /// The third axis.
    Z,
}

macro_rules! ids {
    ($($name:ident($($axis:ident)?) $kind:ident $doc:literal;)+) => {$(
        #[doc = $doc]
        #[track_caller]
        pub fn $name($($axis: Axis)?) -> Val<usize> {
            get_tracer().reject_if_elementwise(stringify!($name));
            Val::of(emit(OpKind::$kind, &[], Type::Index, [$(attr::DIMENSION.with(Dimension::ALL[$axis as usize]))?]))
        }
    )+};
}

ids! {
    thread_id(axis) ThreadId "The thread's index in its block.";
    block_id(axis) BlockId "The block's index in the grid.";
    global_id(axis) GlobalId "The thread's index in the grid.";
    block_dim(axis) BlockDim "The number of threads in a block.";
    grid_dim(axis) GridDim "The number of blocks in the grid.";
    lane_id() LaneId "The thread's index in its subgroup.";
    subgroup_id() SubgroupId "The subgroup's index in its block.";
    subgroup_size() SubgroupSize "The number of lanes in a subgroup: 32 on every device, unless the device or the kernel requests another size.";
    num_subgroups() NumSubgroups "The number of subgroups in a block.";
}

/// Sets this kernel's subgroup size to 4, 8, 16, 32 or 64, unless the device was opened with an explicit size.
#[track_caller]
pub fn prefer_subgroup_size(lanes: u32) {
    get_tracer().reject_if_elementwise("prefer_subgroup_size");
    let map = Table::Map.with(vec![(Attr::string("subgroup_size"), Attr::i64(lanes.into()))]);
    get_tracer().attrs.borrow_mut().set(Table::Map.name(), map.expect("one key cannot repeat"));
}

/// Waits until all threads of the block reach the barrier. Their earlier writes are then visible to each other.
#[track_caller]
pub fn barrier() {
    get_tracer().reject_if_elementwise("barrier");
    emit_effect(OpKind::Barrier, &[], []);
}

/// A [`barrier`] that orders only the accesses to workgroup memory. A buffer that is written on both sides of a full
/// barrier would make every barrier of the kernel wait for device memory.
#[track_caller]
pub(crate) fn workgroup_memory_barrier() {
    let spaces = vec![super::tracer::create_opaque_attr("#gpu.address_space<workgroup>".into())];
    emit_effect(OpKind::Barrier, &[], [attr::ADDRESS_SPACES.with(spaces.into())]);
}

/// Which lane a shuffle reads from, given a lane's own id and an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shuffle {
    /// `id ^ offset`
    Xor,
    /// `id - offset`
    Up,
    /// `id + offset`
    Down,
    /// `offset` itself
    Index,
}

impl<K: Kind<Lane: Number>> Val<K> {
    /// Returns another lane's value, and whether that lane exists.
    #[track_caller]
    pub fn shuffle(self, from: Shuffle, offset: impl Operand<usize>) -> (Self, Val<bool>) {
        get_tracer().reject_if_elementwise("shuffle");
        let operands = [self.handle, offset.into_val().to::<i32>().handle, subgroup_size().to::<i32>().handle];
        let (tracer, mode) = (get_tracer(), attr::SHUFFLE_MODE.with(ShuffleMode::ALL[from as usize]));
        let results = tracer.b.emit(OpKind::Shuffle, &tracer.to_value_refs(&operands), &[K::ty(), Type::I1], [mode]);
        (Self::of(tracer.create_handle(results[0])), Val::of(tracer.create_handle(results[1])))
    }

    /// Combines the values of the subgroup's active lanes, and returns the result to each.
    #[track_caller]
    pub fn reduce_subgroup(self, combine: Combine) -> Self {
        get_tracer().reject_if_elementwise("reduce_subgroup");
        Self::of(emit(
            OpKind::SubgroupReduce,
            &[self.handle],
            K::ty(),
            [attr::GPU_COMBINER.with(combine.to_combiner::<K>())],
        ))
    }
}

impl Val<bool> {
    /// An integer whose bit `n` is set if lane `n` of the subgroup is active and its `self` is true. Lanes beyond the
    /// width of `T` are left out, so `u64` suits every subgroup size.
    #[track_caller]
    pub fn ballot<T: Integer>(self) -> Val<T> {
        get_tracer().reject_if_elementwise("ballot");
        let ballot = |ty| emit(OpKind::Ballot, &[self.handle], ty, []);
        if T::BITS > 32 { Val::<u64>::of(ballot(Type::I64)).to() } else { Val::<u32>::of(ballot(Type::I32)).to() }
    }
}

impl<T: Number> Val<T> {
    /// Combines the values of this lane and all lower lanes of the subgroup, which must be active.
    ///
    /// ```
    /// # use lanemap::{build::*, *};
    /// let kernel = Kernel::new("prefix_sums", |x: Mem<u32>| {
    ///     x.set(thread_id(X), x.get(thread_id(X)).scan_subgroup(Combine::Add));
    /// })?;
    /// # let device = Device::new()?;
    /// let x = device.buffer(&[3, 1, 4, 1])?;
    /// device.launch(&kernel, Launch::new([1, 1, 1], [4, 1, 1]), (&x,))?;
    /// assert_eq!(x.read()?, [3, 4, 8, 9]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn scan_subgroup(self, combine: Combine) -> Self {
        // MLIR has no subgroup scan. `match-subgroup-scans` finds the sums that the hardware has one for.
        let mut result = self;
        for distance in [1, 2, 4, 8, 16, 32] {
            let (lower, is_valid) = result.shuffle(Shuffle::Up, distance);
            let combined = is_valid.select(combine.apply(lower, result), result);
            result = subgroup_size().gt(distance).select(combined, result);
        }
        result
    }

    /// Combines the values of all lower lanes of the subgroup, which must be active. Lane 0 gets the
    /// [identity](Combine::identity).
    #[track_caller]
    pub fn exclusive_scan_subgroup(self, combine: Combine) -> Self {
        self.exclude_own_lane(self.scan_subgroup(combine), combine)
    }

    /// The exclusive scan of `self`, given its `inclusive` one.
    #[track_caller]
    pub(crate) fn exclude_own_lane(self, inclusive: Self, combine: Combine) -> Self {
        if combine == Combine::Add && T::CLASS != Class::Float {
            return inclusive - self;
        }
        let (lower, is_valid) = inclusive.shuffle(Shuffle::Up, 1);
        is_valid.select(lower, combine.identity())
    }

    /// Combines the values of all threads in the block, and returns the result to each.
    #[track_caller]
    pub fn reduce_block(self, combine: Combine) -> Self {
        let (attrs, tracer) = ([attr::GPU_COMBINER.with(combine.to_combiner::<T>())].into(), get_tracer());
        tracer.reject_if_elementwise("reduce_block");
        let (operand, regions) = (tracer.value_ref(self.handle), vec![Region::default()]);
        Self::of(tracer.create_handle(
            tracer.b.emit_with_regions(OpKind::AllReduce, &[operand], &[T::ty()], attrs, regions.into())[0],
        ))
    }
}
