//! Ends a run that exceeds its step limit or is cancelled.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use crate::diagnostic::limits::SKIPPED_ACCESSES;
use crate::diagnostic::{ErrorKind, Result, Span, ensure};

/// Cancels a check from another thread. Clones share one flag.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// Makes every check that has this flag end at its next step.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub(crate) fn check(&self) -> Result<()> {
        ensure!(!self.0.load(Ordering::Relaxed), Cancelled: "the check was cancelled");
        Ok(())
    }
}

/// Clones share their counters.
#[derive(Clone)]
pub struct Budget {
    step_limit: u64,
    counters: Arc<Counters>,
    cancel: Cancel,
}

#[derive(Default)]
struct Counters {
    steps: AtomicU64,
    skipped_accesses: AtomicU64,
}

/// Only one thread updates a run's counters, so this needs no read-modify-write instruction.
#[inline]
fn increment_counter(counter: &AtomicU64) -> u64 {
    let count = counter.load(Ordering::Relaxed) + 1;
    counter.store(count, Ordering::Relaxed);
    count
}

impl Default for Budget {
    fn default() -> Self {
        Self::new(u64::MAX, Cancel::default())
    }
}

impl Budget {
    pub fn new(step_limit: u64, cancel: Cancel) -> Self {
        Self { step_limit, counters: Arc::default(), cancel }
    }

    pub fn is_exhausted(&self) -> bool {
        let Counters { steps, skipped_accesses } = &*self.counters;
        steps.load(Ordering::Relaxed) > self.step_limit || skipped_accesses.load(Ordering::Relaxed) > SKIPPED_ACCESSES
    }

    #[inline]
    pub fn count_step(&self, get_span: impl FnOnce() -> Span) -> Result<()> {
        if increment_counter(&self.counters.steps) > self.step_limit {
            let limit = self.step_limit;
            let message =
                format!("the run was stopped here after {limit} steps; it may never end, or need a larger --steps");
            return Err(ErrorKind::Limit.error(message).at(get_span()));
        }
        self.cancel.check()
    }

    pub fn count_skipped_access(&self, span: Span) -> Result<()> {
        if increment_counter(&self.counters.skipped_accesses) > SKIPPED_ACCESSES {
            let message = format!("the run was stopped here after {SKIPPED_ACCESSES} invalid accesses");
            return Err(ErrorKind::Limit.error(message).at(span));
        }
        Ok(())
    }
}
