//! Passes that make a shader faster on any device. None is required for correctness.

pub mod byte_stores;
pub mod fuse;
pub mod hoist_checks;
pub mod initialization;
pub mod narrow;
pub mod remove_checks;
pub mod simplify_checks;
pub mod speculate_loads;
pub mod subgroup_reductions;
pub mod subgroup_scans;
pub mod thread_id_ranges;
pub mod trailing_barriers;
pub mod unroll_byte_loops;
pub mod vectorize;
