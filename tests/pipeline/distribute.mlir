// RUN: compile --target nvidia
// CHECK: gpu.thread_id x
// CHECK: scf.for
// CHECK: memref.store
// CHECK: gpu.barrier
// CHECK-NOT: scf.forall
gpu.module @kernels {
  gpu.func @kernel(%data: memref<64xi32>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %one = arith.constant 1 : i32
    scf.forall (%i) in (64) {
      memref.store %one, %data[%i] : memref<64xi32>
    } {mapping = [#gpu.thread<x>]}
    gpu.return
  }
}
