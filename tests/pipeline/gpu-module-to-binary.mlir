// RUN: opt --pass gpu-module-to-binary
// CHECK: gpu.binary @kernels
gpu.module @kernels {
  gpu.func @kernel() kernel attributes {known_block_size = array<i32: 64, 1, 1>} {
    gpu.return
  }
}
