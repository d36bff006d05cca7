//! Tracks the outcome of commands from their encoding until the host has seen it.
//!
//! Each submission, and each recording into the caller's encoder, ends with a *report*: a copy of the used part of
//! the status buffer to a staging buffer. Reports retire in the order in which the device executed them. That order
//! comes from the recording counter and not from map callbacks, which other threads may run late or out of order.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use rustc_hash::{FxHashMap, FxHashSet};

use super::errors::{Errors, out_of_memory_error};
use super::faults::{PendingFaults, ThreadToken};
use super::status::{Counter, FaultSites, get_slot_offset};
use crate::abi::{BufferId, StatusLayout};
use crate::diagnostic::{Error, ErrorKind, Result};

const MAX_POOLED_STAGING_BUFFERS: usize = 64;

const ABORTED_MESSAGE: &str = "the device did not complete a submission: it was lost, the driver aborted the work \
                       (for example at a watchdog timeout), or wgpu rejected the command buffer";

/// The dispatch that a slot of the status buffer belongs to.
struct Slot {
    sites: Arc<FaultSites>,
    thread: Arc<ThreadToken>,
}

/// What the host knows of the commands that one report covers.
#[derive(Default)]
pub struct Report {
    slots: Vec<Slot>,
    /// The id of each buffer that is written, after the count of slots that were in use by then.
    writes: Vec<(usize, BufferId)>,
    /// Reused buffers, which have old contents unless the commands are executed.
    pub cleared_buffers: Vec<BufferId>,
    /// How much the commands add to [`Counter::Passes`].
    pub pass_count: u32,
    staging: Option<wgpu::Buffer>,
    state: State,
}

#[derive(Default)]
enum State {
    /// It has no staging buffer, and only lists the writes that follow an earlier report.
    #[default]
    WritesOnly,
    InFlight,
    MapFailed,
    Received(Contents),
}

struct Contents {
    pass_counter: u32,
    recording_counter: u32,
    /// Each with its slot index, in ascending order.
    faults: Vec<(usize, Error)>,
}

impl Report {
    pub fn count_slots(&self) -> usize {
        self.slots.len()
    }

    /// Returns the slot's index.
    pub fn allocate_slot(&mut self, sites: &Arc<FaultSites>) -> usize {
        self.slots.push(Slot { sites: sites.clone(), thread: ThreadToken::get_current() });
        self.slots.len() - 1
    }

    /// Must follow the slot of the launch that writes the buffer.
    pub fn add_write(&mut self, id: BufferId) {
        self.writes.push((self.slots.len(), id));
    }

    pub fn has_writes(&self) -> bool {
        !self.writes.is_empty()
    }

    /// The buffers that are written once `min_slot_count` slots are in use.
    fn list_writes(&self, min_slot_count: usize) -> impl Iterator<Item = BufferId> {
        self.writes.iter().filter(move |&&(slot_count, _)| slot_count >= min_slot_count).map(|&(_, id)| id)
    }

    fn read_staging(&self) -> Option<Contents> {
        let staging = self.staging.as_ref()?;
        let view = staging.get_mapped_range(..get_slot_offset(self.slots.len())).ok()?;
        let read_word = |offset: u64| bytemuck::pod_read_unaligned::<u32>(&view[offset as usize..][..4]);
        let decode_slot = |(index, slot): (usize, &Slot)| {
            let fault_word = read_word(get_slot_offset(index) + StatusLayout::FAULT_WORD as u64 * 4);
            slot.sites.decode_fault(fault_word).map(|error| (index, error))
        };
        let contents = Contents {
            pass_counter: read_word(Counter::Passes.get_offset()),
            recording_counter: read_word(Counter::Recordings.get_offset()),
            faults: self.slots.iter().enumerate().filter_map(decode_slot).collect(),
        };
        drop(view);
        staging.unmap();
        Some(contents)
    }
}

/// Sends the outcome of a report's mapping when it is dropped. A dropped encoder drops it without an outcome.
pub struct MapNotifier {
    report_id: u64,
    is_mapped: Option<bool>,
    sender: Sender<(u64, Option<bool>)>,
}

impl MapNotifier {
    pub fn notify(mut self, outcome: Result<(), wgpu::BufferAsyncError>) {
        self.is_mapped = Some(outcome.is_ok());
    }
}

