//! A map whose entries are dropped some time after their keys.

use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;

/// Up to this many entries, each new key causes a sweep. Past it, sweeps are amortized.
const EAGER_SWEEP_ENTRIES: usize = 64;

/// Compares keys by address; a weak pointer prevents its reuse. All operations take amortized constant time.
pub struct WeakMap<K, V> {
    entries: FxHashMap<usize, (Weak<K>, V)>,
    /// The count of entries after the last sweep.
    swept_count: usize,
}

impl<K, V> Default for WeakMap<K, V> {
    fn default() -> Self {
        Self { entries: FxHashMap::default(), swept_count: 0 }
    }
}

impl<K, V: Default> WeakMap<K, V> {
    /// If `key` is new, this may remove the entries of dropped keys, and pass their values to `discard`.
    pub fn get_or_default(&mut self, key: &Arc<K>, discard: impl FnMut(V)) -> &mut V {
        let address = Arc::as_ptr(key) as usize;
        let is_sweep_due = self.entries.len() <= EAGER_SWEEP_ENTRIES || self.entries.len() >= 2 * self.swept_count;
        if is_sweep_due && !self.entries.contains_key(&address) {
            self.entries
                .extract_if(|_, (key, _)| key.strong_count() == 0)
                .map(|(_, (_, value))| value)
                .for_each(discard);
            self.swept_count = self.entries.len();
        }
        &mut self.entries.entry(address).or_insert_with(|| (Arc::downgrade(key), V::default())).1
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn contains(&self, key: &Arc<K>) -> bool {
        self.entries.contains_key(&(Arc::as_ptr(key) as usize))
    }

    pub fn remove(&mut self, key: &Arc<K>) -> Option<V> {
        self.entries.remove(&(Arc::as_ptr(key) as usize)).map(|(_, value)| value)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.entries.values_mut().map(|(_, value)| value)
    }
}
