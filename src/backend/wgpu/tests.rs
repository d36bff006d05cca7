//! Behaviour of a browser and of Metal, injected into a native device.

use super::WgpuBackend;
use crate::build::Mem;
use crate::{Choice, Device, DeviceOptions, Kernel, Launch, Result};

const ONE_THREAD: Launch = Launch::new([1; 3], [1; 3]);

fn open_webgpu_device() -> Result<Device> {
    Device::open(&DeviceOptions { choice: Choice::Gpu, core_webgpu: true, ..Default::default() })
}

fn with_backend<T>(device: &Device, action: impl FnOnce(&mut WgpuBackend) -> T) -> T {
    action(WgpuBackend::downcast(&mut *device.lock().engine.backend))
}

fn build_increment_kernel() -> Result<Kernel<(Mem<u32>,)>> {
    Kernel::new("increment", |counter: Mem<u32>| counter.set(0, counter.get(0) + 1))
}

/// Adds an error scope that resolves only after its call has returned, as in a browser.
fn inject_late_error(device: &Device, error: wgpu::Error) {
    with_backend(device, |backend| backend.batch.errors.defer_scope(Box::pin(std::future::ready(Some(error)))));
}

fn inject_late_oom(device: &Device) {
    inject_late_error(device, wgpu::Error::OutOfMemory { source: "injected".into() });
}

fn inject_late_validation_error(device: &Device) {
    inject_late_error(device, wgpu::Error::Validation { source: "injected".into(), description: "injected".into() });
}

#[test]
fn a_late_out_of_memory_error_is_reported_once() -> Result<()> {
    let (device, increment) = (open_webgpu_device()?, build_increment_kernel()?);
    let counter = device.buffer(&[1u32])?;
    inject_late_oom(&device);
    inject_late_validation_error(&device);
    assert_eq!(device.wait().unwrap_err().message(), "the device is out of memory");
    device.launch(&increment, ONE_THREAD, (&counter,))?;
    assert_eq!(counter.read()?, [2]);
    Ok(())
}

#[test]
fn any_other_late_error_is_fatal() -> Result<()> {
    let device = open_webgpu_device()?;
    inject_late_validation_error(&device);
    for _ in 0..2 {
        assert!(device.wait().unwrap_err().message().contains("injected"));
    }
    Ok(())
}

#[test]
fn commands_that_are_rejected_after_a_late_out_of_memory_error_invalidate_their_buffers() -> Result<()> {
    let (device, increment) = (open_webgpu_device()?, build_increment_kernel()?);
    let (wgpu_device, queue) = device.to_wgpu().unwrap();
    let (counter, unused) = (device.buffer(&[1u32])?, device.buffer(&[7u32])?);
    inject_late_oom(&device);
    assert!(device.wait().is_err());

    let mut encoder = wgpu_device.create_command_encoder(&Default::default());
    device.record(&mut encoder, || device.launch(&increment, ONE_THREAD, (&counter,)))?;
    let scope = wgpu_device.push_error_scope(wgpu::ErrorFilter::Validation);
    encoder.clear_buffer(&counter.to_wgpu()?.0, 1, None);
    queue.submit([encoder.finish()]);
    assert!(pollster::block_on(scope.pop()).is_some());

    assert_eq!(device.wait().unwrap_err().message(), "the device is out of memory");
    assert!(counter.read().is_err());
    assert_eq!(unused.read()?, [7]);
    counter.write(&[10])?;
    device.launch(&increment, ONE_THREAD, (&counter,))?;
    assert_eq!(counter.read()?, [11]);
    Ok(())
}

#[test]
fn a_recording_is_refused_before_it_exhausts_metals_command_buffers() -> Result<()> {
    let (device, increment) = (open_webgpu_device()?, build_increment_kernel()?);
    let (wgpu_device, queue) = device.to_wgpu().unwrap();
    let (counter, other) = (device.zeros::<u32>(&[1])?, device.zeros::<u32>(&[1])?);
    with_backend(&device, |backend| backend.batch.has_metal_pass_limits = true);
    let mut encoder = wgpu_device.create_command_encoder(&Default::default());
    let launch_in_new_pass = |_| other.write(&[0]).and_then(|()| device.launch(&increment, ONE_THREAD, (&counter,)));
    let error = device.record(&mut encoder, || (0..2000).try_for_each(launch_in_new_pass)).unwrap_err();
    assert!(error.message().contains("1024 compute passes on Metal"), "{error}");
    queue.submit([encoder.finish()]);
    assert_eq!(counter.read()?, [1024]);
    Ok(())
}