impl Drop for MapNotifier {
    fn drop(&mut self) {
        _ = self.sender.send((self.report_id, self.is_mapped));
    }
}

pub struct Reports {
    /// Covers the commands that are being encoded.
    pub open: Report,
    pub faults: PendingFaults,
    /// Ids ascend in the order in which reports are closed.
    pub next_id: u64,
    /// The greatest id of a report whose commands a browser rejected after a failed allocation, or 0.
    pub last_rejected_id: u64,
    /// The reports that are closed and not retired, by id.
    closed: FxHashMap<u64, Report>,
    /// The ids of those that belong to submissions, oldest first. All others belong to recordings.
    submissions: VecDeque<u64>,
    /// The ids of the received reports of recordings, by their recording counter.
    executed_recordings: FxHashMap<u32, u64>,
    /// The ids of recordings that the caller submitted and that the device did not execute.
    failed_recordings: Vec<u64>,
    /// The counters as of the last retired report.
    pass_counter: u32,
    recording_counter: u32,
    staging_pool: VecDeque<wgpu::Buffer>,
    sender: Sender<(u64, Option<bool>)>,
    receiver: Receiver<(u64, Option<bool>)>,
}

impl Reports {
    pub fn new() -> Self {
        let (sender, receiver) = channel();
        Self {
            open: Report::default(),
            faults: PendingFaults::default(),
            next_id: 1,
            last_rejected_id: 0,
            closed: FxHashMap::default(),
            submissions: VecDeque::new(),
            executed_recordings: FxHashMap::default(),
            failed_recordings: Vec::new(),
            pass_counter: 0,
            recording_counter: 0,
            staging_pool: VecDeque::new(),
            sender,
            receiver,
        }
    }

    pub fn has_recordings(&self) -> bool {
        self.closed.len() > self.submissions.len()
    }

    /// Whether a wait on the current thread could return a fault.
    pub fn may_fault(&self) -> bool {
        self.faults.has_fault_for_current_thread()
            || self.closed.values().chain([&self.open]).any(|report| !report.slots.is_empty())
    }

    /// Whether the submissions with an id below `end_id` are retired, and so all recordings that ran before them.
    pub fn are_retired(&self, end_id: u64) -> bool {
        self.submissions.front().is_none_or(|&id| id >= end_id)
    }

    pub fn take_staging(&mut self, bytes: u64) -> Option<wgpu::Buffer> {
        let index = self.staging_pool.iter().rposition(|staging| staging.size() == bytes)?;
        self.staging_pool.remove(index)
    }

    /// Closes the open report. The callback of the mapping of `staging` must call the returned notifier.
    pub fn close_with_staging(&mut self, staging: wgpu::Buffer, is_recording: bool) -> MapNotifier {
        (self.open.staging, self.open.state) = (Some(staging), State::InFlight);
        MapNotifier { report_id: self.close(is_recording), is_mapped: None, sender: self.sender.clone() }
    }

    /// Closes the open report of a submission that cannot fault. Its writes matter only if an earlier one can.
    pub fn close_without_staging(&mut self) {
        if self.open.has_writes() && (!self.closed.is_empty() || self.faults.has_unreported_fault()) {
            self.close(false);
        }
        self.open.writes.clear();
        self.open.cleared_buffers.clear();
    }

    fn close(&mut self, is_recording: bool) -> u64 {
        let id = self.next_id;
        self.next_id += 1;
        self.closed.insert(id, std::mem::take(&mut self.open));
        if !is_recording {
            self.submissions.push_back(id);
        }
        id
    }

    /// Retires all reports that are received and have no outstanding predecessor. Returns only fatal errors.
    pub fn retire_received(&mut self, errors: &mut Errors) -> Result<()> {
        if errors.poll_scopes() {
            self.faults.add_fault(out_of_memory_error(), &ThreadToken::get_current());
        }
        while let Ok((id, is_mapped)) = self.receiver.try_recv() {
            self.receive(id, is_mapped);
        }
        while let Some(id) = self.find_next() {
            let is_complete = self.is_complete(id);
            if !is_complete && errors.late_oom_count == 0 {
                // A browser may yet report a failed allocation as the cause.
                if !errors.has_pending_scopes() {
                    errors.fatal.set(ErrorKind::DeviceLost.error(ABORTED_MESSAGE));
                }
                break;
            }
            let report = self.remove(id);
            if is_complete { self.retire_complete(report) } else { self.retire_rejected(id, report) }
        }
        errors.fatal.check()
    }

