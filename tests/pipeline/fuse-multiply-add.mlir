// RUN: compile --target nvidia
// CHECK: math.fma
// CHECK-NOT: arith.addf
gpu.module @kernels {
  gpu.func @kernel(%x: f32, %y: f32, %out: memref<f32>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %product = arith.mulf %x, %y : f32
    %result = arith.addf %product, %y : f32
    memref.store %result, %out[] : memref<f32>
    gpu.return
  }
}
