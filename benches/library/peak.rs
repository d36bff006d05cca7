//! Measures the adapter's copy bandwidth and arithmetic rates, which bound the time of every case.

use lanemap::build::*;
use lanemap::half::f16;
use lanemap::{Buffer, Device, Kernel, Launch, Result, kernels};

use crate::case::Case;
use crate::queued::measure_queued_seconds;

const BLOCK_THREADS: usize = 256;
const SUBGROUP_LANES: usize = 32;
const ITERATION_COUNT: usize = 256;
/// Independent accumulators, which hide the latency of each instruction.
const CHAIN_COUNT: usize = 16;
const STEPS_PER_ITERATION: usize = 8;

pub struct PeakRates {
    pub bytes_per_second: f64,
    pub f32_flops_per_second: f64,
    /// On cooperative matrices, if the device uses them.
    pub f16_flops_per_second: f64,
}

impl PeakRates {
    pub fn measure(device: &Device, is_software: bool) -> Result<Self> {
        let (copy_length, thread_count) = if is_software { (1 << 24, 1 << 14) } else { (1 << 27, 1 << 20) };
        let f32_flops_per_second = measure_fma_rate(device, thread_count)?;
        let f16_flops_per_second = match device.cooperative_matrix_side() {
            Some(side) => measure_matrix_rate(device, thread_count, side)?,
            None => f32_flops_per_second,
        };
        let bytes_per_second = measure_copy_bandwidth(device, copy_length)?;
        Ok(Self { bytes_per_second, f32_flops_per_second, f16_flops_per_second })
    }

    /// The case's rate with its unit, and its share of the peak rate that bounds it.
    pub fn compute_rate(&self, case: &Case, seconds: f64) -> (String, f64) {
        let cost = case.get_cost();
        let (bytes_per_second, flops_per_second) = (cost.bytes as f64 / seconds, cost.flops as f64 / seconds);
        let peak_flops = if case.is_f16 { self.f16_flops_per_second } else { self.f32_flops_per_second };
        let (memory_share, arithmetic_share) =
            (bytes_per_second / self.bytes_per_second, flops_per_second / peak_flops);
        if memory_share >= arithmetic_share {
            (format!("{:.1} GB/s", bytes_per_second / 1e9), memory_share)
        } else {
            (format!("{:.1} GFLOP/s", flops_per_second / 1e9), arithmetic_share)
        }
    }
}

fn time_launch(device: &Device, launch: impl Fn() -> Result<()>) -> Result<f64> {
    launch()?;
    device.wait()?;
    Ok(measure_queued_seconds(|| launch().unwrap(), || device.wait().unwrap()))
}

/// The faster of the driver's copy command and a copy kernel. Counts the bytes read and the bytes written.
fn measure_copy_bandwidth(device: &Device, length: usize) -> Result<f64> {
    let source = device.buffer(&(0..length as u32).collect::<Vec<_>>())?;
    let destination = device.zeros::<u32>(&[length])?;
    let kernel_seconds = time_launch(device, || kernels::map_into(&destination, &source, |x| x))?;
    let command_seconds = time_launch(device, || submit_copy_command(&destination, &source))?;
    Ok((2 * length * size_of::<u32>()) as f64 / kernel_seconds.min(command_seconds))
}

fn submit_copy_command(destination: &Buffer<u32>, source: &Buffer<u32>) -> Result<()> {
    let (device, queue) = source.device().to_wgpu().expect("the device is a GPU");
    let byte_count = (source.len() * size_of::<u32>()) as u64;
    let ((source, source_offset), (destination, destination_offset)) = (source.to_wgpu()?, destination.to_wgpu()?);
    let mut encoder = device.create_command_encoder(&Default::default());
    encoder.copy_buffer_to_buffer(&source, source_offset, &destination, destination_offset, byte_count);
    queue.submit([encoder.finish()]);
    Ok(())
}

fn measure_fma_rate(device: &Device, thread_count: usize) -> Result<f64> {
    let kernel = Kernel::new("fma_chains", |factor: Val<f32>, output: Mem<f32>| {
        let initial: [_; CHAIN_COUNT] = std::array::from_fn(|chain| (global_id(X) + chain).to::<f32>());
        let advance_chain = |x: Val<f32>| (0..STEPS_PER_ITERATION).fold(x, |x, _| x.mul_add(factor, factor));
        let chains = range(0, ITERATION_COUNT).fold(initial, |chains, _| chains.map(advance_chain));
        output.set(global_id(X), chains.into_iter().fold(val(0.0), |sum, x| sum + x));
    })?;
    let output = device.zeros::<f32>(&[thread_count])?;
    let launch = Launch::covering([thread_count], [BLOCK_THREADS as u32]);
    let seconds = time_launch(device, || device.launch(&kernel, launch, (0.5, &output)))?;
    // Each chain converges to the fixed point of x / 2 + 1 / 2.
    assert!(output.read()?.iter().all(|sum| (sum - CHAIN_COUNT as f32).abs() < 1e-3));
    Ok((2 * thread_count * ITERATION_COUNT * CHAIN_COUNT * STEPS_PER_ITERATION) as f64 / seconds)
}

fn measure_matrix_rate(device: &Device, thread_count: usize, side: usize) -> Result<f64> {
    const TILES_PER_AXIS: usize = 3;
    let (shape, layout) = ([side, side], MatrixLayout::RowMajor(side));
    let kernel = Kernel::new("matrix_chains", |factors: Mem<f16>, output: Mem<f32>| {
        let load_a = |tile: usize| MatrixA::load(shape, factors, tile * side * side, layout);
        let load_b = |tile: usize| MatrixB::load(shape, factors, tile * side * side, layout);
        let (a, b): (Vec<_>, Vec<_>) = (0..TILES_PER_AXIS).map(|tile| (load_a(tile), load_b(tile))).unzip();
        let zeros = [MatrixC::splat(shape, 0f32); TILES_PER_AXIS * TILES_PER_AXIS];
        let sums = range(0, ITERATION_COUNT).fold(zeros, |sums, _| {
            std::array::from_fn(|tile| a[tile / TILES_PER_AXIS].mul_add(b[tile % TILES_PER_AXIS], sums[tile]))
        });
        let total = sums.into_iter().reduce(|total, sum| total + sum).expect("there are several tiles");
        total.store(output, global_id(X) / SUBGROUP_LANES * side * side, layout);
    })?;
    let subgroup_count = thread_count / SUBGROUP_LANES;
    let factors = device.buffer(&vec![f16::ONE; TILES_PER_AXIS * side * side])?;
    let output = device.zeros::<f32>(&[subgroup_count * side * side])?;
    let launch = Launch::covering([thread_count], [BLOCK_THREADS as u32]);
    let seconds = time_launch(device, || device.launch(&kernel, launch, (&factors, &output)))?;
    let product_count = ITERATION_COUNT * TILES_PER_AXIS * TILES_PER_AXIS;
    assert!(output.read()?.iter().all(|&total| total == (product_count * side) as f32));
    Ok((2 * subgroup_count * product_count * side.pow(3)) as f64 / seconds)
}
