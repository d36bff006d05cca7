// RUN: compile --target nvidia
// CHECK-NOT: math.tanh
gpu.module @kernels {
  gpu.func @kernel(%x: f32, %out: memref<f32>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %result = math.tanh %x : f32
    memref.store %result, %out[] : memref<f32>
    gpu.return
  }
}
