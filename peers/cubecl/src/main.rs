//! Times one case with CubeCL, and prints the seconds of its fastest correct variant, or `NaN` if it has none.
//!
//! `cubecl-peer CASE` times one call and its wait, through WGSL. `cubecl-peer CASE --queued` times queued calls,
//! through CubeCL's own SPIR-V on Vulkan.

#[path = "../../../benches/library/case.rs"]
#[expect(dead_code)]
mod case;
mod kernels;
#[path = "../../../benches/library/queued.rs"]
mod queued;
#[path = "../../../benches/speed/timing.rs"]
#[expect(dead_code)]
mod timing;
#[path = "../../../benches/library/tiny.rs"]
mod tiny;
mod variants;

use std::time::Instant;

use case::Case;
use cubecl::prelude::*;
use cubecl::server::Handle;
use cubecl::wgpu::{AutoCompiler, WgpuDevice, WgpuRuntime, WgslCompiler};
use cubecl_runtime::runtime::Runtime;
use half::f16;
use tiny::{COUNTER_COUNT, time_tiny_launch};
use variants::{Variant, list_variants};

fn main() {
    let (name, start) = (std::env::args().nth(1).expect("a case"), Instant::now());
    let is_queued = std::env::args().any(|argument| argument == "--queued");
    let device = WgpuDevice::default();
    let client = if is_queued {
        WgpuRuntime::<AutoCompiler>::client(&device)
    } else {
        WgpuRuntime::<WgslCompiler>::client(&device)
    };
    let seconds = match Case::parse(&name) {
        Some(case) => time_fastest_variant(&client, &case, is_queued),
        None => time_increment(&client, &name),
    };
    println!("{}", if name == "cold" { start.elapsed().as_secs_f64() } else { seconds });
}

fn wait_for_device(client: &Client) {
    cubecl::future::block_on(client.sync()).unwrap();
}

fn upload_input(client: &Client, case: &Case, data: &[f32]) -> Handle {
    if case.is_f16 {
        client.create_from_slice(f16::as_bytes(&data.iter().copied().map(f16::from_f32).collect::<Vec<_>>()))
    } else {
        client.create_from_slice(f32::as_bytes(data))
    }
}

/// Runs the variant once, and checks its result.
fn check_variant(
    client: &Client,
    case: &Case,
    inputs: &[Vec<f32>],
    variant: &Variant,
    output: &Handle,
) -> Result<(), String> {
    (variant.launch)(output)?;
    cubecl::future::block_on(client.sync()).map_err(|error| error.to_string())?;
    let bytes = client.read_one(output.clone()).map_err(|error| error.to_string())?;
    let actual: Vec<f32> = match &*case.operation {
        "argmax" => u32::from_bytes(&bytes).iter().map(|&index| index as f32).collect(),
        _ if case.is_f16 => f16::from_bytes(&bytes).iter().map(|x| x.to_f32()).collect(),
        _ => f32::from_bytes(&bytes).to_vec(),
    };
    case.check_result(inputs, &actual)
}

fn time_fastest_variant(client: &Client, case: &Case, is_queued: bool) -> f64 {
    if !variants::has_variants(case) {
        return f64::NAN;
    }
    let inputs = case.generate_inputs();
    let handles: Vec<_> = inputs.iter().map(|data| upload_input(client, case, data)).collect();
    let mut best_seconds = f64::NAN;
    for variant in list_variants(client, case, &handles) {
        let output = upload_input(client, case, &vec![0.0; case.get_output_length()]);
        if let Err(message) = check_variant(client, case, &inputs, &variant, &output) {
            eprintln!("CubeCL, {}: {}", variant.name, message.lines().next().unwrap_or_default());
            continue;
        }
        let (launch, wait) = (|| (variant.launch)(&output).unwrap(), || wait_for_device(client));
        let mut launch_and_wait = || {
            launch();
            wait();
        };
        best_seconds = best_seconds.min(if is_queued {
            queued::measure_queued_seconds(launch, wait)
        } else {
            timing::measure_median_seconds([&mut launch_and_wait])[0]
        });
    }
    best_seconds
}

fn time_increment(client: &Client, mode: &str) -> f64 {
    let counters = client.create_from_slice(f32::as_bytes(&[0.0; COUNTER_COUNT]));
    let increment = || {
        let (grid, block) = (CubeCount::Static(1, 1, 1), CubeDim::new_1d(COUNTER_COUNT as u32));
        kernels::increment::launch(client, grid, block, variants::bind_array(&counters, COUNTER_COUNT));
    };
    let read = || f32::from_bytes(&client.read_one(counters.clone()).unwrap()).to_vec();
    time_tiny_launch(mode, increment, || wait_for_device(client), read)
}
