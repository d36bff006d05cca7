//! Stream compaction: a scan of the flags gives each kept element its index. A block gathers its kept elements in
//! workgroup memory, so that it writes them contiguously.

use std::hash::Hash;

use super::access::prefetch_ahead;
use super::cache::{get_or_generate, get_or_generate_by_key};
use super::chunks::{get_launch_capacity, split_into_chunks};
use super::copy::flatten;
use super::runs::{MIN_RUN_LENGTH, Run, store_in_window};
use super::scan::ScanConfig;
use super::scan::segments::{ChunkLaunch, Links, Phase, ScanKernel, ScanOperation, get_chunk_length, launch_phases};
use super::scan::tile::TileScan;
use crate::api::{Buffer, Device, Kernel, Launch};
use crate::build::{self, *};
use crate::diagnostic::{Result, ensure};

/// The elements that [`compact`] or [`compact_by`] has kept. Their number is still on the device.
pub struct Compacted<T> {
    /// As long as the input. The elements after the kept ones are uninitialized.
    values: Buffer<T>,
    count: Buffer<u32>,
}

impl<T: Number> Compacted<T> {
    /// The number of kept elements, in a buffer of rank 0.
    pub fn count(&self) -> &Buffer<u32> {
        &self.count
    }

    /// Waits for the count, and returns a buffer with exactly the kept elements. They are not copied.
    pub fn into_exact(self) -> Result<Buffer<T>> {
        self.values.slice(0, ..self.count.read()?[0] as usize)
    }

    /// [`into_exact`](Self::into_exact), without blocking.
    pub async fn into_exact_async(self) -> Result<Buffer<T>> {
        self.values.slice(0, ..self.count.read_async().await?[0] as usize)
    }

    /// Returns a buffer as long as the input, with zeros after the kept elements, and the count. It does not wait.
    pub fn into_padded(self) -> Result<(Buffer<T>, Buffer<u32>)> {
        let device = self.values.device();
        let kernel = get_or_generate(device, generate_padding::<T>, ())?;
        for chunk in split_into_chunks(self.values.len(), get_launch_capacity(device, size_of::<T>()), 256) {
            let (launch, start) = (Launch::threads(chunk.len()), chunk.start);
            device.launch(&kernel, launch, (&self.values.slice(0, chunk)?, &self.count, start))?;
        }
        Ok((self.values, self.count))
    }
}

/// Keeps the elements whose `mask` is not zero, in row-major order. The shapes must be equal, with fewer than 2³²
/// elements.
///
/// ```
/// # use lanemap::{Device, kernels};
/// # let device = Device::new()?;
/// let (values, mask) = (device.buffer(&[1.5f32, 2.5, 3.5])?, device.buffer(&[1u8, 0, 1])?);
/// assert_eq!(kernels::compact(&values, &mask)?.into_exact()?.read()?, [1.5, 3.5]);
/// assert_eq!(kernels::compact_by(&values, |x| x.gt(2.0))?.into_exact()?.read()?, [2.5, 3.5]);
/// # Ok::<(), lanemap::Error>(())
/// ```
pub fn compact<T: Number, M: Number>(values: &Buffer<T>, mask: &Buffer<M>) -> Result<Compacted<T>> {
    ensure!(
        values.shape() == mask.shape(),
        "compact requires a mask with the shape of the values, {:?}, but got {:?}",
        values.shape(),
        mask.shape()
    );
    ensure!(values.device() == mask.device(), "the buffers belong to different devices");
    select_and_compact(values, &flatten(mask)?, (), &|run, _, mask| {
        run.load(mask).into_iter().map(|flag| flag.ne(M::zeroed())).collect()
    })
}

