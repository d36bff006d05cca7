// RUN: compile --target nvidia
// CHECK: -> (f32, f32, f32, f32)
gpu.module @kernels {
  gpu.func @kernel(%data: memref<64x4xf32>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %c0 = arith.constant 0 : index
    %id = gpu.thread_id x
    %row = vector.load %data[%id, %c0] : memref<64x4xf32>, vector<4xf32>
    %sum = arith.addf %row, %row : vector<4xf32>
    vector.store %sum, %data[%id, %c0] : memref<64x4xf32>, vector<4xf32>
    gpu.return
  }
}
