// RUN: compile --target nvidia
// CHECK: arith.cmpi
// CHECK-NOT: math.isnan
gpu.module @kernels {
  gpu.func @kernel(%x: f32, %out: memref<i1>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %result = math.isnan %x : f32
    memref.store %result, %out[] : memref<i1>
    gpu.return
  }
}
