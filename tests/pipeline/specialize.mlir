// RUN: compile --target nvidia
// CHECK: arith.constant 64
// CHECK: lanemap.store
gpu.module @kernels {
  gpu.func @kernel(%unused: i32, %out: memref<index>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %result = gpu.block_dim x
    memref.store %result, %out[] : memref<index>
    gpu.return
  }
}
