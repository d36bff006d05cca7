// Each thread sums a row of a matrix of dynamic size. By hand, nothing is checked.
// BY HAND: 25 instructions
gpu.module @kernels {
  gpu.func @row_sums(%x: memref<?x?xf32>, %sums: memref<256xf32>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %t = gpu.thread_id x
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %n = memref.dim %x, %c1 : memref<?x?xf32>
    %zero = arith.constant 0.0 : f32
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%partial = %zero) -> f32 {
      %a = memref.load %x[%t, %i] : memref<?x?xf32>
      %next = arith.addf %a, %partial : f32
      scf.yield %next : f32
    }
    memref.store %sum, %sums[%t] : memref<256xf32>
    gpu.return
  }
}
