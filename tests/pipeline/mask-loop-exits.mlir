// RUN: compile --target tests/pipeline/targets.mlir --device mesa22
// CHECK: scf.while
// CHECK: scf.condition
// CHECK: do
// CHECK: arith.muli
gpu.module @kernels {
  gpu.func @kernel(%data: memref<64xi32>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %id = gpu.thread_id x
    %one = arith.constant 1 : i32
    %width = arith.constant 32 : i32
    %start = memref.load %data[%id] : memref<64xi32>
    %result = scf.while (%value = %start) : (i32) -> i32 {
      %square = arith.muli %value, %value : i32
      %is_small = arith.cmpi ult, %square, %width : i32
      scf.condition(%is_small) %square : i32
    } do {
    ^bb0(%value: i32):
      %next = arith.addi %value, %one : i32
      scf.yield %next : i32
    }
    memref.store %result, %data[%id] : memref<64xi32>
    gpu.return
  }
}
