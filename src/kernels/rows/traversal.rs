//! How the threads of a block traverse rows, independent of how an element is loaded and of what is computed.

use super::layout::RowLayout;
use crate::api::{Argument, Launch, View};
use crate::build::*;
use crate::kernels::tuning::reduce_pairwise;

/// The threads that share a row.
#[derive(Clone, Copy)]
pub enum Group {
    /// A power of two of adjacent lanes.
    Lanes(usize),
    Block,
}

impl Group {
    pub const THREAD: Self = Self::Lanes(1);

    /// Combines the values of the group's threads, and returns the result to each.
    pub fn reduce<T: Number>(self, combine: Combine, value: Val<T>) -> Val<T> {
        let exchange = |value: Val<T>, step| combine.apply(value, value.shuffle(Shuffle::Xor, 1usize << step).0);
        match self {
            Self::Lanes(count) => (0..count.ilog2()).fold(value, exchange),
            Self::Block => value.reduce_block(combine),
        }
    }

    /// Combines one field of each of `parts`, over the group's threads.
    pub fn reduce_parts<P, T: Number>(self, combine: Combine, parts: &[P], get_field: impl Fn(&P) -> Val<T>) -> Val<T> {
        self.reduce(combine, reduce_pairwise(combine, &parts.iter().map(get_field).collect::<Vec<_>>()))
    }
}

/// The index of a row or of a vector. If it is out of bounds, `clamped` is the last one, so loads need no branch.
#[derive(Clone, Copy)]
pub struct Index {
    pub clamped: Val<usize>,
    pub is_valid: Val<bool>,
}

impl Index {
    pub fn new(index: Val<usize>, count: Val<usize>) -> Self {
        Self { clamped: index.min(count - 1), is_valid: index.lt(count) }
    }
}

/// Where a vector or an edge element is. It is always in bounds.
#[derive(Clone, Copy)]
pub struct Location {
    pub row: Val<usize>,
    /// That of the first element.
    pub column: Val<usize>,
    /// The index among the row's vectors; `None` for an edge element.
    pub vector_index: Option<Val<usize>>,
}

/// The result of one load.
pub struct Fragment<T> {
    pub location: Location,
    /// If false, the elements are copies of others in the row.
    pub is_valid: Val<bool>,
    pub elements: Vec<Val<T>>,
}

/// What one thread holds of a row.
pub struct Tile<T>(pub Vec<Fragment<T>>);

impl<T: Number> Tile<T> {
    /// Combines `f` of each valid element, and possibly of copies if that does not change the result.
    pub fn reduce(&self, combine: Combine, f: impl Fn(Val<T>) -> Val<T>) -> Val<T> {
        let reduce_fragment = |fragment: &Fragment<T>| {
            let values: Vec<_> = fragment.elements.iter().copied().map(&f).collect();
            discard_copy(combine, reduce_pairwise(combine, &values), fragment.is_valid)
        };
        reduce_pairwise(combine, &self.0.iter().map(reduce_fragment).collect::<Vec<_>>())
    }

    fn summarize<R: Reduction<T>>(&self, reduction: &R) -> R::Accumulator {
        let count_valid = |fragment: &Fragment<T>| fragment.is_valid.select(val(fragment.elements.len()), 0);
        let element_count = self.0.iter().map(count_valid).reduce(|sum, count| sum + count);
        element_count.map_or_else(|| reduction.create_empty(), |count| reduction.summarize(self, count, Group::THREAD))
    }
}

/// Unless `is_valid`, `value` is a copy of another operand of `combine`, which matters only if that is not idempotent.
pub fn discard_copy<T: Number>(combine: Combine, value: Val<T>, is_valid: Val<bool>) -> Val<T> {
    match combine {
        Combine::Add | Combine::Mul | Combine::Xor => is_valid.select(value, combine.identity::<T>()),
        _ => value,
    }
}

/// A summary of elements that can be computed in parts.
pub trait Reduction<T: Number> {
    type Accumulator: State;

    /// The summary of no elements.
    fn create_empty(&self) -> Self::Accumulator;

    /// Summarizes the tiles of the threads of `group`, which together have `element_count` valid elements. A group of
    /// several threads holds a whole row.
    fn summarize(&self, tile: &Tile<T>, element_count: Val<usize>, group: Group) -> Self::Accumulator;

