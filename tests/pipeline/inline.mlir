// RUN: compile --target nvidia
// CHECK: arith.muli
// CHECK-NOT: func.call
gpu.module @kernels {
  func.func @square(%x: i32) -> i32 {
    %square = arith.muli %x, %x : i32
    return %square : i32
  }
  gpu.func @kernel(%x: i32, %out: memref<i32>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %result = func.call @square(%x) : (i32) -> i32
    memref.store %result, %out[] : memref<i32>
    gpu.return
  }
}
