// RUN: compile --target nvidia
// CHECK: scf.if
// CHECK: gpu.barrier
// CHECK: scf.if
// CHECK: lanemap.load
gpu.module @kernels {
  gpu.func @kernel(%data: memref<64xi32>) workgroup(%tile: memref<64xi32, 3>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %c0 = arith.constant 0 : index
    %id = gpu.thread_id x
    %one = arith.constant 1 : i32
    %limit = arith.constant 48 : index
    %is_active = arith.cmpi ult, %id, %limit : index
    scf.if %is_active {
      memref.store %one, %tile[%id] : memref<64xi32, 3>
      gpu.barrier
      %first = memref.load %tile[%c0] : memref<64xi32, 3>
      memref.store %first, %data[%id] : memref<64xi32>
    }
    gpu.return
  }
}
