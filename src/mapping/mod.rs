//! Which unit runs which iteration of a mapped loop.
//!
//! Every iteration runs exactly once. With linear ids, the logical id of an active unit is the number
//! of active units below it, and iteration `k` is assigned to logical id `k` modulo the number of active units.

mod assignment;
mod attributes;
mod mask;
mod share;
mod svg;
mod table;
mod topology;

pub(crate) use assignment::MappedLoop;
pub use assignment::{Assignment, Iteration, Seat};
pub(crate) use attributes::{GRID_AXES, Mapping, THREAD_AXES};
pub use attributes::{MappingId, Unit};
pub use mask::Mask;
pub(crate) use share::{AxisUsage, Ids, Scope, WARPS_IN_WARPGROUP, trips};
pub use svg::{COLOURS, to_svg};
pub use table::{LoopMap, UnitRow};
pub use topology::{Place, Topology};
