//! Times each feature that lanemap may have to emulate: through the API on the GPU and as core WebGPU, and through
//! the command. `cargo bench --bench features -- WORD` runs those whose names contain the word.

mod options;

use std::process::{Command, Stdio};
use std::time::Instant;

use lanemap::build::*;
use lanemap::half::{bf16, f16};
use lanemap::{Device, DeviceOptions, Kernel, Launch, Result};
use options::{get_filter, get_gpu_options};

/// A small size, an irregular one, and ten times that. The interpreter checks the results of the first two.
const SIZES: [usize; 3] = [1024, 400_009, 4_000_000];

/// A kernel that updates a buffer of words in place.
type Feature = fn(Mem<u32>);

fn update_each(words: Mem<u32>, update: impl Fn(Val<u32>) -> Val<u32>) {
    Over::Grid.for_each(words.len(), |[index]| words.set(index, update(words.get(index))));
}

/// Like `update_each`, but every thread of a block calls `update`.
fn update_collectively(words: Mem<u32>, update: impl FnOnce(Val<u32>) -> Val<u32>) {
    let (index, exists) = (global_id(X), global_id(X).lt(words.len()));
    let updated = update(if_else(exists, || words.get(index), || val(0)));
    when(exists, || words.set(index, updated));
}

/// Exchanges values between adjacent threads through workgroup memory of type `T`.
fn exchange_through<T: Number>(words: Mem<u32>) {
    update_collectively(words, |word| {
        let shared = Mem::<T>::shared([256]);
        shared.set(thread_id(X), (word % 8).to::<T>() * (word % 5).to::<T>());
        barrier();
        shared.get(thread_id(X) ^ 1).to()
    });
}

/// Adds each word's low bits to one of 16 sums in workgroup memory.
fn add_atomically<T: Number>(words: Mem<u32>) {
    update_collectively(words, |word| {
        let sums = Mem::<T>::shared([16]);
        Over::Threads.for_each(16, |[index]| sums.set(index, T::zeroed()));
        sums.atomic(Combine::Add, thread_id(X) % 16, (word % 8).to::<T>());
        barrier();
        sums.get(thread_id(X) % 16).to()
    });
}

const FEATURES: &[(&str, Feature)] = &[
    ("nothing special", |words| update_each(words, |word| word * 3 + 1)),
    ("i64 product and quotient", |words| {
        update_each(words, |word| (word.to::<u64>() * 0x1234_5678_9abc / 1_000_003).to())
    }),
    ("sine", |words| update_each(words, |word| ((word % 7).to::<f32>().sin() * 10.0 + 20.5).to())),
    ("i32 in workgroup memory", exchange_through::<u32>),
    ("i8 in workgroup memory", exchange_through::<u8>),
    ("f16 in workgroup memory", exchange_through::<f16>),
    ("bf16 in workgroup memory", exchange_through::<bf16>),
    ("i32 atomic", add_atomically::<u32>),
    ("f32 atomic", add_atomically::<f32>),
    ("i64 atomic", add_atomically::<u64>),
    ("shuffle", |words| update_collectively(words, |word| word.shuffle(Shuffle::Up, 3).0)),
    ("subgroup sum", |words| update_collectively(words, |word| word.reduce_subgroup(Combine::Add))),
    ("block sum", |words| update_collectively(words, |word| word.reduce_block(Combine::Add))),
    ("masked loop", |words| {
        let first = block_id(X) * 256;
        Over::Threads.masked(0xf0f0_5555_ff00_3c3c).for_each((words.len() - first).min(256), |[index]| {
            words.set(first + index, words.get(first + index) + 1);
        });
    }),
    ("padded transfer", |words| {
        let index = global_id(X) * 6;
        when(index.lt(words.len()), || words.write_clipped(index, words.read_or::<u32, 6>(index, 0) + 1));
    }),
    ("printf, one thread in 16", |words| when((global_id(X) % 16).eq(0), || printf("%d\n", words.len()))),
];

fn generate_input(size: usize) -> Vec<u32> {
    (0..size as u32).map(|index| index.wrapping_mul(2_654_435_761)).collect()
}

fn run_kernel(device: &Device, kernel: &Kernel<(Mem<u32>,)>, size: usize) -> Result<(Vec<u32>, Vec<u8>)> {
    let words = device.buffer(&generate_input(size))?;
    device.launch(kernel, Launch::threads(size), (&words,))?;
    Ok((words.read()?, device.take_printed()))
}

fn measure_min_seconds(mut run: impl FnMut()) -> f64 {
    let time = |_| {
        let start = Instant::now();
        run();
        start.elapsed().as_secs_f64()
    };
    (0..4).map(time).fold(f64::INFINITY, f64::min)
}

fn time_api(device: &Device, kernel: &Kernel<(Mem<u32>,)>, size: usize) -> f64 {
    let words = device.buffer(&generate_input(size)).unwrap();
    measure_min_seconds(|| {
        device.launch(kernel, Launch::threads(size), (&words,)).and_then(|()| device.wait()).unwrap();
        device.take_printed();
    })
}

/// Times the whole process, including its file I/O.
fn time_command(kernel: &Kernel<(Mem<u32>,)>, size: usize) -> f64 {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("in.mlir"), kernel.to_mlir()).unwrap();
    npyz::to_file_1d(directory.path().join("in.npy"), generate_input(size)).unwrap();
    let line = format!(
        "run in.mlir --device gpu --kernel feature --grid {} --block 256 --arg in.npy -o .",
        size.div_ceil(256)
    );
    let mut command = Command::new(env!("CARGO_BIN_EXE_lanemap"));
    command.args(line.split(' ')).current_dir(&directory).stdout(Stdio::null());
    measure_min_seconds(|| assert!(command.status().unwrap().success()))
}

fn main() -> Result<()> {
    let filter = get_filter();
    let open = |core_webgpu| Device::open(&DeviceOptions { core_webgpu, ..get_gpu_options() });
    let (devices, interpreter) = ([open(false)?, open(true)?], Device::interpreter());
    println!("{}, in ms for {SIZES:?} words\n", devices[0].name());
    println!("| Feature | API | API, core WebGPU | Command |\n|---|--:|--:|--:|");
    for (name, feature) in FEATURES.iter().filter(|(name, _)| name.contains(&filter)) {
        let kernel = Kernel::new("feature", feature)?;
        for &size in &SIZES[..2] {
            let expected = run_kernel(&interpreter, &kernel, size)?;
            assert!(
                devices.iter().all(|device| run_kernel(device, &kernel, size).unwrap() == expected),
                "{name} is wrong"
            );
        }
        let format_cell =
            |time: &dyn Fn(usize) -> f64| SIZES.map(|size| format!("{:.1}", time(size) * 1e3)).join(" / ");
        let [gpu, webgpu] = devices.each_ref().map(|device| format_cell(&|size| time_api(device, &kernel, size)));
        println!("| {name} | {gpu} | {webgpu} | {} |", format_cell(&|size| time_command(&kernel, size)));
    }
    Ok(())
}
