//! Reports exhausted memory as an error. Rust aborts the process when an ordinary allocation fails.
//!
//! Code whose allocations grow with the input announces them here first. Each check also requires spare memory, which
//! covers the small allocations until the next check, and building and printing the error.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::diagnostic::{Error, ErrorKind, Result};

/// The spare memory that a check requires.
const HEADROOM_BYTES: usize = 1 << 26;
/// The bytes that may be announced between two checks.
const CHECK_INTERVAL_BYTES: usize = 1 << 22;
/// An upper bound on the allocator's bookkeeping for one allocation.
const OVERHEAD_BYTES: usize = 64;

#[cold]
pub fn out_of_memory_error(bytes: impl std::fmt::Display) -> Error {
    ErrorKind::OutOfMemory.error(format!("there is not enough memory for {bytes} bytes"))
}

fn can_allocate(bytes: usize) -> bool {
    let mut probe = Vec::<u8>::new();
    let is_allocated = probe.try_reserve_exact(bytes).is_ok();
    // The optimizer would remove an unused allocation, and assume that it succeeds.
    std::hint::black_box(&probe);
    is_allocated
}

/// Fails unless the process can allocate `bytes` and still have headroom.
pub fn ensure_available(bytes: usize) -> Result<()> {
    static UNCHECKED_BYTES: AtomicUsize = AtomicUsize::new(0);
    let announced_bytes = bytes.min(CHECK_INTERVAL_BYTES) + OVERHEAD_BYTES;
    if UNCHECKED_BYTES.fetch_add(announced_bytes, Ordering::Relaxed) < CHECK_INTERVAL_BYTES.saturating_sub(bytes) {
        return Ok(());
    }
    if !can_allocate(bytes.saturating_add(HEADROOM_BYTES)) {
        return Err(out_of_memory_error(bytes));
    }
    UNCHECKED_BYTES.store(0, Ordering::Relaxed);
    Ok(())
}

/// [`Vec::reserve`], with an error if memory is exhausted.
#[inline]
pub fn reserve_elements<T>(vector: &mut Vec<T>, additional: usize) -> Result<()> {
    let (length, capacity) = (vector.len().saturating_add(additional), vector.capacity());
    if length > capacity {
        let new_capacity = length.max(capacity.saturating_mul(2));
        let added_bytes = (new_capacity - capacity).saturating_mul(size_of::<T>());
        ensure_available(added_bytes)?;
        vector.try_reserve_exact(new_capacity - vector.len()).map_err(|_| out_of_memory_error(added_bytes))?;
    }
    Ok(())
}

/// [`Vec::extend_from_slice`], with an error if memory is exhausted.
pub fn append_bytes(vector: &mut Vec<u8>, bytes: &[u8]) -> Result<()> {
    reserve_elements(vector, bytes.len()).map(|()| vector.extend_from_slice(bytes))
}

/// The entry at `index`, after extending `table` with `None` if it is too short.
#[inline]
pub fn get_or_grow<T>(table: &mut Vec<Option<T>>, index: usize) -> Result<&mut Option<T>> {
    if index >= table.len() {
        reserve_elements(table, index + 1 - table.len())?;
        table.resize_with(index + 1, || None);
    }
    Ok(&mut table[index])
}

/// Fails unless a hash table with `length` entries of type `T` and this `capacity` can take one more entry.
pub fn ensure_table_growth<T>(length: usize, capacity: usize) -> Result<()> {
    // A full table doubles. It has 8 buckets for 7 entries, and a control byte for each bucket.
    if length < capacity {
        Ok(())
    } else {
        ensure_available((capacity / 7 + 1).saturating_mul(16 * (size_of::<T>() + 1)))
    }
}
