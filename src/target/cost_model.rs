//! Which of several equivalent forms runs faster on a device.

use super::Target;

/// Tuning choices. Every combination of them gives the same results.
#[derive(Clone, Copy, Debug)]
pub struct CostModel {
    /// The number of invocations that a software adapter runs as one SIMD vector.
    /// `None` on a GPU, if the width varies, or if the driver truncates the long loops that this tuning creates.
    pub simd_width: Option<u32>,
    /// Starting or resuming an invocation is expensive, so each should run several threads.
    pub prefers_coarsening: bool,
    /// The driver zeroes workgroup memory faster than a shader can.
    pub prefers_driver_zero_init: bool,
    /// An access costs the same for each element whatever its size, so two 32-bit elements move as one `i64`.
    pub prefers_i64_pairs: bool,
    /// The compiler interleaves the rows of a matrix product and spills their sums, unless each depends on the last.
    pub prefers_serial_matrix_rows: bool,
    /// The driver converts `f32` to an integer one lane at a time, so shifting the significand is faster.
    pub has_slow_float_to_integer: bool,
    /// A float minimum or maximum takes more instructions than a comparison and a select.
    pub has_slow_float_extrema: bool,
    /// A load whose result is unused serves as a cache prefetch.
    pub prefetches_with_loads: bool,
}

impl Target {
    pub(crate) fn cost_model(&self) -> CostModel {
        let is_software = self.is_software;
        let fixed_size = self.subgroup_sizes.and_then(|(smallest, largest)| (smallest == largest).then_some(largest));
        CostModel {
            simd_width: fixed_size.filter(|_| is_software && !self.cuts_loops),
            prefers_coarsening: is_software,
            prefers_driver_zero_init: is_software,
            prefers_i64_pairs: is_software && self.i64,
            prefers_serial_matrix_rows: is_software,
            has_slow_float_to_integer: is_software,
            has_slow_float_extrema: is_software,
            prefetches_with_loads: is_software,
        }
    }
}
