//! Chooses the kernel and its tile sizes for a problem.

use super::cooperative::{self, CooperativeConfig};
use super::direct::DirectConfig;
use super::few_rows::FewRowsConfig;
use super::problem::{B, OUTPUT, Problem};
use super::product::{Geometry, Product};
use super::tiled::TiledConfig;
use crate::api::Device;
use crate::build::Number;
use crate::kernels::tuning::{Tuning, VECTOR_WIDTH, is_emulated_f64};
use crate::target::Target;

/// Up to this many rows, a product is bound by reading B.
const MAX_FEW_ROWS: usize = 8;
/// If a product with few rows reads fewer elements, or any other has fewer multiplications, its launch takes longer
/// than its work.
const MIN_FEW_ROWS_ELEMENTS: usize = 1 << 18;
const MIN_MULTIPLICATIONS: usize = 1 << 21;
/// Below this, a large patch costs a software adapter more compile time than it saves, and leaves few blocks.
const MIN_MULTIPLICATIONS_FOR_LARGE_PATCHES: usize = 1 << 24;
/// About 50 microseconds on a large GPU.
const MIN_MULTIPLICATIONS_FOR_AUTOTUNING: usize = 1 << 30;

pub const TINY_TILES: TiledConfig = TiledConfig::new([32, 32], 32, [2, 4]);
pub const SHORT_TILES: [TiledConfig; 2] =
    [TiledConfig::new([16, 128], 16, [4, 4]), TiledConfig::new([32, 128], 16, [8, 4])];
pub const NARROW_TILES: TiledConfig = TiledConfig::new([128, 32], 16, [8, 4]);
/// For 64-bit sums, which need twice the registers.
pub const WIDE_ELEMENT_TILES: TiledConfig = TiledConfig::new([64, 64], 8, [4, 4]);
/// The candidates if large tiles would leave multiprocessors idle.
pub const MEDIUM_TILES: [TiledConfig; 4] = [
    TiledConfig::new([64, 64], 16, [8, 4]),
    TiledConfig::new([128, 64], 16, [8, 4]),
    TiledConfig::new([128, 64], 16, [8, 8]),
    TiledConfig::new([128, 128], 16, [8, 8]),
];
/// The candidates after the tuning's own.
pub const LARGE_TILES: [TiledConfig; 4] = [
    TiledConfig::new([128, 128], 16, [8, 8]),
    TiledConfig::new([128, 128], 8, [16, 8]),
    TiledConfig::new([128, 64], 8, [8, 8]),
    TiledConfig::new([256, 128], 8, [16, 8]),
];

/// The shape of the kernel for the largest products. Smaller ones derive theirs from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MatmulConfig {
    /// The threads of a block along the result's columns and along its rows.
    pub threads: [usize; 2],
    /// The rows and columns of results of a thread.
    pub rows: usize,
    pub columns: usize,
    /// The products per result and iteration.
    pub depth: usize,
    pub uses_workgroup_memory: bool,
}

impl MatmulConfig {
    pub const GPU: Self = Self { threads: [16, 16], rows: 8, columns: 8, depth: 8, uses_workgroup_memory: true };
    pub const SOFTWARE: Self = Self { threads: [8, 1], rows: 32, columns: 4, depth: 8, uses_workgroup_memory: false };
}

/// A kernel with its configuration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Plan {
    Tiled(TiledConfig),
    Cooperative(CooperativeConfig),
    FewRows(FewRowsConfig),
    Direct(DirectConfig),
}

impl Plan {
    pub fn get_geometry<T>(self) -> Geometry {
        match self {
            Self::Tiled(config) => config.get_geometry(),
            Self::Cooperative(config) => config.get_geometry(),
            Self::FewRows(config) => config.get_geometry::<T>(),
            Self::Direct(config) => config.get_geometry(),
        }
    }

    pub fn emit<T: Number>(self, product: &Product<T>) {
        match self {
            Self::Tiled(config) => config.emit(product),
            Self::Cooperative(config) => config.emit(product),
            Self::FewRows(config) => config.emit(product),
            Self::Direct(config) => config.emit(product),
        }
    }
}

