//! Scans within one block.

use super::config::ScanConfig;
use crate::build::*;

/// The smallest subgroup size, which gives the most subgroups.
const MIN_SUBGROUP_SIZE: usize = 4;

/// A thread's part of the scan of one tile.
pub struct TileScan<S> {
    /// For each run, the combination of all terms of the tile before it.
    pub run_prefixes: Vec<Val<S>>,
    /// For each run, its own inclusive scan.
    pub runs: Vec<Vec<Val<S>>>,
    /// The combination of all terms of the tile.
    pub total: Val<S>,
}

/// `runs` contains the terms of each of this thread's runs.
pub fn scan_tile<S: Number>(config: ScanConfig, combine: Combine, runs: &[Vec<Val<S>>]) -> TileScan<S> {
    let runs: Vec<_> = runs.iter().map(|terms| scan_serially(combine, terms)).collect();
    let (mut subgroup_total, mut run_prefixes) = (combine.identity(), Vec::new());
    for run in &runs {
        let (lane_prefix, total) = scan_lanes(combine, run[run.len() - 1], config.threads);
        run_prefixes.push(combine.apply(subgroup_total, lane_prefix));
        subgroup_total = combine.apply(subgroup_total, total);
    }
    let (subgroup_prefix, total) = scan_subgroup_totals(combine, subgroup_total, config.threads);
    run_prefixes.iter_mut().for_each(|prefix| *prefix = combine.apply(subgroup_prefix, *prefix));
    TileScan { run_prefixes, runs, total }
}

/// The `total` of [`scan_tile`], bit for bit. It loops over the runs, and so needs few registers.
pub fn reduce_tile<S: Number>(
    config: ScanConfig,
    combine: Combine,
    load_run: impl Fn(Val<usize>) -> Vec<Val<S>>,
) -> Val<S> {
    let subgroup_total = range(0, config.run_count()).fold(combine.identity(), |subgroup_total, run| {
        let run_total = scan_serially(combine, &load_run(run))[config.run_length - 1];
        combine.apply(subgroup_total, scan_lanes(combine, run_total, config.threads).1)
    });
    scan_subgroup_totals(combine, subgroup_total, config.threads).1
}

/// The exclusive scan of `value` over a block of `thread_count` threads.
pub fn scan_block<S: Number>(combine: Combine, value: Val<S>, thread_count: usize) -> Val<S> {
    let (lane_prefix, subgroup_total) = scan_lanes(combine, value, thread_count);
    combine.apply(scan_subgroup_totals(combine, subgroup_total, thread_count).0, lane_prefix)
}

fn scan_serially<S: Number>(combine: Combine, terms: &[Val<S>]) -> Vec<Val<S>> {
    let mut results = terms.to_vec();
    (1..terms.len()).for_each(|index| results[index] = combine.apply(results[index - 1], terms[index]));
    results
}

/// Returns the exclusive scan of `value` over the subgroup, and the subgroup's total.
fn scan_lanes<S: Number>(combine: Combine, value: Val<S>, thread_count: usize) -> (Val<S>, Val<S>) {
    let inclusive = value.scan_subgroup(combine);
    let (total, _) = inclusive.shuffle(Shuffle::Index, subgroup_size().min(thread_count) - 1);
    (value.exclude_own_lane(inclusive, combine), total)
}

/// Returns the exclusive scan of `subgroup_total` over the block's subgroups, and the block's total.
fn scan_subgroup_totals<S: Number>(combine: Combine, subgroup_total: Val<S>, thread_count: usize) -> (Val<S>, Val<S>) {
    let (identity, totals) = (combine.identity(), Mem::<S>::shared([thread_count / MIN_SUBGROUP_SIZE]));
    let add_subgroup = |(prefix, total): (Val<S>, Val<S>), subgroup: Val<usize>| {
        (subgroup.eq(subgroup_id()).select(total, prefix), combine.apply(total, totals.get(subgroup)))
    };
    let scan_in_memory = || {
        when(lane_id().eq(0), || totals.set(subgroup_id(), subgroup_total));
        barrier();
        let results = range(0, num_subgroups()).fold((identity, identity), add_subgroup);
        barrier();
        results
    };
    if_else(num_subgroups().eq(1), || (identity, subgroup_total), scan_in_memory)
}
