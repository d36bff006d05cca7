// Each of a block's four subgroups sums products of 16x16 tiles of `x`, in both layouts, from workgroup and storage
// memory, and doubles the sums with elementwise ops. ELEMENT stands for the type of the factors.
!a = !gpu.mma_matrix<16x16xELEMENT, "AOp">
!b = !gpu.mma_matrix<16x16xELEMENT, "BOp">
!c = !gpu.mma_matrix<16x16xf32, "COp">
!input = memref<64x64xELEMENT>
!tile = memref<64x72xELEMENT, #gpu.address_space<workgroup>>

module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @check(%x: !input, %sums: memref<?x16xf32>, %iteration_count: index) workgroup(%tile: !tile) kernel {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c4 = arith.constant 4 : index
      %c48 = arith.constant 48 : index
      %thread = gpu.thread_id x
      %block = gpu.block_id x
      scf.for %i = %c0 to %c4 step %c1 {
        %row = affine.apply affine_map<(t, i) -> (i * 16 + t floordiv 8)>(%thread, %i)
        %column = affine.apply affine_map<(t) -> (t mod 8 * 8)>(%thread)
        %elements = vector.load %x[%row, %column] : !input, vector<8xELEMENT>
        vector.store %elements, %tile[%row, %column] : !tile, vector<8xELEMENT>
      }
      gpu.barrier

      %first = affine.apply affine_map<(t) -> (t floordiv 32 * 16)>(%thread)
      %zero = arith.constant 0.0 : f32
      %zeros = gpu.subgroup_mma_constant_matrix %zero : !c
      %total = scf.for %i = %c0 to %iteration_count step %c1 iter_args(%sum = %zeros) -> !c {
        %k = affine.apply affine_map<(i) -> (i mod 4 * 16)>(%i)
        %a = gpu.subgroup_mma_load_matrix %tile[%first, %k] {leadDimension = 72 : index} : !tile -> !a
        %b = gpu.subgroup_mma_load_matrix %tile[%k, %c48] {leadDimension = 72 : index} : !tile -> !b
        %partial = gpu.subgroup_mma_compute %a, %b, %sum : !a, !b -> !c
        %at = gpu.subgroup_mma_load_matrix %tile[%k, %first] {leadDimension = 72 : index, transpose} : !tile -> !a
        %bt = gpu.subgroup_mma_load_matrix %x[%c0, %k] {leadDimension = 64 : index, transpose} : !input -> !b
        %next = gpu.subgroup_mma_compute %at, %bt, %partial : !a, !b -> !c
        scf.yield %next : !c
      }
      %two = arith.constant 2.0 : f32
      %twos = gpu.subgroup_mma_constant_matrix %two : !c
      %doubled = gpu.subgroup_mma_elementwise mulf %total, %twos : (!c, !c) -> !c
      %result = gpu.subgroup_mma_elementwise addf %doubled, %zeros : (!c, !c) -> !c
      %output_row = affine.apply affine_map<(b, r) -> (b * 64 + r)>(%block, %first)
      gpu.subgroup_mma_store_matrix %result, %sums[%output_row, %c0] {leadDimension = 16 : index} : !c, memref<?x16xf32>
      gpu.return
    }
  }
}
