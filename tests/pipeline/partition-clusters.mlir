// RUN: compile --target nvidia
// CHECK: arith.constant 256 : i32
gpu.module @kernels {
  gpu.func @kernel(%data: memref<64xi32>) workgroup(%tile: memref<64xi32, 3>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>, known_cluster_size = array<i32: 2, 1, 1>} {
    %c0 = arith.constant 0 : index
    %id = gpu.thread_id x
    %value = memref.load %data[%id] : memref<64xi32>
    memref.store %value, %tile[%id] : memref<64xi32, 3>
    gpu.barrier scope <cluster>
    %first = memref.load %tile[%c0] : memref<64xi32, 3>
    memref.store %first, %data[%id] : memref<64xi32>
    gpu.return
  }
}
