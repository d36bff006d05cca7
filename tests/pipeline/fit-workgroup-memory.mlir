// RUN: compile --target webgpu
// SHADER: array<u32, 4096>
gpu.module @kernels {
  gpu.func @kernel(%data: memref<64xi32>) workgroup(%tile: memref<4096xi32, 3>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %c0 = arith.constant 0 : index
    %id = gpu.thread_id x
    %value = memref.load %data[%id] : memref<64xi32>
    memref.store %value, %tile[%id] : memref<4096xi32, 3>
    %sum = gpu.all_reduce add %value uniform {} : (i32) -> i32
    %first = memref.load %tile[%c0] : memref<4096xi32, 3>
    %result = arith.addi %sum, %first : i32
    memref.store %result, %data[%id] : memref<64xi32>
    gpu.return
  }
}
