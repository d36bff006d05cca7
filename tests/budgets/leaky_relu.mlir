// A comparison and a select.
// BY HAND: 23 instructions
gpu.module @kernels {
  gpu.func @leaky_relu(%xs: memref<1024xf32>, %results: memref<1024xf32>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %thread = gpu.thread_id x
    %width = arith.constant 4 : index
    %index = arith.muli %thread, %width : index
    %x = vector.load %xs[%index] : memref<1024xf32>, vector<4xf32>
    %zero = arith.constant dense<0.0> : vector<4xf32>
    %slope = arith.constant dense<0.01> : vector<4xf32>
    %scaled = arith.mulf %x, %slope : vector<4xf32>
    %is_positive = arith.cmpf ugt, %x, %zero : vector<4xf32>
    %result = arith.select %is_positive, %x, %scaled : vector<4xi1>, vector<4xf32>
    vector.store %result, %results[%index] : memref<1024xf32>, vector<4xf32>
    gpu.return
  }
}