    fn receive(&mut self, id: u64, is_mapped: Option<bool>) {
        let is_recording = self.submissions.binary_search(&id).is_err();
        if is_recording && is_mapped.is_none() {
            self.closed.remove(&id);
            return;
        }
        let report = self.closed.get_mut(&id).expect("a report in flight is not retired");
        let contents = if is_mapped == Some(true) { report.read_staging() } else { None };
        let recording_counter = contents.as_ref().map(|contents| contents.recording_counter);
        report.state = contents.map_or(State::MapFailed, State::Received);
        if is_recording {
            // If the copy did not run, the staging buffer has zeros or the counter of a retired report.
            match recording_counter.filter(|&counter| self.is_ahead(counter)) {
                Some(counter) => _ = self.executed_recordings.insert(counter, id),
                None => self.failed_recordings.push(id),
            }
        }
    }

    /// Whether `recording_counter` includes a recording that is not retired.
    fn is_ahead(&self, recording_counter: u32) -> bool {
        recording_counter.wrapping_sub(self.recording_counter).cast_signed() > 0
    }

    /// The id of the report that the device executed next, if that is known and received.
    fn find_next(&self) -> Option<u64> {
        if let Some(&id) = self.failed_recordings.last() {
            return Some(id);
        }
        if let Some(&id) = self.submissions.front() {
            match &self.closed[&id].state {
                State::InFlight => return None,
                State::Received(contents) if self.is_ahead(contents.recording_counter) && self.has_recordings() => {}
                _ => return Some(id),
            }
        }
        self.executed_recordings.get(&self.recording_counter.wrapping_add(1)).copied()
    }

    /// Whether all commands of the next report ran to their end.
    fn is_complete(&self, id: u64) -> bool {
        let report = &self.closed[&id];
        let is_recording = self.submissions.front() != Some(&id);
        match &report.state {
            State::WritesOnly => true,
            State::InFlight | State::MapFailed => false,
            State::Received(contents) => {
                contents.pass_counter == self.pass_counter.wrapping_add(report.pass_count)
                    && contents.recording_counter == self.recording_counter.wrapping_add(is_recording.into())
            }
        }
    }

    /// `id` is the result of `find_next`.
    fn remove(&mut self, id: u64) -> Report {
        if self.failed_recordings.last() == Some(&id) {
            self.failed_recordings.pop();
        } else if self.submissions.front() == Some(&id) {
            self.submissions.pop_front();
        } else {
            self.executed_recordings.remove(&self.recording_counter.wrapping_add(1));
        }
        self.closed.remove(&id).expect("the report is closed")
    }

    fn retire_complete(&mut self, mut report: Report) {
        if self.faults.has_unreported_fault() {
            self.faults.add_invalid_buffers(report.list_writes(0));
        }
        let State::Received(contents) = std::mem::take(&mut report.state) else { return };
        (self.pass_counter, self.recording_counter) = (contents.pass_counter, contents.recording_counter);
        if let Some((first_index, _)) = contents.faults.first() {
            self.faults.add_invalid_buffers(report.list_writes(first_index + 1));
        }
        for (index, error) in contents.faults {
            self.faults.add_fault(error, &report.slots[index].thread);
        }
        self.staging_pool.extend(report.staging);
        if self.staging_pool.len() > MAX_POOLED_STAGING_BUFFERS {
            self.staging_pool.pop_front();
        }
    }

    /// A browser executes no part of a submission that uses a buffer whose allocation failed.
    fn retire_rejected(&mut self, id: u64, report: Report) {
        self.last_rejected_id = self.last_rejected_id.max(id);
        self.faults.add_invalid_buffers(report.list_writes(0).chain(report.cleared_buffers.iter().copied()));
        self.faults.add_fault(out_of_memory_error(), &ThreadToken::get_current());
    }

    /// Returns the fault that the current thread receives next, and the buffers to invalidate.
    pub fn take_fault(&mut self) -> Option<(Error, FxHashSet<BufferId>)> {
        if self.faults.has_unreported_fault() {
            // All commands that are not retired run after the fault.
            let later_reports = self.closed.values().chain([&self.open]);
            self.faults.add_invalid_buffers(later_reports.flat_map(|report| report.list_writes(0)));
        }
        self.faults.take_fault()
    }
}
