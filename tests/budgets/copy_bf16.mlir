// Sixteen bytes of bf16 for each thread.
// BY HAND: 10 instructions
gpu.module @kernels {
  gpu.func @copy_bf16(%x: memref<2048xbf16>, %y: memref<2048xbf16>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %t = gpu.thread_id x
    %n = arith.constant 8 : index
    %i = arith.muli %t, %n : index
    %v = vector.load %x[%i] : memref<2048xbf16>, vector<8xbf16>
    vector.store %v, %y[%i] : memref<2048xbf16>, vector<8xbf16>
    gpu.return
  }
}
