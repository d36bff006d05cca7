// RUN: compile --target nvidia
// CHECK: lanemap.store
// CHECK-NOT: arith.cmpi
// CHECK-NOT: arith.ext
gpu.module @kernels {
  gpu.func @kernel(%data: memref<64xi32>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %id = gpu.thread_id x
    %one = arith.constant 1 : i32
    memref.store %one, %data[%id] : memref<64xi32>
    gpu.return
  }
}
