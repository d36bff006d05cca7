// RUN: compile --target nvidia
// CHECK: lanemap.reduce_lanes
gpu.module @kernels {
  gpu.func @kernel(%data: memref<64xi32>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %id = gpu.thread_id x
    %width = arith.constant 32 : i32
    %sum0 = memref.load %data[%id] : memref<64xi32>
    %offset0 = arith.constant 1 : i32
    %other0, %valid0 = gpu.shuffle xor %sum0, %offset0, %width : i32
    %sum1 = arith.addi %sum0, %other0 : i32
    %offset1 = arith.constant 2 : i32
    %other1, %valid1 = gpu.shuffle xor %sum1, %offset1, %width : i32
    %sum2 = arith.addi %sum1, %other1 : i32
    %offset2 = arith.constant 4 : i32
    %other2, %valid2 = gpu.shuffle xor %sum2, %offset2, %width : i32
    %sum3 = arith.addi %sum2, %other2 : i32
    %offset3 = arith.constant 8 : i32
    %other3, %valid3 = gpu.shuffle xor %sum3, %offset3, %width : i32
    %sum4 = arith.addi %sum3, %other3 : i32
    %offset4 = arith.constant 16 : i32
    %other4, %valid4 = gpu.shuffle xor %sum4, %offset4, %width : i32
    %sum5 = arith.addi %sum4, %other4 : i32
    memref.store %sum5, %data[%id] : memref<64xi32>
    gpu.return
  }
}
