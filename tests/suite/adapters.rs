//! `gpu.set_default_device` between different adapters. Mesa provides two on any Linux machine: Vulkan and OpenGL.
#![cfg(target_os = "linux")]

use lanemap::{Choice, Device, DeviceOptions, Program};

use crate::{output, parse};

/// Increments a counter on each of `adapter_indices` in turn, and prints it once at the end. The host does not access
/// the counter in between, so each switch has to transfer a buffer whose only valid copy is on the previous adapter.
fn create_counter_program(adapter_indices: &[usize]) -> Program {
    let increment_on = |(step, adapter_index)| {
        format!(
            "%adapter{step} = arith.constant {adapter_index} : i32
            gpu.set_default_device %adapter{step}
            gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
                threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {{
              %old = memref.load %counter[] : memref<i32>
              %new = arith.addi %old, %one : i32
              memref.store %new, %counter[] : memref<i32>
              gpu.terminator
            }}\n"
        )
    };
    let launches: String = adapter_indices.iter().enumerate().map(increment_on).collect();
    parse(&format!(
        "func.func @main() {{
          %c1 = arith.constant 1 : index
          %one = arith.constant 1 : i32
          %counter = memref.alloc() : memref<i32>
          memref.store %one, %counter[] : memref<i32>
          {launches}
          %result = memref.load %counter[] : memref<i32>
          vector.print %result : i32
          return
        }}"
    ))
}

#[test]
fn buffers_survive_switches_between_two_adapters() -> lanemap::Result<()> {
    let names: Vec<String> = lanemap::adapters().map(|adapter| adapter.name()).collect();
    let other = names.iter().position(|name| *name != names[0]);
    let other = other.unwrap_or_else(|| panic!("this test needs two different adapters, but found {names:?}"));
    let device = Device::open(&DeviceOptions { choice: Choice::Named(names[0].clone()), ..Default::default() })?;
    let buffer = device.buffer(&[7, 8])?;
    assert_eq!(output(&create_counter_program(&[0, other, 0, other]), &device)?, "5\n");
    assert_eq!((device.name(), buffer.read()?), (&*names[0], vec![7, 8]));

    // A shared device cannot switch, so the error shows that `other` does cause a switch.
    let (wgpu_device, queue) = device.to_wgpu().unwrap();
    let shared_device = Device::from_wgpu(&wgpu_device, &queue)?;
    let error = output(&create_counter_program(&[other]), &shared_device).unwrap_err();
    assert!(error.message().contains("shared"), "{error}");
    Ok(())
}
