// RUN: compile --target nvidia
// CHECK-NOT: arith.muli
gpu.module @kernels {
  gpu.func @kernel(%x: i32) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %unused = arith.muli %x, %x : i32
    gpu.return
  }
}
