// RUN: compile --target tests/pipeline/targets.mlir --device avx512
// CHECK: scf.if
// CHECK: lanemap.store
gpu.module @kernels {
  gpu.func @kernel(%data: memref<64xi32>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %c0 = arith.constant 0 : index
    %id = gpu.thread_id x
    %one = arith.constant 1 : i32
    %array = memref.alloca() : memref<64xi32>
    memref.store %one, %array[%id] : memref<64xi32>
    %first = memref.load %array[%c0] : memref<64xi32>
    memref.store %first, %data[%id] : memref<64xi32>
    gpu.return
  }
}
