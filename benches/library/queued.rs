//! Times launches that are queued together, so that the wait after them does not count.

use std::time::Instant;

const BATCH_SECONDS: f64 = 0.03;
const BATCH_COUNT: usize = 5;

/// The seconds of one launch in the median batch. The caller has already run it once.
pub fn measure_queued_seconds(launch: impl Fn(), wait: impl Fn()) -> f64 {
    let time_batch = |launch_count: usize| {
        let start = Instant::now();
        (0..launch_count).for_each(|_| launch());
        wait();
        start.elapsed().as_secs_f64() / launch_count as f64
    };
    // The second identical launch may wait for a pipeline that is specialized for it.
    time_batch(2);
    let launch_count = ((BATCH_SECONDS / time_batch(2)) as usize).clamp(1, 2000);
    let mut seconds = [(); BATCH_COUNT].map(|()| time_batch(launch_count));
    seconds.sort_by(f64::total_cmp);
    seconds[BATCH_COUNT / 2]
}
