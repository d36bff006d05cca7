// The sum of each subgroup, in f16.
// BY HAND: 23 instructions
gpu.module @kernels {
  gpu.func @subgroup_sum_f16(%xs: memref<256xf16>, %results: memref<256xf16>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %thread = gpu.thread_id x
    %x = memref.load %xs[%thread] : memref<256xf16>
    %result = gpu.subgroup_reduce add %x uniform : (f16) -> f16
    memref.store %result, %results[%thread] : memref<256xf16>
    gpu.return
  }
}
