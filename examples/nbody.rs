//! Steps an n-body system inside a program that has its own wgpu device, buffers and encoder.

use lanemap::wgpu::util::{BufferInitDescriptor, DeviceExt};
use lanemap::wgpu::{self, BufferUsages};
use lanemap::{Device, Kernel, Launch, build::*};

const BODY_COUNT: usize = 1024;

/// x, y, z and, in a position, the mass.
type Vec4 = [f32; 4];

fn update_velocities(time_step: Val<f32>, positions: Mem<Vec4>, velocities: Mem<Vec4>) {
    Over::Grid.for_each(positions.len(), |[body]| {
        let position = positions.get(body);
        let acceleration = range(0, positions.len()).fold(val(0.0).splat(), |acceleration: Val<Vec4>, other| {
            let other_position = positions.get(other);
            let ([x, y, z, _], [.., mass]) = ((other_position - position).to_array(), other_position.to_array());
            let inverse_distance = (x * x + y * y + z * z + 0.01).rsqrt();
            let scale = mass * inverse_distance * inverse_distance * inverse_distance;
            acceleration + Val::from_array([x, y, z, val(0.0)]) * scale.splat()
        });
        velocities.set(body, velocities.get(body) + acceleration * time_step.splat());
    });
}

fn update_positions(time_step: Val<f32>, positions: Mem<Vec4>, velocities: Mem<Vec4>) {
    Over::Grid
        .for_each(positions.len(), |[i]| positions.set(i, positions.get(i) + velocities.get(i) * time_step.splat()));
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // The application's own resources: a device with no optional feature, and a vertex buffer to draw from.
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
    let (gpu, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
    let angles = (0..BODY_COUNT).map(|body| body as f32 * std::f32::consts::TAU / BODY_COUNT as f32);
    let ring: Vec<Vec4> = angles.map(|angle| [angle.cos(), angle.sin(), 0.0, 1.0 / BODY_COUNT as f32]).collect();
    let usage = BufferUsages::VERTEX | BufferUsages::STORAGE | BufferUsages::COPY_SRC;
    let vertices =
        gpu.create_buffer_init(&BufferInitDescriptor { label: None, contents: bytemuck::cast_slice(&ring), usage });

    let device = Device::from_wgpu(&gpu, &queue)?;
    let (positions, velocities) = (device.adopt::<Vec4>(&vertices)?, device.zeros(&[BODY_COUNT])?);
    let kernels =
        [Kernel::new("update_velocities", update_velocities)?, Kernel::new("update_positions", update_positions)?];
    for _frame in 0..60 {
        let mut encoder = gpu.create_command_encoder(&Default::default());
        device.record(&mut encoder, || {
            kernels.iter().try_for_each(|kernel| {
                device.launch(kernel, Launch::threads(BODY_COUNT), (0.01, &positions, &velocities))
            })
        })?;
        // The program's render pass goes here, and sees the new positions.
        queue.submit([encoder.finish()]);
    }

    let [x, y, ..] = positions.read()?[0];
    println!("the ring has shrunk from radius 1 to {:.2}", x.hypot(y));
    Ok(())
}
