//! One representation of all storage formats, on the host and in kernels, and the checks that a matrix is well formed.
//!
//! A matrix is a list of *entries*, each a dense block, and an index array for each axis. Outside BSR a block is
//! one value. A 2:4 matrix is one block. Transposing exchanges the axes, and copies no data.

use super::array::Array;
use super::element::{Element, KernelArray};
use super::launch::{Constant, Input, LaunchInputs, delinearize, for_each};
use crate::api::Device;
use crate::build::{Val, assert, range, val, while_loop};
use crate::diagnostic::{Result, ensure};
use crate::kernels::Tuning;

/// The names of the axes in error messages. They refer to the stored matrix, before any transpose.
const AXIS_NAMES: [&str; 2] = ["row", "column"];

#[derive(Clone)]
pub struct Sparse {
    /// The rows and columns, in blocks.
    blocks: [usize; 2],
    indices: [Array; 2],
    /// The axis whose indices are positions: the first entry of each row or column. The other indices are coordinates.
    compressed: Option<usize>,
    is_transposed: bool,
    is_dense: bool,
    /// Indexed by entry, and then by the row and column within its block.
    pub values: Array<3>,
}

impl Sparse {
    /// Checks the shapes and types. Kernels check the arrays' contents as they read them.
    pub fn new(blocks: [usize; 2], compressed: Option<usize>, indices: [Array; 2], values: Array<3>) -> Result<Self> {
        let [entries, block @ ..] = values.shape();
        for (axis, (array, name)) in indices.iter().zip(AXIS_NAMES).enumerate() {
            ensure!(block[axis] > 0, "a block needs at least one {name}");
            ensure!(
                blocks[axis].saturating_mul(block[axis]) <= i32::MAX as usize,
                Limit: "a sparse matrix can have at most {} {name}s",
                i32::MAX
            );
            ensure!(array.element.is_integer(), "{name} indices must be integers, not {}", array.element);
            ensure!(blocks[axis] > 0 || entries == 0, "a matrix with no {name}s cannot have {entries} entries");
            let (count, actual) = (blocks[axis], array.len());
            if compressed == Some(axis) {
                ensure!(actual == count + 1, "{count} {name}s need {} positions, not {actual}", count + 1);
            } else {
                ensure!(actual == entries, "{entries} entries need as many {name} coordinates, not {actual}");
            }
        }
        Ok(Self { blocks, indices, compressed, is_transposed: false, is_dense: false, values })
    }

    /// Creates a COO matrix from a (row, column) pair for each entry.
    pub fn of_pairs(blocks: [usize; 2], pairs: &Array<2>, values: Array<3>) -> Result<Self> {
        ensure!(pairs.shape()[1] == 2, "each entry needs 2 coordinates, not {}", pairs.shape()[1]);
        let axis = |axis| pairs.view.indexed(1, axis).map(|view| pairs.with_view(view));
        Self::new(blocks, None, [axis(0)?, axis(1)?], values)
    }

    pub fn of_dense(dense: &Array<2>) -> Result<Self> {
        let zeros = |count| Array::zeros(dense.device(), Element::U32, [count]);
        if dense.len() == 0 {
            let values = Array::zeros(dense.device(), dense.element, [0, 1, 1])?;
            return Self::new(dense.shape(), None, [zeros(0)?, zeros(0)?], values);
        }
        let positions = Array::of(&dense.device().buffer(&[0u32, 1])?, "the positions")?;
        Ok(Self { is_dense: true, ..Self::new([1, 1], Some(0), [positions, zeros(1)?], dense.expand_rank(1))? })
    }

    /// The storage of a 2:4 matrix.
    pub fn dense(&self) -> Option<Array<2>> {
        self.values.view.indexed(0, 0).ok().filter(|_| self.is_dense).map(|view| self.values.with_view(view))
    }

    pub fn device(&self) -> &Device {
        self.values.device()
    }

