// RUN: compile --target nvidia
// CHECK: lanemap.store
// CHECK: gpu.barrier
// CHECK: lanemap.load
gpu.module @kernels {
  gpu.func @kernel(%data: memref<64xi32>) workgroup(%tile: memref<64xi32, 3>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %id = gpu.thread_id x
    %value = memref.load %tile[%id] : memref<64xi32, 3>
    memref.store %value, %data[%id] : memref<64xi32>
    gpu.return
  }
}
