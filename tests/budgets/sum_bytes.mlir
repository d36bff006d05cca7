// The elementwise sum of two arrays of i8.
// BY HAND: 45 instructions
gpu.module @kernels {
  gpu.func @sum_bytes(%x: memref<4096xi8>, %y: memref<4096xi8>, %z: memref<4096xi8>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %t = gpu.thread_id x
    %n = arith.constant 16 : index
    %i = arith.muli %t, %n : index
    %a = vector.load %x[%i] : memref<4096xi8>, vector<16xi8>
    %b = vector.load %y[%i] : memref<4096xi8>, vector<16xi8>
    %r = arith.addi %a, %b : vector<16xi8>
    vector.store %r, %z[%i] : memref<4096xi8>, vector<16xi8>
    gpu.return
  }
}
