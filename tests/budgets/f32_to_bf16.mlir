// Rounds f32 to bf16. The WGSL does not handle NaN.
// BY HAND: 24 instructions
gpu.module @kernels {
  gpu.func @f32_to_bf16(%xs: memref<1024xf32>, %results: memref<1024xbf16>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %thread = gpu.thread_id x
    %width = arith.constant 4 : index
    %index = arith.muli %thread, %width : index
    %x = vector.load %xs[%index] : memref<1024xf32>, vector<4xf32>
    %result = arith.truncf %x : vector<4xf32> to vector<4xbf16>
    vector.store %result, %results[%index] : memref<1024xbf16>, vector<4xbf16>
    gpu.return
  }
}
