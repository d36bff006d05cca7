// Threads exchange sixteen bytes of f16 through workgroup memory.
// BY HAND: 17 instructions
gpu.module @kernels {
  gpu.func @reverse_tile(%x: memref<2048xf16>, %y: memref<2048xf16>) workgroup(%tile: memref<2048xf16, 3>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %t = gpu.thread_id x
    %n = arith.constant 8 : index
    %i = arith.muli %t, %n : index
    %last = arith.constant 2040 : index
    %j = arith.subi %last, %i : index
    %v = vector.load %x[%i] : memref<2048xf16>, vector<8xf16>
    vector.store %v, %tile[%i] : memref<2048xf16, 3>, vector<8xf16>
    gpu.barrier
    %r = vector.load %tile[%j] : memref<2048xf16, 3>, vector<8xf16>
    vector.store %r, %y[%i] : memref<2048xf16>, vector<8xf16>
    gpu.return
  }
}
