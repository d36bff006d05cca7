// A sum and a maximum in f16.
// BY HAND: 20 instructions
gpu.module @kernels {
  gpu.func @relu_sum_f16(%xs: memref<1024xf16>, %ys: memref<1024xf16>, %results: memref<1024xf16>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %thread = gpu.thread_id x
    %width = arith.constant 4 : index
    %index = arith.muli %thread, %width : index
    %x = vector.load %xs[%index] : memref<1024xf16>, vector<4xf16>
    %y = vector.load %ys[%index] : memref<1024xf16>, vector<4xf16>
    %zero = arith.constant dense<0.0> : vector<4xf16>
    %sum = arith.addf %x, %y : vector<4xf16>
    %result = arith.maxnumf %sum, %zero : vector<4xf16>
    vector.store %result, %results[%index] : memref<1024xf16>, vector<4xf16>
    gpu.return
  }
}
