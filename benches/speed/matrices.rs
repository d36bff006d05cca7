//! The matmul in `shaders/matmul_mma.mlir`, compared with the library's.

use lanemap::half::f16;
use lanemap::{Buffer, Device, DeviceOptions, Experimental, Launch, Program, bytemuck, kernels};

use crate::options::get_gpu_options;
use crate::timing::{format_duration, measure_median_seconds};

const MLIR: &str = include_str!("../../shaders/matmul_mma.mlir");
const SIDE: usize = 1024;

type Times = fn() -> Option<[f64; 2]>;

const CASES: [(&str, Times); 3] = [
    ("MMA matmul on fragments, f32, 1024³", || compare(MLIR, f32::from, false)),
    ("MMA matmul on fragments, f16 into f32, 1024³", || compare(&format_f16_kernel(), f16::from, false)),
    ("MMA matmul on cooperative matrices, f16 into f32, 1024³", || compare(&format_f16_kernel(), f16::from, true)),
];

pub fn report(filter: &str) {
    println!("\n| Kernel | Time | The library's matmul in f32 | Ratio |\n|---|--:|--:|--:|");
    for (name, times) in CASES.iter().filter(|(name, _)| name.contains(filter)) {
        match times() {
            Some([mma, library]) => {
                println!("| {name} | {} | {} | {:.2} |", format_duration(mma), format_duration(library), mma / library)
            }
            None => println!("| {name} | the adapter has none | | |"),
        }
    }
}

/// The same kernel with factors of f16.
fn format_f16_kernel() -> String {
    MLIR.replace("!factor = f32", "!factor = f16")
}

fn compare<T: bytemuck::Pod>(mlir: &str, element: fn(i8) -> T, is_cooperative: bool) -> Option<[f64; 2]> {
    // SAFETY: a bug in wgpu can harm only this benchmark.
    let allowed = unsafe { Experimental::allowed() };
    let cooperative_matrices = if is_cooperative { allowed } else { Experimental::default() };
    let device = Device::open(&DeviceOptions { cooperative_matrices, ..get_gpu_options() }).unwrap();
    if is_cooperative && device.target()?.f16_matrix_side == 0 {
        return None;
    }
    let kernel = Program::parse("benchmark", mlir).unwrap().kernel("matmul_mma").unwrap();
    let [a, b] = [1, 2].map(|seed| generate_matrix(&device, seed, element));
    let [wide_a, wide_b] = [1, 2].map(|seed| generate_matrix(&device, seed, f32::from));
    let c = device.zeros::<f32>(&[SIDE, SIDE]).unwrap();
    let mut run_mma = || {
        device.launch(&kernel, Launch::new([32, 8, 1], [32, 4, 1]), (&a, &b, &c)).and_then(|()| device.wait()).unwrap()
    };
    let mut library = || kernels::matmul(&wide_a, &wide_b).and_then(|_| device.wait()).unwrap();
    let times = measure_median_seconds([&mut run_mma, &mut library]);
    assert!(c.read().unwrap() == kernels::matmul(&wide_a, &wide_b).unwrap().read().unwrap(), "the products differ");
    Some(times)
}

/// Small integers, so that every sum is exact.
fn generate_matrix<T: bytemuck::Pod>(device: &Device, seed: u64, element: fn(i8) -> T) -> Buffer<T> {
    let mut random = fastrand::Rng::with_seed(seed);
    let elements: Vec<T> = (0..SIDE * SIDE).map(|_| element(random.i8(-4..=4))).collect();
    device.buffer(&elements).unwrap().reshape(&[SIDE, SIDE]).unwrap()
}
