//! Tile sizes and the work per thread, for hardware GPUs and for software adapters.

use super::attention::AttentionConfig;
use super::elementwise::MapConfig;
use super::histogram::HistogramConfig;
use super::matmul::MatmulConfig;
use super::rows::RowConfig;
use super::scan::ScanConfig;
use super::sort::SortConfig;
use super::transpose::TransposeConfig;
use crate::api::Device;
use crate::build::*;
use crate::ir::Type;
use crate::target::Target;

/// The number of elements in one vector access.
pub const VECTOR_WIDTH: usize = 4;

/// The block and tile sizes of the library's kernels. They affect speed, and the order in which floats are summed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tuning {
    /// Whether an expensive kernel times several configurations on first use.
    pub(crate) autotunes: bool,
    pub(crate) map: MapConfig,
    pub(crate) rows: RowConfig,
    pub(crate) attention: AttentionConfig,
    pub(crate) transpose: TransposeConfig,
    pub(crate) matmul: MatmulConfig,
    pub(crate) scan: ScanConfig,
    pub(crate) histogram: HistogramConfig,
    pub(crate) sort: SortConfig,
    pub(crate) sparse: SparseConfig,
}

/// How the entries of a sparse matrix are distributed over threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SparseConfig {
    /// The maximum number of threads that compute one sum together.
    pub max_group_size: usize,
    /// The entries in one chunk of a long row.
    pub chunk_size: usize,
    /// The consecutive entries per thread, in kernels that do not iterate by rows.
    pub entries_per_thread: usize,
}

impl Tuning {
    /// For hardware GPUs: many threads with little work each, coalesced 16-byte accesses, and tiles in workgroup memory.
    pub const GPU: Self = Self {
        autotunes: true,
        map: MapConfig::GPU,
        rows: RowConfig::GPU,
        attention: AttentionConfig::GPU,
        transpose: TransposeConfig::GPU,
        matmul: MatmulConfig::GPU,
        scan: ScanConfig::GPU,
        histogram: HistogramConfig::GPU,
        sort: SortConfig::GPU,
        sparse: SparseConfig { max_group_size: 32, chunk_size: 128, entries_per_thread: 8 },
    };

    /// For adapters that run on the CPU: a block is one SIMD register wide, and runs long loops without barriers.
    pub const SOFTWARE: Self = Self {
        autotunes: false,
        map: MapConfig::SOFTWARE,
        rows: RowConfig::SOFTWARE,
        attention: AttentionConfig::SOFTWARE,
        transpose: TransposeConfig::SOFTWARE,
        matmul: MatmulConfig::SOFTWARE,
        scan: ScanConfig::SOFTWARE,
        histogram: HistogramConfig::SOFTWARE,
        sort: SortConfig::SOFTWARE,
        sparse: SparseConfig { max_group_size: 1, chunk_size: 256, entries_per_thread: 32 },
    };

    /// Gives each kernel a fixed configuration, where an expensive one would time several on first use. Every run on a
    /// device then sums floats in the same order.
    pub const fn without_autotuning(self) -> Self {
        Self { autotunes: false, ..self }
    }

    /// The interpreter runs one thread at a time, so it is also fastest with few threads.
    pub(super) fn for_target(target: Option<&Target>) -> Self {
        if target.is_none_or(|target| target.is_software) { Self::SOFTWARE } else { Self::GPU }
    }
}

/// Whether `T` is an emulated `f64`. Each operation is then hundreds of instructions, so unrolling gains nothing and
/// makes the driver compile slowly.
pub fn is_emulated_f64<T: Number>(device: &Device) -> bool {
    device.target().is_some_and(|target| !target.f64) && T::ty() == Type::F64
}

/// Reduces `values` as a balanced tree, which keeps dependency chains short.
pub fn reduce_pairwise<T: Number>(combine: Combine, values: &[Val<T>]) -> Val<T> {
    let (left, right) = values.split_at(values.len() / 2);
    if left.is_empty() {
        right[0]
    } else {
        combine.apply(reduce_pairwise(combine, left), reduce_pairwise(combine, right))
    }
}
