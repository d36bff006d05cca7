// RUN: compile --target webgpu
// CHECK: arith.addf
// CHECK: : f32
// CHECK-NOT: : f16
gpu.module @kernels {
  gpu.func @kernel(%x: f16, %y: f16, %out: memref<f16>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %result = arith.addf %x, %y : f16
    memref.store %result, %out[] : memref<f16>
    gpu.return
  }
}
