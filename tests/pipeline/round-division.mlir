// RUN: compile --target nvidia
// CHECK: arith.muli
gpu.module @kernels {
  gpu.func @kernel(%x: f32, %y: f32, %out: memref<f32>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %result = arith.divf %x, %y : f32
    memref.store %result, %out[] : memref<f32>
    gpu.return
  }
}
