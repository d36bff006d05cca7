//! Which threads access which elements in some steps, and the cost of that in a model of GPU memory.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::{AddressSpace, Element, Step, Trace, TracedAccess};

/// A model of GPU memory. The accesses of one warp to one buffer in one op are one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hardware {
    sector_bytes: u64,
    banks: u64,
    bank_bytes: u64,
}

/// The transactions that some requests take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    /// For the actual addresses.
    pub taken: u64,
    /// For the same number of bytes in the best layout.
    pub fewest: u64,
}

/// The requests of one warp.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// A request takes a transaction for each sector that it accesses.
    pub global: Cost,
    /// A request takes a pass for each word of its most accessed bank. Lanes that access the same word share a pass.
    pub workgroup: Cost,
}

/// The threads that access one element.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Those that read it.
    pub readers: BTreeSet<u32>,
    /// Those that write it.
    pub writers: BTreeSet<u32>,
}

/// The memory accesses of some steps.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Footprint {
    /// The threads that run any of the steps.
    pub threads: BTreeSet<u32>,
    /// The elements that are accessed.
    pub elements: BTreeMap<Element, Usage>,
    /// By warp, for those that make any request.
    pub traffic: BTreeMap<u32, Traffic>,
}

impl Hardware {
    /// Sectors of 32 bytes, and 32 banks of 4 bytes. Each buffer starts a sector, and starts at bank 0.
    pub const USUAL: Self = Self { sector_bytes: 32, banks: 32, bank_bytes: 4 };

    /// The sector of global memory that contains a byte of a buffer.
    pub fn sector(&self, byte: u64) -> u64 {
        byte / self.sector_bytes
    }

    /// The bank of workgroup memory that contains a byte of a buffer.
    pub fn bank(&self, byte: u64) -> u64 {
        byte / self.bank_bytes % self.banks
    }

    /// `bytes` are sorted and distinct offsets.
    fn get_sector_cost(&self, bytes: &[u64]) -> Cost {
        let sectors = bytes.chunk_by(|&a, &b| self.sector(a) == self.sector(b));
        Cost { taken: sectors.count() as u64, fewest: (bytes.len() as u64).div_ceil(self.sector_bytes) }
    }

    fn get_bank_cost(&self, bytes: &[u64]) -> Cost {
        let mut words_per_bank = vec![0; self.banks as usize];
        for word in bytes.chunk_by(|a, b| a / self.bank_bytes == b / self.bank_bytes) {
            words_per_bank[self.bank(word[0]) as usize] += 1;
        }
        let fewest = words_per_bank.iter().sum::<u64>().div_ceil(self.banks);
        Cost { fewest, taken: words_per_bank.into_iter().max().unwrap_or(0) }
    }
}

impl fmt::Display for Hardware {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { sector_bytes, banks, bank_bytes } = self;
        write!(f, "global memory in sectors of {sector_bytes} bytes, ")?;
        write!(f, "workgroup memory in {banks} banks of {bank_bytes} bytes")
    }
}

impl Cost {
    /// Whether the requests are uncoalesced, or have bank conflicts.
    pub fn is_wasteful(self) -> bool {
        self.taken > self.fewest
    }

    fn add(&mut self, other: Self) {
        *self = Self { taken: self.taken + other.taken, fewest: self.fewest + other.fewest };
    }
}

impl Usage {
    /// Those that read or write it, in order.
    pub fn threads(&self) -> impl Iterator<Item = u32> {
        self.readers.union(&self.writers).copied()
    }

    /// Whether a thread reads or writes it.
    pub fn has(&self, thread: u32) -> bool {
        self.readers.contains(&thread) || self.writers.contains(&thread)
    }
}

impl Trace {
    /// Summarizes some of this trace's steps.
    pub fn footprint<'t>(&self, steps: impl IntoIterator<Item = &'t Step>, hardware: &Hardware) -> Footprint {
        let mut footprint = Footprint::default();
        for step in steps {
            footprint.threads.extend(&step.threads);
            let mut requests: BTreeMap<(u32, usize), Vec<u64>> = BTreeMap::new();
            for &TracedAccess { thread, is_write, element, byte } in &step.accesses {
                let usage = footprint.elements.entry(element).or_default();
                if is_write { &mut usage.writers } else { &mut usage.readers }.insert(thread);
                let request = requests.entry((self.topology.place(thread).warp, element.buffer)).or_default();
                request.extend(byte..byte + self.buffers[element.buffer].element_bytes);
            }
            for ((warp, buffer), mut bytes) in requests {
                bytes.sort_unstable();
                bytes.dedup();
                let traffic = footprint.traffic.entry(warp).or_default();
                match self.buffers[buffer].space {
                    AddressSpace::Global => traffic.global.add(hardware.get_sector_cost(&bytes)),
                    AddressSpace::Workgroup => traffic.workgroup.add(hardware.get_bank_cost(&bytes)),
                    AddressSpace::Private => {}
                }
            }
        }
        footprint
    }
}
