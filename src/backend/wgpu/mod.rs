//! Runs kernels on wgpu.
//!
//! Launches are recorded into one compute pass and submitted in batches. The host waits for the device only when it
//! needs a buffer, a fault report or printed output.

mod adapter;
mod batch;
mod bind_groups;
mod buffers;
mod device;
mod driver_cache;
mod errors;
mod faults;
mod float_support;
mod interop;
mod launch;
mod matrices;
mod pipeline;
mod pool;
mod printing;
mod queue;
mod readback;
mod reports;
mod shader_module;
mod status;
mod subgroups;
#[cfg(test)]
mod tests;
mod timestamps;
mod transfers;
mod wait;

pub use adapter::{Adapter, adapters};
pub use device::WgpuBackend;
