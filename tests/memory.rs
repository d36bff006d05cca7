//! The memory that a device uses. These tests have their own process and run serially, so that each measures only itself.
#![cfg(target_os = "linux")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use lanemap::build::Mem;
use lanemap::{Choice, Device, DeviceOptions, Kernel, Launch, Program, Result};

const MIB: usize = 1 << 20;
const ONE_THREAD: Launch = Launch::new([1; 3], [1; 3]);

thread_local!(static ALLOCATION_COUNT: Cell<usize> = const { Cell::new(0) });

static LIVE_HEAP_BYTES: AtomicUsize = AtomicUsize::new(0);

/// Counts the allocations of each thread, and the live bytes of the process.
struct CountingAllocator;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

// SAFETY: each method forwards to the system allocator, and the counters do not allocate.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATION_COUNT.set(ALLOCATION_COUNT.get() + 1);
        LIVE_HEAP_BYTES.fetch_add(layout.size(), Ordering::Relaxed);
        // SAFETY: the caller has the same obligations.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        ALLOCATION_COUNT.set(ALLOCATION_COUNT.get() + 1);
        LIVE_HEAP_BYTES.fetch_add(layout.size(), Ordering::Relaxed);
        // SAFETY: the caller has the same obligations.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_HEAP_BYTES.fetch_sub(layout.size(), Ordering::Relaxed);
        // SAFETY: `pointer` comes from the system allocator.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn serialize_tests() -> MutexGuard<'static, ()> {
    static LOCK: Mutex<()> = Mutex::new(());
    LOCK.lock().unwrap_or_else(PoisonError::into_inner)
}

/// In bytes, including the driver's allocations.
fn read_resident_bytes() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let kibibytes =
        status.split("VmRSS:").nth(1).and_then(|rest| rest.split_whitespace().next()?.parse::<usize>().ok());
    kibibytes.unwrap() << 10
}

fn open_gpu() -> Result<Device> {
    Device::open(&DeviceOptions { choice: Choice::Gpu, ..Default::default() })
}

/// wgpu's command list grows geometrically, which makes a few allocations in all.
#[test]
fn a_repeated_launch_does_not_allocate() -> Result<()> {
    const LAUNCH_COUNT: usize = 400;
    // After this many, the pipeline is specialized, and the batch has room for the rest. A submission would allocate.
    const WARM_UP_COUNT: usize = 500;
    let (_guard, device) = (serialize_tests(), open_gpu()?);
    let saxpy = Program::parse("saxpy.mlir", include_str!("../shaders/saxpy.mlir"))?.kernel("saxpy")?;
    let (x, y) = (device.buffer(&[1f32])?, device.zeros::<f32>(&[1])?);
    let launch = || device.launch(&saxpy, ONE_THREAD, (1.0, &x, &y));
    (0..WARM_UP_COUNT).try_for_each(|_| launch())?;
    let initial_count = ALLOCATION_COUNT.get();
    (0..LAUNCH_COUNT).try_for_each(|_| launch())?;
    let allocation_count = ALLOCATION_COUNT.get() - initial_count;
    assert!(allocation_count < 32, "{LAUNCH_COUNT} launches made {allocation_count} allocations");
    assert_eq!(y.read()?, [(WARM_UP_COUNT + LAUNCH_COUNT) as f32]);
    Ok(())
}

