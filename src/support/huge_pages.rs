//! Asks the operating system for huge pages. Page faults otherwise take several times as long as filling new memory.

#[cfg(target_os = "linux")]
pub fn request_huge_pages<T>(memory: &mut [T]) {
    use std::ffi::{c_int, c_void};

    const HUGE_PAGE_BYTES: usize = 2 << 20;
    const MADV_HUGEPAGE: c_int = 14;

    unsafe extern "C" {
        fn madvise(address: *mut c_void, length: usize, advice: c_int) -> c_int;
    }

    let start = memory.as_mut_ptr().cast::<c_void>();
    let padding_bytes = start.addr().wrapping_neg() % HUGE_PAGE_BYTES;
    let byte_count = size_of_val(memory).saturating_sub(padding_bytes) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
    if byte_count > 0 {
        // SAFETY: the range is whole pages of `memory`, and this advice changes neither their contents nor their access.
        unsafe { madvise(start.wrapping_byte_add(padding_bytes), byte_count, MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
pub fn request_huge_pages<T>(_memory: &mut [T]) {}
