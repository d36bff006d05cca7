// RUN: compile --target webgpu
// CHECK: lanemap.atomic
gpu.module @kernels {
  gpu.func @kernel(%x: i8, %data: memref<64xi8>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %id = gpu.thread_id x
    memref.store %x, %data[%id] : memref<64xi8>
    gpu.return
  }
}
