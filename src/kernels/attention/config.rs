//! Chooses a kernel and its tile sizes. No choice depends on the number of keys, which grows with a cache.

use super::block::{BlockShape, HeadShape};
use super::broadcast::BroadcastConfig;
use super::cooperative::{self, CooperativeConfig};
use super::decode::DecodeConfig;
use super::tiled::TiledConfig;
use crate::api::Device;
use crate::target::Target;

const MAX_CANDIDATES: usize = 4;
/// With fewer rows over all heads, large tiles leave too few blocks, and cost more compile time than they save.
const MIN_TOTAL_ROWS_FOR_LARGE_TILES: usize = 4096;
/// The kernels that keep whole rows in registers take heads up to this size.
const MAX_UNROLLED_HEAD_SIZE: usize = 256;
const MAX_DECODE_HEAD_SIZE: usize = 512;
const MAX_DECODE_TEAM_SIZE: usize = 32;
const MAX_DECODE_BLOCK_ROWS: usize = 8;
/// Limits on the registers of a thread that hold results, beyond which a kernel would spill.
const MAX_DECODE_REGISTERS: usize = 64;
const MAX_TILED_REGISTERS: usize = 96;
const MAX_MATRIX_REGISTERS: usize = 192;
/// The limit on the multiplications in the loop of the broadcast kernel, which bounds its compile time.
const MAX_BROADCAST_PRODUCTS: usize = 2048;

/// In order of preference.
pub const LARGE_TILES: [TiledConfig; 6] = [
    TiledConfig { threads: [8, 16], rows: 8, keys: 4, depth: 16, value_rows: 16 },
    TiledConfig { threads: [16, 8], rows: 8, keys: 4, depth: 16, value_rows: 16 },
    TiledConfig { threads: [8, 8], rows: 8, keys: 8, depth: 16, value_rows: 16 },
    TiledConfig { threads: [16, 8], rows: 8, keys: 8, depth: 8, value_rows: 8 },
    TiledConfig { threads: [32, 8], rows: 8, keys: 4, depth: 8, value_rows: 8 },
    TiledConfig { threads: [16, 16], rows: 4, keys: 4, depth: 16, value_rows: 16 },
];
/// It fits in 16 KiB for every head size.
const SMALL_TILE: TiledConfig = TiledConfig { threads: [16, 8], rows: 4, keys: 2, depth: 16, value_rows: 8 };

/// The subgroups, their rows and the keys, in order of preference.
pub const LARGE_MATRIX_TILES: [CooperativeConfig; 6] = [
    CooperativeConfig::new(4, 32, 32),
    CooperativeConfig::new(4, 16, 32),
    CooperativeConfig::new(8, 16, 32),
    CooperativeConfig::new(4, 32, 16),
    CooperativeConfig::new(8, 16, 16),
    CooperativeConfig::new(4, 16, 16),
];
pub const SMALL_MATRIX_TILES: [CooperativeConfig; 2] =
    [CooperativeConfig::new(2, 16, 32), CooperativeConfig::new(2, 16, 16)];

/// How attention uses a kind of device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AttentionConfig {
    /// The block size of the decode, broadcast and merge kernels.
    pub(super) threads: usize,
    /// The decode kernel takes up to this many rows for each key head.
    max_decode_rows: usize,
    /// A thread of the decode kernel has at least this many columns.
    min_decode_columns: usize,
    /// Whether more rows go to the broadcast kernel.
    uses_broadcast: bool,
    /// Keys are split until there are this many blocks.
    pub(super) target_block_count: usize,
    pub(super) min_keys_per_split: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum KernelConfig {
    Decode(DecodeConfig),
    Tiled(TiledConfig),
    Cooperative(CooperativeConfig),
    Broadcast(BroadcastConfig),
}

impl KernelConfig {
    pub fn get_block_shape(self, head: HeadShape) -> BlockShape {
        match self {
            Self::Decode(config) => config.get_block_shape(head),
            Self::Tiled(config) => config.get_block_shape(head),
            Self::Cooperative(config) => config.get_block_shape(head),
            Self::Broadcast(config) => config.get_block_shape(head),
        }
    }
}

/// What the choice of a kernel depends on.
#[derive(Clone, Copy)]
pub struct Workload {
    pub head: HeadShape,
    /// For one key head, and for all of the batch.
    pub rows: usize,
    pub total_rows: usize,
    pub is_f16: bool,
}

impl AttentionConfig {
    pub const GPU: Self = Self {
        threads: 128,
        max_decode_rows: 16,
        min_decode_columns: 4,
        uses_broadcast: false,
        target_block_count: 1024,
        min_keys_per_split: 128,
    };

    pub const SOFTWARE: Self = Self {
        threads: 8,
        max_decode_rows: 4,
        min_decode_columns: 16,
        uses_broadcast: true,
        target_block_count: 16,
        min_keys_per_split: 256,
    };

