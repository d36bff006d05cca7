//! Which fault is reported, to which thread and when, and which buffers it invalidates.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use lanemap::{Buffer, Device, ErrorKind, Kernel, Launch, Result, wgpu};

use crate::api::parse_kernel;
use crate::devices;

const ONE_THREAD: Launch = Launch::new([1; 3], [1; 3]);
const LOAD_LINE: usize = 5;
const STORE_LINE: usize = 6;

/// The kernel `x[x[0] + store_index] = x[x[0] + load_index]`. Its indices depend on data, so all launches share one
/// pipeline, which keeps both bounds checks.
struct CopyKernel(Kernel);

impl CopyKernel {
    fn new() -> Self {
        let body = "%raw = memref.load %x[%i] : memref<4xi32> %base = arith.index_cast %raw : i32 to index
            %from = arith.addi %base, %load_index : index %to = arith.addi %base, %store_index : index
            %value = memref.load %x[%from] : memref<4xi32>
            memref.store %value, %x[%to] : memref<4xi32>";
        Self(parse_kernel("%load_index: index, %store_index: index, %x: memref<4xi32>", body))
    }

    /// Launches with an access out of bounds at `fault_line`.
    fn launch(&self, buffer: &Buffer<i32>, fault_line: Option<usize>) -> Result<()> {
        let [load_index, store_index] =
            [LOAD_LINE, STORE_LINE].map(|line| if fault_line == Some(line) { 9 } else { 1 });
        buffer.device().launch(&self.0, ONE_THREAD, (load_index, store_index, buffer))
    }

    fn record(&self, buffer: &Buffer<i32>, fault_line: Option<usize>) -> Result<wgpu::CommandBuffer> {
        let mut encoder = create_encoder(buffer.device());
        buffer.device().record(&mut encoder, || self.launch(buffer, fault_line))?;
        Ok(encoder.finish())
    }
}

fn open_gpus() -> impl Iterator<Item = Device> {
    devices().into_iter().skip(1)
}

fn create_buffers<const N: usize>(device: &Device) -> [Buffer<i32>; N] {
    std::array::from_fn(|_| device.zeros(&[4]).unwrap())
}

fn create_encoder(device: &Device) -> wgpu::CommandEncoder {
    device.to_wgpu().unwrap().0.create_command_encoder(&Default::default())
}

fn submit(device: &Device, commands: wgpu::CommandBuffer) {
    device.to_wgpu().unwrap().1.submit([commands]);
}

fn get_fault_line<T>(result: Result<T>) -> Option<usize> {
    let fault = result.err().filter(|error| error.kind() == ErrorKind::KernelFault)?;
    fault.location().map(|(line, _)| line)
}

fn list_readable<const N: usize>(buffers: &[Buffer<i32>; N]) -> [bool; N] {
    buffers.each_ref().map(|buffer| buffer.read().is_ok())
}

fn run_on_other_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| scope.spawn(work).join().unwrap())
}

#[test]
fn the_first_faulting_launch_is_reported_and_earlier_writes_stay_valid() -> Result<()> {
    let copy = CopyKernel::new();
    for device in open_gpus() {
        // The larger counts put the launches at the end of a submission, and into different submissions.
        for filler_count in [0, 508, 509, 510, 1500] {
            let buffers = create_buffers::<4>(&device);
            (0..=filler_count).try_for_each(|_| copy.launch(&buffers[0], None))?;
            copy.launch(&buffers[1], Some(STORE_LINE))?;
            (0..filler_count).try_for_each(|_| copy.launch(&buffers[1], None))?;
            copy.launch(&buffers[2], Some(LOAD_LINE))?;
            copy.launch(&buffers[3], None)?;
            assert_eq!(get_fault_line(device.wait()), Some(STORE_LINE));
            device.wait()?;
            assert_eq!(list_readable(&buffers), [true, false, false, false]);
        }
    }
    Ok(())
}

