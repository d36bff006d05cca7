//! Decides whether a barrier orders two accesses.
//!
//! A logical clock advances at each barrier. For each address space and scope, a thread stores the time of its last
//! barrier. It is ordered after every access that threads in that scope made before that time.

use std::ops::Range;

use crate::abi::LaunchConfig;
use crate::diagnostic::Span;
use crate::ir::coordinates;
use crate::ir::keywords::BarrierScope;

/// A thread of the current launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ThreadId {
    /// The linear id of the block in the grid.
    pub block: u32,
    /// The linear id of the thread in the block.
    pub thread: u16,
}

/// One access to a shadow cell.
#[derive(Clone, Copy)]
pub struct AccessRecord {
    pub thread: ThreadId,
    pub span: Span,
    pub time: u32,
    pub is_atomic: bool,
    /// Whether it is a read, and the cell has changed since.
    pub is_outdated: bool,
}

/// For reads, then for writes: the latest access, and the one not ordered before it whose common scope is widest.
pub type AccessHistory = [[Option<AccessRecord>; 2]; 2];

/// Scopes are numbered as in [`BarrierScope`]. The grid follows those three, and has no barrier.
const GRID_SCOPE: usize = 3;

#[derive(Default)]
pub struct BarrierClock {
    pub config: LaunchConfig,
    pub time: u32,
    launch_start_time: u32,
    /// Indexed by thread in the workgroup, then by global or workgroup memory, then by scope.
    last_barrier_times: Vec<[[u32; GRID_SCOPE]; 2]>,
    /// The index of the running thread in the workgroup.
    pub thread_index: usize,
}

impl BarrierClock {
    pub fn start_launch(&mut self, config: &LaunchConfig, workgroup_threads: usize) {
        self.time += 1;
        self.config = *config;
        self.launch_start_time = self.time;
        self.last_barrier_times = vec![Default::default(); workgroup_threads];
    }

    pub fn start_workgroup(&mut self) {
        self.last_barrier_times.fill(Default::default());
    }

    /// The indices of the threads that share `scope` with the thread at `thread_index`.
    pub fn get_scope_threads(&self, thread_index: usize, scope: BarrierScope) -> Range<usize> {
        let find_chunk = |whole: Range<usize>, size: u32| {
            let start = thread_index - (thread_index - whole.start) % size as usize;
            start..whole.end.min(start + size as usize)
        };
        let workgroup = 0..self.last_barrier_times.len();
        let block = find_chunk(workgroup.clone(), self.config.count_block_threads());
        match scope {
            BarrierScope::Subgroup => find_chunk(block, self.config.subgroup_size),
            BarrierScope::Workgroup => block,
            BarrierScope::Cluster => workgroup,
        }
    }

    /// `fences` says whether the barrier orders global memory, and whether it orders workgroup memory.
    pub fn pass_barrier(&mut self, scope: BarrierScope, fences: [bool; 2], thread_indices: &[usize]) {
        self.time += 1;
        for &index in thread_indices {
            for (times, _) in self.last_barrier_times[index].iter_mut().zip(fences).filter(|(_, is_fenced)| *is_fenced)
            {
                times[..=scope as usize].fill(self.time);
            }
        }
    }

    /// The narrowest scope that contains both threads.
    fn get_common_scope(&self, a: ThreadId, b: ThreadId) -> usize {
        if a.block == b.block {
            return usize::from(u32::from(a.thread ^ b.thread) >= self.config.subgroup_size);
        }
        let get_cluster = |thread: ThreadId| {
            let block_id = coordinates(thread.block.into(), self.config.grid);
            block_id.into_iter().zip(self.config.cluster).map(|(id, size)| id / size)
        };
        let is_same_cluster = self.config.cluster != [1; 3] && get_cluster(a).eq(get_cluster(b));
        if is_same_cluster { BarrierScope::Cluster as usize } else { GRID_SCOPE }
    }

    /// The common scope of the running `thread` and an `earlier` access, unless a barrier orders them.
    #[inline]
    fn find_unordered_scope(&self, earlier: &AccessRecord, thread: ThreadId, is_workgroup: bool) -> Option<usize> {
        if earlier.time < self.launch_start_time || earlier.thread == thread {
            return None;
        }
        let scope = self.get_common_scope(earlier.thread, thread);
        let barrier_time = self.last_barrier_times[self.thread_index][usize::from(is_workgroup)].get(scope);
        barrier_time.is_none_or(|&time| time <= earlier.time).then_some(scope)
    }

    /// Adds `record` to `history`. Returns an access that it races with, and whether that is a write.
    /// A silent write changes nothing, so it races only with a read that returned another value.
    pub fn record_access(
        &self,
        history: &mut AccessHistory,
        record: AccessRecord,
        is_workgroup: bool,
        is_write: bool,
        is_silent: bool,
    ) -> Option<(AccessRecord, bool)> {
        let is_race = |earlier: &&AccessRecord| {
            (!is_silent || earlier.is_outdated)
                && !(earlier.is_atomic && record.is_atomic)
                && self.find_unordered_scope(earlier, record.thread, is_workgroup).is_some()
        };
        let find_race = |among_writes: bool| {
            history[usize::from(among_writes)].iter().flatten().find(is_race).map(|&other| (other, among_writes))
        };
        // Where several threads store the same value, each may read back its own store.
        let is_own_write = |write: AccessRecord| {
            write.thread == record.thread && !write.is_atomic && write.time >= self.launch_start_time
        };
        let conflict = match is_write {
            true => find_race(true).or_else(|| find_race(false)),
            false if history[1][0].is_some_and(is_own_write) => None,
            false => find_race(true),
        };
        if is_write && !is_silent {
            history[0].iter_mut().flatten().for_each(|read| read.is_outdated = true);
        }
        // A plain access conflicts with more accesses than an atomic one does, so it has priority.
        let get_priority = |earlier: Option<AccessRecord>| {
            let earlier = earlier?;
            Some((self.find_unordered_scope(&earlier, record.thread, is_workgroup)?, !earlier.is_atomic))
        };
        let records = &mut history[usize::from(is_write)];
        records[1] = match (get_priority(records[0]), get_priority(records[1])) {
            (None, None) => None,
            (latest, older) => records[usize::from(older >= latest)],
        };
        records[0] = Some(record);
        conflict
    }
}