    /// Returns at least one kernel that fits `device`, with the best guess first.
    pub(super) fn list_candidates(self, device: &Device, workload: Workload) -> Vec<KernelConfig> {
        let head = workload.head;
        let largest_size = head.head_size.max(head.value_size);
        let max_bytes = device.target().unwrap_or(&Target::NVIDIA).workgroup_bytes as usize;
        if workload.rows <= self.max_decode_rows && largest_size <= MAX_DECODE_HEAD_SIZE {
            return vec![KernelConfig::Decode(self.choose_decode_config(workload, max_bytes))];
        }
        if self.uses_broadcast && largest_size <= MAX_UNROLLED_HEAD_SIZE {
            return vec![KernelConfig::Broadcast(self.choose_broadcast_config(device, workload))];
        }
        let is_large = workload.rows > 32 && workload.total_rows >= MIN_TOTAL_ROWS_FOR_LARGE_TILES;
        let mut candidates = Vec::new();
        if workload.is_f16 && largest_size <= MAX_UNROLLED_HEAD_SIZE {
            let tiles = list_matrix_tiles(device, head, is_large, max_bytes).into_iter();
            // One candidate remains for a kernel without matrices.
            candidates.extend(tiles.take(MAX_CANDIDATES - 1).map(KernelConfig::Cooperative));
        }
        let fits = |tile: &TiledConfig| {
            tile.count_workgroup_bytes(head) <= max_bytes
                && tile.rows * tile.count_thread_columns(head) <= MAX_TILED_REGISTERS
        };
        if is_large {
            let tiles = LARGE_TILES.into_iter().map(|tile| shrink_value_rows(tile, head, max_bytes));
            candidates.extend(tiles.filter(fits).map(KernelConfig::Tiled));
        }
        candidates.push(KernelConfig::Tiled(shrink_value_rows(SMALL_TILE, head, max_bytes)));
        candidates.truncate(if is_large { MAX_CANDIDATES } else { 1 });
        candidates
    }

    fn choose_decode_config(self, Workload { head, rows, .. }: Workload, max_bytes: usize) -> DecodeConfig {
        let largest_size = head.head_size.max(head.value_size);
        let team_size = largest_size.div_ceil(self.min_decode_columns.max(head.vector_width)).next_power_of_two();
        let team_size = team_size.min(MAX_DECODE_TEAM_SIZE).min(self.threads);
        let create_config = |rows: usize| DecodeConfig { threads: self.threads, team_size: team_size.max(rows), rows };
        let mut config = create_config(rows.next_power_of_two().min(MAX_DECODE_BLOCK_ROWS));
        while config.rows > 1
            && (config.count_workgroup_bytes() > max_bytes
                || !self.uses_broadcast
                    && config.rows * config.count_thread_columns(head, largest_size) > MAX_DECODE_REGISTERS)
        {
            config = create_config(config.rows / 2);
        }
        config
    }

    fn choose_broadcast_config(self, device: &Device, Workload { head, rows, .. }: Workload) -> BroadcastConfig {
        let uses_shuffles = device.target().is_none_or(|target| target.subgroup_sizes.is_some())
            && device.subgroup_size().is_none_or(|lanes| lanes as usize >= self.threads);
        let max_scores = MAX_BROADCAST_PRODUCTS / (head.head_size + head.value_size);
        let keys = if uses_shuffles { 4 } else { 2 };
        let rows = (rows / (4 * self.threads)).next_power_of_two().min(4).min(max_scores / keys);
        BroadcastConfig { threads: self.threads, rows, keys, uses_shuffles }
    }
}

/// Halves the chunk of values until the tiles fit in `max_bytes`, down to 4 rows.
fn shrink_value_rows(mut tile: TiledConfig, head: HeadShape, max_bytes: usize) -> TiledConfig {
    while tile.value_rows > 4 && tile.count_workgroup_bytes(head) > max_bytes {
        tile.value_rows /= 2;
    }
    tile
}

/// Empty if `device` has no cooperative matrices.
fn list_matrix_tiles(device: &Device, head: HeadShape, is_large: bool, max_bytes: usize) -> Vec<CooperativeConfig> {
    let has_lanes = device.subgroup_size().is_none_or(|lanes| lanes as usize == cooperative::LANES);
    if !has_lanes || device.cooperative_matrix_side().is_none() {
        return Vec::new();
    }
    let hardware_sizes = device.target().and_then(Target::planned_subgroup_sizes);
    let scales_every_tile = hardware_sizes.is_some_and(|(_, largest)| largest as usize > cooperative::LANES);
    let fits = |tile: &CooperativeConfig| {
        tile.count_workgroup_bytes(head) <= max_bytes && tile.count_matrix_registers(head) <= MAX_MATRIX_REGISTERS
    };
    let tiles = if is_large { &LARGE_MATRIX_TILES[..] } else { &SMALL_MATRIX_TILES };
    tiles.iter().map(|&tile| CooperativeConfig { scales_every_tile, ..tile }).filter(fits).collect()
}
