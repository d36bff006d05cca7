// The sum of each block's values.
gpu.module @kernels {
  gpu.func @block_sum(%values: memref<?xf32>, %sums: memref<?xf32>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : index
    %i = gpu.global_id x
    %value = memref.load %values[%i] : memref<?xf32>
    %sum = gpu.all_reduce add %value uniform {} : (f32) -> f32
    %thread = gpu.thread_id x
    %is_first = arith.cmpi eq, %thread, %c0 : index
    scf.if %is_first {
      %block = gpu.block_id x
      memref.store %sum, %sums[%block] : memref<?xf32>
    }
    gpu.return
  }
}
