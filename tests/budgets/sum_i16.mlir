// The elementwise sum of two arrays of i16.
// BY HAND: 33 instructions
gpu.module @kernels {
  gpu.func @sum_i16(%x: memref<2048xi16>, %y: memref<2048xi16>, %z: memref<2048xi16>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %t = gpu.thread_id x
    %n = arith.constant 8 : index
    %i = arith.muli %t, %n : index
    %a = vector.load %x[%i] : memref<2048xi16>, vector<8xi16>
    %b = vector.load %y[%i] : memref<2048xi16>, vector<8xi16>
    %r = arith.addi %a, %b : vector<8xi16>
    vector.store %r, %z[%i] : memref<2048xi16>, vector<8xi16>
    gpu.return
  }
}
