// Extends bf16 to f32.
// BY HAND: 15 instructions
gpu.module @kernels {
  gpu.func @bf16_to_f32(%xs: memref<1024xbf16>, %results: memref<1024xf32>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %thread = gpu.thread_id x
    %width = arith.constant 4 : index
    %index = arith.muli %thread, %width : index
    %x = vector.load %xs[%index] : memref<1024xbf16>, vector<4xbf16>
    %result = arith.extf %x : vector<4xbf16> to vector<4xf32>
    vector.store %result, %results[%index] : memref<1024xf32>, vector<4xf32>
    gpu.return
  }
}
