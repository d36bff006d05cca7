// Converts integers to floats.
// BY HAND: 14 instructions
gpu.module @kernels {
  gpu.func @i32_to_f32(%xs: memref<1024xi32>, %results: memref<1024xf32>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %thread = gpu.thread_id x
    %width = arith.constant 4 : index
    %index = arith.muli %thread, %width : index
    %x = vector.load %xs[%index] : memref<1024xi32>, vector<4xi32>
    %result = arith.sitofp %x : vector<4xi32> to vector<4xf32>
    vector.store %result, %results[%index] : memref<1024xf32>, vector<4xf32>
    gpu.return
  }
}
