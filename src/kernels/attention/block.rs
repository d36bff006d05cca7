//! What all attention kernels share: their parameters, the rows and keys of a block, the mask, and the results.

use super::accumulator::Accumulator;
use crate::api::Argument;
use crate::build::*;
use crate::kernels::access::{convert_elements, load_elements, store_elements};

/// The number of `f32` in a 16-byte access.
pub const QUAD: usize = 4;
/// With this many keys or queries, the sum of two positions still fits in 32 bits.
pub const MAX_LENGTH: usize = 1 << 29;

/// The sizes that are constants of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HeadShape {
    pub head_size: usize,
    pub value_size: usize,
    /// The number of elements in a 16-byte access to the inputs.
    pub vector_width: usize,
}

impl HeadShape {
    /// A split's row has its unnormalized columns, and from this column on its maximum and its sum of weights.
    pub fn get_statistics_column(self) -> usize {
        self.value_size.next_multiple_of(QUAD)
    }
}

/// The rows and value columns of a block, and the keys that it visits in one iteration.
#[derive(Clone, Copy)]
pub struct BlockShape {
    pub threads: usize,
    pub rows: usize,
    pub keys: usize,
    pub columns: usize,
}

/// A count that changes with the number of keys. Pipelines are specialized by what a launch's integers prove, so it is
/// passed as the bits of a float.
pub struct OpaqueCount(pub Val<usize>);

impl Parameter for OpaqueCount {
    type Given<'a> = usize;

    fn declare() -> Self {
        Self(Val::<f32>::declare().bitcast::<u32>().min(2 * MAX_LENGTH as u32).to())
    }

    fn argument(count: Self::Given<'_>) -> Argument<'_> {
        f32::from_bits(count as u32).into()
    }
}

/// A row, as its indices in the queries.
#[derive(Clone, Copy)]
pub struct Row {
    head: Val<usize>,
    query: Val<usize>,
    /// False for the rows after the last, which repeat it.
    exists: Val<bool>,
}

enum Destination<T> {
    Output(Mem<T, 4>),
    /// Its first axis is the split and then the batch.
    Splits(Mem<f32, 4>),
}

/// One block's part of the problem.
pub struct Block<T> {
    pub head: HeadShape,
    /// The block visits the keys from `key_start` to `key_end`.
    pub key_start: Val<usize>,
    pub key_end: Val<usize>,
    queries: Mem<T, 4>,
    keys: Mem<T, 4>,
    values: Mem<T, 4>,
    destination: Destination<T>,
    /// Includes the factor that turns `exp` into `exp2`.
    scale: Val<f32>,
    key_count: Val<usize>,
    /// The number of keys that the last query would see if there were enough.
    mask_end: Val<usize>,
    batch: Val<usize>,
    key_head: Val<usize>,
    first_row: Val<usize>,
    first_column: Val<usize>,
}

impl<T: Float<Wide = f32>> Block<T> {
    /// Declares the kernel's parameters. The grid has row tiles along x, key heads and then column tiles along y, and
    /// splits and then the batch along z.
    pub fn declare(head: HeadShape, shape: BlockShape, is_split: bool) -> Self {
        let [queries, keys, values] = [(); 3].map(|()| Mem::<T, 4>::declare());
        let destination =
            if is_split { Destination::Splits(Mem::declare()) } else { Destination::Output(Mem::declare()) };
        let scale = Val::declare();
        let [key_count, mask_end, keys_per_split] = [(); 3].map(|()| OpaqueCount::declare().0);
        let column_tiles = head.value_size.div_ceil(shape.columns);
        let (batch, key_start, key_end) = if is_split {
            let split = block_id(Z) / queries.dim(0);
            let key_start = (split.to::<u32>() * keys_per_split.to::<u32>()).min(key_count.to::<u32>()).to::<usize>();
            (block_id(Z) % queries.dim(0), key_start, key_start + keys_per_split.min(MAX_LENGTH))
        } else {
            (block_id(Z), val(0), key_count)
        };
        let mut block = Self {
            head,
            key_start,
            key_end,
            queries,
            keys,
            values,
            destination,
            scale,
            key_count,
            mask_end,
            batch,
            key_head: block_id(Y) / column_tiles,
            // Under a causal mask the last rows have the most keys, so they start first.
            first_row: (grid_dim(X) - 1 - block_id(X)) * shape.rows,
            first_column: block_id(Y) % column_tiles * shape.columns,
        };
        block.key_end = key_end.min(block.count_visible_keys(block.locate_row(val(shape.rows - 1))));
        block
    }

    /// The row that is `offset` after the block's first.
    pub fn locate_row(&self, offset: Val<usize>) -> Row {
        let group_size = self.queries.dim(1) / self.keys.dim(1);
        let index = self.first_row + offset;
        let query = index / group_size;
        Row {
            head: self.key_head * group_size + index % group_size,
            query: query.min(self.queries.dim(2) - 1),
            exists: query.lt(self.queries.dim(2)),
        }
    }