/// As [`compact`], for the elements that satisfy `predicate`. That has the same restrictions as the closure of
/// [`map`](super::map()), and may be evaluated more than once for an element.
pub fn compact_by<T: Number>(values: &Buffer<T>, predicate: impl Fn(Val<T>) -> Val<bool>) -> Result<Compacted<T>> {
    let predicate = |value| build::trace_elementwise(|| predicate(value));
    let fingerprint = build::fingerprint(|| Mem::<u32, 0>::declare().set((), predicate(Val::declare()).to::<u32>()))?;
    let no_mask = values.device().allocate_uninitialized::<u32>(&[0])?;
    select_and_compact(values, &no_mask, fingerprint, &|_, values, _| values.iter().copied().map(predicate).collect())
}

/// Returns whether to keep each element of a run, given its values and the whole mask.
type ComputeFlags<'a, T, M> = &'a dyn Fn(Run, &[Val<T>], Mem<M>) -> Vec<Val<bool>>;

/// `mask` is empty if `compute_flags` does not use it. `key` identifies `compute_flags`.
fn select_and_compact<T: Number, M: Number>(
    values: &Buffer<T>,
    mask: &Buffer<M>,
    key: impl Clone + Eq + Hash + Send + 'static,
    compute_flags: ComputeFlags<T, M>,
) -> Result<Compacted<T>> {
    let (device, length) = (values.device(), values.len());
    ensure!(u32::try_from(length).is_ok(), Limit: "the input has {length} elements, which exceeds the range of a 32-bit count");
    if length == 0 {
        return Ok(Compacted { values: device.zeros(&[0])?, count: device.zeros(&[])? });
    }
    let flat = flatten(values)?;
    let launch = |config| launch_compaction(&flat, mask, fit_tile::<T>(device, config), key.clone(), compute_flags);
    launch(ScanConfig::select::<T>(device, "compact", length, |config| launch(config).map(drop))?)
}

/// Shrinks the tile until it leaves a quarter of the workgroup memory for the scan.
fn fit_tile<T: Number>(device: &Device, mut config: ScanConfig) -> ScanConfig {
    let available_bytes = device.target().map_or(usize::MAX, |target| target.workgroup_bytes as usize / 4 * 3);
    while config.tile_length() * Val::<T>::WORD_COUNT * 4 > available_bytes && config.thread_elements > MIN_RUN_LENGTH {
        config.thread_elements /= 2;
    }
    ScanConfig { run_length: config.run_length.min(config.thread_elements), ..config }
}

/// A chunk's elements may go to any *window* of the output up to its own, so it has one launch for each.
fn launch_compaction<T: Number, M: Number>(
    input: &Buffer<T>,
    mask: &Buffer<M>,
    config: ScanConfig,
    key: impl Clone + Eq + Hash + Send + 'static,
    compute_flags: ComputeFlags<T, M>,
) -> Result<Compacted<T>> {
    let (device, length) = (input.device(), input.len());
    let (output, count) = (device.allocate_uninitialized::<T>(&[length])?, device.allocate_uninitialized(&[])?);
    let mask_bytes = if mask.is_empty() { 0 } else { size_of::<M>() };
    let capacity = get_chunk_length(config, get_launch_capacity(device, size_of::<T>().max(mask_bytes)));
    let launch_chunk = |ChunkLaunch { phase, chunk, launch, status, totals, first_segment }: ChunkLaunch<u32>| {
        let generate = || generate_compaction(config, phase, compute_flags);
        let kernel = get_or_generate_by_key::<T, _, _>(device, (key.clone(), config, phase), generate)?;
        let source = input.slice(0, chunk.clone())?;
        let mask = if mask.is_empty() { mask.clone() } else { mask.slice(0, chunk.clone())? };
        let output_end = if phase == Phase::Reduce { 0 } else { chunk.end };
        split_into_chunks(output_end, capacity, capacity).try_for_each(|window| {
            let (window_start, window) = (window.start as u32, output.slice(0, window)?);
            device.launch(
                &kernel,
                launch,
                (&source, &mask, &window, window_start, &count, status, totals, first_segment),
            )
        })
    };
    launch_phases(device, (config, Combine::Add), length, capacity, &launch_chunk)?;
    Ok(Compacted { values: output, count })
}

type Parameters<T, M> = (Mem<T>, Mem<M>, Mem<T>, Val<u32>, Mem<u32, 0>, Mem<u32>, Mem<u32>, Val<usize>);

