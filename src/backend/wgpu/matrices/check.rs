//! Runs one kernel with cooperative matrices and with fragments, and compares their results and their times.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use web_time::Instant;

use crate::abi::{BufferAddress, BufferId, KernelArgument, LaunchArguments, LaunchConfig, MemRefArgument};
use crate::backend::wgpu::WgpuBackend;
use crate::backend::{Engine, InitialContents, LoadedKernel};
use crate::diagnostic::{Result, Source};
use crate::ir::eval::encode;
use crate::ir::{Float, Type};
use crate::passes::{self, Kernel, ModuleIndex};
use crate::support::wait::block_on;
use crate::target::MatrixSides;
use crate::text;

// The sizes in `check.mlir`.
const INPUT_SIDE: usize = 64;
const TILE_SIDE: usize = 16;
const BLOCK_THREADS: i64 = 128;

const BLOCK_COUNT: usize = 256;
/// The kernel's loop is lengthened until the fragments take this long, which hides the latency of a submission.
const MIN_DURATION: Duration = Duration::from_millis(2);
const ITERATION_COUNTS: [usize; 6] = [16, 64, 256, 1024, 4096, 16384];
const RUN_COUNT: usize = 3;
const MIN_SPEEDUP: f64 = 1.1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    Incorrect,
    NotFaster,
    Faster,
}

/// The kernel, as it is compiled for a target with these `sides`.
struct Variant {
    kernel: LoadedKernel,
    sides: MatrixSides,
}

struct Check<'a> {
    engine: &'a mut Engine,
    input: MemRefArgument,
    output: MemRefArgument,
}

/// Checks the products of `float` factors. `engine` must have a [`WgpuBackend`] that nothing else uses.
pub fn check_products(engine: &mut Engine, float: Float, sides: MatrixSides) -> Result<Verdict> {
    let input = generate_input(float);
    let mut check = Check::new(engine, &input, float)?;
    let cooperative = Variant { kernel: load_kernel(float)?, sides };
    check.launch(&cooperative, INPUT_SIDE / TILE_SIDE)?;
    if !has_expected_sums(&check.read_output()?, &input) {
        return Ok(Verdict::Incorrect);
    }
    let speedup =
        check.measure_speedup(&cooperative, &Variant { kernel: load_kernel(float)?, sides: MatrixSides::NONE })?;
    Ok(if speedup >= MIN_SPEEDUP { Verdict::Faster } else { Verdict::NotFaster })
}

fn load_kernel(float: Float) -> Result<LoadedKernel> {
    let text = include_str!("check.mlir").replace("ELEMENT", &Type::Float(float).to_string());
    let module = text::parse(&Source::new("check.mlir", &text))?;
    passes::verify(&module)?;
    Ok(LoadedKernel::new(Kernel::new(&ModuleIndex::new(&module), 0)?, &module.source))
}

/// Integers whose sums of products are exact in `f32` in any order, and not in `f16`.
fn generate_input(float: Float) -> Vec<f32> {
    let mut input: Vec<f32> = (0..INPUT_SIDE.pow(2)).map(|index| (index * index % 4099 % 81) as f32 - 40.0).collect();
    // Hardware that rounds `f32` factors to 11 bits changes this one.
    input[5 * INPUT_SIDE + 5] = if float == Float::F16 { 2047.0 } else { 2049.0 };
    // Its products are infinities of both signs, and NaN.
    input[INPUT_SIDE.pow(2) - 1] = f32::INFINITY;
    input
}

/// `output` has the results of each block, after one pass over the input.
fn has_expected_sums(output: &[f32], input: &[f32]) -> bool {
    let expected = compute_sums(input);
    let is_equal = |(actual, expected): (&f32, &f32)| actual == expected || actual.is_nan() && expected.is_nan();
    output.iter().zip(expected.iter().cycle()).all(is_equal)
}

fn compute_sums(input: &[f32]) -> Vec<f32> {
    let x = |row: usize, column: usize| input[row * INPUT_SIDE + column];
    let compute_sum = |index: usize| {
        let (row, column) = (index / TILE_SIDE, index % TILE_SIDE);
        (0..INPUT_SIDE)
            .map(|k| x(row, k) * x(k, INPUT_SIDE - TILE_SIDE + column) + x(k, row) * x(column, k))
            .sum::<f32>()
    };
    (0..INPUT_SIDE * TILE_SIDE).map(|index| 2.0 * compute_sum(index)).collect()
}

