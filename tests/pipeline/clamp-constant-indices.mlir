// RUN: compile --target nvidia
// CHECK: scf.if
// CHECK: "lanemap.store"(%2, %6, %6,
module attributes {dlti.dl_spec = #dlti.dl_spec<index = 64>} {
  gpu.module @kernels {
    gpu.func @kernel(%data: memref<?xi32>) kernel attributes {known_block_size = array<i32: 64, 1, 1>} {
      %index = arith.constant 3000000000 : index
      %one = arith.constant 1 : i32
      memref.store %one, %data[%index] : memref<?xi32>
      gpu.return
    }
  }
}
