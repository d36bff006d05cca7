//! Using a wgpu device of the caller's.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use lanemap::wgpu::util::{BufferInitDescriptor, DeviceExt};
use lanemap::wgpu::{self, BufferUsages};
use lanemap::{Device, ErrorKind, Launch, Result};

use crate::api::{load_saxpy, parse_kernel};
use crate::devices;

const COPYABLE: BufferUsages = BufferUsages::STORAGE.union(BufferUsages::COPY_SRC).union(BufferUsages::COPY_DST);

/// One device with every useful feature, and one with none.
fn open_external_devices() -> [(wgpu::Device, wgpu::Queue, Device); 2] {
    let [_, gpu, webgpu, _] = devices();
    [gpu, webgpu].map(|original| {
        let (device, queue) = original.to_wgpu().unwrap();
        let adopted = Device::from_wgpu(&device, &queue).unwrap();
        (device, queue, adopted)
    })
}

fn create_filled_buffer(device: &wgpu::Device, numbers: &[f32], usage: BufferUsages) -> wgpu::Buffer {
    device.create_buffer_init(&BufferInitDescriptor { label: None, contents: bytemuck::cast_slice(numbers), usage })
}

#[test]
fn kernels_work_in_the_callers_buffers() -> Result<()> {
    for (device, queue, adopted) in open_external_devices() {
        let (x, y) = (
            create_filled_buffer(&device, &[1.0; 3], BufferUsages::STORAGE),
            create_filled_buffer(&device, &[0.0; 3], COPYABLE),
        );
        let (xs, ys) = (adopted.adopt::<f32>(&x)?, adopted.adopt::<f32>(&y)?);
        adopted.launch(&load_saxpy(), Launch::threads(3), (2.0, &xs, &ys))?;
        assert_eq!(ys.read()?, [2.0; 3]);
        queue.write_buffer(&y, 0, bytemuck::bytes_of(&5f32));
        adopted.launch(&load_saxpy(), Launch::threads(3), (1.0, &adopted.adopt::<f32>(&y)?, &ys))?;
        assert_eq!(ys.read()?, [10.0, 4.0, 4.0]);
        assert_eq!(ys.slice(0, 1..)?.to_wgpu()?, (y, 4));
        assert!(xs.read().unwrap_err().message().contains("COPY_SRC"));
        assert!(adopted.adopt::<f32>(&create_filled_buffer(&device, &[0.0], BufferUsages::VERTEX)).is_err());
    }
    Ok(())
}

#[test]
fn vector_loads_reach_the_end_of_an_unpadded_buffer() -> Result<()> {
    let body = "%c0 = arith.constant 0 : index\n%c4 = arith.constant 4 : index
        %four = vector.load %in[%c0] : memref<5xf32>, vector<4xf32>\n%last = memref.load %in[%c4] : memref<5xf32>
        %sum = vector.reduction <add>, %four, %last : vector<4xf32> into f32\nmemref.store %sum, %out[] : memref<f32>";
    for (device, _, adopted) in open_external_devices() {
        let (five, sum) =
            (adopted.adopt::<f32>(&create_filled_buffer(&device, &[1.0; 5], COPYABLE))?, adopted.zeros::<f32>(&[])?);
        adopted.launch(
            &parse_kernel("%in: memref<5xf32>, %out: memref<f32>", body),
            Launch::new([1; 3], [1; 3]),
            (&five, &sum),
        )?;
        assert_eq!(sum.read()?, [5.0]);
    }
    Ok(())
}

#[test]
fn recorded_launches_run_when_the_caller_submits_them() -> Result<()> {
    for (device, queue, adopted) in open_external_devices() {
        let (kernel, sum) = (load_saxpy(), adopted.zeros::<f32>(&[4])?);
        let add = |factor: f32, x: f32| {
            adopted.launch(&kernel, Launch::threads(4), (factor, &adopted.buffer(&[x; 4])?, &sum))
        };
        let mut encoder = device.create_command_encoder(&Default::default());
        adopted.record(&mut encoder, || {
            assert!(sum.read().unwrap_err().message().contains("caller's encoder"));
            (0..600).try_for_each(|iteration| add(iteration as f32, 2.0))
        })?;
        add(7.0, 1.0)?;
        assert_eq!(sum.read()?, [7.0; 4]);
        queue.submit([encoder.finish()]);
        assert_eq!(sum.read()?, [7.0 + 599.0 * 600.0; 4]);
    }
    Ok(())
}

#[test]
fn a_recorded_fault_is_found_however_late_it_is_submitted() -> Result<()> {
    for (device, queue, adopted) in open_external_devices() {
        let (short, long) = (adopted.zeros::<f32>(&[2])?, adopted.zeros::<f32>(&[4])?);
        let mut encoder = device.create_command_encoder(&Default::default());
        adopted.record(&mut encoder, || adopted.launch(&load_saxpy(), Launch::threads(4), (1.0, &short, &long)))?;
        adopted.wait()?;
        queue.submit([encoder.finish()]);
        assert_eq!(adopted.wait().unwrap_err().location().unwrap().0, 10);
        assert!(long.read().is_err());
    }
    Ok(())
}

