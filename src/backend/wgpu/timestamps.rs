//! Times commands with timestamp queries.
//!
//! Metal writes no timestamp for an empty pass. There, as on every backend but Vulkan, each pass ends with the
//! dispatch of the pass counter, so none is empty.

use std::time::Duration;

use wgpu::BufferUsages;

use super::WgpuBackend;
use super::batch::Batch;
use super::readback::Readback;
use crate::backend::{Backend, Timer};
use crate::diagnostic::Result;
use crate::support::wait::{WaitMode, block_on};

/// The timestamps before and after some commands.
pub struct TimestampQuery(wgpu::QuerySet);

impl TimestampQuery {
    /// Returns `None` if the device has no timestamps.
    pub fn start(batch: &mut Batch) -> Result<Option<Self>> {
        let device = &batch.device;
        if !device.features().contains(wgpu::Features::TIMESTAMP_QUERY) {
            return Ok(None);
        }
        let descriptor = wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: 2 };
        let query = Self(batch.errors.catch(device, || device.create_query_set(&descriptor))?);
        batch.defer_submission();
        query.begin_timed_pass(batch, Some(0), None);
        Ok(Some(query))
    }

    fn begin_timed_pass(&self, batch: &mut Batch, start_index: Option<u32>, end_index: Option<u32>) {
        batch.begin_pass(Some(wgpu::ComputePassTimestampWrites {
            query_set: &self.0,
            beginning_of_pass_write_index: start_index,
            end_of_pass_write_index: end_index,
        }));
    }
}

impl Timer for TimestampQuery {
    fn stop(&self, backend: &mut dyn Backend) {
        let batch = &mut WgpuBackend::downcast(backend).batch;
        self.begin_timed_pass(batch, None, Some(1));
        // Ends the pass, so that it gets no later launch of another thread.
        batch.encoder();
    }

    /// On Metal, a resolve in the same submission as the end timestamp can be stale; hence the wait in between.
    fn read_elapsed_time(&self, backend: &mut dyn Backend) -> Result<Option<Duration>> {
        let batch = &mut WgpuBackend::downcast(backend).batch;
        let resolved = batch.create_buffer(16, BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC)?;
        batch.encoder().resolve_query_set(&self.0, 0..2, &resolved, 0);
        let words = block_on(Readback::read_words(batch, &resolved, 0..16, WaitMode::Blocking))?;
        let [start, end]: [u64; 2] = bytemuck::pod_read_unaligned(bytemuck::cast_slice(&words));
        Ok(compute_elapsed_time(start, end, batch.queue.raw.get_timestamp_period()))
    }
}

/// A timestamp that was not written is 0, or all ones on Metal.
fn compute_elapsed_time(start: u64, end: u64, nanoseconds_per_tick: f32) -> Option<Duration> {
    let are_written = 0 < start && start < end && end < u64::MAX;
    let elapsed = Duration::from_nanos((end.wrapping_sub(start) as f64 * f64::from(nanoseconds_per_tick)) as u64);
    (are_written && !elapsed.is_zero()).then_some(elapsed)
}

#[cfg(test)]
mod tests {
    use super::{Duration, compute_elapsed_time};

    #[test]
    fn implausible_timestamps_give_no_time() {
        assert_eq!(compute_elapsed_time(10, 30, 2.5), Some(Duration::from_nanos(50)));
        for (start, end) in [(10, 0), (0, 10), (10, 10), (30, 10), (10, u64::MAX)] {
            assert_eq!(compute_elapsed_time(start, end, 1.0), None, "{start} to {end}");
        }
        assert_eq!(compute_elapsed_time(10, 30, 0.0), None);
    }
}
