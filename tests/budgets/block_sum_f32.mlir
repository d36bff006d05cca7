// The sum of a block.
// BY HAND: 63 instructions
gpu.module @kernels {
  gpu.func @block_sum_f32(%xs: memref<256xf32>, %results: memref<256xf32>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %thread = gpu.thread_id x
    %x = memref.load %xs[%thread] : memref<256xf32>
    %result = gpu.all_reduce add %x uniform {} : (f32) -> f32
    memref.store %result, %results[%thread] : memref<256xf32>
    gpu.return
  }
}
