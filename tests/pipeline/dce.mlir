// RUN: compile --target webgpu
// CHECK: @kernel(%0: i32, %1: i32)
// CHECK: arith.xori
gpu.module @kernels {
  gpu.func @kernel(%x: i64, %y: i64, %out: memref<i32>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %bits = arith.xori %x, %y : i64
    %shift = arith.constant 32 : i64
    %high = arith.shrui %bits, %shift : i64
    %result = arith.trunci %high : i64 to i32
    memref.store %result, %out[] : memref<i32>
    gpu.return
  }
}