    /// Merges the `parts` of all threads of `group`.
    fn merge(&self, parts: &[Self::Accumulator], group: Group) -> Self::Accumulator;
}

/// Produces the elements of rows.
pub trait RowSource<T> {
    fn load(&self, location: Location) -> Vec<Val<T>>;

    /// Hints that the traversal is at the `vector_count` vectors from `first_vector`, and continues in order.
    fn prefetch_next(&self, row: Val<usize>, first_vector: Val<usize>, vector_count: usize);
}

/// The grid's x axis selects the rows, and its y axis a segment of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tiling {
    /// The threads of a group, which access adjacent vectors.
    pub threads: usize,
    /// The groups of a block. If there are several, each is within a subgroup.
    pub groups: usize,
    /// The rows that a group loads together.
    pub rows: usize,
    /// The vectors per thread, row and tile.
    pub vectors: usize,
    pub layout: RowLayout,
    pub uses_prefetch: bool,
}

impl Tiling {
    pub fn count_tile_vectors(self) -> usize {
        self.threads * self.vectors
    }

    /// The arguments for [`Traversal::declare`]. `segment_length` counts vectors.
    pub fn list_arguments(self, matrix: &View, segment_length: usize) -> [Argument<'static>; 5] {
        let vector_count = self.layout.count_vectors(matrix.shape[1]);
        let edge_count = matrix.shape[1] - vector_count * self.layout.width;
        [matrix.shape[0], matrix.strides[0], vector_count, edge_count, segment_length].map(Argument::from)
    }

    pub fn create_launch(self, row_count: usize, segment_count: usize) -> Launch {
        let threads = [row_count.div_ceil(self.rows).saturating_mul(self.threads), segment_count];
        Launch::covering(threads, [(self.threads * self.groups) as u32, 1])
    }
}

/// A [`Tiling`] and the sizes of a launch, inside a kernel.
pub struct Traversal {
    pub tiling: Tiling,
    pub group: Group,
    /// This thread's index in its group.
    pub lane: Val<usize>,
    /// The rows of this thread's group. The methods return one result for each.
    pub rows: Vec<Index>,
    row_stride: Val<usize>,
    /// The vectors and the edge elements in a row.
    pub vector_count: Val<usize>,
    edge_count: Val<usize>,
    /// The vectors in a segment: a multiple of those in a tile.
    segment_length: Val<usize>,
}

impl Traversal {
    /// Declares the parameters for [`Tiling::list_arguments`].
    pub fn declare(tiling: Tiling) -> Self {
        let [row_count, row_stride, vector_count, edge_count, segment_length] = [(); 5].map(|()| Val::declare());
        let Tiling { threads, groups, .. } = tiling;
        if groups == 1 {
            // A small block is one subgroup with no idle lanes.
            prefer_subgroup_size(threads.clamp(4, 32) as u32);
        }
        let (group, group_index, lane) = match groups {
            1 => (Group::Block, val(0), thread_id(X)),
            _ => (Group::Lanes(threads), thread_id(X) / threads, thread_id(X) % threads),
        };
        let get_row = |row: usize| match groups * tiling.rows {
            1 => Index { clamped: block_id(X), is_valid: val(true) },
            block_rows => Index::new(block_id(X) * block_rows + group_index + row * groups, row_count),
        };
        let rows = (0..tiling.rows).map(get_row).collect();
        Self { tiling, group, lane, rows, row_stride, vector_count, edge_count, segment_length }
    }

    pub fn get_row_length(&self) -> Val<usize> {
        let layout = self.tiling.layout;
        self.vector_count * layout.width + if layout.has_edges { self.edge_count } else { val(0) }
    }

    /// The index of the first vector of each tile in this block's segment.
    pub fn list_tile_starts(&self) -> Range {
        let start = block_id(Y) * self.segment_length;
        range(start, (start + self.segment_length).min(self.vector_count)).step(self.tiling.count_tile_vectors())
    }

