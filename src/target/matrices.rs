//! Where a target's cooperative matrices can be used.

use super::Target;

/// A hardware subgroup executes each matrix op once for each of the kernel's subgroups that it may contain.
const MAX_SUBGROUPS_PER_HARDWARE_SUBGROUP: u32 = 2;

/// The values of [`Target::f16_matrix_side`] and [`Target::f32_matrix_side`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MatrixSides {
    pub f16: u32,
    pub f32: u32,
}

impl MatrixSides {
    pub const NONE: Self = Self { f16: 0, f32: 0 };
}

impl Target {
    pub(crate) fn set_matrix_sides(&mut self, sides: MatrixSides) {
        (self.f16_matrix_side, self.f32_matrix_side) = (sides.f16, sides.f32);
    }

    /// The cooperative matrices of this target, or of the vendor's recent GPUs if it is built in.
    pub(crate) fn get_typical_matrix_sides(&self) -> MatrixSides {
        match self.get_builtin_name() {
            Some("nvidia" | "amd") => MatrixSides { f16: 16, f32: 0 },
            Some("apple") => MatrixSides { f16: 8, f32: 8 },
            _ => MatrixSides { f16: self.f16_matrix_side, f32: self.f32_matrix_side },
        }
    }

    /// Whether cooperative matrices can serve a kernel whose subgroups have `subgroup_size` lanes.
    pub(crate) fn allows_matrices_for(&self, subgroup_size: u32) -> bool {
        self.planned_subgroup_sizes().is_some_and(|(smallest, largest)| {
            largest <= smallest.min(subgroup_size) * MAX_SUBGROUPS_PER_HARDWARE_SUBGROUP
        })
    }
}
