//! Times the kernel library, and checks every result.
//!
//! `cargo bench --bench library -- [MODE] [--hardware] [WORD]` runs the cases whose names contain the word, or the one
//! case that it spells out, such as `softmax:f16:1000x333`.
//!
//! | Mode | Prints |
//! |---|---|
//! | none | Each kernel's share of the adapter's peak rates, at sizes that fill it |
//! | `--latency` | The time of one call and its wait, on small, large and irregular inputs |
//! | `--seconds` | That time for one case or tiny launch, as a number for `peers/compare` |

mod case;
#[path = "../options.rs"]
mod options;
mod peak;
mod queued;
mod run;
mod sizes;
#[path = "../speed/timing.rs"]
mod timing;
mod tiny;

use std::time::Instant;

use case::Case;
use lanemap::build::*;
use lanemap::{Device, Kernel, Launch, Result};
use options::{get_filter, get_gpu_options};
use peak::PeakRates;
use queued::measure_queued_seconds;
use run::run_case;
use sizes::{LATENCY_CASES, THROUGHPUT_CASES};
use timing::{format_duration, measure_median_seconds};
use tiny::{COUNTER_COUNT, time_tiny_launch};

fn main() -> Result<()> {
    let (filter, start) = (get_filter(), Instant::now());
    let has_flag = |flag: &str| std::env::args().any(|argument| argument == flag);
    let device = Device::open(&get_gpu_options())?;
    if has_flag("--latency") {
        return print_latencies(&device, &filter);
    }
    if !has_flag("--seconds") {
        return print_throughputs(&device, &filter);
    }
    let seconds = match Case::parse(&filter) {
        Some(case) => measure_latency(&device, &case)?,
        None => measure_tiny_launch(&device, &filter)?,
    };
    println!("{}", if filter == "cold" { start.elapsed().as_secs_f64() } else { seconds });
    Ok(())
}

fn create_case(operation: &str, sizes: &str) -> Case {
    Case::parse(&format!("{operation}:{sizes}")).expect("the tables have valid cases")
}

fn print_throughputs(device: &Device, filter: &str) -> Result<()> {
    // With `--hardware`, the device's own target is never a software one.
    let is_software =
        lanemap::adapters().any(|adapter| adapter.name() == device.name() && adapter.target().is_software);
    let peak = PeakRates::measure(device, is_software)?;
    println!(
        "{}: copy {:.1} GB/s, f32 {:.1} GFLOP/s, f16 {:.1} GFLOP/s\n",
        device.name(),
        peak.bytes_per_second / 1e9,
        peak.f32_flops_per_second / 1e9,
        peak.f16_flops_per_second / 1e9
    );
    println!("| Case | Time | Rate | Share of the peak |\n|---|--:|--:|--:|");
    let listed_cases = THROUGHPUT_CASES
        .iter()
        .map(|(operation, sizes)| create_case(operation, sizes[usize::from(is_software)]))
        .filter(|case| case.to_string().contains(filter));
    for case in Case::parse(filter).map_or_else(|| listed_cases.collect(), |case| vec![case]) {
        let seconds = run_case(device, &case, |launch| measure_queued_seconds(launch, || device.wait().unwrap()))?;
        let (rate, share) = peak.compute_rate(&case, seconds);
        println!("| {case} | {:.1} µs | {rate} | {:.0}% |", seconds * 1e6, share * 100.0);
    }
    Ok(())
}

fn print_latencies(device: &Device, filter: &str) -> Result<()> {
    println!("{}\n\n| Operation | Small | Large | Irregular |\n|---|--:|--:|--:|", device.name());
    for (operation, sizes) in LATENCY_CASES.iter().filter(|(operation, _)| operation.contains(filter)) {
        print!("| {operation} |");
        for sizes in sizes {
            print!(" {sizes}: {} |", format_duration(measure_latency(device, &create_case(operation, sizes))?));
        }
        println!();
    }
    Ok(())
}

fn measure_latency(device: &Device, case: &Case) -> Result<f64> {
    run_case(device, case, |launch| {
        let mut launch_and_wait = || {
            launch();
            device.wait().unwrap();
        };
        measure_median_seconds([&mut launch_and_wait])[0]
    })
}

fn measure_tiny_launch(device: &Device, mode: &str) -> Result<f64> {
    let kernel =
        Kernel::new("increment", |counters: Mem<f32>| counters.set(global_id(X), counters.get(global_id(X)) + 1.0))?;
    let counters = device.buffer(&[0.0; COUNTER_COUNT])?;
    let launch = Launch::covering([COUNTER_COUNT], [COUNTER_COUNT as u32]);
    let increment = || device.launch(&kernel, launch, (&counters,)).unwrap();
    Ok(time_tiny_launch(mode, increment, || device.wait().unwrap(), || counters.read().unwrap()))
}
