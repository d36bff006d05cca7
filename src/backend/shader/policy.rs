//! Decides when a launch is worth a specialized pipeline.
//!
//! A compilation takes as long as thousands of small launches. So the thresholds grow geometrically with each
//! pipeline of a kernel, and any sequence of shapes causes a number of compilations that is logarithmic in its length.

use super::ShaderLaunch;
use crate::passes::{Field, Input, Kernel};

/// A launch is large from this many threads on, or from this many elements in all of its memrefs.
const LARGE_THREAD_COUNT: u64 = 1 << 17;
const LARGE_ELEMENT_COUNT: u64 = 1 << 20;
/// The number of pipelines that a kernel gets for large launches before their thresholds grow.
const UNTHROTTLED_LARGE_PIPELINES: u32 = 12;
/// Without a background thread, the number of large launches of different sizes that justifies a pipeline.
const LARGE_LAUNCH_THRESHOLD: u64 = 32;
/// The number of small launches of different sizes that justifies a pipeline.
const SMALL_LAUNCH_THRESHOLD: u64 = 1024;
/// Identical small launches justify a pipeline once they have had this many threads or elements in all.
const REPEATED_WORK_THRESHOLD: u64 = 1 << 16;
const MIN_SMALL_REPEATS: u64 = 4;
const MAX_SMALL_REPEATS: u64 = 256;

/// A proxy for the duration of a launch.
#[derive(Clone, Copy)]
pub struct LaunchSize {
    thread_count: u64,
    element_count: u64,
}

impl LaunchSize {
    pub fn new(kernel: &Kernel, launch: &ShaderLaunch, workgroup_threads: u32) -> Self {
        let multiply = |product: u64, &count: &u32| product.saturating_mul(count.into());
        let mut element_counts = vec![0u64; kernel.arguments.len()];
        for (input, &value) in kernel.inputs.iter().zip(launch.input_values) {
            match *input {
                Input::Field { argument, field: Field::Buffer } => element_counts[argument] = 1,
                Input::Field { argument, field: Field::Size(_) } => {
                    element_counts[argument] = element_counts[argument].saturating_mul(value)
                }
                _ => {}
            }
        }
        Self {
            thread_count: launch.workgroup_count.iter().fold(workgroup_threads.into(), multiply),
            element_count: element_counts.into_iter().fold(0, u64::saturating_add),
        }
    }

    pub fn is_large(self) -> bool {
        self.thread_count >= LARGE_THREAD_COUNT || self.element_count >= LARGE_ELEMENT_COUNT
    }
}

/// How much a specialized pipeline would have been used. The counts include the current launch.
#[derive(Clone, Copy)]
pub struct Demand {
    pub size: LaunchSize,
    /// The launches with the same sizes and integer arguments.
    pub repeat_count: u64,
    /// The launches with the same facts.
    pub launch_count: u64,
}

/// When to compile a specialized pipeline.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    /// The launch waits for it.
    Immediate,
    /// In the background if possible, and otherwise at once.
    Background,
    Deferred,
}

/// The numbers of specialized pipelines of one kernel, by the size of the launch that caused each.
#[derive(Default)]
pub struct Policy {
    small_count: u32,
    large_count: u32,
}

impl Policy {
    pub fn count_pipelines(&self) -> u32 {
        self.small_count + self.large_count
    }

    pub fn add_pipeline(&mut self, size: LaunchSize) {
        *if size.is_large() { &mut self.large_count } else { &mut self.small_count } += 1;
    }

    pub fn get_urgency(&self, demand: Demand, has_background_thread: bool) -> Urgency {
        let Demand { size, repeat_count, launch_count } = demand;
        let scale = |threshold: u64, base: u64, exponent: u32| threshold.saturating_mul(base.saturating_pow(exponent));
        let is_due = if size.is_large() {
            let excess_count = self.large_count.saturating_sub(UNTHROTTLED_LARGE_PIPELINES);
            if repeat_count >= scale(2, 4, excess_count) {
                return Urgency::Immediate;
            }
            launch_count >= scale(if has_background_thread { 1 } else { LARGE_LAUNCH_THRESHOLD }, 4, excess_count)
        } else {
            let work = size.thread_count.max(size.element_count);
            let min_repeats = (REPEATED_WORK_THRESHOLD / work).clamp(MIN_SMALL_REPEATS, MAX_SMALL_REPEATS);
            repeat_count >= scale(min_repeats, 16, self.small_count)
                || launch_count >= scale(SMALL_LAUNCH_THRESHOLD, 4, self.small_count)
        };
        if is_due { Urgency::Background } else { Urgency::Deferred }
    }
}
