// RUN: compile --target tests/pipeline/targets.mlir --device lavapipe
// CHECK: i1) -> (i32, i32, i32, i32)
// CHECK-NOT: i1) -> i32
// SHADER: array<u64>
gpu.module @kernels {
  gpu.func @kernel(%data: memref<64xi32>, %enables_i64: i64) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %id = gpu.thread_id x
    %value = memref.load %data[%id] : memref<64xi32>
    %result = gpu.subgroup_reduce add %value : (i32) -> i32
    memref.store %result, %data[%id] : memref<64xi32>
    gpu.return
  }
}
