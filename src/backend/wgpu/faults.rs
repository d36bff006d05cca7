//! Faults that the host knows of and has not yet returned, and the buffers that they invalidate.
//!
//! The next read or wait returns the first fault, on whichever thread. The thread that launched a faulting kernel
//! also gets its own first fault, so a read on another thread cannot hide it.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::abi::{BufferId, Memory};
use crate::diagnostic::Error;
use crate::support::weak_map::WeakMap;

/// The identity of a thread. It is dropped when the thread exits, which bounds the faults that are kept.
#[derive(Default)]
pub struct ThreadToken;

impl ThreadToken {
    pub fn get_current() -> Arc<Self> {
        thread_local!(static TOKEN: Arc<ThreadToken> = Arc::default());
        TOKEN.try_with(Arc::clone).unwrap_or_default()
    }
}

#[derive(Default)]
pub struct PendingFaults {
    /// The first fault that no thread has received, and the thread that launched it.
    unreported: Option<(Error, Arc<ThreadToken>)>,
    by_thread: WeakMap<ThreadToken, Option<Error>>,
    /// They are invalidated only when `unreported` is returned, so no launch fails on them before that.
    invalid_buffers: FxHashSet<BufferId>,
    /// The size of `invalid_buffers` at which its freed buffers are removed.
    prune_threshold: usize,
}

impl PendingFaults {
    pub fn add_fault(&mut self, error: Error, thread: &Arc<ThreadToken>) {
        self.by_thread.get_or_default(thread, drop).get_or_insert_with(|| error.clone());
        self.unreported.get_or_insert_with(|| (error, thread.clone()));
    }

    /// While this is true, every buffer that a command writes is invalid, since the command may have read invalid data.
    pub fn has_unreported_fault(&self) -> bool {
        self.unreported.is_some()
    }

    pub fn has_fault_for_current_thread(&self) -> bool {
        self.has_unreported_fault()
            || !self.by_thread.is_empty() && self.by_thread.contains(&ThreadToken::get_current())
    }

    pub fn add_invalid_buffers(&mut self, ids: impl Iterator<Item = BufferId>) {
        self.invalid_buffers.extend(ids);
    }

    /// Keeps memory flat in a program that keeps launching and never waits. Takes amortized constant time.
    pub fn prune_freed_buffers(&mut self, memory: &mut Memory) {
        if self.invalid_buffers.len() > self.prune_threshold {
            self.invalid_buffers.retain(|&id| memory.get(id).is_ok());
            self.prune_threshold = 2 * self.invalid_buffers.len() + 1024;
        }
    }

    /// Returns the fault that the current thread receives next, and the buffers to invalidate.
    pub fn take_fault(&mut self) -> Option<(Error, FxHashSet<BufferId>)> {
        if !self.has_fault_for_current_thread() {
            return None;
        }
        let current_thread = ThreadToken::get_current();
        let error = match self.unreported.take() {
            Some((error, thread)) if !Arc::ptr_eq(&thread, &current_thread) => error,
            _ => self.by_thread.remove(&current_thread).flatten()?,
        };
        Some((error, std::mem::take(&mut self.invalid_buffers)))
    }
}
