// Extends f16, multiplies in f32 and rounds back.
// BY HAND: 17 instructions
gpu.module @kernels {
  gpu.func @scale_f16_in_f32(%xs: memref<1024xf16>, %ys: memref<1024xf32>, %results: memref<1024xf16>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %thread = gpu.thread_id x
    %width = arith.constant 4 : index
    %index = arith.muli %thread, %width : index
    %x = vector.load %xs[%index] : memref<1024xf16>, vector<4xf16>
    %y = vector.load %ys[%index] : memref<1024xf32>, vector<4xf32>
    %wide = arith.extf %x : vector<4xf16> to vector<4xf32>
    %product = arith.mulf %wide, %y : vector<4xf32>
    %result = arith.truncf %product : vector<4xf32> to vector<4xf16>
    vector.store %result, %results[%index] : memref<1024xf16>, vector<4xf16>
    gpu.return
  }
}
