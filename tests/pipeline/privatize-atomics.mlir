// RUN: compile --target tests/pipeline/targets.mlir --device lavapipe
// CHECK: lanemap.load
// CHECK: arith.addi
// CHECK: lanemap.store
// CHECK-NOT: lanemap.atomic
gpu.module @kernels {
  gpu.func @kernel(%data: memref<64xi32>) workgroup(%tile: memref<64xi32, 3>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c64 = arith.constant 64 : index
    %id = gpu.thread_id x
    %one = arith.constant 1 : i32
    scf.for %i = %c0 to %c64 step %c1 {
      %index = arith.xori %i, %id : index
      %old = memref.atomic_rmw addi %one, %tile[%index] : (i32, memref<64xi32, 3>) -> i32
    }
    gpu.barrier
    %count = memref.load %tile[%id] : memref<64xi32, 3>
    memref.store %count, %data[%id] : memref<64xi32>
    gpu.return
  }
}
