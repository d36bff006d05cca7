//! Driver behaviour that differs from what the graphics APIs specify.

use super::Target;

/// Mesa 22 has llvmpipe's loop bugs and Mesa 26 does not. The versions between are assumed to have them.
const LLVMPIPE_VERSIONS_WITH_LOOP_BUGS: std::ops::Range<u32> = 1..26;

/// What a driver does differently. A quirk affects correctness, so it applies whatever the cost model is.
#[derive(Clone, Copy, Debug)]
pub struct Quirks {
    /// Loops exit after an iteration limit, with no error.
    pub truncates_long_loops: bool,
    /// A lane that exits a loop early reads the values of a later iteration.
    pub miscompiles_divergent_loop_exits: bool,
    /// The compiler overflows its stack on a 64-bit mask or shift with a constant operand.
    pub crashes_on_constant_i64_masks: bool,
    /// The compiler can abort on a store to a private array at a run-time index.
    pub crashes_on_dynamic_private_stores: bool,
    /// Float division is correctly rounded, although no API requires that.
    pub has_exact_division: bool,
    /// A multiply-add of `f16` may round its product, which can then overflow.
    pub splits_f16_fma: bool,
    /// Rounding to an integral value may break ties away from zero, if the processor has no vectors of that width.
    pub misrounds_to_integral: bool,
    /// The hardware's subgroups may be smaller than the reported size, or may not follow the invocation index.
    pub misreports_subgroups: bool,
}

impl Target {
    pub(crate) fn quirks(&self) -> Quirks {
        let is_llvmpipe = self.llvmpipe_version > 0;
        let has_wide_subgroups = self.subgroup_sizes.is_some_and(|(_, largest)| largest >= 16);
        Quirks {
            truncates_long_loops: self.cuts_loops,
            miscompiles_divergent_loop_exits: LLVMPIPE_VERSIONS_WITH_LOOP_BUGS.contains(&self.llvmpipe_version),
            crashes_on_constant_i64_masks: is_llvmpipe && self.i64 && has_wide_subgroups,
            crashes_on_dynamic_private_stores: is_llvmpipe,
            // Without `is_software`, llvmpipe stands in for a GPU, and runs the division that a GPU needs.
            has_exact_division: is_llvmpipe && self.is_software,
            splits_f16_fma: is_llvmpipe,
            misrounds_to_integral: is_llvmpipe,
            misreports_subgroups: is_llvmpipe,
        }
    }
}
