// RUN: compile --target nvidia
// CHECK: lanemap.load
// CHECK: arith.select
// CHECK-NOT: scf.if
gpu.module @kernels {
  gpu.func @kernel(%data: memref<100xi32>, %sums: memref<64xi32>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %id = gpu.thread_id x
    %c2 = arith.constant 2 : index
    %zero = arith.constant 0 : i32
    %start = arith.muli %id, %c2 : index
    %mask = vector.create_mask %id : vector<2xi1>
    %pair = vector.transfer_read %data[%start], %zero, %mask : memref<100xi32>, vector<2xi32>
    %sum = vector.reduction <add>, %pair : vector<2xi32> into i32
    memref.store %sum, %sums[%id] : memref<64xi32>
    gpu.return
  }
}
