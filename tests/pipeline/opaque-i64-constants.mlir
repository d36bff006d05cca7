// RUN: compile --target tests/pipeline/targets.mlir --device avx512
// CHECK: lanemap.builtin
// CHECK: arith.andi
gpu.module @kernels {
  gpu.func @kernel(%x: i64, %out: memref<i64>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %mask = arith.constant 0xFFFFFFFF00 : i64
    %result = arith.andi %x, %mask : i64
    memref.store %result, %out[] : memref<i64>
    gpu.return
  }
}
