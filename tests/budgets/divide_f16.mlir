// A correctly rounded division in f16.
// BY HAND: 14 instructions
gpu.module @kernels {
  gpu.func @divide_f16(%xs: memref<256xf16>, %ys: memref<256xf16>, %results: memref<256xf16>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %thread = gpu.thread_id x
    %x = memref.load %xs[%thread] : memref<256xf16>
    %y = memref.load %ys[%thread] : memref<256xf16>
    %result = arith.divf %x, %y : f16
    memref.store %result, %results[%thread] : memref<256xf16>
    gpu.return
  }
}
