// RUN: compile --target webgpu
// CHECK: scf.while
// CHECK: lanemap.compare_exchange
gpu.module @kernels {
  gpu.func @kernel(%x: f32, %sum: memref<f32>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %old = memref.atomic_rmw addf %x, %sum[] : (f32, memref<f32>) -> f32
    gpu.return
  }
}
