// RUN: compile --target amd
// CHECK: hardware_subgroup_size
// CHECK: lanemap.atomic
gpu.module @kernels {
  gpu.func @kernel(%data: memref<64xi32>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %id = gpu.thread_id x
    %one = arith.constant 1 : i32
    %width = arith.constant 32 : i32
    %value = memref.load %data[%id] : memref<64xi32>
    %result, %valid = gpu.shuffle xor %value, %one, %width : i32
    memref.store %result, %data[%id] : memref<64xi32>
    gpu.return
  }
}