fn generate_compaction<T: Number, M: Number>(
    config: ScanConfig,
    phase: Phase,
    compute_flags: ComputeFlags<T, M>,
) -> Result<Kernel<Parameters<T, M>>> {
    Kernel::new("compact", |input, mask, window, window_start, count, status, totals, first_segment| {
        let operation = Compaction { input, mask, window, window_start, count, config, compute_flags };
        let links = Links { status, totals, first_segment };
        ScanKernel { operation, config, combine: Combine::Add, links }.emit(phase);
    })
}

struct Compaction<'a, T, M> {
    input: Mem<T>,
    mask: Mem<M>,
    /// The part of the output that starts at the index `window_start`.
    window: Mem<T>,
    window_start: Val<u32>,
    count: Mem<u32, 0>,
    config: ScanConfig,
    compute_flags: ComputeFlags<'a, T, M>,
}

impl<T: Number, M: Number> ScanOperation for Compaction<'_, T, M> {
    type Sum = u32;
    /// The words of each element, and 1 if it is kept.
    type Payload = Vec<(Vec<Val<u32>>, Val<u32>)>;

    fn get_length(&self) -> Val<usize> {
        self.input.len()
    }

    fn prefetch_input(&self, tile_start: Val<usize>) {
        prefetch_ahead(self.input, tile_start, self.config.tile_length());
    }

    fn load(&self, run: Run) -> (Vec<Val<u32>>, Self::Payload) {
        let values = run.load(self.input);
        let exists = |offset: usize| if run.is_clamped { (run.start + offset).lt(self.input.len()) } else { val(true) };
        let flags = (self.compute_flags)(run, &values, self.mask).into_iter().enumerate();
        let terms: Vec<Val<u32>> = flags.map(|(offset, is_kept)| (is_kept & exists(offset)).to()).collect();
        (terms.clone(), values.into_iter().map(Val::to_words).zip(terms).collect())
    }

    fn store(
        &self,
        tile_start: Val<usize>,
        scan: &TileScan<u32>,
        payloads: &[Self::Payload],
        find_prefix: &dyn Fn() -> Val<u32>,
    ) {
        let tile_length = self.config.tile_length();
        let kept = Mem::<u32, 2>::shared([Val::<T>::WORD_COUNT, tile_length]);
        for ((payload, run), &run_prefix) in payloads.iter().zip(&scan.runs).zip(&scan.run_prefixes) {
            for ((words, flag), &partial_count) in payload.iter().zip(run) {
                let position = (run_prefix + partial_count - 1).to::<usize>() % tile_length;
                when(flag.ne(0), || (0..words.len()).for_each(|word| kept.set((word, position), words[word])));
            }
        }
        let prefix = find_prefix();
        barrier();
        let kept_count = scan.total.min(tile_length as u32).to::<usize>();
        range(thread_id(X), kept_count).step(self.config.threads).for_each(|position| {
            let words: Vec<_> = (0..Val::<T>::WORD_COUNT).map(|word| kept.get((word, position))).collect();
            let index = prefix - self.window_start + position.to::<u32>();
            store_in_window(self.window, index, val(true), Val::from_words(&words));
        });
        let is_last_tile = (tile_start + tile_length).ge(self.input.len());
        when(is_last_tile & thread_id(X).eq(0), || self.count.set((), prefix + scan.total));
        if self.config.iterations > 1 {
            barrier();
        }
    }
}

type PaddingKernel<T> = Kernel<(Mem<T>, Mem<u32, 0>, Val<usize>)>;

fn generate_padding<T: Number>((): ()) -> Result<PaddingKernel<T>> {
    Kernel::new("pad_compacted", |chunk: Mem<T>, count: Mem<u32, 0>, chunk_start: Val<usize>| {
        let kept_count = count.get(()).to::<usize>();
        Over::Grid.for_each(chunk.len(), |[index]| {
            when((chunk_start + index).ge(kept_count), || chunk.set(index, T::zeroed()));
        });
    })
}
