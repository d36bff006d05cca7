// The maximum of each subgroup.
// BY HAND: 24 instructions
gpu.module @kernels {
  gpu.func @subgroup_max_f32(%xs: memref<256xf32>, %results: memref<256xf32>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %thread = gpu.thread_id x
    %x = memref.load %xs[%thread] : memref<256xf32>
    %result = gpu.subgroup_reduce maximumf %x uniform : (f32) -> f32
    memref.store %result, %results[%thread] : memref<256xf32>
    gpu.return
  }
}
