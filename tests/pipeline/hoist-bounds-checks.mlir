// RUN: compile --target nvidia
// CHECK: arith.minui
// CHECK: scf.for
// CHECK: cf.assert
gpu.module @kernels {
  gpu.func @kernel(%data: memref<?xi32>, %count: index, %x: i32) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %id = gpu.thread_id x
    %step = arith.constant 64 : index
    scf.for %i = %id to %count step %step {
      memref.store %x, %data[%i] : memref<?xi32>
    }
    gpu.return
  }
}