#[test]
fn launches_with_fresh_buffers_use_constant_memory() -> Result<()> {
    let _guard = serialize_tests();
    let saxpy = Program::parse("saxpy.mlir", include_str!("../shaders/saxpy.mlir"))?.kernel("saxpy")?;
    for choice in [Choice::Interpreter, Choice::Gpu] {
        let device = Device::open(&DeviceOptions { choice, ..Default::default() })?;
        let sum = device.zeros::<f32>(&[1])?;
        let launch = |count: usize| {
            for number in 0..count {
                let new_buffer = device.buffer(&[1f32; 256][..1 + number % 256])?;
                device.launch(&saxpy, ONE_THREAD, (1.0, &new_buffer, &sum))?;
            }
            device.wait().map(|()| (LIVE_HEAP_BYTES.load(Ordering::Relaxed), read_resident_bytes()))
        };
        let (baseline_heap, baseline_resident) = launch(20_000)?;
        let (heap, resident) = launch(80_000)?;
        assert_eq!(sum.read()?, [100_000.0]);
        assert!(heap < baseline_heap + 4 * MIB, "{baseline_heap} bytes on the heap grew to {heap}");
        // The driver's share depends on how far the host ran ahead of the device, so it needs a wider margin.
        assert!(resident < baseline_resident + 32 * MIB, "{baseline_resident} resident bytes grew to {resident}");
    }
    Ok(())
}

#[test]
fn a_freed_buffer_is_not_retained_by_the_kernels_that_used_it() -> Result<()> {
    let (_guard, device) = (serialize_tests(), open_gpu()?);
    let mark = Kernel::new("mark", |bytes: Mem<u8>| bytes.set(0, 1))?;
    let use_once = |bytes| {
        device.launch(&mark, ONE_THREAD, (&device.buffer(&vec![1; bytes])?.slice(0, ..1)?,))?;
        device.wait().map(|()| read_resident_bytes())
    };
    // This is too large for the buffer pool.
    let (before, after) = (use_once(1)?, use_once(600 * MIB)?);
    assert!(after < before + 500 * MIB, "{before} bytes grew to {after}");
    Ok(())
}

#[test]
fn writes_without_a_wait_use_bounded_memory() -> Result<()> {
    let (_guard, device) = (serialize_tests(), open_gpu()?);
    let data = vec![1u8; 16 * MIB];
    let (buffer, before) = (device.buffer(&data)?, read_resident_bytes());
    (0..64).try_for_each(|_| buffer.write(&data))?;
    assert!(read_resident_bytes() < before + 600 * MIB, "{before} bytes grew to {}", read_resident_bytes());
    Ok(())
}

#[test]
fn the_constants_of_a_kernel_are_freed_with_it() -> Result<()> {
    let (_guard, device) = (serialize_tests(), Device::interpreter());
    let (table, out) = (vec![1u64; MIB / 8], device.zeros(&[1])?);
    let launch = |count: usize| {
        for _ in 0..count {
            let kernel = Kernel::new("look_up", |out: Mem<u64>| out.set(0, Mem::constant(&table).get(out.len())))?;
            device.launch(&kernel, ONE_THREAD, (&out,))?;
        }
        Result::<_>::Ok(read_resident_bytes())
    };
    let (baseline, measured) = (launch(4)?, launch(64)?);
    assert!(measured < baseline + 16 * MIB, "{baseline} bytes grew to {measured}");
    Ok(())
}

/// A kernel whose bounds check depends on data, so that each launch has a slot in the status buffer.
fn build_checked_kernel() -> Result<Kernel<(Mem<u32>,)>> {
    Kernel::new("store", |x: Mem<u32>| x.set(x.get(0).to::<usize>(), 0))
}

#[test]
fn recorded_launches_retire_without_a_wait() -> Result<()> {
    let (_guard, device) = (serialize_tests(), open_gpu()?);
    let ((wgpu_device, queue), x) = (device.to_wgpu().unwrap(), device.zeros::<u32>(&[4])?);
    let render_frames = |kernel_count: usize| {
        for _ in 0..kernel_count {
            let kernel = build_checked_kernel()?;
            for frame in 0..40 {
                let mut encoder = wgpu_device.create_command_encoder(&Default::default());
                device.record(&mut encoder, || device.launch(&kernel, ONE_THREAD, (&x,)))?;
                queue.submit((frame % 4 > 0).then(|| encoder.finish()));
            }
        }
        Result::<_>::Ok(read_resident_bytes())
    };
    let (baseline, measured) = (render_frames(30)?, render_frames(150)?);
    assert!(measured < baseline + 24 * MIB, "{baseline} bytes grew to {measured}");
    Ok(())
}
