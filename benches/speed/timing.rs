//! Times several workloads in alternation, so that drift in the machine's speed affects all equally.

use std::time::{Duration, Instant};

const TIME_BUDGET: Duration = Duration::from_secs(3);

/// The median time of each workload in seconds, after one warm-up run.
pub fn measure_median_seconds<const N: usize>(mut workloads: [&mut dyn FnMut(); N]) -> [f64; N] {
    workloads.iter_mut().for_each(|run| run());
    let (start, mut times) = (Instant::now(), [const { Vec::new() }; N]);
    while times[0].len() < 5 || start.elapsed() < TIME_BUDGET && times[0].len() < 501 {
        for (run, times) in workloads.iter_mut().zip(&mut times) {
            let run_start = Instant::now();
            run();
            times.push(run_start.elapsed().as_secs_f64());
        }
    }
    times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    })
}

pub fn format_duration(seconds: f64) -> String {
    match seconds {
        ..1e-6 => format!("{:.0} ns", seconds * 1e9),
        ..1e-3 => format!("{:.1} µs", seconds * 1e6),
        _ => format!("{:.1} ms", seconds * 1e3),
    }
}
