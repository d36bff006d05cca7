//! Reduces axis 1, the depth, of a view of rank 3. Adjacent threads load adjacent columns.

use super::config::{DEFAULT_SUBGROUP_SIZE, RowConfig, SERIAL_LENGTH, SHORT_UNROLL_FACTOR};
use super::traversal::{Index, discard_copy};
use crate::api::{Argument, Kernel, Launch, View};
use crate::build::{self, *};
use crate::diagnostic::Result;
use crate::kernels::access::{StridedArgument, StridedArray, choose_vector_width, convert_elements};
use crate::kernels::cache::get_or_generate;
use crate::kernels::tuning::reduce_pairwise;

/// The grid's x axis selects vectors of columns, over axes 0 and 2. Its y axis selects a segment of the depth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ColumnTiling {
    column_threads: usize,
    /// The threads that share a column, and combine their results in workgroup memory.
    depth_threads: usize,
    /// The vectors per thread and iteration.
    vectors: usize,
    width: usize,
}

impl ColumnTiling {
    pub fn choose(config: RowConfig, input: &View) -> Self {
        let (width, padded_depth) = (choose_vector_width(input), input.shape[1].next_power_of_two());
        let vectors = config.count_vectors(width).min(padded_depth);
        if !config.is_cooperative {
            let vectors = vectors.min(SHORT_UNROLL_FACTOR);
            return Self { column_threads: SERIAL_LENGTH, depth_threads: 1, vectors, width };
        }
        let row_threads = (input.shape[2] / width).next_power_of_two().min(DEFAULT_SUBGROUP_SIZE);
        let depth_threads = (config.threads / row_threads).min(padded_depth / vectors).max(1);
        Self { column_threads: config.threads / depth_threads, depth_threads, vectors, width }
    }

    fn count_column_vectors(self, input: &View) -> usize {
        input.shape[0] * (input.shape[2] / self.width)
    }

    pub fn choose_segment_length(self, config: RowConfig, input: &View) -> usize {
        if !config.is_cooperative {
            return SERIAL_LENGTH;
        }
        let block_count = self.count_column_vectors(input).div_ceil(self.column_threads);
        config.choose_segment_length(block_count, input.shape[1], self.depth_threads * self.vectors)
    }

    /// Reduces each `segment_length` rows of `input` to one row of `output`.
    pub fn launch<I: Number, O: Number>(
        self,
        input: &View,
        output: &View,
        combine: Combine,
        segment_length: usize,
    ) -> Result<()> {
        let (device, column_count) = (&input.storage.device, self.count_column_vectors(input));
        let arrays = [input, output].map(|view| StridedArgument::from_rows(view, self.width));
        let sizes = [column_count, input.shape[2] / self.width, input.shape[1], segment_length].map(Argument::from);
        let arguments: Vec<_> = arrays.iter().flat_map(StridedArgument::list_arguments).chain(sizes).collect();
        let launch = Launch::covering(
            [column_count, output.shape[1] * self.depth_threads],
            [self.column_threads as u32, self.depth_threads as u32],
        );
        device.launch(&get_or_generate(device, generate_columns::<I, O>, (combine, self))?, launch, &arguments[..])
    }

    /// Combines the `totals` of the threads that share their columns, as a tree. The first of them gets the results.
    fn reduce_depth_threads<T: Number>(self, combine: Combine, mut totals: Vec<Val<T>>) -> Vec<Val<T>> {
        if self.depth_threads == 1 {
            return totals;
        }
        skip_workgroup_zero_init();
        // Each thread but the first writes its slot once, when it leaves the tree.
        let slots = Mem::<T, 3>::shared([self.width, self.depth_threads, self.column_threads]);
        let (x, y) = (thread_id(X), thread_id(Y));
        for half in (0..self.depth_threads.ilog2()).rev().map(|level| 1usize << level) {
            when(y.ge(half) & y.lt(2 * half), || {
                (0..self.width).for_each(|lane| slots.set((lane, y, x), totals[lane]))
            });
            barrier();
            let combine_lane = |lane: usize| combine.apply(totals[lane], slots.get((lane, y + half, x)));
            totals = if_else(y.lt(half), || (0..self.width).map(combine_lane).collect(), || totals.clone());
        }
        totals
    }
}

fn generate_columns<I: Number, O: Number>((combine, tiling): (Combine, ColumnTiling)) -> Result<Kernel> {
    let ColumnTiling { depth_threads, vectors, width, .. } = tiling;
    build::trace("reduce_columns", || {
        let (input, output) = (StridedArray::<I>::declare(2, width), StridedArray::<O>::declare(2, width));
        let [column_count, row_length, depth, segment_length] = [(); 4].map(|()| Val::<usize>::declare());
        let column = Index::new(global_id(X), column_count);
        let locate = |row| [column.clamped / row_length, row, column.clamped % row_length];
        let start = block_id(Y) * segment_length;
        let end = (start + segment_length).min(depth);

        let identity = combine.identity::<I>().to::<I::Wide>();
        let totals =
            range(start, end).step(depth_threads * vectors).fold(vec![identity; width], |totals, first_row| {
                let rows =
                    (0..vectors).map(|vector| Index::new(first_row + thread_id(Y) + vector * depth_threads, end));
                let loaded: Vec<_> =
                    rows.map(|row| (row, convert_elements(&input.load(&locate(row.clamped))))).collect();
                (0..width).map(|lane| combine.apply(totals[lane], reduce_lane(combine, &loaded, lane))).collect()
            });
        let totals = tiling.reduce_depth_threads(combine, totals);
        when(column.is_valid & thread_id(Y).eq(0), || output.store(&locate(block_id(Y)), &convert_elements(&totals)));
    })
}

/// Combines element `lane` of the valid `vectors`.
fn reduce_lane<T: Number>(combine: Combine, vectors: &[(Index, Vec<Val<T>>)], lane: usize) -> Val<T> {
    let get_element = |(row, elements): &(Index, Vec<_>)| discard_copy(combine, elements[lane], row.is_valid);
    reduce_pairwise(combine, &vectors.iter().map(get_element).collect::<Vec<_>>())
}
