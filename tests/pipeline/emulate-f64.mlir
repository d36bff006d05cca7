// RUN: compile --target webgpu
// CHECK: lanemap.call_helper
// CHECK-NOT: arith.addf
gpu.module @kernels {
  gpu.func @kernel(%x: f64, %y: f64, %out: memref<f64>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %result = arith.addf %x, %y : f64
    memref.store %result, %out[] : memref<f64>
    gpu.return
  }
}
