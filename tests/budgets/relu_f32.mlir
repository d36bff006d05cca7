// ReLU that ignores NaN.
// BY HAND: 14 instructions
gpu.module @kernels {
  gpu.func @relu_f32(%xs: memref<1024xf32>, %results: memref<1024xf32>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %thread = gpu.thread_id x
    %width = arith.constant 4 : index
    %index = arith.muli %thread, %width : index
    %x = vector.load %xs[%index] : memref<1024xf32>, vector<4xf32>
    %zero = arith.constant dense<0.0> : vector<4xf32>
    %result = arith.maxnumf %x, %zero : vector<4xf32>
    vector.store %result, %results[%index] : memref<1024xf32>, vector<4xf32>
    gpu.return
  }
}
