// RUN: compile --target apple --emit msl
// SHADER: threadgroup_barrier
// SHADER-NOT: = 0u;
gpu.module @kernels {
  gpu.func @kernel(%data: memref<64xi32>) workgroup(%tile: memref<64xi32, 3>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %c1 = arith.constant 1 : index
    %id = gpu.thread_id x
    %value = memref.load %data[%id] : memref<64xi32>
    memref.store %value, %tile[%id] : memref<64xi32, 3>
    gpu.barrier
    %neighbor = arith.xori %id, %c1 : index
    %exchanged = memref.load %tile[%neighbor] : memref<64xi32, 3>
    memref.store %exchanged, %data[%id] : memref<64xi32>
    gpu.return
  }
}
