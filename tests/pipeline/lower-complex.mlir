// RUN: compile --target nvidia
// CHECK: arith.addf
// CHECK-NOT: complex
gpu.module @kernels {
  gpu.func @kernel(%x: f32, %y: f32, %out: memref<f32>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %z = complex.create %x, %y : complex<f32>
    %sum = complex.add %z, %z : complex<f32>
    %result = complex.im %sum : complex<f32>
    memref.store %result, %out[] : memref<f32>
    gpu.return
  }
}
