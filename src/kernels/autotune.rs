//! Chooses among the configurations of an expensive kernel by timing them on first use.

use std::fmt::Debug;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use web_time::Instant;

use super::cache::{get_selection, set_selection};
use super::tuning::Tuning;
use crate::api::Device;
use crate::diagnostic::{ErrorKind, Result};
use crate::support::disk_cache;

const CACHE_KIND: &str = "autotune";
/// No further candidate is compiled, and no further round is started, once this time has passed.
const TIME_BUDGET: Duration = Duration::from_secs(1);
/// An idle GPU takes a few launches to raise its clock, so the candidates take turns, and their best times count.
const ROUND_COUNT: usize = 4;
/// A later candidate must be this much faster than an earlier one, so that noise does not decide.
const MIN_SPEEDUP: f64 = 1.02;

/// What is stored on disk.
#[derive(Serialize, Deserialize)]
struct Measurement {
    /// The best time of each candidate that was tried; `None` if it exceeds a limit of the device.
    seconds: Vec<Option<f64>>,
}

impl Measurement {
    fn find_fastest(&self) -> usize {
        let times = self.seconds.iter().enumerate().filter_map(|(index, seconds)| Some((index, (*seconds)?)));
        times.reduce(|best, next| if next.1 * MIN_SPEEDUP < best.1 { next } else { best }).map_or(0, |best| best.0)
    }
}

/// Returns the candidate for which `launch` is fastest on `device`, or the first one if launches cannot be timed.
///
/// The choice is cached for `family` and `shape_class`, in memory and on disk. On a miss, this waits for the device and
/// calls `launch` several times with each candidate, so `launch` must not overwrite its inputs.
pub fn select_fastest<C: Clone + Debug + Hash>(
    device: &Device,
    family: &'static str,
    shape_class: impl Debug + Hash,
    candidates: &[C],
    launch: impl Fn(C) -> Result<()>,
) -> Result<C> {
    if candidates.len() == 1 || !Tuning::of(device).autotunes {
        return Ok(candidates[0].clone());
    }
    let key = (family, shape_class, candidates);
    let key_hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&key);
    if let Some(index) = get_selection(device, key_hash) {
        return Ok(candidates[index].clone());
    }
    let disk_key = format!("{}, {:?}, {key:?}", device.name(), device.target());
    let measurement = match load_measurement(&disk_key, candidates.len()) {
        Some(measurement) => measurement,
        None if device.can_time_launches() => {
            let _reservation = device.reserve();
            let time_candidate = |index: usize| device.time(|| launch(candidates[index].clone()));
            // An earlier launch's error must not count as a candidate's.
            device.wait()?;
            let measurement = measure_candidates(candidates.len(), TIME_BUDGET, time_candidate)?;
            let json = serde_json::to_vec(&measurement).expect("numbers can be serialized");
            disk_cache::store(CACHE_KIND, &disk_key, &json);
            measurement
        }
        None => return Ok(candidates[0].clone()),
    };
    let index = measurement.find_fastest();
    set_selection(device, key_hash, index);
    Ok(candidates[index].clone())
}

fn load_measurement(disk_key: &str, candidate_count: usize) -> Option<Measurement> {
    let measurement: Measurement = serde_json::from_slice(&disk_cache::load(CACHE_KIND, disk_key)?).ok()?;
    (measurement.seconds.len() <= candidate_count).then_some(measurement)
}

fn measure_candidates(
    candidate_count: usize,
    budget: Duration,
    mut time_candidate: impl FnMut(usize) -> Result<Duration>,
) -> Result<Measurement> {
    let start = Instant::now();
    let mut seconds = Vec::new();
    // The first run of each candidate includes its compilation.
    for index in 0..candidate_count {
        match time_candidate(index) {
            Ok(_) => seconds.push(Some(f64::MAX)),
            Err(error) if error.kind() == ErrorKind::Limit => seconds.push(None),
            Err(error) => return Err(error),
        }
        if seconds[index].is_some() && start.elapsed() >= budget {
            break;
        }
    }
    let has_choice = seconds.iter().flatten().count() > 1;
    for round in 0..ROUND_COUNT {
        // One round cannot tell a faster candidate from a faster clock.
        if !has_choice || (round >= 2 && start.elapsed() >= budget) {
            break;
        }
        for (index, best) in seconds.iter_mut().enumerate() {
            if let Some(best) = best {
                *best = time_candidate(index)?.as_secs_f64().min(*best);
            }
        }
    }
    Ok(Measurement { seconds })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the selected index and the number of runs. A candidate without a time exceeds a limit.
    fn select(microseconds: &[Option<u64>], budget: Duration) -> (usize, usize) {
        let mut run_count = 0;
        let time_candidate = |index: usize| {
            run_count += 1;
            microseconds[index].map(Duration::from_micros).ok_or_else(|| ErrorKind::Limit.error("too large"))
        };
        (measure_candidates(microseconds.len(), budget, time_candidate).unwrap().find_fastest(), run_count)
    }

    #[test]
    fn the_fastest_candidate_that_fits_is_selected() {
        assert_eq!(select(&[Some(300), None, Some(100), Some(200)], Duration::MAX), (2, 4 + 3 * ROUND_COUNT));
        assert_eq!(select(&[Some(100), Some(99)], Duration::MAX).0, 0);
        assert_eq!(select(&[None, None], Duration::MAX), (0, 2));
    }

    #[test]
    fn an_exhausted_budget_keeps_the_first_candidate_that_fits() {
        assert_eq!(select(&[None, Some(200), Some(100)], Duration::ZERO), (1, 2));
    }

    #[test]
    fn other_errors_are_returned() {
        let result = measure_candidates(2, Duration::MAX, |_| Err(ErrorKind::KernelFault.error("fault")));
        assert_eq!(result.err().unwrap().kind(), ErrorKind::KernelFault);
    }
}