    /// `locate` gets a row, the column of its first vector, and one of `indices`.
    fn load_fragments<T>(
        &self,
        source: &impl RowSource<T>,
        indices: &[Index],
        locate: impl Fn(Val<usize>, Val<usize>, Val<usize>) -> Location,
    ) -> Vec<Tile<T>> {
        let load_fragment = |row: Val<usize>, index: &Index| {
            let location = locate(row, self.tiling.layout.get_head_length(row * self.row_stride), index.clamped);
            Fragment { location, is_valid: index.is_valid, elements: source.load(location) }
        };
        let load_tile = |row: &Index| Tile(indices.iter().map(|index| load_fragment(row.clamped, index)).collect());
        self.rows.iter().map(load_tile).collect()
    }

    fn load_vectors<T>(&self, source: &impl RowSource<T>, get_index: impl Fn(usize) -> Index) -> Vec<Tile<T>> {
        let indices: Vec<_> = (0..self.tiling.vectors).map(get_index).collect();
        self.load_fragments(source, &indices, |row, head_length, index| Location {
            row,
            column: index * self.tiling.layout.width + head_length,
            vector_index: Some(index),
        })
    }

    /// Loads the edge elements, which belong to the first segment.
    pub fn load_edges<T>(&self, source: &impl RowSource<T>) -> Vec<Tile<T>> {
        let Tiling { threads, layout, .. } = self.tiling;
        let get_index = |first: usize| {
            let index = Index::new(self.lane + first, self.edge_count);
            Index { is_valid: index.is_valid & block_id(Y).eq(0), ..index }
        };
        let indices: Vec<_> = (0..layout.get_max_edge_count()).step_by(threads).map(get_index).collect();
        self.load_fragments(source, &indices, |row, head_length, index| Location {
            row,
            column: index + index.ge(head_length).select(self.vector_count * layout.width, 0),
            vector_index: None,
        })
    }

    /// Loads the tile whose first vector has the index `start`.
    pub fn load_tiles<T>(&self, source: &impl RowSource<T>, start: Val<usize>) -> Vec<Tile<T>> {
        self.load_vectors(source, |vector| {
            Index::new(start + self.lane + vector * self.tiling.threads, self.vector_count)
        })
    }

    /// Loads whole rows, whose vectors must fit in one tile.
    pub fn load_rows<T>(&self, source: &impl RowSource<T>) -> Vec<Tile<T>> {
        let mut tiles = self.load_vectors(source, |vector| {
            let unclamped = self.lane + vector * self.tiling.threads;
            let index = Index::new(unclamped, self.vector_count);
            // The launch's sizes decide this test at compile time, and most addresses then differ only by constants.
            let is_valid_in_all_lanes = self.vector_count.ge((vector + 1) * self.tiling.threads);
            Index { clamped: is_valid_in_all_lanes.select(unclamped, index.clamped), ..index }
        });
        tiles.iter_mut().zip(self.load_edges(source)).for_each(|(tile, edges)| tile.0.extend(edges.0));
        tiles
    }

    /// Prefetches for the tiles that follow the one at `start`, if the tiling says so.
    pub fn prefetch<T>(&self, source: &impl RowSource<T>, start: Val<usize>) {
        for row in self.rows.iter().filter(|_| self.tiling.uses_prefetch) {
            source.prefetch_next(row.clamped, start, self.tiling.count_tile_vectors());
        }
    }

    /// Summarizes this block's segment.
    pub fn summarize_segment<T: Number, R: Reduction<T>>(
        &self,
        reduction: &R,
        source: &impl RowSource<T>,
    ) -> Vec<R::Accumulator> {
        let edge_totals = self.load_edges(source).iter().map(|edges| edges.summarize(reduction)).collect();
        self.accumulate_vectors(reduction, source, edge_totals)
    }

    /// Summarizes the vectors of this block's segment, together with each thread's `initial` summaries.
    pub fn accumulate_vectors<T: Number, R: Reduction<T>>(
        &self,
        reduction: &R,
        source: &impl RowSource<T>,
        initial: Vec<R::Accumulator>,
    ) -> Vec<R::Accumulator> {
        let accumulate =
            |(total, tile): (_, Tile<T>)| reduction.merge(&[total, tile.summarize(reduction)], Group::THREAD);
        let thread_totals = self.list_tile_starts().fold(initial, |totals, start| {
            self.prefetch(source, start);
            totals.into_iter().zip(self.load_tiles(source, start)).map(accumulate).collect()
        });
        thread_totals.into_iter().map(|total| reduction.merge(&[total], self.group)).collect()
    }
}
