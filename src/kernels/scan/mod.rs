//! Prefix scans. A GPU reads the input once, and each block looks back at the results of earlier ones. A software
//! adapter reduces each block's segment, scans those totals, and then scans each segment from its prefix.

mod config;
mod look_back;
pub mod segments;
#[cfg(test)]
pub mod tests;
pub mod tile;

pub use config::{LookBackConfig, ScanConfig};
use segments::{ChunkLaunch, Links, Phase, ScanKernel, ScanOperation, launch_phases};
use tile::TileScan;

use super::access::prefetch_ahead;
use super::cache::get_or_generate;
use super::chunks::get_launch_capacity;
use super::copy::flatten;
use super::runs::{Run, store_run};
use crate::api::{Buffer, Kernel};
use crate::build::*;
use crate::diagnostic::Result;

/// The inclusive prefix scan: each result combines an element with all earlier ones, in row-major order.
///
/// Floats are grouped in a way that depends on the [`Tuning`](super::Tuning) and the length, and not on scheduling.
///
/// ```
/// # use lanemap::{Device, build::Combine, kernels};
/// # let device = Device::new()?;
/// let counts = device.buffer(&[3, 1, 4])?;
/// assert_eq!(kernels::scan(&counts, Combine::Add)?.read()?, [3, 4, 8]);
/// assert_eq!(kernels::exclusive_scan(&counts, Combine::Add)?.read()?, [0, 3, 4]);
/// # Ok::<(), lanemap::Error>(())
/// ```
pub fn scan<T: Number>(input: &Buffer<T>, combine: Combine) -> Result<Buffer<T>> {
    select_and_scan(input, combine, true)
}

/// The exclusive prefix scan: each result combines all earlier elements. The first is the
/// [identity](Combine::identity).
pub fn exclusive_scan<T: Number>(input: &Buffer<T>, combine: Combine) -> Result<Buffer<T>> {
    select_and_scan(input, combine, false)
}

fn select_and_scan<T: Number>(input: &Buffer<T>, combine: Combine, is_inclusive: bool) -> Result<Buffer<T>> {
    combine.check_type::<T>()?;
    if input.is_empty() {
        return input.device().allocate_uninitialized(input.shape());
    }
    let flat = flatten(input)?;
    let launch = |config| launch_scan(&flat, config, combine, is_inclusive);
    let config = ScanConfig::select::<T>(input.device(), "scan", input.len(), |config| launch(config).map(drop))?;
    launch(config)?.reshape(input.shape())
}

fn launch_scan<T: Number>(
    input: &Buffer<T>,
    config: ScanConfig,
    combine: Combine,
    is_inclusive: bool,
) -> Result<Buffer<T>> {
    let device = input.device();
    // With whole tiles, every store is a vector and needs no guard.
    let pad = |length: usize| length.next_multiple_of(config.tile_length());
    let output = device.allocate_uninitialized::<T>(&[pad(input.len())])?;
    let launch_chunk = |ChunkLaunch { phase, chunk, launch, status, totals, first_segment }: ChunkLaunch<T::Wide>| {
        let is_inclusive = is_inclusive || phase == Phase::Reduce;
        let kernel = get_or_generate(device, generate_scan::<T>, (config, combine, phase, is_inclusive))?;
        let (destination, source) = (output.slice(0, chunk.start..pad(chunk.end))?, input.slice(0, chunk)?);
        device.launch(&kernel, launch, (&source, &destination, status, totals, first_segment))
    };
    launch_phases(device, (config, combine), input.len(), get_launch_capacity(device, size_of::<T>()), &launch_chunk)?;
    output.slice(0, ..input.len())
}

type Parameters<T> = (Mem<T>, Mem<T>, Mem<u32>, Mem<<T as Number>::Wide>, Val<usize>);

fn generate_scan<T: Number>(
    (config, combine, phase, is_inclusive): (ScanConfig, Combine, Phase, bool),
) -> Result<Kernel<Parameters<T>>> {
    Kernel::new("scan", |input, output, status, totals, first_segment| {
        let operation = PrefixScan::<T> { input, output, config, combine, is_inclusive };
        ScanKernel { operation, config, combine, links: Links { status, totals, first_segment } }.emit(phase);
    })
}

struct PrefixScan<T> {
    input: Mem<T>,
    output: Mem<T>,
    config: ScanConfig,
    combine: Combine,
    is_inclusive: bool,
}

impl<T: Number> ScanOperation for PrefixScan<T> {
    type Sum = T::Wide;
    type Payload = ();

    fn get_length(&self) -> Val<usize> {
        self.input.len()
    }

    fn prefetch_input(&self, tile_start: Val<usize>) {
        prefetch_ahead(self.input, tile_start, self.config.tile_length());
    }

    /// Terms past the end of the input affect only the output's padding.
    fn load(&self, run: Run) -> (Vec<Val<T::Wide>>, ()) {
        (run.load(self.input).into_iter().map(Val::to).collect(), ())
    }

    fn store(
        &self,
        tile_start: Val<usize>,
        scan: &TileScan<T::Wide>,
        _: &[()],
        find_prefix: &dyn Fn() -> Val<T::Wide>,
    ) {
        let Self { output, config, combine, .. } = *self;
        if config.uses_prefetch {
            prefetch_ahead(output, tile_start, config.tile_length());
        }
        let mut tile_prefix = find_prefix();
        if !self.is_inclusive && T::BITS < 32 {
            // The identity of a minimum or maximum depends on the type.
            tile_prefix = combine.apply(combine.identity::<T>().to(), tile_prefix);
        }
        for (index, (run, &run_prefix)) in scan.runs.iter().zip(&scan.run_prefixes).enumerate() {
            let prefix = combine.apply(tile_prefix, run_prefix);
            let results = std::iter::once(prefix).chain(run.iter().map(|&partial| combine.apply(prefix, partial)));
            let results: Vec<_> = results.skip(self.is_inclusive.into()).take(run.len()).map(Val::to).collect();
            store_run(output, tile_start + config.get_run_offset(index), &results);
        }
    }
}
