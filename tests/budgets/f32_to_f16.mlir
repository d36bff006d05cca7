// Rounds f32 to f16.
// BY HAND: 15 instructions
gpu.module @kernels {
  gpu.func @f32_to_f16(%xs: memref<1024xf32>, %results: memref<1024xf16>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %thread = gpu.thread_id x
    %width = arith.constant 4 : index
    %index = arith.muli %thread, %width : index
    %x = vector.load %xs[%index] : memref<1024xf32>, vector<4xf32>
    %result = arith.truncf %x : vector<4xf32> to vector<4xf16>
    vector.store %result, %results[%index] : memref<1024xf16>, vector<4xf16>
    gpu.return
  }
}
