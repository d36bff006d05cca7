//! Builds a CSR matrix from unordered triplets: sorts them by coordinates, and sums those with equal coordinates.

use super::array::Array;
use super::element::{Accumulator, Element, KernelArray, with_accumulator};
use super::format::{Sparse, partition_point};
use super::launch::{Input, LaunchInputs, for_each};
use super::multiply::spmm;
use crate::api::{Buffer, Device};
use crate::build::{Combine, Number, Val, if_else, val, when};
use crate::diagnostic::Result;
use crate::kernels::{exclusive_scan, sort_by_low_bits};
use crate::support::wait::WaitMode;

/// A matrix in CSR whose columns ascend within each row.
pub struct Rows {
    pub shape: [usize; 2],
    pub positions: Buffer<u32>,
    pub columns: Buffer<u32>,
    pub values: Array,
}

impl Rows {
    pub fn sparse(&self) -> Result<Sparse> {
        let indices = [Array::of(&self.positions, "the positions")?, Array::of(&self.columns, "the columns")?];
        Sparse::new(self.shape, Some(0), indices, self.values.expand_rank(0))
    }
}

/// Unordered (row, column, value) triplets. A key has the row in its high bits and the column in its low bits.
pub struct Triplets {
    shape: [usize; 2],
    keys: Array,
    values: Array,
}

/// [`Triplets`] inside a kernel.
#[derive(Clone, Copy)]
pub struct KernelTriplets {
    keys: KernelArray,
    values: KernelArray,
    column_bits: Val<i64>,
}

/// The number of bits in a coordinate along an axis of `size`.
fn count_coordinate_bits(size: usize) -> u32 {
    size.next_power_of_two().ilog2()
}

/// Reads the last element of `prefix_sums` on the host.
pub async fn read_total(prefix_sums: &Buffer<u32>, wait_mode: WaitMode) -> Result<usize> {
    Ok(prefix_sums.slice(0, prefix_sums.len() - 1..)?.read_with_mode(wait_mode).await?[0] as usize)
}

/// Converts a matrix of any format to CSR, with values of type `element`.
pub async fn convert_to_csr(matrix: &Sparse, element: Element, wait_mode: WaitMode) -> Result<Rows> {
    fn write_triplets<S: Accumulator>(matrix: &Sparse, triplets: &Triplets) -> Result<()> {
        for_each(
            matrix.device(),
            "sparse_terms",
            triplets.len(),
            (matrix, triplets),
            |value_index, (matrix, triplets)| {
                let (coordinates, indices) = matrix.locate_value(value_index);
                triplets.set(value_index, coordinates, matrix.values.get::<S>(indices));
            },
        )
    }
    let accumulator = element.select_accumulator(&[matrix.values.element])?;
    let triplets = Triplets::unwritten(matrix.device(), matrix.shape(), accumulator, matrix.values.len())?;
    with_accumulator!(accumulator, write_triplets(&matrix.to_coordinates()?, &triplets))?;
    triplets.merge(element, wait_mode).await
}

impl Triplets {
    pub fn unwritten(device: &Device, shape: [usize; 2], accumulator: Element, count: usize) -> Result<Self> {
        let key = if count_coordinate_bits(shape[0]) + count_coordinate_bits(shape[1]) <= 32 {
            Element::U32
        } else {
            Element::U64
        };
        Ok(Self {
            shape,
            keys: Array::unwritten(device, key, [count])?,
            values: Array::unwritten(device, accumulator, [count])?,
        })
    }

    pub fn len(&self) -> usize {
        self.keys.len()
    }

    /// Sorts the keys, and returns the original index of each.
    fn sort<K: Number>(&mut self) -> Result<Array> {
        let order = self.keys.device().allocate_uninitialized::<u32>(&[self.len()])?;
        for_each(order.device(), "sparse_order", order.len(), &order, |index, order| {
            order.set(index, index.to::<u32>())
        })?;
        let keys = Buffer::<K>::from_view(self.keys.view.clone());
        let (keys, order) = sort_by_low_bits(&keys, &order, self.shape.map(count_coordinate_bits).iter().sum())?;
        self.keys.view = keys.view().clone();
        Array::of(&order, "the order")
    }

