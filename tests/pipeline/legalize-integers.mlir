// RUN: compile --target nvidia
// CHECK: arith.constant 255
// CHECK: arith.addi
// CHECK: arith.andi
// CHECK-NOT: : i8
gpu.module @kernels {
  gpu.func @kernel(%x: i8, %y: i8, %out: memref<i32>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %sum = arith.addi %x, %y : i8
    %result = arith.extui %sum : i8 to i32
    memref.store %result, %out[] : memref<i32>
    gpu.return
  }
}
