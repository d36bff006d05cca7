//! Times a launch that adds 1 to each of a few counters. lanemap and CubeCL both run it.

use crate::timing::measure_median_seconds;

pub const COUNTER_COUNT: usize = 64;
const BATCH_LAUNCH_COUNT: usize = 10_000;

/// The seconds for one launch in a `batch`, or with its `round-trip`. Any other mode launches once, for a caller that
/// times its own start.
pub fn time_tiny_launch(mode: &str, launch: impl Fn(), wait: impl Fn(), read: impl Fn() -> Vec<f32>) -> f64 {
    let mut launch_count = 0;
    let mut launch = || {
        launch();
        launch_count += 1;
    };
    let seconds = match mode {
        "batch" => {
            let mut run_batch = || {
                (0..BATCH_LAUNCH_COUNT).for_each(|_| launch());
                wait();
            };
            measure_median_seconds([&mut run_batch])[0] / BATCH_LAUNCH_COUNT as f64
        }
        "round-trip" => measure_median_seconds([&mut || {
            launch();
            read();
        }])[0],
        _ => {
            launch();
            0.0
        }
    };
    assert_eq!(read(), [launch_count as f32; COUNTER_COUNT]);
    seconds
}