/// Whether `problem` gets a kernel that assumes nothing about sizes and alignment, so that new shapes reuse it.
pub fn is_small(problem: &Problem, config: MatmulConfig) -> bool {
    let [batch_size, rows, columns, depth] = problem.get_sizes();
    let has_few_rows = rows.min(columns) <= MAX_FEW_ROWS;
    let element_count = [batch_size, rows.max(columns), depth].into_iter().fold(1, usize::saturating_mul);
    match (config.uses_workgroup_memory, has_few_rows) {
        (true, true) => element_count < MIN_FEW_ROWS_ELEMENTS,
        (true, false) => problem.count_multiplications() < MIN_MULTIPLICATIONS,
        (false, _) => has_few_rows && problem.count_multiplications() < MIN_FEW_ROWS_ELEMENTS,
    }
}

/// Whether the products are too shallow, or their matrices too small, to share loads among the threads of a block.
fn is_shallow(problem: &Problem) -> bool {
    let [_, rows, columns, depth] = problem.get_sizes();
    let has_few_rows = rows.min(columns) <= MAX_FEW_ROWS;
    depth <= 8 || depth <= 32 && columns <= 16 || has_few_rows && (depth < 32 || depth * rows.max(columns) <= 1024)
}

/// Whether the transposed problem is faster, because it has few rows.
pub fn should_transpose(problem: &Problem, config: MatmulConfig) -> bool {
    let [_, rows, columns, _] = problem.get_sizes();
    let max_columns = if config.uses_workgroup_memory { MAX_FEW_ROWS } else { VECTOR_WIDTH };
    columns < rows && columns <= max_columns && (is_small(problem, config) || !is_shallow(problem))
}

/// The candidates for `problem`, with the best guess first.
pub fn list_plans<T: Number>(problem: &Problem, tuning: Tuning) -> Vec<Plan> {
    let (device, config, [_, rows, columns, depth]) = (problem.device(), tuning.matmul, problem.get_sizes());
    if is_emulated_f64::<T>(device) {
        let threads = [config.threads[0], config.threads[1], 1];
        return vec![Plan::Direct(DirectConfig { threads, patch: [1, 1], depth: 1, shuffles_rows: false })];
    }
    if !config.uses_workgroup_memory {
        return vec![Plan::Direct(configure_for_software(problem, config))];
    }
    let (is_small, workgroup_bytes) = (is_small(problem, config), get_workgroup_bytes(device));
    if is_small && rows <= MAX_FEW_ROWS {
        return vec![Plan::FewRows(FewRowsConfig::for_small_problem(rows, problem.get_layout(B)))];
    }
    if !is_small && is_shallow(problem) {
        return vec![Plan::Direct(configure_for_shallow_product(problem))];
    }
    if rows <= MAX_FEW_ROWS {
        let config = FewRowsConfig::new::<T>([rows, columns, depth], problem.get_layout(B), workgroup_bytes);
        return vec![Plan::FewRows(config)];
    }
    let fit = |config: TiledConfig| Plan::Tiled(config.fit_workgroup_memory(size_of::<T::Wide>(), workgroup_bytes));
    if is_small {
        return vec![fit(TiledConfig { depth: 8, ..TINY_TILES })];
    }
    let mut candidates: Vec<Plan> =
        cooperative::list_configs::<T>(problem, workgroup_bytes).into_iter().map(Plan::Cooperative).collect();
    if candidates.is_empty() {
        candidates.extend(list_tiles::<T>(problem, config).into_iter().map(fit));
    }
    if problem.count_multiplications() < MIN_MULTIPLICATIONS_FOR_AUTOTUNING {
        candidates.truncate(1);
    }
    candidates
}

fn get_workgroup_bytes(device: &Device) -> usize {
    device.target().map_or(Target::DESKTOP.workgroup_bytes, |target| target.workgroup_bytes) as usize
}

