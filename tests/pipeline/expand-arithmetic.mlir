// RUN: compile --target nvidia
// CHECK: arith.muli
// CHECK-NOT: index.mul
gpu.module @kernels {
  gpu.func @kernel(%x: index, %y: index, %out: memref<index>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %result = index.mul %x, %y
    memref.store %result, %out[] : memref<index>
    gpu.return
  }
}
