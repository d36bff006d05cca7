// c = a * b with subgroup matrices. Each subgroup sums 32x32 elements of c, so that every tile it loads serves twice.
// Launch it on a grid of 32x8 blocks. `leadDimension` is a constant, so the size is one too.
!factor = f32
!in = memref<1024x1024x!factor>
!out = memref<1024x1024xf32>
!a = !gpu.mma_matrix<16x16x!factor, "AOp">
!b = !gpu.mma_matrix<16x16x!factor, "BOp">
!c = !gpu.mma_matrix<16x16xf32, "COp">
gpu.module @kernels {
  gpu.func @matmul_mma(%a: !in, %b: !in, %c: !out) kernel attributes {known_block_size = array<i32: 32, 4, 1>} {
    %c0 = arith.constant 0 : index
    %c16 = arith.constant 16 : index
    %c32 = arith.constant 32 : index
    %depth = arith.constant 1024 : index
    %zero = arith.constant 0.0 : f32
    %x = gpu.block_id x
    %y = gpu.global_id y
    %top = arith.muli %y, %c32 : index
    %bottom = arith.addi %top, %c16 : index
    %left = arith.muli %x, %c32 : index
    %right = arith.addi %left, %c16 : index
    %zeros = gpu.subgroup_mma_constant_matrix %zero : !c
    %sums:4 = scf.for %k = %c0 to %depth step %c16
        iter_args(%c00 = %zeros, %c01 = %zeros, %c10 = %zeros, %c11 = %zeros) -> (!c, !c, !c, !c) {
      %a0 = gpu.subgroup_mma_load_matrix %a[%top, %k] {leadDimension = 1024 : index} : !in -> !a
      %a1 = gpu.subgroup_mma_load_matrix %a[%bottom, %k] {leadDimension = 1024 : index} : !in -> !a
      %b0 = gpu.subgroup_mma_load_matrix %b[%k, %left] {leadDimension = 1024 : index} : !in -> !b
      %b1 = gpu.subgroup_mma_load_matrix %b[%k, %right] {leadDimension = 1024 : index} : !in -> !b
      %d00 = gpu.subgroup_mma_compute %a0, %b0, %c00 : !a, !b -> !c
      %d01 = gpu.subgroup_mma_compute %a0, %b1, %c01 : !a, !b -> !c
      %d10 = gpu.subgroup_mma_compute %a1, %b0, %c10 : !a, !b -> !c
      %d11 = gpu.subgroup_mma_compute %a1, %b1, %c11 : !a, !b -> !c
      scf.yield %d00, %d01, %d10, %d11 : !c, !c, !c, !c
    }
    gpu.subgroup_mma_store_matrix %sums#0, %c[%top, %left] {leadDimension = 1024 : index} : !c, !out
    gpu.subgroup_mma_store_matrix %sums#1, %c[%top, %right] {leadDimension = 1024 : index} : !c, !out
    gpu.subgroup_mma_store_matrix %sums#2, %c[%bottom, %left] {leadDimension = 1024 : index} : !c, !out
    gpu.subgroup_mma_store_matrix %sums#3, %c[%bottom, %right] {leadDimension = 1024 : index} : !c, !out
    gpu.return
  }
}
