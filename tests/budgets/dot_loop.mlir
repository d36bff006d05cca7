// Each thread's share of a dot product of dynamic size. By hand, nothing is checked.
// BY HAND: 31 instructions
gpu.module @kernels {
  gpu.func @dot_loop(%x: memref<?xf32>, %y: memref<?xf32>, %sums: memref<256xf32>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %t = gpu.thread_id x
    %c0 = arith.constant 0 : index
    %step = arith.constant 256 : index
    %zero = arith.constant 0.0 : f32
    %n = memref.dim %x, %c0 : memref<?xf32>
    %sum = scf.for %i = %t to %n step %step iter_args(%partial = %zero) -> f32 {
      %a = memref.load %x[%i] : memref<?xf32>
      %b = memref.load %y[%i] : memref<?xf32>
      %next = math.fma %a, %b, %partial : f32
      scf.yield %next : f32
    }
    memref.store %sum, %sums[%t] : memref<256xf32>
    gpu.return
  }
}
