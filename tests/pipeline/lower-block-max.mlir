// RUN: compile --target webgpu
// CHECK: lanemap.atomic
// CHECK: uniform
// CHECK-NOT: lanemap.block_max
gpu.module @kernels {
  gpu.func @kernel(%data: memref<64xi32>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %id = gpu.thread_id x
    %one = arith.constant 1 : i32
    %loaded = memref.load %data[%id] : memref<64xi32>
    scf.for %i = %one to %loaded step %one : i32 {
      %sum = gpu.subgroup_reduce add %i : (i32) -> i32
      memref.store %sum, %data[%id] : memref<64xi32>
    }
    gpu.return
  }
}
