// RUN: compile --target webgpu
// CHECK: arith.cmpi eq
// CHECK-NOT: arith.addi
gpu.module @kernels {
  gpu.func @kernel(%out: memref<i32>) kernel
      attributes {known_block_size = array<i32: 1024, 1, 1>} {
    %c0 = arith.constant 0 : index
    %id = gpu.thread_id x
    %one = arith.constant 1 : i32
    %is_first = arith.cmpi eq, %id, %c0 : index
    scf.if %is_first {
      memref.store %one, %out[] : memref<i32>
    }
    gpu.return
  }
}
