//! Tests of the library and the command. Those that need a GPU fail without one.

mod adapters;
mod api;
mod arrays;
mod binaries;
mod builder;
mod checker;
mod coarsening;
mod command;
#[path = "../configurations/mod.rs"]
mod configurations;
mod coverage;
mod damage;
mod device_loss;
mod dlti;
mod error_kinds;
mod faults;
mod floats;
mod generator;
mod host_transfers;
mod indices;
mod interop;
mod interrupts;
mod library;
mod limits;
mod manifest;
mod manual;
mod mapped_nests;
mod mappings;
mod math;
mod matrices;
mod memory_access;
mod pipeline;
mod random;
mod shader_text;
mod shaders;
mod snapshots;
mod sparse;
mod sparse_ops;
mod special_floats;
mod specialization;
mod subgroup_scans;
mod subgroup_sizes;
mod targets;
mod tensor_cores;
mod text;
mod transfers;
mod workgroup_memory;

use lanemap::{Device, DeviceOptions, Program, SubgroupSize};

/// The interpreter, the GPU, the GPU as core WebGPU, and the GPU as hardware.
fn devices_with(subgroup_size: SubgroupSize) -> [Device; 4] {
    configurations::list_configurations()
        .map(|(_, options)| Device::open(&DeviceOptions { subgroup_size, ..options }).unwrap())
}

fn devices() -> [Device; 4] {
    devices_with(SubgroupSize::default())
}

fn parse(text: &str) -> Program {
    Program::parse("test.mlir", text).unwrap()
}

/// Runs `@main`, and returns what it prints.
fn output(program: &Program, device: &Device) -> lanemap::Result<String> {
    let mut printed = Vec::new();
    program.run("main", device, &mut printed).map(|()| String::from_utf8(printed).unwrap())
}

/// The seeds of a property test. `LANEMAP_SEEDS=5000..6000` selects others.
fn seeds(count: u64) -> std::ops::Range<u64> {
    let requested_seeds = std::env::var("LANEMAP_SEEDS")
        .ok()
        .and_then(|text| text.split_once("..").map(|(from, to)| from.parse().unwrap()..to.parse().unwrap()));
    requested_seeds.unwrap_or(0..count)
}