#[test]
fn a_later_submission_without_fault_sites_is_invalidated() -> Result<()> {
    let (copy, saxpy) = (CopyKernel::new(), crate::api::load_saxpy());
    for device in open_gpus() {
        let ([faulty], sum) = (create_buffers(&device), device.zeros::<f32>(&[4])?);
        copy.launch(&faulty, Some(LOAD_LINE))?;
        faulty.to_wgpu()?;
        device.launch(&saxpy, Launch::new([1; 3], [4, 1, 1]), (1.0, &faulty.cast::<f32>()?, &sum))?;
        assert_eq!(get_fault_line(sum.read()), Some(LOAD_LINE));
        assert!(sum.read().is_err());
    }
    Ok(())
}

#[test]
fn a_fault_reaches_its_thread_after_another_has_received_it() -> Result<()> {
    let copy = CopyKernel::new();
    for device in open_gpus() {
        for reads_buffer in [false, true] {
            let [buffer] = create_buffers(&device);
            copy.launch(&buffer, Some(STORE_LINE))?;
            let other_lines = run_on_other_thread(|| [device.wait(), device.wait()].map(get_fault_line));
            assert_eq!(other_lines, [Some(STORE_LINE), None]);
            let result = if reads_buffer { buffer.read().map(drop) } else { device.wait() };
            assert_eq!(get_fault_line(result), Some(STORE_LINE));
            device.wait()?;
        }
    }
    Ok(())
}

#[test]
fn each_thread_receives_its_own_first_fault() -> Result<()> {
    let copy = CopyKernel::new();
    for device in open_gpus() {
        let [first, second] = create_buffers(&device);
        run_on_other_thread(|| copy.launch(&first, Some(STORE_LINE)))?;
        copy.launch(&second, Some(LOAD_LINE))?;
        let lines = [device.wait(), device.wait(), device.wait()].map(get_fault_line);
        assert_eq!(lines, [Some(STORE_LINE), Some(LOAD_LINE), None]);
    }
    Ok(())
}

#[test]
fn no_fault_is_missed_while_other_threads_read_and_poll() -> Result<()> {
    let copy = CopyKernel::new();
    for device in open_gpus() {
        let (is_done, (wgpu_device, _)) = (AtomicBool::new(false), device.to_wgpu().unwrap());
        let launch_and_read = |fault_line, is_recorded| {
            let [buffer] = create_buffers(&device);
            if is_recorded {
                submit(&device, copy.record(&buffer, fault_line)?);
            } else {
                copy.launch(&buffer, fault_line)?;
            }
            buffer.read()
        };
        let lines: Vec<_> = std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    while !is_done.load(Ordering::Relaxed) {
                        _ = launch_and_read(None, false);
                        wgpu_device.poll(wgpu::PollType::Poll).unwrap();
                    }
                });
            }
            let lines =
                (0..300).map(|index| get_fault_line(launch_and_read(Some(STORE_LINE), index % 2 == 1))).collect();
            is_done.store(true, Ordering::Relaxed);
            lines
        });
        assert_eq!(lines, [Some(STORE_LINE); 300]);
    }
    Ok(())
}

#[test]
fn recordings_are_ordered_by_their_submission() -> Result<()> {
    let copy = CopyKernel::new();
    for device in open_gpus() {
        let buffers = create_buffers::<5>(&device);
        let last = copy.record(&buffers[4], Some(LOAD_LINE))?;
        let faulting = copy.record(&buffers[2], Some(STORE_LINE))?;
        submit(&device, copy.record(&buffers[0], None)?);
        copy.launch(&buffers[1], None)?;
        device.flush()?;
        submit(&device, faulting);
        copy.launch(&buffers[3], None)?;
        buffers[3].to_wgpu()?;
        submit(&device, last);
        assert_eq!(get_fault_line(device.wait()), Some(STORE_LINE));
        assert_eq!(list_readable(&buffers), [true, true, false, false, false]);
    }
    Ok(())
}

