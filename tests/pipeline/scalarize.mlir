// RUN: compile --target nvidia
// CHECK: lanemap.load_lane
// CHECK: lanemap.load_lane
// CHECK: arith.addi
// CHECK-NOT: vector<
gpu.module @kernels {
  gpu.func @kernel(%data: memref<64xi32>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %c0 = arith.constant 0 : index
    %pair = vector.load %data[%c0] : memref<64xi32>, vector<2xi32>
    %sum = vector.reduction <add>, %pair : vector<2xi32> into i32
    memref.store %sum, %data[%c0] : memref<64xi32>
    gpu.return
  }
}
