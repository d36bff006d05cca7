// The minimum of a block, in f16.
// BY HAND: 62 instructions
gpu.module @kernels {
  gpu.func @block_min_f16(%xs: memref<256xf16>, %results: memref<256xf16>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %thread = gpu.thread_id x
    %x = memref.load %xs[%thread] : memref<256xf16>
    %result = gpu.all_reduce minimumf %x uniform {} : (f16) -> f16
    memref.store %result, %results[%thread] : memref<256xf16>
    gpu.return
  }
}
