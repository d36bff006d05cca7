//! The inputs that a shader gets from the device.

use rustc_hash::FxHashMap;

use super::Context;
use crate::analysis::ranges::{Range, Ranges};
use crate::ir::keywords::{Keyword, ShaderInput};
use crate::ir::{Body, Builder, Op, OpKind, Type, Value, ValueRef, attr};

/// An input that the shader gets from the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Builtin {
    /// The thread's index in its workgroup, which is always one-dimensional. After `coarsen`, the invocation's.
    LocalIndex,
    /// The invocation's index in its hardware subgroup.
    HardwareLane,
    /// The workgroup's id along an axis.
    Workgroup(u32),
    /// The number of workgroups along an axis.
    Workgroups(u32),
    /// The hardware subgroup's index in its workgroup.
    HardwareSubgroup,
    HardwareSubgroupSize,
}

impl Builtin {
    /// In the order of [`ShaderInput`].
    const ALL: [Self; 10] = [
        Self::LocalIndex,
        Self::HardwareLane,
        Self::Workgroup(0),
        Self::Workgroup(1),
        Self::Workgroup(2),
        Self::Workgroups(0),
        Self::Workgroups(1),
        Self::Workgroups(2),
        Self::HardwareSubgroup,
        Self::HardwareSubgroupSize,
    ];

    pub fn of(op: &Op) -> Self {
        Self::ALL[op.require(attr::BUILTIN_INPUT) as usize]
    }

    pub fn read(self, b: &Builder) -> ValueRef<'_> {
        let index = Self::ALL.iter().position(|&other| other == self).expect("every builtin is listed");
        b.emit(OpKind::Builtin, &[], &[Type::I32], [attr::BUILTIN_INPUT.with(ShaderInput::ALL[index])])[0]
    }
}

/// Whether `op` reads [`Builtin::LocalIndex`].
pub fn is_thread_id(op: &Op) -> bool {
    op.kind == OpKind::Builtin && Builtin::of(op) == Builtin::LocalIndex
}

/// The range of each builtin that `body` reads. `bounds` returns a builtin's minimum and maximum.
pub fn builtin_ranges(body: &Body, bounds: impl Fn(Builtin) -> (i64, i64)) -> FxHashMap<Value, Range> {
    let mut ranges = FxHashMap::default();
    body.block.walk(&mut |op| {
        if op.kind == OpKind::Builtin {
            let (low, high) = bounds(Builtin::of(op));
            ranges.insert(op.result(), Range::between(low, high));
        }
    });
    ranges
}

/// Range analysis with the bounds that the builtins have in any launch, both before and after `coarsen`.
pub fn analyze_ranges<'a>(body: &'a Body, context: &Context) -> Ranges<'a> {
    // A dispatch has the device's limit, and the manifest limits the threads along each axis.
    let get_max_workgroups = |axis: u32| {
        let axis_threads = context.key.launch_config.block[axis as usize] * context.layout.blocks[axis as usize];
        i64::from(context.target.dispatch_blocks.max(i32::MAX as u32 / axis_threads)).min(i32::MAX.into())
    };
    let input_ranges = builtin_ranges(body, |builtin| match builtin {
        Builtin::LocalIndex | Builtin::HardwareSubgroup => (0, i64::from(context.layout.thread_count()) - 1),
        Builtin::Workgroup(axis) => (0, get_max_workgroups(axis) - 1),
        Builtin::Workgroups(axis) => (1, get_max_workgroups(axis)),
        _ => (0, i32::MAX.into()),
    });
    Ranges::new(body, &|value| input_ranges.get(&value).copied())
}

/// A zero that a driver cannot prove to be zero, so that it does not fold what depends on it.
pub fn opaque_zero(b: &Builder) -> ValueRef<'_> {
    (Builtin::Workgroups(0).read(b) - 1).shr_signed(31)
}
