// c = a * b through 16x16 tiles in workgroup memory. The sizes are multiples of 16.
!matrix = memref<?x?xf32>
!tile = memref<16x16xf32, #gpu.address_space<workgroup>>
gpu.module @kernels {
  gpu.func @matmul(%a: !matrix, %b: !matrix, %c: !matrix) workgroup(%tile_a: !tile, %tile_b: !tile) kernel
      attributes {known_block_size = array<i32: 16, 16, 1>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c16 = arith.constant 16 : index
    %zero = arith.constant 0.0 : f32
    %x = gpu.thread_id x
    %y = gpu.thread_id y
    %column = gpu.global_id x
    %row = gpu.global_id y
    %depth = memref.dim %a, %c1 : !matrix
    %sum = scf.for %start = %c0 to %depth step %c16 iter_args(%before = %zero) -> f32 {
      %ka = arith.addi %start, %x : index
      %kb = arith.addi %start, %y : index
      %from_a = memref.load %a[%row, %ka] : !matrix
      %from_b = memref.load %b[%kb, %column] : !matrix
      memref.store %from_a, %tile_a[%y, %x] : !tile
      memref.store %from_b, %tile_b[%y, %x] : !tile
      gpu.barrier
      %after = scf.for %k = %c0 to %c16 step %c1 iter_args(%partial = %before) -> f32 {
        %left = memref.load %tile_a[%y, %k] : !tile
        %right = memref.load %tile_b[%k, %x] : !tile
        %product = arith.mulf %left, %right : f32
        %next = arith.addf %partial, %product : f32
        scf.yield %next : f32
      }
      gpu.barrier
      scf.yield %after : f32
    }
    memref.store %sum, %c[%row, %column] : !matrix
    gpu.return
  }
}
