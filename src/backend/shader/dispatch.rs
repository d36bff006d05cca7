//! Splits a grid into dispatches, and encodes the parameters of each.

use smallvec::SmallVec;

use super::BoundBuffers;
use crate::abi::{Parameter, ShaderInterface, Source};
use crate::passes::Kernel;

/// Bounds the size of one dispatch of a folded grid, and the search for a divisor.
const MAX_FOLDED_ROWS: u32 = 1024;

/// A launch whose buffers are bound.
pub struct ShaderLaunch<'a> {
    pub buffers: &'a BoundBuffers,
    /// The value of each kernel input that comes from an argument.
    pub(super) input_values: &'a [u64],
    /// The size of the whole grid in workgroups.
    pub(super) workgroup_count: [u32; 3],
    /// See [`SpecializationKey::is_folded`](crate::shader::SpecializationKey::is_folded).
    pub(super) is_folded: bool,
    /// The device's limit along each axis of one dispatch.
    pub(super) max_dispatch_workgroups: u32,
}

/// One tile of the grid.
pub struct Dispatch {
    /// One word for each of [`ShaderInterface::parameters`].
    pub parameters: SmallVec<[u32; 16]>,
    pub workgroup_count: [u32; 3],
}

impl ShaderLaunch<'_> {
    /// Covers the grid, x fastest, with as few dispatches as the device's limit allows.
    pub fn list_dispatches(&self, interface: &ShaderInterface) -> impl Iterator<Item = Dispatch> {
        let get_next_tile = move |&(mut first_workgroup): &[u32; 3]| {
            let [width, height, depth] = self.get_dispatch_size(first_workgroup);
            let extents = if self.is_folded { [width * height, 1, depth] } else { [width, height, depth] };
            let axis = (0..3).find(|&axis| self.workgroup_count[axis] - first_workgroup[axis] > extents[axis])?;
            first_workgroup[..axis].fill(0);
            first_workgroup[axis] += extents[axis];
            Some(first_workgroup)
        };
        std::iter::successors(Some([0; 3]), get_next_tile).map(move |first_workgroup| Dispatch {
            parameters: interface.parameters.iter().map(|&parameter| self.encode(parameter, first_workgroup)).collect(),
            workgroup_count: self.get_dispatch_size(first_workgroup),
        })
    }

    fn get_dispatch_size(&self, first_workgroup: [u32; 3]) -> [u32; 3] {
        let limit = self.max_dispatch_workgroups;
        let remaining: [u32; 3] = std::array::from_fn(|axis| self.workgroup_count[axis] - first_workgroup[axis]);
        let mut size = remaining.map(|count| count.min(limit));
        if self.is_folded {
            [size[0], size[1]] = fold_row(remaining[0], limit);
        }
        size
    }

    /// The value of a parameter that is a part of an integer argument.
    pub(super) fn get_integer_parameter(&self, kernel: &Kernel, parameter: Parameter) -> Option<u32> {
        let Source::Input(input_index) = parameter.source else { return None };
        let is_integer = kernel.body.values[kernel.body.block.args[input_index]].is_integer();
        is_integer.then(|| self.encode(parameter, [0; 3]))
    }

    pub(super) fn encode(&self, parameter: Parameter, first_workgroup: [u32; 3]) -> u32 {
        match parameter.source {
            Source::Input(input_index) => (self.input_values[input_index] >> parameter.shift) as u32,
            Source::FirstWorkgroup(axis) => first_workgroup[axis],
            Source::Workgroups(axis) => self.workgroup_count[axis],
        }
    }
}

/// The width and height of a dispatch with exactly `workgroup_count` workgroups, or else with fewer.
fn fold_row(workgroup_count: u32, limit: u32) -> [u32; 2] {
    let max_height = limit.min(MAX_FOLDED_ROWS);
    match (workgroup_count.div_ceil(limit)..=max_height).find(|&height| workgroup_count.is_multiple_of(height)) {
        Some(height) => [workgroup_count / height, height],
        None => [limit, (workgroup_count / limit).min(max_height)],
    }
}
