// shaders/matmul.mlir in the spelling that upstream's SPIR-V lowering takes. `compare` repeats the kernel.
!matrix = memref<512x512xf32>
!tile = memref<16x16xf32, #spirv.storage_class<Workgroup>>
module attributes {
  gpu.container_module,
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>
} {
gpu.module @kernels {
// KERNEL
  gpu.func @matmul(%a: !matrix, %b: !matrix, %c: !matrix) kernel
      attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [16, 16, 1]>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c16 = arith.constant 16 : index
    %depth = arith.constant 512 : index
    %zero = arith.constant 0.0 : f32
    %tile_a = memref.alloc() : !tile
    %tile_b = memref.alloc() : !tile
    %x = gpu.thread_id x
    %y = gpu.thread_id y
    %column = gpu.global_id x
    %row = gpu.global_id y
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
// KERNEL
}
}