    /// The rows and columns, in elements.
    pub fn shape(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.blocks[axis] * self.values.shape()[axis + 1])
    }

    pub fn entry_count(&self) -> usize {
        self.values.shape()[0]
    }

    pub fn is_blocked(&self) -> bool {
        self.values.shape()[1..] != [1, 1]
    }

    /// Whether the matrix is in CSR or BSR format.
    pub fn is_row_compressed(&self) -> bool {
        self.compressed == Some(0)
    }

    pub fn transposed(&self) -> Self {
        let ([rows, columns], [first, second]) = (self.blocks, self.indices.clone());
        Self {
            blocks: [columns, rows],
            indices: [second, first],
            compressed: self.compressed.map(|axis| 1 - axis),
            is_transposed: !self.is_transposed,
            is_dense: self.is_dense,
            values: self.values.transposed(),
        }
    }

    pub fn with_values(&self, values: Array<3>) -> Self {
        Self { values, ..self.clone() }
    }

    /// Returns the matrix with a copy of each index array that overlaps `output`.
    pub fn copy_indices_if_overlapping<const N: usize>(&self, output: &Array<N>) -> Result<Self> {
        let [first, second] = self.indices.each_ref().map(|indices| indices.copy_if_overlapping(output));
        Ok(Self { indices: [first?, second?], ..self.clone() })
    }

    pub fn adjoint(&self) -> Self {
        self.with_values(self.values.conjugated()).transposed()
    }

    /// Checks all rows of a row-compressed matrix, for an operation that reads only some of them.
    pub fn check_rows(&self) -> Result<()> {
        self.check_positions(0)?;
        for_each(self.device(), "sparse_check", self.entry_count(), self, |entry, matrix| {
            _ = matrix.load_coordinate(1, entry)
        })
    }

    fn check_positions(&self, axis: usize) -> Result<()> {
        for_each(self.device(), "sparse_check", self.blocks[axis], (self, Constant(axis)), |index, (matrix, axis)| {
            matrix.load_entry_range(axis, index);
        })
    }

    /// Returns the matrix with coordinates on both axes, as in COO.
    pub fn to_coordinates(&self) -> Result<Self> {
        let mut matrix = Self { compressed: None, ..self.clone() };
        if let Some(axis) = self.compressed {
            self.check_positions(axis)?;
            matrix.indices[axis] = expand_positions(&self.indices[axis], self.entry_count())?;
        }
        Ok(matrix)
    }
}

/// Binary search: the first index in `low..high` for which `is_before` is false, or else `high`.
pub fn partition_point([low, high]: [Val<usize>; 2], is_before: impl Fn(Val<usize>) -> Val<bool>) -> Val<usize> {
    let bisect = |[low, high]: [Val<usize>; 2]| {
        let middle = (low + high) >> 1;
        let is_before = is_before(middle);
        [is_before.select(middle + 1, low), is_before.select(high, middle)]
    };
    while_loop([low, high], |[low, high]| low.lt(high), bisect)[0]
}

/// The segment in `first..=last` that contains `entry`. Segment `i` is `positions[i]..positions[i + 1]`.
fn find_segment(positions: KernelArray, [first, last]: [Val<usize>; 2], entry: Val<usize>) -> Val<usize> {
    partition_point([first, last], |segment| positions.index(segment + 1).le(entry))
}

/// Expands `positions` to the index of the segment that contains each entry.
pub fn expand_positions(positions: &Array, entries: usize) -> Result<Array> {
    let (device, entries_per_thread) = (positions.device(), Tuning::of(positions.device()).sparse.entries_per_thread);
    let segments = Array::unwritten(device, Element::U32, [entries])?;
    let inputs = (positions, &segments, Constant(entries_per_thread));
    for_each(
        device,
        "sparse_expand_positions",
        entries.div_ceil(entries_per_thread),
        inputs,
        |thread, (positions, segments, entries_per_thread)| {
            // The segments of a thread's first and last entries bound the search for the others.
            let (start, end) = (
                thread * entries_per_thread,
                (thread * entries_per_thread + entries_per_thread).min(segments.shape()[0]),
            );
            let last = find_segment(positions, [val(0), positions.shape()[0] - 2], end - 1);
            let first = find_segment(positions, [val(0), last], start);
            range(start, end)
                .for_each(|entry| segments.set([entry], find_segment(positions, [first, last], entry).to::<i32>()));
        },
    )?;
    Ok(segments)
}

