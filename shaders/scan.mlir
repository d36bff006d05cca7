// The running sum within each subgroup, of any size, by shuffles.
gpu.module @kernels {
  gpu.func @scan(%values: memref<?xf32>, %sums: memref<?xf32>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %i = gpu.global_id x
    %size = gpu.subgroup_size : index
    %lanes = arith.index_cast %size : index to i32
    %rounds = math.cttz %lanes : i32
    %value = memref.load %values[%i] : memref<?xf32>
    %sum = scf.for %round = %c0 to %rounds step %c1 iter_args(%partial = %value) -> f32 : i32 {
      %distance = arith.shli %c1, %round : i32
      %below, %valid = gpu.shuffle up %partial, %distance, %lanes : f32
      %both = arith.addf %partial, %below : f32
      %next = arith.select %valid, %both, %partial : f32
      scf.yield %next : f32
    }
    memref.store %sum, %sums[%i] : memref<?xf32>
    gpu.return
  }
}
