//! Loads parts of an operand in any layout, and handles its edges.
//!
//! An index past the end is clamped, so a load needs no branch. Along the outer axis that is enough, since such results
//! are never stored. Along the depth, both operands are then masked with zeros, because either may be infinite.

use super::problem::Layout;
use super::runs::{Patch, Runs, transpose_patch};
use crate::build::*;
use crate::kernels::access::load_elements;

/// One matrix of A or B in a kernel, with an outer axis and a depth axis.
#[derive(Clone, Copy)]
pub struct Operand<T> {
    /// Its last axis is the contiguous one. `None` for a matrix of ones.
    pub memory: Option<Mem<T, 4>>,
    pub layout: Layout,
    pub batch: [Val<usize>; 2],
    /// The size of the depth axis, if a load may exceed it.
    pub depth_limit: Option<Val<usize>>,
}

impl<T: Number> Operand<T> {
    /// Returns a row for each index in `outer`. Elements past the depth are arbitrary until [`mask`](Self::mask).
    pub fn load_unmasked(self, outer: &Runs, depth: &Runs) -> Patch<T> {
        let Some(memory) = self.memory else {
            return vec![vec![val(1u32).to(); depth.starts.len() * depth.length]; outer.starts.len() * outer.length];
        };
        let (is_depth_contiguous, clamps_depth) = (self.layout.is_depth_contiguous, self.depth_limit.is_some());
        let [(lines, clamps_lines), (elements, clamps_elements)] = match is_depth_contiguous {
            true => [(outer, true), (depth, clamps_depth)],
            false => [(depth, clamps_depth), (outer, true)],
        };
        let width = self.layout.width.min(elements.length);
        let line_indices = list_clamped_starts(lines, 1, clamps_lines.then(|| memory.dim(2)));
        let vector_starts = list_clamped_starts(elements, width, clamps_elements.then(|| memory.dim(3)));
        let [outer_batch, batch] = self.batch;
        let load_vector = |line, start| load_elements(memory, [outer_batch, batch, line, start], width);
        let load_line = |&line| vector_starts.iter().flat_map(|&start| load_vector(line, start)).collect();
        let patch = line_indices.iter().map(load_line).collect();
        if is_depth_contiguous { patch } else { transpose_patch(&patch) }
    }

    /// Converts a patch that was loaded at the indices `depth`, and zeroes its elements past the end of that axis.
    pub fn mask<E: Number>(self, patch: &Patch<T>, depth: &Runs) -> Patch<E> {
        // A vector along the depth is either inside or outside.
        let width = if self.layout.is_depth_contiguous { self.layout.width.min(depth.length) } else { 1 };
        let vector_starts = depth.list_vector_starts(width);
        let mask_element = |(index, element): (usize, &Val<T>)| match self.depth_limit {
            Some(limit) => vector_starts[index / width].lt(limit).select(element.to::<E>(), E::zeroed()),
            None => element.to::<E>(),
        };
        patch.iter().map(|row| row.iter().enumerate().map(mask_element).collect()).collect()
    }

    pub fn load(self, outer: &Runs, depth: &Runs) -> Patch<T::Wide> {
        self.mask(&self.load_unmasked(outer, depth), depth)
    }
}

/// The start of each vector of `width` elements, clamped to the last vector of an axis that has `size` elements.
fn list_clamped_starts(runs: &Runs, width: usize, size: Option<Val<usize>>) -> Vec<Val<usize>> {
    // The rounding changes nothing, but shows the compiler that the result is aligned.
    let clamp = |start: Val<usize>| size.map_or(start, |size| start.min(size / width * width - width));
    runs.list_vector_starts(width).into_iter().map(clamp).collect()
}
