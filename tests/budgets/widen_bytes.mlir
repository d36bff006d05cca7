// Converts signed bytes to f32.
// BY HAND: 15 instructions
gpu.module @kernels {
  gpu.func @widen_bytes(%x: memref<1024xi8>, %y: memref<1024xf32>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %t = gpu.thread_id x
    %n = arith.constant 4 : index
    %i = arith.muli %t, %n : index
    %v = vector.load %x[%i] : memref<1024xi8>, vector<4xi8>
    %r = arith.sitofp %v : vector<4xi8> to vector<4xf32>
    vector.store %r, %y[%i] : memref<1024xf32>, vector<4xf32>
    gpu.return
  }
}
