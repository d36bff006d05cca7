// Each thread stores one byte. By hand, an invocation takes four.
// BY HAND: 18 instructions
gpu.module @kernels {
  gpu.func @byte_per_thread(%x: memref<256xi8>, %y: memref<256xi8>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %t = gpu.thread_id x
    %one = arith.constant 1 : i8
    %v = memref.load %x[%t] : memref<256xi8>
    %r = arith.addi %v, %one : i8
    memref.store %r, %y[%t] : memref<256xi8>
    gpu.return
  }
}