    /// The number of keys, from the first one on, that the mask lets `row` see.
    pub fn count_visible_keys(&self, row: Row) -> Val<usize> {
        let later_queries = self.queries.dim(2) - 1 - row.query;
        (self.mask_end.to::<isize>() - later_queries.to::<isize>()).max(0).to::<usize>().min(self.key_count)
    }

    /// The score of `key` from its dot product with a query, or minus infinity if it is masked.
    pub fn compute_score(&self, product: Val<f32>, key: Val<usize>, visible_keys: Val<usize>) -> Val<f32> {
        key.lt(visible_keys).select(product * self.scale, f32::NEG_INFINITY)
    }

    pub fn has_key(&self, key: Val<usize>) -> Val<bool> {
        key.lt(self.key_count)
    }

    /// Loads a vector of a query. Columns after the head's last are zero.
    pub fn load_query(&self, row: Row, column: Val<usize>) -> Vec<Val<T>> {
        self.load_vector(self.queries, [row.head, row.query], column, self.head.head_size)
    }

    /// Loads a vector of a key. Keys after the last repeat it.
    pub fn load_key(&self, key: Val<usize>, column: Val<usize>) -> Vec<Val<T>> {
        self.load_vector(self.keys, [self.key_head, key.min(self.keys.dim(2) - 1)], column, self.head.head_size)
    }

    /// Loads a vector of a value, `column` after the block's first column. Values after the last repeat it. It may be
    /// infinite, so the caller must replace them with zeros.
    pub fn load_value(&self, key: Val<usize>, column: Val<usize>) -> Vec<Val<T>> {
        let position = [self.key_head, key.min(self.values.dim(2) - 1)];
        self.load_vector(self.values, position, self.first_column + column, self.head.value_size)
    }

    /// Converts a `vector` from [`load_value`](Self::load_value), and zeroes it if there is no such `key`.
    pub fn widen_value(&self, key: Val<usize>, vector: &[Val<T>]) -> Vec<Val<f32>> {
        vector.iter().map(|element| self.has_key(key).select(element.to::<f32>(), 0.0)).collect()
    }

    /// Clamped indices keep the loads free of branches.
    fn load_vector(
        &self,
        source: Mem<T, 4>,
        [head, row]: [Val<usize>; 2],
        column: Val<usize>,
        size: usize,
    ) -> Vec<Val<T>> {
        let width = self.head.vector_width;
        let pad = |column: Val<usize>, element: Val<T>| column.lt(size).select(element, T::zeroed());
        if !size.is_multiple_of(width) {
            let load = |column: Val<usize>| pad(column, source.get((self.batch, head, row, column.min(size - 1))));
            return (0..width).map(|offset| load(column + offset)).collect();
        }
        let vector = load_elements(source, [self.batch, head, row, column.min(size - width)], width);
        vector.into_iter().map(|element| pad(column, element)).collect()
    }

    /// Stores a row's `result`. Each four of its columns start at one of `quad_starts`, after the block's first column.
    pub fn store_row(&self, row: Row, result: &Accumulator, quad_starts: &[Val<usize>]) {
        let quad_starts: Vec<_> = quad_starts.iter().map(|&start| self.first_column + start).collect();
        let locate = |column| [block_id(Z), row.head, row.query, column];
        let size = self.head.value_size;
        when(row.exists, || match self.destination {
            Destination::Output(output) => store_quads(output, locate, size, &quad_starts, &result.normalize_columns()),
            Destination::Splits(splits) => {
                let statistics_column = self.head.get_statistics_column();
                store_quads(splits, locate, statistics_column, &quad_starts, &result.columns);
                let statistics = [result.maximum, result.weight_sum, val(0.0), val(0.0)];
                when(quad_starts[0].eq(0), || store_elements(splits, locate(val(statistics_column)), &statistics));
            }
        });
    }
}

/// Stores each four of `columns` at one of `quad_starts`, in a row of `size` elements.
pub fn store_quads<T: Float, const N: usize>(
    destination: Mem<T, N>,
    locate: impl Fn(Val<usize>) -> [Val<usize>; N],
    size: usize,
    quad_starts: &[Val<usize>],
    columns: &[Val<f32>],
) {
    let width = if size.is_multiple_of(QUAD) { QUAD } else { 1 };
    for (&start, quad) in quad_starts.iter().zip(columns.chunks(QUAD)) {
        for offset in (0..QUAD).step_by(width) {
            let (column, vector) = (start + offset, convert_elements(&quad[offset..offset + width]));
            when(column.lt(size), || store_elements(destination, locate(column), &vector));
        }
    }
}
