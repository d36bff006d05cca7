// RUN: compile --target nvidia
// CHECK-NOT: arith.andi
gpu.module @kernels {
  gpu.func @kernel(%data: memref<?xi32>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %id = gpu.thread_id x
    %c4 = arith.constant 4 : index
    %start = arith.muli %id, %c4 : index
    %ones = arith.constant dense<1> : vector<4xi32>
    vector.store %ones, %data[%start] : memref<?xi32>, vector<4xi32>
    gpu.return
  }
}
