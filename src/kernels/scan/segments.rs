//! Connects the segments of a scan: the kernel around a [`ScanOperation`], and its launches.

use std::ops::Range;

use super::config::{LookBackConfig, ScanConfig};
use super::look_back::LookBack;
use super::tile::{TileScan, reduce_tile, scan_tile};
use crate::api::{Buffer, Device, Launch};
use crate::build::*;
use crate::diagnostic::Result;
use crate::kernels::chunks::split_into_chunks;
use crate::kernels::runs::{Run, clamp_to_whole_tiles};
use crate::kernels::tuning::reduce_pairwise;

/// What a kernel scans, and what it does with the results.
pub trait ScanOperation {
    type Sum: Number;
    /// What `store` needs of a run besides its scan.
    type Payload: State;

    fn get_length(&self) -> Val<usize>;
    fn prefetch_input(&self, tile_start: Val<usize>);
    /// Returns the terms of `run`.
    fn load(&self, run: Run) -> (Vec<Val<Self::Sum>>, Self::Payload);
    /// The whole block calls `find_prefix` once, which combines all earlier tiles and may wait for them.
    fn store(
        &self,
        tile_start: Val<usize>,
        scan: &TileScan<Self::Sum>,
        payloads: &[Self::Payload],
        find_prefix: &dyn Fn() -> Val<Self::Sum>,
    );
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Phase {
    /// Writes the total of each segment.
    Reduce,
    /// Scans each segment, given the inclusive scan of the totals.
    Propagate,
    /// Scans each segment, with no earlier launch.
    SinglePass(LookBackConfig),
}

/// The parameters that connect a block to the other segments. Each [`Phase`] uses only one of the arrays.
#[derive(Clone, Copy)]
pub struct Links<S> {
    pub status: Mem<u32>,
    pub totals: Mem<S>,
    /// The number of segments in earlier chunks.
    pub first_segment: Val<usize>,
}

/// One launch, with the arguments for its [`Links`].
pub struct ChunkLaunch<'a, S> {
    pub phase: Phase,
    pub chunk: Range<usize>,
    pub launch: Launch,
    pub status: &'a Buffer<u32>,
    pub totals: &'a Buffer<S>,
    pub first_segment: usize,
}

/// The largest chunk length up to `capacity` that is a whole number of segments.
pub fn get_chunk_length(config: ScanConfig, capacity: usize) -> usize {
    (capacity / config.segment_length()).max(1) * config.segment_length()
}

/// Calls `launch` for each phase and chunk of a scan of `length` elements, which is not zero.
pub fn launch_phases<S: Number>(
    device: &Device,
    (config, combine): (ScanConfig, Combine),
    length: usize,
    capacity: usize,
    launch: &dyn Fn(ChunkLaunch<S>) -> Result<()>,
) -> Result<()> {
    let (segment_length, segment_count) = (config.segment_length(), length.div_ceil(config.segment_length()));
    let launch_phase = |phase, length, status: &Buffer<u32>, totals: &Buffer<S>| {
        split_into_chunks(length, get_chunk_length(config, capacity), segment_length).try_for_each(|chunk| {
            let (block_count, first_segment) = (chunk.len().div_ceil(segment_length), chunk.start / segment_length);
            launch(ChunkLaunch {
                phase,
                chunk,
                launch: config.create_launch(block_count),
                status,
                totals,
                first_segment,
            })
        })
    };
    let (no_status, no_totals) = (device.allocate_uninitialized(&[0])?, device.allocate_uninitialized(&[0])?);
    if segment_count == 1 {
        return launch_phase(Phase::Propagate, length, &no_status, &no_totals);
    }
    if let Some(look_back) = config.look_back {
        let status = device.zeros(&[LookBack::<S>::count_status_words(segment_count, config.threads)])?;
        return launch_phase(Phase::SinglePass(look_back), length, &status, &no_totals);
    }
    // No segment needs the total of the last one, which may be partial.
    let totals = device.allocate_uninitialized::<S>(&[segment_count - 1])?;
    launch_phase(Phase::Reduce, totals.len() * segment_length, &no_status, &totals)?;
    launch_phase(Phase::Propagate, length, &no_status, &super::scan(&totals, combine)?)
}

/// The body of a scan kernel.
pub struct ScanKernel<O: ScanOperation> {
    pub operation: O,
    pub config: ScanConfig,
    pub combine: Combine,
    pub links: Links<O::Sum>,
}

