//! The library's state for each device: its tuning, and the kernels that it has generated.

use std::any::{Any, TypeId};
use std::hash::Hash;
use std::num::NonZeroUsize;
use std::sync::{Mutex, MutexGuard, PoisonError};

use lru::LruCache;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::tuning::Tuning;
use crate::api::{Device, Kernel};
use crate::diagnostic::Result;

/// A closure that captures a changing number generates a new kernel in each call, so the caches must be bounded.
const MAX_KERNELS_PER_GENERATOR: NonZeroUsize = NonZeroUsize::new(256).unwrap();

type KernelCache<K, S> = LruCache<K, Kernel<S>, FxBuildHasher>;

struct LibraryState {
    tuning: Tuning,
    /// A [`KernelCache`] for each generator.
    caches: FxHashMap<TypeId, Box<dyn Any + Send>>,
    /// The index of the fastest candidate, by the hash of the kernel family, shape class and candidates.
    selections: FxHashMap<u64, usize>,
}

impl LibraryState {
    fn get_cache<G: 'static, K: Eq + Hash + Send + 'static, S: 'static>(&mut self) -> &mut KernelCache<K, S> {
        let cache = self.caches.entry(TypeId::of::<(G, K, S)>()).or_insert_with(|| {
            // `with_hasher` would allocate the full capacity, and most generators make one or two kernels.
            let mut cache = KernelCache::<K, S>::unbounded_with_hasher(FxBuildHasher);
            cache.resize(MAX_KERNELS_PER_GENERATOR);
            Box::new(cache)
        });
        cache.downcast_mut().expect("each cache is keyed by its type")
    }
}

fn lock_state(device: &Device) -> MutexGuard<'_, LibraryState> {
    let create_state = || {
        let tuning = Tuning::for_target(device.target());
        Mutex::new(LibraryState { tuning, caches: FxHashMap::default(), selections: FxHashMap::default() })
    };
    device.get_kernel_cache(create_state).lock().unwrap_or_else(PoisonError::into_inner)
}

/// Returns `generator(parameters)`, from the cache if possible.
pub fn get_or_generate<G, P, S>(device: &Device, generator: G, parameters: P) -> Result<Kernel<S>>
where
    G: FnOnce(P) -> Result<Kernel<S>> + 'static,
    P: Clone + Eq + Hash + Send + 'static,
    S: 'static,
{
    const { assert!(size_of::<G>() == 0, "captured values would not be part of the cache key") };
    get_or_generate_by_key::<G, _, _>(device, parameters.clone(), || generator(parameters))
}

/// Returns the kernel for `key` in the cache that the type `G` identifies. Calls `generate` on a miss.
pub fn get_or_generate_by_key<G: 'static, K: Eq + Hash + Send + 'static, S: 'static>(
    device: &Device,
    key: K,
    generate: impl FnOnce() -> Result<Kernel<S>>,
) -> Result<Kernel<S>> {
    if let Some(kernel) = lock_state(device).get_cache::<G, K, S>().get(&key) {
        return Ok(kernel.clone());
    }
    // `generate` runs the user's closure, which may call the library, so the lock is not held.
    let kernel = generate()?;
    Ok(lock_state(device).get_cache::<G, K, S>().get_or_insert(key, || kernel).clone())
}

pub fn get_selection(device: &Device, key_hash: u64) -> Option<usize> {
    lock_state(device).selections.get(&key_hash).copied()
}

pub fn set_selection(device: &Device, key_hash: u64, candidate_index: usize) {
    lock_state(device).selections.insert(key_hash, candidate_index);
}

impl Tuning {
    /// The tuning that the library uses on `device`.
    pub fn of(device: &Device) -> Self {
        lock_state(device).tuning
    }

    /// Makes the library use this tuning on `device`. Every tuning gives correct results on every device.
    pub fn apply(self, device: &Device) {
        lock_state(device).tuning = self;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_cache_evicts_only_the_least_recently_used_kernel() {
        let device = Device::interpreter();
        let kernel = Kernel::new("empty", || {}).unwrap();
        let is_miss = |key: usize| {
            let mut is_generated = false;
            let generate = || {
                is_generated = true;
                Ok(kernel.clone())
            };
            get_or_generate_by_key::<(), _, _>(&device, key, generate).unwrap();
            is_generated
        };
        let capacity = MAX_KERNELS_PER_GENERATOR.get();
        assert!((0..capacity).all(is_miss));
        assert!(!is_miss(0));
        assert!(is_miss(capacity));
        assert!(!is_miss(0) && !(2..=capacity).any(is_miss));
        assert!(is_miss(1));
    }
}
