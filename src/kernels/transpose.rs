//! Copies between views that are contiguous along different axes, with coalesced loads and stores.
//!
//! Both views are arranged as a batch of matrices with contiguous rows, so that one is the transpose of the other.

use super::access::{StridedArgument, StridedArray, choose_vector_width, convert_elements, declare_sizes, delinearize};
use super::axes::move_axis;
use super::cache::get_or_generate;
use super::elementwise::MAX_SCALAR_LENGTH;
use super::tuning::Tuning;
use crate::api::{Argument, Kernel, Launch, View};
use crate::build::{self, *};
use crate::diagnostic::Result;

/// With shorter destination rows or smaller matrices, an elementwise copy already uses whole cache lines.
const MIN_TILED_ROW_LENGTH: usize = 17;
const MIN_TILED_MATRIX_ELEMENTS: usize = 1024;
/// The banks of workgroup memory, and the lanes that access them together.
const BANK_COUNT: usize = 32;
/// The vectors in 128 bytes, which is a GPU's cache line.
const CACHE_LINE_VECTORS: usize = 8;
const SQUARE_SIDE: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TransposeConfig {
    /// A block transposes a tile in workgroup memory. That of a narrow matrix has the area of one with this `side`.
    Tiles { threads: usize, side: usize },
    /// Each thread transposes squares in its registers.
    Squares(SquareConfig),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SquareConfig {
    /// The block size along the source's rows and along its columns.
    threads: [usize; 2],
    /// The squares per thread and iteration. Both squares and iterations advance along the source's columns.
    squares: usize,
    iterations: usize,
}

impl TransposeConfig {
    pub const GPU: Self = Self::Tiles { threads: 256, side: 64 };
    pub const SOFTWARE: Self = Self::Squares(SquareConfig { threads: [4, 2], squares: 2, iterations: 8 });
}

/// Copies `source` to `destination`, whose last axis must be contiguous. Returns false, and launches nothing, if an
/// elementwise copy suits the views better.
pub fn try_transpose<T: Number>(source: &View, destination: &View) -> Result<bool> {
    let last_axis = source.shape.len() - 1;
    let axis = (0..last_axis).find(|&axis| source.strides[axis] == 1 && source.shape[axis] > 1);
    let Some(axis) = axis.filter(|_| source.strides[last_axis] > 1 && destination.strides[last_axis] == 1) else {
        return Ok(false);
    };
    let (source, destination) = (move_axis(source, axis, last_axis), move_axis(destination, axis, last_axis - 1));
    let [rows, columns] = get_matrix_shape(&source);
    let suits_tiles =
        rows >= MIN_TILED_ROW_LENGTH && rows * columns >= MIN_TILED_MATRIX_ELEMENTS && source.len() > MAX_SCALAR_LENGTH;
    match Tuning::of(&source.storage.device).transpose {
        TransposeConfig::Tiles { threads, side } if suits_tiles => {
            launch_tiles::<T>(&source, &destination, Tiling::choose::<T>(&source, &destination, threads, side))?
        }
        TransposeConfig::Squares(config) if last_axis <= 2 && rows.min(columns) >= 2 * SQUARE_SIDE => {
            launch_squares::<T>(&source, &destination, config)?
        }
        _ => return Ok(false),
    }
    Ok(true)
}

fn get_matrix_shape(view: &View) -> [usize; 2] {
    [2, 1].map(|distance| view.shape[view.shape.len() - distance])
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Tiling {
    threads: usize,
    /// The tile's shape in the source. Both are powers of two.
    rows: usize,
    columns: usize,
    source_width: usize,
    destination_width: usize,
    batch_rank: usize,
}

impl Tiling {
    fn choose<T: Number>(source: &View, destination: &View, max_threads: usize, side: usize) -> Self {
        let [max_rows, max_columns] = get_matrix_shape(source).map(usize::next_power_of_two);
        let mut rows = max_rows.min(side * side / max_columns.min(side));
        let mut columns = max_columns.min(side * side / rows);
        let available_bytes = source.storage.device.target().map_or(u32::MAX, |target| target.workgroup_bytes);
        while rows * (columns + 1) * size_of::<T::Wide>() > available_bytes as usize && rows.max(columns) > BANK_COUNT {
            *(if rows >= columns { &mut rows } else { &mut columns }) /= 2;
        }
        let [source_width, destination_width] = [source, destination].map(choose_vector_width);
        let threads = max_threads.min(rows * columns / source_width.max(destination_width));
        Self { threads, rows, columns, source_width, destination_width, batch_rank: source.shape.len() - 2 }
    }

    /// The row and the index in it of each of this thread's vectors, in a tile of `rows` by `columns` elements.
    fn list_vectors(self, [rows, columns]: [usize; 2], width: usize) -> Vec<[Val<usize>; 2]> {
        // A subgroup covers one cache line in each of a few rows, which spreads its elements over the banks.
        let line_vectors = if width == 1 { BANK_COUNT } else { CACHE_LINE_VECTORS };
        let row_threads = line_vectors.min(columns / width).max(self.threads / rows);
        let (first_row, first_vector) = (thread_id(X) / row_threads, thread_id(X) % row_threads);
        let list_row =
            |row| (0..columns / width).step_by(row_threads).map(move |vector| [first_row + row, first_vector + vector]);
        (0..rows).step_by(self.threads / row_threads).flat_map(list_row).collect()
    }
}

fn launch_tiles<T: Number>(source: &View, destination: &View, tiling: Tiling) -> Result<()> {
    let (device, [rows, columns]) = (&source.storage.device, get_matrix_shape(source));
    let batch_shape = &source.shape[..tiling.batch_rank];
    let arrays = [
        StridedArgument::from_rows(source, tiling.source_width),
        StridedArgument::from_rows(destination, tiling.destination_width),
    ];
    let sizes = [rows, columns].into_iter().chain(batch_shape.iter().copied().skip(1)).map(Argument::from);
    let arguments: Vec<_> = arrays.iter().flat_map(StridedArgument::list_arguments).chain(sizes).collect();
    let threads =
        [rows.div_ceil(tiling.rows) * tiling.threads, columns.div_ceil(tiling.columns), batch_shape.iter().product()];
    let launch = Launch::covering(threads, [tiling.threads as u32, 1, 1]);
    device.launch(&get_or_generate(device, generate_tiles::<T>, tiling)?, launch, &arguments[..])
}

fn generate_tiles<T: Number>(tiling: Tiling) -> Result<Kernel> {
    let Tiling { rows, columns, source_width, destination_width, batch_rank, .. } = tiling;
    build::trace("transpose", || {
        let source = StridedArray::<T>::declare(batch_rank + 1, source_width);
        let destination = StridedArray::<T>::declare(batch_rank + 1, destination_width);
        let (row_count, column_count) = (Val::<usize>::declare(), Val::<usize>::declare());
        let batch = delinearize(block_id(Z), &declare_sizes(batch_rank.saturating_sub(1)));
        let locate = |row, vector| [&batch[..batch_rank], &[row, vector]].concat();
        skip_workgroup_zero_init();
        // The odd row length puts a column's elements in different banks. A narrow element gets a word of its own.
        let tile = Mem::<T::Wide, 2>::shared([rows, columns + 1]);

        // Positions past the edge load the nearest vector, so that no branch separates the loads.
        let load_vector = |&[row, vector]: &[Val<usize>; 2]| {
            let row = (block_id(X) * rows + row).min(row_count - 1);
            let vector = (block_id(Y) * (columns / source_width) + vector).min(column_count / source_width - 1);
            source.load(&locate(row, vector))
        };
        let positions = tiling.list_vectors([rows, columns], source_width);
        let vectors: Vec<_> = positions.iter().map(load_vector).collect();
        for ([row, vector], elements) in positions.into_iter().zip(vectors) {
            for (lane, element) in elements.into_iter().enumerate() {
                tile.set((row, vector * source_width + lane), element.to::<T::Wide>());
            }
        }
        barrier();

        for [column, vector] in tiling.list_vectors([columns, rows], destination_width) {
            let elements: Vec<_> =
                (0..destination_width).map(|lane| tile.get((vector * destination_width + lane, column))).collect();
            let (row, vector) = (block_id(Y) * columns + column, block_id(X) * (rows / destination_width) + vector);
            when(row.lt(column_count) & vector.lt(row_count / destination_width), || {
                destination.store(&locate(row, vector), &convert_elements(&elements));
            });
        }
    })
}

fn launch_squares<T: Number>(source: &View, destination: &View, config: SquareConfig) -> Result<()> {
    let SquareConfig { threads: [x, y], squares, iterations } = config;
    let (device, [rows, columns]) = (&source.storage.device, get_matrix_shape(source));
    let batch_size = source.len() / (rows * columns);
    let source = source.broadcast(&[batch_size, rows, columns])?;
    let destination = destination.broadcast(&[batch_size, columns, rows])?;
    let threads = [columns.div_ceil(SQUARE_SIDE), rows.div_ceil(SQUARE_SIDE * squares * iterations), batch_size];
    device.launch(
        &get_or_generate(device, generate_squares::<T>, config)?,
        Launch::covering(threads, [x as u32, y as u32, 1]),
        (Argument::untyped(&source), Argument::untyped(&destination)),
    )
}

fn generate_squares<T: Number>(SquareConfig { threads, squares, iterations }: SquareConfig) -> Result<Kernel> {
    build::trace("transpose", || {
        let (source, destination) = (Mem::<T, 3>::declare(), Mem::<T, 3>::declare());
        let (batch, column, step) = (block_id(Z), global_id(X) * SQUARE_SIDE, threads[1] * squares * SQUARE_SIDE);
        let transpose_square = |row: Val<usize>| {
            let square = source.read_or::<[T; SQUARE_SIDE], SQUARE_SIDE>((batch, row, column), T::zeroed());
            let square = square.to_array().map(Val::to_array);
            let transposed =
                std::array::from_fn::<_, SQUARE_SIDE, _>(|index| Val::from_array(square.map(|row| row[index])));
            destination.write_clipped((batch, column, row), Val::from_array(transposed));
        };
        let first_row = block_id(Y) * (step * iterations);
        range(first_row, (first_row + step * iterations).min(source.dim(1))).step(step).for_each(|start| {
            for row in step..2 * step {
                source.prefetch((batch, start + row, block_id(X) * (threads[0] * SQUARE_SIDE)));
            }
            for square in 0..squares {
                transpose_square(start + (thread_id(Y) + square * threads[1]) * SQUARE_SIDE);
            }
        });
    })
}
