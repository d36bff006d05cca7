// RUN: compile --target nvidia
// CHECK: lanemap.atomic
// CHECK-NOT: cf.assert
// CHECK-NOT: gpu.printf
gpu.module @kernels {
  gpu.func @kernel(%is_valid: i1) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %one = arith.constant 1 : i32
    cf.assert %is_valid, "invalid"
    gpu.printf "%d\n", %one : i32
    gpu.return
  }
}
