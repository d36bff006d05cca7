// RUN: compile --target nvidia
// SHADER: @workgroup_size(32, 1, 1)
gpu.module @kernels {
  gpu.func @kernel(%x: i8, %data: memref<128xi8>) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>} {
    %id = gpu.thread_id x
    memref.store %x, %data[%id] : memref<128xi8>
    gpu.return
  }
}
