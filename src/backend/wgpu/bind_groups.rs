//! Caches bind groups for later launches with the same buffers.

use lru::LruCache;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::batch::Batch;
use super::pipeline::{BufferBinding, Pipeline};
use crate::diagnostic::Result;

const MAX_BIND_GROUPS: usize = 4096;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct BindGroupKey {
    pub pipeline_id: u64,
    /// All storage bindings but the status buffer's.
    pub bindings: SmallVec<[BufferBinding; 8]>,
}

pub struct BindGroupCache(LruCache<BindGroupKey, wgpu::BindGroup, FxBuildHasher>);

impl Default for BindGroupCache {
    fn default() -> Self {
        // A bounded cache would allocate its whole table at once.
        Self(LruCache::unbounded_with_hasher(FxBuildHasher))
    }
}

impl BindGroupCache {
    pub fn get_or_create(
        &mut self,
        batch: &mut Batch,
        pipeline: &Pipeline,
        key: &BindGroupKey,
    ) -> Result<&wgpu::BindGroup> {
        if self.0.len() > MAX_BIND_GROUPS {
            self.0.pop_lru();
        }
        self.0.try_get_or_insert_ref(key, || pipeline.create_bind_group(batch, &key.bindings))
    }

    /// Drops the bind groups that would keep `buffer` alive.
    pub fn remove_users(&mut self, buffer: &wgpu::Buffer) {
        let keys = self.0.iter().map(|(key, _)| key);
        let users = keys.filter(|key| key.bindings.iter().any(|binding| binding.buffer == *buffer));
        for key in users.cloned().collect::<Vec<_>>() {
            self.0.pop(&key);
        }
    }
}
