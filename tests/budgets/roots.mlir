// A square root, a reciprocal square root and `floor`.
// BY HAND: 29 instructions
gpu.module @kernels {
  gpu.func @roots(%xs: memref<1024xf32>, %ys: memref<1024xf32>, %results: memref<1024xf32>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %thread = gpu.thread_id x
    %width = arith.constant 4 : index
    %index = arith.muli %thread, %width : index
    %x = vector.load %xs[%index] : memref<1024xf32>, vector<4xf32>
    %y = vector.load %ys[%index] : memref<1024xf32>, vector<4xf32>
    %root = math.sqrt %x : vector<4xf32>
    %reciprocal = math.rsqrt %y : vector<4xf32>
    %product = arith.mulf %root, %reciprocal : vector<4xf32>
    %result = math.floor %product : vector<4xf32>
    vector.store %result, %results[%index] : memref<1024xf32>, vector<4xf32>
    gpu.return
  }
}