    /// For each sorted triplet, and for the end, the number of distinct keys that start before it.
    fn compute_entry_indices(&self) -> Result<Buffer<u32>> {
        let start_flags = self.keys.device().allocate_uninitialized::<u32>(&[self.len() + 1])?;
        for_each(
            start_flags.device(),
            "sparse_firsts",
            start_flags.len(),
            (self, &start_flags),
            |index, (triplets, start_flags)| {
                let is_new_key = || triplets.key(index).ne(triplets.key(index - 1));
                start_flags.set(
                    index,
                    if_else(index.gt(0) & (index + 1).lt(start_flags.len()), is_new_key, || val(true)).to::<u32>(),
                );
            },
        )?;
        exclusive_scan(&start_flags, Combine::Add)
    }

    pub async fn merge(mut self, output: Element, wait_mode: WaitMode) -> Result<Rows> {
        let order = if self.keys.element == Element::U32 { self.sort::<u32>()? } else { self.sort::<u64>()? };
        let entry_indices = self.compute_entry_indices()?;
        let (device, entries) = (entry_indices.device(), read_total(&entry_indices, wait_mode).await?);

        let (starts, columns) =
            (device.allocate_uninitialized::<u32>(&[entries + 1])?, device.allocate_uninitialized::<u32>(&[entries])?);
        let inputs = (&self, &entry_indices, &starts, &columns);
        for_each(
            device,
            "sparse_columns",
            entry_indices.len(),
            inputs,
            |index, (triplets, entry_indices, starts, columns)| {
                let (entry, is_end) = (entry_indices.get(index), (index + 1).eq(entry_indices.len()));
                let is_first = entry_indices.get(is_end.select(index, index + 1)).ne(entry);
                when(is_first | is_end, || starts.set(entry.to::<usize>(), index.to::<u32>()));
                when(is_first, || columns.set(entry.to::<usize>(), triplets.column(index)));
            },
        )?;

        let positions = device.allocate_uninitialized::<u32>(&[self.shape[0] + 1])?;
        let inputs = (&self, &entry_indices, &positions);
        for_each(device, "sparse_positions", positions.len(), inputs, |row, (triplets, entry_indices, positions)| {
            positions.set(
                row,
                entry_indices
                    .get(partition_point([val(0), entry_indices.len() - 1], |index| triplets.row(index).lt(row))),
            );
        })?;

        // A segmented sum is an SpMV with a matrix of ones that has one row for each segment.
        let ones = Array::of(&device.buffer(&[1])?.broadcast(&[self.len(), 1, 1])?, "the ones")?;
        let selection_matrix =
            Sparse::new([entries, self.len()], Some(0), [Array::of(&starts, "the starts")?, order], ones)?;
        let values = Array::zeros(device, output, [entries])?;
        spmm(&selection_matrix, &self.values.expand_rank(0), &values.expand_rank(0), output)?;
        Ok(Rows { shape: self.shape, positions, columns, values })
    }

    fn to_inputs(&self) -> (&Array, &Array, usize) {
        (&self.keys, &self.values, count_coordinate_bits(self.shape[1]) as usize)
    }
}

impl<'a> Input<'a> for &'a Triplets {
    type KernelValue = KernelTriplets;

    fn append_to(self, launch_inputs: &mut LaunchInputs<'a>) {
        self.to_inputs().append_to(launch_inputs);
    }

    fn declare(self) -> KernelTriplets {
        let (keys, values, column_bits) = self.to_inputs().declare();
        KernelTriplets { keys, values, column_bits: column_bits.to() }
    }
}

impl KernelTriplets {
    pub fn set<S: Accumulator>(self, index: Val<usize>, [row, column]: [Val<usize>; 2], value: Val<S>) {
        self.keys.set([index], row.to::<i64>() << self.column_bits | column.to::<i64>());
        self.values.set([index], value);
    }

    fn key(self, index: Val<usize>) -> Val<i64> {
        self.keys.get([index])
    }

    fn row(self, index: Val<usize>) -> Val<usize> {
        (self.key(index) >> self.column_bits).to()
    }

    fn column(self, index: Val<usize>) -> Val<u32> {
        (self.key(index) & ((1 << self.column_bits) - 1)).to()
    }
}
