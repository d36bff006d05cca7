//! Tuning for adapters that run on the CPU. `--profile hardware` disables all of it.

pub mod coarsening;
pub mod per_lane_induction;
pub mod prefetch;
pub mod privatize_atomics;
