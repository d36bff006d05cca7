// The `tanh` approximation of GELU with `fastmath`.
// BY HAND: 74 instructions
gpu.module @kernels {
  gpu.func @fast_gelu(%xs: memref<1024xf32>, %results: memref<1024xf32>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %thread = gpu.thread_id x
    %width = arith.constant 4 : index
    %index = arith.muli %thread, %width : index
    %x = vector.load %xs[%index] : memref<1024xf32>, vector<4xf32>
    %half = arith.constant dense<0.5> : vector<4xf32>
    %linear = arith.constant dense<0.7978846> : vector<4xf32>
    %cubic = arith.constant dense<0.0356774> : vector<4xf32>
    %square = arith.mulf %x, %x fastmath<fast> : vector<4xf32>
    %factor = math.fma %square, %cubic, %linear fastmath<fast> : vector<4xf32>
    %argument = arith.mulf %x, %factor fastmath<fast> : vector<4xf32>
    %tanh = math.tanh %argument fastmath<fast> : vector<4xf32>
    %gate = math.fma %tanh, %half, %half fastmath<fast> : vector<4xf32>
    %result = arith.mulf %x, %gate fastmath<fast> : vector<4xf32>
    vector.store %result, %results[%index] : memref<1024xf32>, vector<4xf32>
    gpu.return
  }
}
