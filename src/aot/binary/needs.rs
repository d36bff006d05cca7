//! The features and limits that a stored shader requires, which are often fewer than its compile target has.

use naga::valid::Capabilities;
use serde::{Deserialize, Serialize};

use crate::aot::manifest::ManifestEntry;
use crate::codegen;
use crate::diagnostic::{Result, ensure};
use crate::shader::Shader;
use crate::target::Target;

/// A feature's stored name, its naga capability, and whether a target has it.
type Feature = (&'static str, Capabilities, fn(&Target) -> bool);

const I64_ATOMICS: Capabilities =
    Capabilities::SHADER_INT64_ATOMIC_ALL_OPS.union(Capabilities::SHADER_INT64_ATOMIC_MIN_MAX);
const FEATURES: [Feature; 6] = [
    ("i16", Capabilities::SHADER_INT16, |target| target.i16),
    ("i64", Capabilities::SHADER_INT64, |target| target.i64),
    ("f16", Capabilities::SHADER_FLOAT16, |target| target.f16),
    ("f64", Capabilities::FLOAT64, |target| target.f64),
    ("i64_atomics", I64_ATOMICS, |target| target.i64_atomics),
    ("f32_atomics", Capabilities::SHADER_FLOAT32_ATOMIC, |target| target.f32_atomics),
];

/// The shader has a loop, and does not detect a driver that ends it early.
const WHOLE_LOOPS: &str = "whole_loops";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeviceRequirements {
    features: Vec<String>,
    invocations: u32,
    workgroup_bytes: u64,
    storage_buffers: u32,
}

impl DeviceRequirements {
    /// `module` is the shader as it will be loaded, and `target` is what it was compiled for.
    pub fn of(shader: &Shader, module: &naga::Module, target: &Target) -> Self {
        let is_needed = |&(_, capability, is_supported_by): &Feature| {
            is_supported_by(target) && codegen::validate(module, !capability).is_err()
        };
        let has_unchecked_loop = !target.cuts_loops && shader.has_loops();
        let features = FEATURES
            .into_iter()
            .filter(is_needed)
            .map(|(name, ..)| name)
            .chain(has_unchecked_loop.then_some(WHOLE_LOOPS));
        Self {
            features: features.map(String::from).collect(),
            invocations: shader.layout.invocations,
            workgroup_bytes: shader.workgroup_bytes(),
            storage_buffers: shader.interface.bindings.len() as u32,
        }
    }

    /// Returns an error for the first requirement that `device` does not meet. An unknown feature is never met.
    pub fn check(&self, entry: &ManifestEntry, device: &Target) -> Result<()> {
        for feature in &self.features {
            let is_supported =
                FEATURES.iter().any(|(name, _, is_supported_by)| name == feature && is_supported_by(device));
            ensure!(
                is_supported || feature == WHOLE_LOOPS && !device.cuts_loops,
                "it needs {feature}, which the device does not have"
            );
        }
        if let Some((smallest, largest)) = entry.hardware_subgroup_sizes {
            ensure!(
                device
                    .planned_subgroup_sizes()
                    .is_some_and(|(device_min, device_max)| smallest <= device_min && device_max <= largest),
                "it needs hardware subgroups of {smallest} to {largest} lanes"
            );
        }
        for (resource, required, limit) in [
            ("invocations", self.invocations.into(), device.block_threads),
            ("bytes of workgroup memory", self.workgroup_bytes, device.workgroup_bytes),
            ("storage buffers", self.storage_buffers.into(), device.storage_buffers),
        ] {
            ensure!(required <= u64::from(limit), "it needs {required} {resource}, and the device's limit is {limit}");
        }
        Ok(())
    }
}
