//! Decides, on first use, which of an adapter's cooperative matrices kernels get.
//!
//! Some drivers list matrices that they emulate slowly or compute inexactly. So each kind is checked once for an
//! adapter and driver, on a device of its own, whose loss does not affect the user's.

mod check;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, PoisonError};

use check::{Verdict, check_products};

use super::adapter::{Adapter, Profile};
use super::device::WgpuBackend;
use crate::backend::{Engine, FeatureMode};
use crate::diagnostic::Result;
use crate::ir::Float;
use crate::support::disk_cache;
use crate::support::wait::block_on;
use crate::target::MatrixSides;

const CACHE_KIND: &str = "cooperative-matrices";

/// For `f16` and for `f32` factors; `None` if the adapter does not list that kind.
type Verdicts = [Option<Verdict>; 2];

/// The adapter's cooperative matrices that are correct, and faster than fragments.
pub fn select_matrix_sides(adapter: &Adapter) -> MatrixSides {
    let listed = adapter.list_matrix_sides();
    let [is_f16_faster, is_f32_faster] = get_verdicts(adapter).map(|verdict| verdict == Some(Verdict::Faster));
    MatrixSides { f16: if is_f16_faster { listed.f16 } else { 0 }, f32: if is_f32_faster { listed.f32 } else { 0 } }
}

fn get_verdicts(adapter: &Adapter) -> Verdicts {
    // The lock is held during a check, so that no other check disturbs its times.
    static VERDICTS: Mutex<BTreeMap<String, Verdicts>> = Mutex::new(BTreeMap::new());
    let mut verdicts = VERDICTS.lock().unwrap_or_else(PoisonError::into_inner);
    *verdicts.entry(adapter.name()).or_insert_with_key(|key| load_or_check(key, || check_adapter(adapter)))
}

fn load_or_check(key: &str, check: impl FnOnce() -> Result<Verdicts>) -> Verdicts {
    if let Some(verdicts) = disk_cache::load(CACHE_KIND, key).and_then(|json| serde_json::from_slice(&json).ok()) {
        return verdicts;
    }
    // wgpu panics on some driver failures. A failure may be temporary, so the next process checks again.
    let Ok(Ok(verdicts)) = catch_unwind(AssertUnwindSafe(check)) else { return [None; 2] };
    disk_cache::store(CACHE_KIND, key, &serde_json::to_vec(&verdicts).expect("verdicts can be serialized"));
    verdicts
}

fn check_adapter(adapter: &Adapter) -> Result<Verdicts> {
    let profile = Profile { matrices: FeatureMode::Enabled, ..Profile::default() };
    let mut engine = Engine::new(Box::new(block_on(WgpuBackend::open_adapter(adapter, profile))?));
    let sides = adapter.list_matrix_sides();
    let mut check = |float, side| (side > 0).then(|| check_products(&mut engine, float, sides)).transpose();
    Ok([check(Float::F16, sides.f16)?, check(Float::F32, sides.f32)?])
}

#[cfg(test)]
mod cooperative {
    use super::*;
    use crate::diagnostic::Error;

    #[test]
    fn the_check_finds_the_adapter_correct() {
        let adapter = crate::adapters().next().expect("an adapter");
        let [f16_verdict, f32_verdict] = check_adapter(&adapter).unwrap();
        assert!(
            matches!(f16_verdict, Some(Verdict::Faster | Verdict::NotFaster))
                && f32_verdict != Some(Verdict::Incorrect),
            "{f16_verdict:?} and {f32_verdict:?}; without cooperative matrices, pass `--skip matrices::cooperative`"
        );
    }

    #[test]
    fn a_failed_check_selects_nothing_and_is_not_stored() {
        assert_eq!(load_or_check("a failing adapter", || Err(Error::new("the device is lost"))), [None; 2]);
        assert_eq!(load_or_check("a failing adapter", || panic!("the driver has failed")), [None; 2]);
        assert_eq!(disk_cache::load(CACHE_KIND, "a failing adapter"), None);
    }
}
