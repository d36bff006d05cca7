// RUN: compile --target nvidia
// CHECK: scf.for
// CHECK: memref.store
// CHECK-NOT: affine.
gpu.module @kernels {
  gpu.func @kernel(%data: memref<64xi32>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %one = arith.constant 1 : i32
    affine.for %i = 0 to 64 {
      affine.store %one, %data[%i] : memref<64xi32>
    }
    gpu.return
  }
}
