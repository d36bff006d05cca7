// RUN: compile --target nvidia
// CHECK: arith.addf
// CHECK: arith.xori
// CHECK: arith.subf
gpu.module @kernels {
  gpu.func @kernel(%x: f32, %y: f32, %out: memref<f32>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %sum = arith.addf %x, %y : f32
    %result = arith.subf %sum, %y : f32
    memref.store %result, %out[] : memref<f32>
    gpu.return
  }
}