#[test]
fn a_later_fault_does_not_invalidate_an_executed_or_dropped_recording() -> Result<()> {
    let copy = CopyKernel::new();
    for device in open_gpus() {
        let buffers = create_buffers::<3>(&device);
        submit(&device, copy.record(&buffers[0], None)?);
        drop(copy.record(&buffers[1], Some(LOAD_LINE))?);
        copy.launch(&buffers[2], Some(STORE_LINE))?;
        assert_eq!(get_fault_line(device.wait()), Some(STORE_LINE));
        assert_eq!(list_readable(&buffers), [true, true, false]);
    }
    Ok(())
}

#[test]
fn a_recording_can_have_more_launches_than_the_status_buffer_has_slots() -> Result<()> {
    let copy = CopyKernel::new();
    for device in open_gpus() {
        let (buffers, mut encoder) = (create_buffers::<2>(&device), create_encoder(&device));
        device.record(&mut encoder, || {
            (0..1200).try_for_each(|_| copy.launch(&buffers[0], None))?;
            copy.launch(&buffers[1], Some(STORE_LINE))
        })?;
        submit(&device, encoder.finish());
        assert_eq!(get_fault_line(device.wait()), Some(STORE_LINE));
        assert_eq!(list_readable(&buffers), [true, false]);
    }
    Ok(())
}

#[test]
fn a_render_loop_that_never_waits_receives_its_fault() -> Result<()> {
    const TIMEOUT: Duration = Duration::from_secs(60);
    let copy = CopyKernel::new();
    for device in open_gpus() {
        for is_recorded in [false, true] {
            let ([buffer], start) = (create_buffers(&device), Instant::now());
            let render_frame = |fault_line| {
                if is_recorded {
                    copy.record(&buffer, fault_line).map(|commands| submit(&device, commands))
                } else {
                    copy.launch(&buffer, fault_line).and_then(|()| device.flush())
                }
            };
            let mut result = render_frame(Some(STORE_LINE));
            while result.is_ok() && start.elapsed() < TIMEOUT {
                std::thread::sleep(Duration::from_millis(1));
                result = render_frame(None);
            }
            assert_eq!(get_fault_line(result), Some(STORE_LINE));
            device.wait()?;
            assert!(buffer.read().is_err());
        }
    }
    Ok(())
}

#[test]
fn a_recording_that_wgpu_rejects_is_fatal() -> Result<()> {
    let copy = CopyKernel::new();
    for device in open_gpus() {
        let ([buffer, destroyed], mut encoder) = (create_buffers(&device), create_encoder(&device));
        let (wgpu_device, _) = device.to_wgpu().unwrap();
        let destroyed = destroyed.to_wgpu()?.0;
        encoder.clear_buffer(&destroyed, 0, None);
        device.record(&mut encoder, || copy.launch(&buffer, None))?;
        let commands = encoder.finish();
        destroyed.destroy();
        let scope = wgpu_device.push_error_scope(wgpu::ErrorFilter::Validation);
        submit(&device, commands);
        assert!(pollster::block_on(scope.pop()).is_some());
        let error = buffer.read().unwrap_err();
        assert!(error.kind() == ErrorKind::DeviceLost && error.message().contains("did not complete"), "{error}");
        assert!(device.wait().is_err());
    }
    Ok(())
}

#[test]
fn a_printing_launch_reports_its_own_fault_and_leaves_none_for_the_next() -> Result<()> {
    let body = "%value = memref.load %x[%index] : memref<4xi32>\ngpu.printf \"%d\\n\", %value : i32";
    let print = parse_kernel("%index: index, %x: memref<4xi32>", body);
    for device in devices() {
        let buffer = device.buffer(&[5, 6, 7, 8])?;
        assert_eq!(get_fault_line(device.launch(&print, ONE_THREAD, (9, &buffer))), Some(3));
        device.launch(&print, ONE_THREAD, (2, &buffer))?;
        assert_eq!(device.take_printed(), b"7\n");
    }
    Ok(())
}
