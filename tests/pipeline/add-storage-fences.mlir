// RUN: compile --target nvidia
// CHECK: storage_fence
gpu.module @kernels {
  gpu.func @kernel(%data: memref<64xi32>, %out: memref<64xi32>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %c0 = arith.constant 0 : index
    %id = gpu.thread_id x
    %one = arith.constant 1 : i32
    memref.store %one, %data[%id] : memref<64xi32>
    gpu.barrier
    %first = memref.load %data[%c0] : memref<64xi32>
    memref.store %first, %out[%id] : memref<64xi32>
    gpu.return
  }
}
