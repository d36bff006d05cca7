// A transpose through a padded tile, which needs no zeroing.
// BY HAND: 37 instructions
gpu.module @kernels {
  gpu.func @transpose_tile(%x: memref<32x32xf32>, %y: memref<32x32xf32>) workgroup(%tile: memref<32x33xf32, 3>) kernel
      attributes {known_block_size = array<i32: 32, 8, 1>} {
    %column = gpu.thread_id x
    %first = gpu.thread_id y
    %c0 = arith.constant 0 : index
    %c8 = arith.constant 8 : index
    %c32 = arith.constant 32 : index
    scf.for %offset = %c0 to %c32 step %c8 {
      %row = arith.addi %first, %offset : index
      %v = memref.load %x[%row, %column] : memref<32x32xf32>
      memref.store %v, %tile[%row, %column] : memref<32x33xf32, 3>
    }
    gpu.barrier
    scf.for %offset = %c0 to %c32 step %c8 {
      %row = arith.addi %first, %offset : index
      %v = memref.load %tile[%column, %row] : memref<32x33xf32, 3>
      memref.store %v, %y[%row, %column] : memref<32x32xf32>
    }
    gpu.return
  }
}
