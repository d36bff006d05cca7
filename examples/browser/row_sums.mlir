// The sum of each row, times a scale. Each block sums one row.
gpu.module @kernels {
  gpu.func @row_sums(%scale: f32, %matrix: memref<?x?xf32>, %sums: memref<?xf32>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %zero = arith.constant 0.0 : f32
    %row = gpu.block_id x
    %thread = gpu.thread_id x
    %threads = gpu.block_dim x
    %columns = memref.dim %matrix, %c1 : memref<?x?xf32>
    %thread_sum = scf.for %column = %thread to %columns step %threads iter_args(%partial = %zero) -> f32 {
      %value = memref.load %matrix[%row, %column] : memref<?x?xf32>
      %next = arith.addf %partial, %value : f32
      scf.yield %next : f32
    }
    %sum = gpu.all_reduce add %thread_sum uniform {} : (f32) -> f32
    %is_first = arith.cmpi eq, %thread, %c0 : index
    scf.if %is_first {
      %scaled = arith.mulf %scale, %sum : f32
      memref.store %scaled, %sums[%row] : memref<?xf32>
    }
    gpu.return
  }
}
