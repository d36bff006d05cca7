// Converts floats to integers, with saturation.
// BY HAND: 20 instructions
gpu.module @kernels {
  gpu.func @f32_to_i32(%xs: memref<1024xf32>, %results: memref<1024xi32>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %thread = gpu.thread_id x
    %width = arith.constant 4 : index
    %index = arith.muli %thread, %width : index
    %x = vector.load %xs[%index] : memref<1024xf32>, vector<4xf32>
    %result = arith.fptosi %x : vector<4xf32> to vector<4xi32>
    vector.store %result, %results[%index] : memref<1024xi32>, vector<4xi32>
    gpu.return
  }
}
