// The minimum of a block's integers.
// BY HAND: 63 instructions
gpu.module @kernels {
  gpu.func @block_min_i32(%xs: memref<256xi32>, %results: memref<256xi32>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %thread = gpu.thread_id x
    %x = memref.load %xs[%thread] : memref<256xi32>
    %result = gpu.all_reduce minsi %x uniform {} : (i32) -> i32
    memref.store %result, %results[%thread] : memref<256xi32>
    gpu.return
  }
}
