// RUN: compile --target webgpu
// CHECK: arith.addi
// CHECK: arith.cmpi ult
// CHECK-NOT: i64
gpu.module @kernels {
  gpu.func @kernel(%x: i64, %y: i64, %out: memref<i64>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %result = arith.addi %x, %y : i64
    memref.store %result, %out[] : memref<i64>
    gpu.return
  }
}
