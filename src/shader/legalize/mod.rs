//! Passes that a shader needs to be valid and right on its target.

pub mod atomics;
pub mod block_max;
pub mod clusters;
pub mod coarsen;
pub mod coherence;
pub mod converge;
pub mod division;
pub mod dynamic_buffers;
pub mod emulate_f64;
pub mod emulate_i64;
pub mod faults;
pub mod float_bits;
pub mod float_functions;
pub mod for_to_while;
pub mod grouping;
pub mod ieee;
pub mod integers;
pub mod lane_check;
pub mod locks;
pub mod math;
pub mod matrices;
pub mod memory_access;
pub mod promote_f16;
pub mod workgroup_memory;
pub mod zero_init;
