//! Loops whose iterations are distributed over blocks, warps, threads or lanes.

use super::memory::Position;
use super::tracer::{create_opaque_attr, get_tracer};
use super::value::Val;
use crate::ir::{Attrs, Block, DYNAMIC, OpKind, Type, ValueRefs, attr};
use crate::mapping::{MappingId, Unit};

/// The units that a loop is distributed over. Each iteration runs once, however many units the launch has.
///
/// ```
/// # use lanemap::{build::*, *};
/// let owners = Kernel::new("owners", |out: Mem<u32>| {
///     Over::Threads.masked(0b110100).for_each(out.len(), |[i]| out.set(i, thread_id(X).to()));
/// })?;
/// let device = Device::new()?;
/// let out = device.zeros(&[4])?;
/// device.launch(&owners, Launch::new([1, 1, 1], [8, 1, 1]), (&out,))?;
/// assert_eq!(out.read()?, [2, 4, 5, 2]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Over {
    /// All threads of the launch.
    Grid,
    /// The blocks of the grid.
    Blocks,
    /// The block's groups of four consecutive warps.
    Warpgroups,
    /// The block's subgroups.
    Warps,
    /// The block's threads.
    Threads,
    /// The lanes of each warp.
    Lanes,
}

/// A kind of unit, with a mask of the active ones.
#[derive(Clone, Copy, Debug)]
#[must_use = "a mapping does nothing until `for_each`"]
pub struct Mapped {
    over: Over,
    mask: Option<u128>,
}

impl Over {
    /// Only the units whose bit is set run iterations. [`Over::Grid`] takes no mask.
    pub fn masked(self, mask: u128) -> Mapped {
        Mapped { over: self, mask: Some(mask) }
    }

    /// [`Mapped::for_each`] with every unit active.
    #[track_caller]
    pub fn for_each<const N: usize>(self, sizes: impl Position<N>, body: impl Fn([Val<usize>; N])) {
        Mapped { over: self, mask: None }.for_each(sizes, body);
    }
}

impl Mapped {
    /// Runs `body` for each index tuple below `sizes`. Consecutive indices of the last axis go to consecutive units. A
    /// loop over warpgroups, warps or threads ends with a block barrier.
    ///
    /// `body` cannot assign to a captured variable:
    ///
    /// ```compile_fail,E0594
    /// # use lanemap::build::*;
    /// let mut last = val(0);
    /// Over::Threads.masked(1).for_each(4, |[index]| last = index);
    /// ```
    #[track_caller]
    pub fn for_each<const N: usize>(self, sizes: impl Position<N>, body: impl Fn([Val<usize>; N])) {
        const { assert!(N > 0, "a loop needs an axis") };
        let (sizes, tracer) = (sizes.indices().map(|size| size.handle), get_tracer());
        tracer.reject_if_elementwise("Over::for_each");
        let mut attrs = Attrs::from([
            attr::STATIC_LOWER_BOUND.with(&[0; N]),
            attr::STATIC_UPPER_BOUND.with(&[DYNAMIC; N]),
            attr::STATIC_STEP.with(&[1; N]),
            attr::OPERAND_SEGMENTS.with(&[0, N as i64, 0, 0]),
        ]);
        let unit = match self.over {
            Over::Grid => None,
            Over::Blocks => Some(Unit::Block),
            Over::Warpgroups => Some(Unit::Warpgroup),
            Over::Warps => Some(Unit::Warp),
            Over::Threads => Some(Unit::Thread),
            Over::Lanes => Some(Unit::Lane),
        };
        match (unit, self.mask) {
            (None, None) => attrs.insert(attr::SPREAD.flag()),
            (None, Some(_)) => tracer.report_misuse("a loop over the whole grid cannot have a mask"),
            (Some(unit), mask) => {
                let ids = (0..N).rev().map(|dim| MappingId::new(unit, true, dim as u32).to_string());
                let mask = mask.map(|mask| format!("#gpu.mask<{mask}>"));
                attrs.insert(attr::MAPPING.with(ids.chain(mask).map(create_opaque_attr).collect()));
            }
        }
        let mut block = tracer.b.block(&[const { Type::Index }; N], OpKind::InParallel, |indices| {
            tracer.trace_region(|| body(std::array::from_fn(|dim| Val::of(tracer.create_handle(indices[dim])))));
            ValueRefs::new()
        });
        block.ops.last_mut().expect("the terminator").regions.push(Block::default().into());
        tracer.b.emit_with_regions(OpKind::Forall, &tracer.to_value_refs(&sizes), &[], attrs, [block.into()].into());
    }
}
