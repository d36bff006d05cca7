// A comparison and a select in f16.
// BY HAND: 27 instructions
gpu.module @kernels {
  gpu.func @select_f16(%xs: memref<1024xf16>, %ys: memref<1024xf16>, %results: memref<1024xf16>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %thread = gpu.thread_id x
    %width = arith.constant 4 : index
    %index = arith.muli %thread, %width : index
    %x = vector.load %xs[%index] : memref<1024xf16>, vector<4xf16>
    %y = vector.load %ys[%index] : memref<1024xf16>, vector<4xf16>
    %is_less = arith.cmpf olt, %x, %y : vector<4xf16>
    %product = arith.mulf %x, %y : vector<4xf16>
    %result = arith.select %is_less, %product, %y : vector<4xi1>, vector<4xf16>
    vector.store %result, %results[%index] : memref<1024xf16>, vector<4xf16>
    gpu.return
  }
}
