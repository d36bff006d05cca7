// Counts values by their low byte: each block in workgroup memory first, and then all in the buffer.
!bins = memref<256xi32, #gpu.address_space<workgroup>>
gpu.module @kernels {
  gpu.func @histogram(%values: memref<?xi32>, %counts: memref<256xi32>) workgroup(%own: !bins) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : index
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %low_byte = arith.constant 255 : i32
    %thread = gpu.thread_id x
    memref.store %zero, %own[%thread] : !bins
    gpu.barrier
    %first = gpu.global_id x
    %blocks = gpu.grid_dim x
    %threads = gpu.block_dim x
    %stride = arith.muli %blocks, %threads : index
    %length = memref.dim %values, %c0 : memref<?xi32>
    scf.for %i = %first to %length step %stride {
      %value = memref.load %values[%i] : memref<?xi32>
      %byte = arith.andi %value, %low_byte : i32
      %bin = arith.index_cast %byte : i32 to index
      memref.atomic_rmw addi %one, %own[%bin] : (i32, !bins) -> i32
    }
    gpu.barrier
    %count = memref.load %own[%thread] : !bins
    memref.atomic_rmw addi %count, %counts[%thread] : (i32, memref<256xi32>) -> i32
    gpu.return
  }
}
