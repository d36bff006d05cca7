// RUN: compile --target tests/pipeline/targets.mlir --device lavapipe
// CHECK: lanemap.load
// CHECK-NOT: lanemap.prefetch_address
gpu.module @kernels {
  gpu.func @kernel(%data: memref<64xi32>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %c0 = arith.constant 0 : index
    %id = gpu.thread_id x
    %one = arith.constant 1 : i32
    memref.prefetch %data[%c0], read, locality<3>, data : memref<64xi32>
    memref.store %one, %data[%id] : memref<64xi32>
    gpu.return
  }
}
