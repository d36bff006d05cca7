// The logistic function with `fastmath`.
// BY HAND: 27 instructions
gpu.module @kernels {
  gpu.func @fast_sigmoid(%xs: memref<1024xf32>, %results: memref<1024xf32>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %thread = gpu.thread_id x
    %width = arith.constant 4 : index
    %index = arith.muli %thread, %width : index
    %x = vector.load %xs[%index] : memref<1024xf32>, vector<4xf32>
    %one = arith.constant dense<1.0> : vector<4xf32>
    %negated = arith.negf %x fastmath<fast> : vector<4xf32>
    %power = math.exp %negated fastmath<fast> : vector<4xf32>
    %sum = arith.addf %power, %one fastmath<fast> : vector<4xf32>
    %result = arith.divf %one, %sum fastmath<fast> : vector<4xf32>
    vector.store %result, %results[%index] : memref<1024xf32>, vector<4xf32>
    gpu.return
  }
}
