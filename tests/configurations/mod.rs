//! The device configurations that tests run on.

use lanemap::{Choice, DeviceOptions, Target};

/// `LANEMAP_ONLY_HARDWARE` replaces the other GPU configurations with the hardware one, for reruns at other subgroup sizes.
pub fn is_hardware_only() -> bool {
    std::env::var_os("LANEMAP_ONLY_HARDWARE").is_some()
}

/// Each configuration with its name. The interpreter comes first, since it is the reference for the others.
pub fn list_configurations() -> [(&'static str, DeviceOptions); 4] {
    let as_hardware = is_hardware_only();
    let gpu = DeviceOptions { choice: Choice::Gpu, as_hardware, ..Default::default() };
    [
        ("interpreter", DeviceOptions { choice: Choice::Interpreter, ..Default::default() }),
        ("gpu", gpu.clone()),
        ("webgpu", DeviceOptions { core_webgpu: !as_hardware, ..gpu.clone() }),
        ("hardware", DeviceOptions { as_hardware: true, ..gpu }),
    ]
}

/// The interpreter for each built-in target at each of its hardware subgroup sizes, with a name such as `target amd/64`.
/// Apple's GPUs have only size 32, so one other size covers the case of a wrong prediction.
pub fn list_emulated_configurations() -> Vec<(String, DeviceOptions)> {
    let mut configurations = Vec::new();
    for (name, target) in Target::BUILTIN {
        let options = DeviceOptions { choice: Choice::Interpreter, target: Some(target.clone()), ..Default::default() };
        let sizes = if *target == Target::APPLE { vec![32, 16] } else { target.list_subgroup_sizes() };
        if sizes.is_empty() {
            configurations.push((format!("target {name}"), options.clone()));
        }
        for size in sizes {
            let options = DeviceOptions { hardware_subgroup_size: Some(size), ..options.clone() };
            configurations.push((format!("target {name}/{size}"), options));
        }
    }
    configurations
}