impl<O: ScanOperation> ScanKernel<O> {
    pub fn emit(&self, phase: Phase) {
        // A small block is then one subgroup with no idle lanes.
        prefer_subgroup_size(self.config.threads.min(32) as u32);
        skip_workgroup_zero_init();
        match phase {
            Phase::Reduce => self.reduce_segment(),
            Phase::Propagate => self.scan_segment(),
            Phase::SinglePass(look_back) => self.scan_with_look_back(look_back),
        }
    }

    fn reduce_segment(&self) {
        let Self { config, combine, links, .. } = *self;
        let thread_total = self.fold_tiles(combine.identity(), |total, tile| {
            let runs = (0..config.run_count()).map(|run| self.load_whole_run(tile, val(run)));
            combine.apply(total, reduce_pairwise(combine, &runs.flat_map(|(terms, _)| terms).collect::<Vec<_>>()))
        });
        let total = thread_total.reduce_block(combine);
        when(thread_id(X).eq(0), || links.totals.set(links.first_segment + block_id(X), total));
    }

    fn scan_segment(&self) {
        let Self { config, combine, links, .. } = *self;
        let segment = links.first_segment + block_id(X);
        let initial = if_else(segment.gt(0), || links.totals.get(segment - 1), || combine.identity());
        self.fold_tiles(initial, |prefix, tile| {
            let (scan, payloads) = self.load_and_scan(tile);
            self.operation.store(tile * config.tile_length(), &scan, &payloads, &|| prefix);
            combine.apply(prefix, scan.total)
        });
    }

    fn scan_with_look_back(&self, look_back_config: LookBackConfig) {
        let Self { config, combine, links, .. } = *self;
        let look_back = LookBack::new(links.status, combine, look_back_config, config.threads);
        let tile = look_back_config.get_tile();
        let (scan, payloads) = self.load_and_scan(tile);
        look_back.publish_total(links.first_segment + tile, scan.total);
        // Earlier launches have published all their totals, so a missing tile is in this chunk.
        let compute_total = |missing_tile: Val<usize>| {
            let tile = missing_tile.max(links.first_segment) - links.first_segment;
            reduce_tile(config, combine, |run| self.load_whole_run(tile, run).0)
        };
        let find_prefix = || look_back.find_prefix(links.first_segment + tile, &compute_total);
        self.operation.store(tile * config.tile_length(), &scan, &payloads, &find_prefix);
    }

    /// Visits the index of each tile of this block's segment.
    fn fold_tiles<S: State>(&self, initial: S, visit: impl Fn(S, Val<usize>) -> S) -> S {
        let config = self.config;
        if config.iterations == 1 {
            return visit(initial, block_id(X));
        }
        let first_tile = block_id(X) * config.iterations;
        let tile_count = (self.operation.get_length() + (config.tile_length() - 1)) / config.tile_length();
        range(first_tile, (first_tile + config.iterations).min(tile_count)).fold(initial, |state, tile| {
            if config.uses_prefetch {
                self.operation.prefetch_input(tile * config.tile_length());
            }
            visit(state, tile)
        })
    }

    /// `tile` must be within the input.
    fn load_whole_run(&self, tile: Val<usize>, run: Val<usize>) -> (Vec<Val<O::Sum>>, O::Payload) {
        let tile = clamp_to_whole_tiles(tile, self.config.tile_length(), self.operation.get_length());
        self.load_run(tile, run, false)
    }

    fn load_run(&self, tile: Val<usize>, run: Val<usize>, is_clamped: bool) -> (Vec<Val<O::Sum>>, O::Payload) {
        let start = tile * self.config.tile_length() + self.config.get_run_offset(run);
        self.operation.load(Run { start, length: self.config.run_length, is_clamped })
    }

    /// One branch covers all loads, so that they are issued together.
    fn load_and_scan(&self, tile: Val<usize>) -> (TileScan<O::Sum>, Vec<O::Payload>) {
        let run_indices = || (0..self.config.run_count()).map(val);
        let (runs, payloads): (Vec<_>, Vec<_>) = if_else(
            tile.lt(self.operation.get_length() / self.config.tile_length()),
            || run_indices().map(|run| self.load_whole_run(tile, run)).unzip(),
            || run_indices().map(|run| self.load_run(tile, run, true)).unzip(),
        );
        (scan_tile(self.config, self.combine, &runs), payloads)
    }
}