fn allocate_matrix(engine: &mut Engine, [rows, columns]: [usize; 2], float: Float) -> Result<MemRefArgument> {
    let (rows, columns) = (rows as u64, columns as u64);
    let byte_count = rows * columns * u64::from(float.bits() / 8);
    let id: BufferId = engine.backend.allocate(&mut engine.memory, byte_count, InitialContents::Zeros)?;
    Ok(MemRefArgument::new(id, byte_count, [rows, columns][..].into(), [columns, 1][..].into()))
}

impl<'a> Check<'a> {
    fn new(engine: &'a mut Engine, elements: &[f32], float: Float) -> Result<Self> {
        let input = allocate_matrix(engine, [INPUT_SIDE; 2], float)?;
        let output = allocate_matrix(engine, [BLOCK_COUNT * INPUT_SIDE, TILE_SIDE], Float::F32)?;
        let to_bytes =
            |&element: &f32| encode(element.into(), float).to_le_bytes().into_iter().take(float.bits() as usize / 8);
        let bytes: Vec<u8> = elements.iter().flat_map(to_bytes).collect();
        engine.backend.write(&mut engine.memory, BufferAddress { buffer: input.buffer, byte_offset: 0 }, &bytes)?;
        Ok(Self { engine, input, output })
    }

    /// Also waits for the launch.
    fn launch(&mut self, variant: &Variant, iteration_count: usize) -> Result<()> {
        WgpuBackend::downcast(&mut *self.engine.backend).set_matrix_sides(variant.sides);
        let config = LaunchConfig {
            grid: [BLOCK_COUNT as i64, 1, 1],
            block: [BLOCK_THREADS, 1, 1],
            dynamic_shared_bytes: 0,
            cluster: [1; 3],
            subgroup_size: 0,
        };
        let mut arguments = LaunchArguments::default();
        arguments.push(KernelArgument::MemRef(self.input.clone()));
        arguments.push(KernelArgument::MemRef(self.output.clone()));
        arguments.push(KernelArgument::Scalar(iteration_count as u64));
        self.engine.launch(&variant.kernel, &config, &mut arguments)?;
        block_on(self.engine.wait())
    }

    fn read_output(&mut self) -> Result<Vec<f32>> {
        Ok(bytemuck::pod_collect_to_vec(block_on(self.engine.map_buffer(self.output.buffer, false))?))
    }

    /// The shortest of several runs, since the first may include compilation.
    fn measure_duration(&mut self, variant: &Variant, iteration_count: usize) -> Result<Duration> {
        let mut shortest = Duration::MAX;
        for _ in 0..RUN_COUNT {
            let start = Instant::now();
            self.launch(variant, iteration_count)?;
            shortest = shortest.min(start.elapsed());
        }
        Ok(shortest)
    }

    fn measure_speedup(&mut self, cooperative: &Variant, fragments: &Variant) -> Result<f64> {
        let mut speedup = 0.0;
        for iteration_count in ITERATION_COUNTS {
            let baseline = self.measure_duration(fragments, iteration_count)?;
            let duration = self.measure_duration(cooperative, iteration_count)?;
            speedup = baseline.div_duration_f64(duration);
            if baseline.max(duration) >= MIN_DURATION {
                break;
            }
        }
        Ok(speedup)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reduced_precision_and_lost_special_values_are_incorrect() {
        let input = generate_input(Float::F32);
        let sums = compute_sums(&input).repeat(2);
        assert!(has_expected_sums(&sums, &input));
        let round_to_f16 = |&value: &f32| half::f16::from_f32(value).to_f32();
        let rounded_input: Vec<f32> = input.iter().map(round_to_f16).collect();
        assert!(!has_expected_sums(&compute_sums(&rounded_input), &input));
        assert!(!has_expected_sums(&sums.iter().map(round_to_f16).collect::<Vec<_>>(), &input));
        for is_lost in [f32::is_nan, f32::is_infinite] {
            let finite: Vec<f32> = sums.iter().map(|&sum| if is_lost(sum) { 0.0 } else { sum }).collect();
            assert!(!has_expected_sums(&finite, &input));
        }
    }
}
