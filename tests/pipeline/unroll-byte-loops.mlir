// RUN: compile --target nvidia
// CHECK-NOT: scf.for
gpu.module @kernels {
  gpu.func @kernel(%x: memref<4096xi8>, %y: memref<4096xi8>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %t = gpu.thread_id x
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %n = arith.constant 16 : index
    %one = arith.constant 1 : i8
    %start = arith.muli %t, %n : index
    scf.for %offset = %c0 to %n step %c1 {
      %i = arith.addi %start, %offset : index
      %v = memref.load %x[%i] : memref<4096xi8>
      %r = arith.addi %v, %one : i8
      memref.store %r, %y[%i] : memref<4096xi8>
    }
    gpu.return
  }
}
