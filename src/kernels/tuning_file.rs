//! Benchmarks a few tunings on a device, and stores the fastest in a file.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::time::Duration;

use super::elementwise::MapConfig;
use super::matmul::MatmulConfig;
use super::rows::RowConfig;
use super::tuning::Tuning;
use super::{map, matmul, reduce};
use crate::api::Device;
use crate::build::Combine;
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::support::atomic_file;

/// For each lanemap version, adapter and driver: the index of the fastest candidate for map, reduce and matmul.
type SelectedCandidates = BTreeMap<String, [usize; 3]>;

const CANDIDATE_COUNT: usize = 3;

impl Tuning {
    /// Candidate 0 is `self` unchanged.
    fn select_candidates(self, [map, reduction, matmul]: [usize; 3]) -> Self {
        let vary_threads = |threads: usize| if threads > 32 { threads / 2 } else { threads * 2 };
        let map = match (map, self.map) {
            (1, base) => MapConfig { vectors: base.vectors * 2, ..base },
            (2, base) => MapConfig { threads: vary_threads(base.threads), ..base },
            (_, base) => base,
        };
        let rows = match (reduction, self.rows) {
            (1, base) => RowConfig { elements: base.elements * 2, ..base },
            (2, base) => RowConfig { threads: vary_threads(base.threads), ..base },
            (_, base) => base,
        };
        let matmul = match (matmul, self.matmul) {
            (1, base) => MatmulConfig { rows: base.rows / 2, ..base },
            (2, base) => MatmulConfig { depth: base.depth / 2, ..base },
            (_, base) => base,
        };
        Self { map, rows, matmul, ..self }
    }
}

/// Times three configurations each of map, reduce and matmul on `device`, and [applies](Tuning::apply) the fastest.
/// This takes several seconds, so the result is stored in the JSON file `cache_path`, by adapter and driver.
pub fn autotune(device: &Device, cache_path: &Path) -> Result<Tuning> {
    let to_io_error = |cause: &dyn std::error::Error| {
        Error::caused_by(&format!("{} cannot be used as a tuning file", cache_path.display()), cause)
            .with_kind(ErrorKind::Io)
    };
    let mut selections: SelectedCandidates = match std::fs::read(cache_path) {
        Ok(bytes) => serde_json::from_slice(&bytes).map_err(|error| to_io_error(&error))?,
        Err(error) if error.kind() == io::ErrorKind::NotFound => SelectedCandidates::new(),
        Err(error) => return Err(to_io_error(&error)),
    };
    let key = format!("lanemap {}, {}", env!("CARGO_PKG_VERSION"), device.name());
    if !selections.contains_key(&key) {
        selections.insert(key.clone(), benchmark_candidates(device)?);
        save_selections(&selections, cache_path).map_err(|error| to_io_error(&error))?;
    }
    let tuning = Tuning::for_target(device.target()).select_candidates(selections[&key]);
    tuning.apply(device);
    Ok(tuning)
}

fn save_selections(selections: &SelectedCandidates, cache_path: &Path) -> io::Result<()> {
    atomic_file::write_file(cache_path, &[&serde_json::to_vec_pretty(selections)?])
}

fn benchmark_candidates(device: &Device) -> Result<[usize; 3]> {
    let Some(target) = device.target().filter(|_| !device.is_emulated()) else { return Ok([0; 3]) };
    let side = if target.is_software { 512 } else { 2048 };
    let (vector, matrix) = (device.zeros::<f32>(&[side * 8192])?, device.zeros::<f32>(&[side, side])?);
    let workloads: [&dyn Fn() -> Result<()>; 3] =
        [&|| map(&vector, |x| x + x).map(drop), &|| reduce(&vector, Combine::Add).map(drop), &|| {
            matmul(&matrix, &matrix).map(drop)
        }];
    let mut best = [(Duration::MAX, 0); 3];
    for candidate in 0..CANDIDATE_COUNT {
        Tuning::for_target(Some(target)).select_candidates([candidate; 3]).apply(device);
        for (workload, best) in workloads.iter().zip(&mut best) {
            // The first run compiles the kernel, and is not timed.
            workload()?;
            for _ in 0..3 {
                *best = (device.time(workload)?, candidate).min(*best);
            }
        }
    }
    Ok(best.map(|(_, candidate)| candidate))
}
