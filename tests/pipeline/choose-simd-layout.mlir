// RUN: compile --target tests/pipeline/targets.mlir --device lavapipe
// SHADER: @workgroup_size(8, 1, 1)
gpu.module @kernels {
  gpu.func @kernel(%data: memref<?xi32>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %gid = gpu.global_id x
    %one = arith.constant 1 : i32
    memref.store %one, %data[%gid] : memref<?xi32>
    gpu.return
  }
}
