// Limits floats to the range from 0 to 6.
// BY HAND: 15 instructions
gpu.module @kernels {
  gpu.func @clamp_f32(%xs: memref<1024xf32>, %results: memref<1024xf32>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %thread = gpu.thread_id x
    %width = arith.constant 4 : index
    %index = arith.muli %thread, %width : index
    %x = vector.load %xs[%index] : memref<1024xf32>, vector<4xf32>
    %low = arith.constant dense<0.0> : vector<4xf32>
    %high = arith.constant dense<6.0> : vector<4xf32>
    %result = math.clampf %x to [%low, %high] : vector<4xf32>
    vector.store %result, %results[%index] : memref<1024xf32>, vector<4xf32>
    gpu.return
  }
}
