// Sixteen bytes of i64 for each thread.
// BY HAND: 10 instructions
gpu.module @kernels {
  gpu.func @copy_i64(%x: memref<512xi64>, %y: memref<512xi64>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %t = gpu.thread_id x
    %n = arith.constant 2 : index
    %i = arith.muli %t, %n : index
    %v = vector.load %x[%i] : memref<512xi64>, vector<2xi64>
    vector.store %v, %y[%i] : memref<512xi64>, vector<2xi64>
    gpu.return
  }
}