/// The largest tiles that fill a large GPU, and are not mostly outside the output.
fn list_tiles<T: Number>(problem: &Problem, config: MatmulConfig) -> Vec<TiledConfig> {
    let [batch_size, rows, columns, depth] = problem.get_sizes();
    let count_blocks = |tile: [usize; 2]| batch_size * rows.div_ceil(tile[0]) * columns.div_ceil(tile[1]);
    let fills_device = |tile| count_blocks(tile).saturating_mul((depth / 512).max(1)) >= 96;
    let large_tile = [config.threads[1] * config.rows, config.threads[0] * config.columns];
    let count_results = |tile: [usize; 2]| count_blocks(tile) as u64 * (tile[0] * tile[1]) as u64;
    let has_little_padding = count_results(large_tile) * 4 <= count_results(MEDIUM_TILES[0].tile) * 5;
    match (rows, columns) {
        _ if size_of::<T::Wide>() > 4 => vec![WIDE_ELEMENT_TILES],
        (..=32, ..=64) | (..=64, ..=32) => vec![TINY_TILES],
        (..=32, _) => vec![SHORT_TILES[usize::from(rows > 16)]],
        (_, ..=32) if fills_device(NARROW_TILES.tile) => vec![NARROW_TILES],
        _ if count_blocks(large_tile) >= 224 && has_little_padding => {
            // A deeper tile gives each thread 16 bytes of a narrow type to load.
            let depth = if size_of::<T>() < 4 { config.depth * 2 } else { config.depth };
            let first = TiledConfig::new(large_tile, depth, [config.rows, config.columns]);
            [first].into_iter().chain(LARGE_TILES.into_iter().filter(|&other| other != first)).collect()
        }
        _ if fills_device(MEDIUM_TILES[0].tile) => MEDIUM_TILES.into(),
        _ => vec![TINY_TILES],
    }
}

/// Distributes `thread_count` threads over the columns first, then the rows, and then the batch.
fn distribute_threads(problem: &Problem, patch: [usize; 2], thread_count: usize) -> [usize; 3] {
    let [_, rows, columns, _] = problem.get_sizes();
    let x = columns.div_ceil(patch[1]).next_power_of_two().min(thread_count).min(32);
    let y = rows.div_ceil(patch[0]).next_power_of_two().min(thread_count / x);
    [x, y, thread_count / (x * y)]
}

fn configure_for_shallow_product(problem: &Problem) -> DirectConfig {
    let [_, rows, columns, _] = problem.get_sizes();
    // With one row each, adjacent threads access adjacent memory in narrow matrices.
    let patch_rows = if rows == 1 || columns <= VECTOR_WIDTH { 1 } else { VECTOR_WIDTH };
    let patch = [patch_rows, if columns == 1 { 1 } else { VECTOR_WIDTH }];
    DirectConfig { threads: distribute_threads(problem, patch, 128), patch, depth: VECTOR_WIDTH, shuffles_rows: false }
}

fn configure_for_software(problem: &Problem, config: MatmulConfig) -> DirectConfig {
    let (device, [_, rows, columns, _], lane_count) = (problem.device(), problem.get_sizes(), config.threads[0]);
    let threads = [lane_count, 1, 1];
    if is_small(problem, config) {
        let patch = [if rows == 1 { 1 } else { VECTOR_WIDTH }, config.columns];
        return DirectConfig { threads, patch, depth: 1, shuffles_rows: false };
    }
    if columns <= 16 && problem.views[OUTPUT].len() >= 4096 {
        let patch = [rows.next_power_of_two().min(VECTOR_WIDTH), if columns == 1 { 1 } else { config.columns }];
        let threads = distribute_threads(problem, patch, lane_count);
        return DirectConfig { threads, patch, depth: VECTOR_WIDTH, shuffles_rows: false };
    }
    let is_large = problem.count_multiplications() >= MIN_MULTIPLICATIONS_FOR_LARGE_PATCHES;
    let rows = rows.next_power_of_two().min(if is_large { config.rows } else { VECTOR_WIDTH });
    let shuffles_rows = rows >= lane_count
        && device.target().is_none_or(|target| target.subgroup_sizes.is_some())
        && device.subgroup_size().is_none_or(|lanes| lanes as usize >= lane_count);
    let (rows, depth) = if shuffles_rows { (rows, config.depth) } else { (rows.min(8), 8) };
    DirectConfig { threads, patch: [rows, config.columns], depth, shuffles_rows }
}
