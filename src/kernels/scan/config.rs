//! The shapes of the scan kernels.

use crate::api::{Device, Launch};
use crate::build::*;
use crate::diagnostic::Result;
use crate::kernels::autotune::select_fastest;
use crate::kernels::chunks::get_launch_capacity;
use crate::kernels::runs::{MIN_RUN_LENGTH, get_vector_length};
use crate::kernels::tuning::{Tuning, is_emulated_f64};

/// Up to this length, small tiles are needed to fill a GPU.
const MAX_SMALL_LENGTH: usize = 1 << 18;
const MIN_AUTOTUNED_LENGTH: usize = 1 << 23;

/// A block scans a *segment*, which is one *tile* for each iteration. A thread's part of a tile consists of *runs* of
/// consecutive elements. Adjacent lanes have adjacent runs, and the runs of a subgroup are contiguous.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ScanConfig {
    pub threads: usize,
    /// The elements per thread and tile.
    pub thread_elements: usize,
    pub run_length: usize,
    /// 1 with a look-back.
    pub iterations: usize,
    pub uses_prefetch: bool,
    /// Without a look-back, an earlier launch reduces each segment.
    pub look_back: Option<LookBackConfig>,
}

/// How a block waits for the results of earlier tiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LookBackConfig {
    /// How often a thread finds a result missing before its block computes that result. At least 1.
    pub poll_limit: u32,
    /// Whether block 0 has the last tile. The results are the same, as they are for any order of the blocks.
    pub reverses_tiles: bool,
}

impl LookBackConfig {
    /// A poll takes about half a microsecond, and a tile that is running takes a few microseconds.
    pub const GPU: Self = Self { poll_limit: 64, reverses_tiles: false };

    /// The index of this block's tile in the launch.
    pub fn get_tile(self) -> Val<usize> {
        if self.reverses_tiles { grid_dim(X) - 1 - block_id(X) } else { block_id(X) }
    }
}

impl ScanConfig {
    pub const GPU: Self = Self {
        threads: 512,
        thread_elements: 16,
        run_length: MIN_RUN_LENGTH,
        iterations: 1,
        uses_prefetch: false,
        look_back: Some(LookBackConfig::GPU),
    };

    /// A software adapter gives each processor a contiguous range of blocks, so a look-back would always time out.
    pub const SOFTWARE: Self =
        Self { threads: 8, thread_elements: 16, run_length: 16, iterations: 128, uses_prefetch: true, look_back: None };

    /// Chooses a configuration for `length` elements of type `T`. `launch` must be repeatable.
    pub fn select<T: Number>(
        device: &Device,
        family: &'static str,
        length: usize,
        launch: impl Fn(Self) -> Result<()>,
    ) -> Result<Self> {
        let base = Tuning::of(device).scan;
        if base.look_back.is_some() && length <= MAX_SMALL_LENGTH {
            return Ok(Self { threads: 256, thread_elements: MIN_RUN_LENGTH, ..base });
        }
        if base.look_back.is_none() || length < MIN_AUTOTUNED_LENGTH {
            return Ok(base.fit::<T>(device));
        }
        let mut candidates = Vec::new();
        for candidate in base.list_candidates().map(|candidate| candidate.fit::<T>(device)) {
            candidates.extend((!candidates.contains(&candidate)).then_some(candidate));
        }
        select_fastest(device, family, (size_of::<T>(), length.ilog2() / 3), &candidates, launch)
    }

    pub fn list_candidates(self) -> [Self; 5] {
        let reshape = |threads, thread_elements| Self { threads, thread_elements, ..self };
        [self, reshape(256, 32), reshape(256, 16), reshape(512, 32), reshape(128, 32)]
    }

    /// Adapts to the device's limits and to the size of `T`.
    pub fn fit<T: Number>(mut self, device: &Device) -> Self {
        if is_emulated_f64::<T>(device) {
            (self.thread_elements, self.run_length) = (MIN_RUN_LENGTH, MIN_RUN_LENGTH);
        }
        if self.look_back.is_none() {
            let bound_tile_count = get_launch_capacity(device, size_of::<u64>()) / self.tile_length();
            return Self { iterations: bound_tile_count.clamp(1, self.iterations), ..self };
        }
        let threads = device.target().map_or(self.threads, |target| self.threads.min(target.block_threads as usize));
        let thread_elements = (self.thread_elements / Val::<T>::WORD_COUNT).max(MIN_RUN_LENGTH);
        // Each run of a thread costs one subgroup scan, which takes ten barriers if it is emulated.
        let has_subgroups = device.target().is_none_or(|target| target.subgroup_sizes.is_some());
        let run_length = if has_subgroups { get_vector_length::<T>().min(thread_elements) } else { thread_elements };
        Self { threads: 1 << threads.ilog2(), thread_elements, run_length, ..self }
    }

    pub fn run_count(self) -> usize {
        self.thread_elements / self.run_length
    }

    pub fn tile_length(self) -> usize {
        self.threads * self.thread_elements
    }

    pub fn segment_length(self) -> usize {
        self.tile_length() * self.iterations
    }

    pub fn create_launch(self, block_count: usize) -> Launch {
        Launch::covering([block_count * self.threads], [self.threads as u32])
    }

    /// The offset in a tile of this thread's run with the index `run`.
    pub fn get_run_offset(self, run: impl Operand<usize>) -> Val<usize> {
        if self.run_count() == 1 {
            return thread_id(X) * self.run_length;
        }
        let subgroup_offset = subgroup_id() * subgroup_size() * self.thread_elements;
        subgroup_offset + lane_id() * self.run_length + run.into_val() * subgroup_size() * self.run_length
    }
}