#[test]
fn the_callers_error_handler_receives_only_the_callers_errors() -> Result<()> {
    let [(device, queue, _), _] = open_external_devices();
    let was_called = Arc::new(AtomicBool::new(false));
    let handler_flag = was_called.clone();
    device.on_uncaptured_error(Arc::new(move |_| handler_flag.store(true, Ordering::Relaxed)));
    let (adopted, original) = (Device::from_wgpu(&device, &queue)?, create_filled_buffer(&device, &[0.0], COPYABLE));
    let destroyed = adopted.adopt::<f32>(&original)?;
    original.destroy();
    assert!(
        adopted
            .launch(&load_saxpy(), Launch::threads(1), (1.0, &destroyed, &destroyed))
            .and_then(|()| adopted.wait())
            .is_err()
    );
    assert!(!was_called.load(Ordering::Relaxed));
    queue.write_buffer(&original, 0, &[0; 4]);
    assert!(was_called.load(Ordering::Relaxed));
    Ok(())
}

#[test]
fn a_destroyed_device_returns_errors_and_no_data() -> Result<()> {
    let ([_, original, _, _], [(_, _, adopted), _]) = (devices(), open_external_devices());
    for device in [original, adopted] {
        let (kernel, x) = (load_saxpy(), device.buffer(&[1f32; 4])?);
        device.launch(&kernel, Launch::threads(4), (1.0, &x, &x))?;
        device.to_wgpu().unwrap().0.destroy();
        assert!(device.wait().is_err() && x.read().is_err() && device.buffer(&[1]).is_err());
        assert!(device.launch(&kernel, Launch::threads(4), (1.0, &x, &x)).and_then(|()| x.read()).is_err());
    }
    Ok(())
}

#[test]
fn a_device_that_is_lost_while_it_records_returns_errors() -> Result<()> {
    for (device, _, adopted) in open_external_devices() {
        let x = adopted.zeros::<f32>(&[4])?;
        let result = adopted.record(&mut device.create_command_encoder(&Default::default()), || {
            device.destroy();
            x.write(&[1.0; 4])
        });
        assert!(result.and_then(|()| x.read()).is_err());
    }
    Ok(())
}

#[test]
fn a_buffer_that_is_adopted_twice_lives_as_long_as_either() -> Result<()> {
    for (_, _, adopted) in open_external_devices() {
        let original = adopted.buffer(&[1f32; 3])?;
        let exported = original.to_wgpu()?.0;
        let [first, second] = [adopted.adopt::<f32>(&exported)?, adopted.adopt::<f32>(&exported)?];
        drop((original, first));
        assert_eq!(second.read()?, [1.0; 3]);
        drop(second);
        assert_eq!(adopted.adopt::<f32>(&exported)?.read()?[..3], [1.0; 3]);
    }
    Ok(())
}

/// A Vulkan device that claims to take buffers of any size, so that it is the driver that rejects one.
///
/// A limit on the process would not work, since lavapipe crashes where it cannot map its memory. Nor would wgpu's
/// budget, which on lavapipe changes with what other processes allocate.
#[cfg(target_os = "linux")]
fn open_device_with_inflated_limit() -> Result<Device> {
    use wgpu::hal::Instance;
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    // wgpu's validation of indirect calls does not support such a limit.
    (descriptor.backends, descriptor.flags) = (wgpu::Backends::VULKAN, wgpu::InstanceFlags::empty());
    let instance = wgpu::Instance::new(descriptor);
    // SAFETY: the adapter is this instance's own, and the only buffer that exceeds its real limit is never created.
    let adapter = unsafe {
        let vulkan = instance.as_hal::<wgpu::hal::api::Vulkan>().expect("this needs a Vulkan driver");
        let mut exposed = vulkan.enumerate_adapters(None).pop().expect("this needs a Vulkan adapter");
        exposed.capabilities.limits.max_buffer_size = 1 << 40;
        instance.create_adapter_from_hal(exposed)
    };
    let descriptor = wgpu::DeviceDescriptor { required_limits: adapter.limits(), ..Default::default() };
    let (device, queue) = pollster::block_on(adapter.request_device(&descriptor)).unwrap();
    Device::from_wgpu(&device, &queue)
}

#[test]
#[cfg(target_os = "linux")]
fn a_failed_allocation_is_an_error_and_the_device_stays_usable() -> Result<()> {
    let (device, kernel) = (open_device_with_inflated_limit()?, load_saxpy());
    let (x, y) = (device.buffer(&[1f32; 4])?, device.zeros::<f32>(&[4])?);
    let (huge, add) =
        (x.slice(0, ..1)?.broadcast(&[1 << 34])?, || device.launch(&kernel, Launch::threads(4), (1.0, &x, &y)));
    let mut encoder = device.to_wgpu().unwrap().0.create_command_encoder(&Default::default());
    add()?;
    for result in [
        device.zeros::<f32>(huge.shape()),
        lanemap::kernels::contiguous(&huge),
        device.record(&mut encoder, || device.zeros(huge.shape())),
    ] {
        assert_eq!(result.unwrap_err().kind(), ErrorKind::OutOfMemory);
    }
    add()?;
    assert_eq!(y.read()?, [2.0; 4]);
    assert_eq!(device.buffer(&[7])?.read()?, [7]);
    Ok(())
}
