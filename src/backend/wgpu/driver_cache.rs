//! Keeps the driver's compiled code on disk, on backends that expose it. Only Vulkan does.
//!
//! Each shader has its own entry. So a process reads only what it uses, and concurrent processes have nothing to merge.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use crate::backend::background::BackgroundTask;
use crate::support::disk_cache;

const CACHE_KIND: &str = "pipelines";

/// The driver's cache for one shader.
pub struct DriverCache {
    pub raw: wgpu::PipelineCache,
    key: String,
    /// The size of the cache's data before the pipeline is created.
    initial_bytes: usize,
}

/// Identifies a shader's entry. The driver compares the code itself, so a collision only causes a miss.
pub fn hash_code(code: &[u8]) -> u64 {
    FxBuildHasher.hash_one(code)
}

impl DriverCache {
    /// Returns `None` if the device has no pipeline caches.
    pub fn load(device: &wgpu::Device, code_hash: u64) -> Option<Self> {
        if !device.features().contains(wgpu::Features::PIPELINE_CACHE) {
            return None;
        }
        let info = device.adapter_info();
        let adapter_key = wgpu::util::pipeline_cache_key(&info)?;
        let key = format!("{adapter_key}, {} {}, {code_hash:016x}", info.driver, info.driver_info);
        let data = disk_cache::load(CACHE_KIND, &key);
        let descriptor = wgpu::PipelineCacheDescriptor { label: None, data: data.as_deref(), fallback: true };
        // SAFETY: the data is what `get_data` returned for this adapter and driver, as its key and checksum show.
        let raw = unsafe { device.create_pipeline_cache(&descriptor) };
        let initial_bytes = raw.get_data()?.len();
        Some(Self { raw, key, initial_bytes })
    }

    /// Starts to write the entry, if creating the pipeline has added to it.
    pub fn store(self) -> Option<BackgroundTask<()>> {
        let data = self.raw.get_data().filter(|data| data.len() > self.initial_bytes)?;
        BackgroundTask::spawn(move || disk_cache::store(CACHE_KIND, &self.key, &data))
    }
}