/// A [`Sparse`] inside a kernel.
#[derive(Clone, Copy)]
pub struct KernelMatrix {
    blocks: [Val<usize>; 2],
    indices: [KernelArray; 2],
    is_transposed: bool,
    pub is_blocked: bool,
    pub values: KernelArray<3>,
}

impl KernelMatrix {
    fn get_axis_name(self, axis: usize) -> &'static str {
        AXIS_NAMES[axis ^ usize::from(self.is_transposed)]
    }

    /// The rows and columns of a block.
    pub fn block(self) -> [Val<usize>; 2] {
        [1, 2].map(|axis| if self.is_blocked { self.values.shape()[axis] } else { val(1) })
    }

    /// Loads and checks the start and end of the entries of row or column `index`. `axis` is the compressed axis.
    pub fn load_entry_range(self, axis: usize, index: Val<usize>) -> [Val<usize>; 2] {
        let ([start, end], entries) =
            ([index, index + 1].map(|index| self.indices[axis].index(index)), self.values.shape()[0]);
        let describe =
            |problem: &str| format!("the {} positions of the sparse matrix {problem}", self.get_axis_name(axis));
        assert(index.ne(0) | start.eq(0), &describe("do not start at 0"));
        assert(end.le(entries), &describe("are out of range: one is negative or past the number of entries"));
        assert(start.le(end) | start.gt(entries), &describe("fall: one is less than the one before it"));
        assert((index + 1).ne(self.blocks[axis]) | end.eq(entries), &describe("do not end at the number of entries"));
        // A GPU keeps executing after a fault, so the range must be safe in any case.
        [start.min(entries), end.min(entries)]
    }

    /// Loads the index of a row's first entry in a row-compressed matrix, without checks.
    pub fn load_row_start(self, row: Val<usize>) -> Val<usize> {
        self.indices[0].index(row)
    }

    /// Whether the entries `start..end` of a row-compressed matrix all belong to one row.
    pub fn is_one_row(self, [start, end]: [Val<usize>; 2]) -> Val<bool> {
        let row = find_segment(self.indices[0], [val(0), self.blocks[0] - 1], start);
        self.load_row_start(row + 1).ge(end)
    }

    /// Loads and checks an entry's row or column, in blocks. `axis` must not be compressed.
    pub fn load_coordinate(self, axis: usize, entry: Val<usize>) -> Val<usize> {
        let coordinate = self.indices[axis].index(entry);
        let message = format!("a {} of the sparse matrix is out of range", self.get_axis_name(axis));
        assert(coordinate.lt(self.blocks[axis]), &message);
        coordinate
    }

    /// Converts the linear index of a stored value to its indices in `values`.
    pub fn delinearize_value_index(self, value_index: Val<usize>) -> [Val<usize>; 3] {
        delinearize(value_index, [val(0), self.block()[0], self.block()[1]])
    }

    /// Returns the row and column of a stored value, and its indices in `values`. Requires [`Sparse::to_coordinates`].
    pub fn locate_value(self, value_index: Val<usize>) -> ([Val<usize>; 2], [Val<usize>; 3]) {
        let (block, indices) = (self.block(), self.delinearize_value_index(value_index));
        ([0, 1].map(|axis| self.load_coordinate(axis, indices[0]) * block[axis] + indices[axis + 1]), indices)
    }
}

impl Sparse {
    fn to_inputs(&self) -> (usize, usize, &Array, &Array, &Array<3>, Constant<bool>, Constant<bool>) {
        let ([rows, columns], [first, second]) = (self.blocks, &self.indices);
        (rows, columns, first, second, &self.values, Constant(self.is_transposed), Constant(self.is_blocked()))
    }
}

impl<'a> Input<'a> for &'a Sparse {
    type KernelValue = KernelMatrix;

    fn append_to(self, launch_inputs: &mut LaunchInputs<'a>) {
        self.to_inputs().append_to(launch_inputs);
    }

    fn declare(self) -> KernelMatrix {
        let (rows, columns, first, second, values, is_transposed, is_blocked) = self.to_inputs().declare();
        KernelMatrix { blocks: [rows, columns], indices: [first, second], is_transposed, is_blocked, values }
    }
}
