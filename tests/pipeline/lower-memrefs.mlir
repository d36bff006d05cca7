// RUN: compile --target nvidia
// CHECK: arith.cmpi ult
// CHECK: lanemap.store
// CHECK-NOT: memref
// CHECK-NOT: index
gpu.module @kernels {
  gpu.func @kernel(%data: memref<?xi32>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %id = gpu.thread_id x
    %one = arith.constant 1 : i32
    memref.store %one, %data[%id] : memref<?xi32>
    gpu.return
  }
}
