// The elementwise sum of two arrays of f16.
// BY HAND: 24 instructions
gpu.module @kernels {
  gpu.func @sum_f16(%x: memref<2048xf16>, %y: memref<2048xf16>, %z: memref<2048xf16>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %t = gpu.thread_id x
    %n = arith.constant 8 : index
    %i = arith.muli %t, %n : index
    %a = vector.load %x[%i] : memref<2048xf16>, vector<8xf16>
    %b = vector.load %y[%i] : memref<2048xf16>, vector<8xf16>
    %r = arith.addf %a, %b : vector<8xf16>
    vector.store %r, %z[%i] : memref<2048xf16>, vector<8xf16>
    gpu.return
  }
}
