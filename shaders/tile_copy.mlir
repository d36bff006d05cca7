// Each thread copies a 4x4 tile, which may hang over the edges.
!matrix = memref<?x?xf32>
gpu.module @kernels {
  gpu.func @tile_copy(%from: !matrix, %to: !matrix) kernel attributes {known_block_size = array<i32: 8, 8, 1>} {
    %c4 = arith.constant 4 : index
    %zero = arith.constant 0.0 : f32
    %x = gpu.global_id x
    %y = gpu.global_id y
    %row = arith.muli %y, %c4 : index
    %column = arith.muli %x, %c4 : index
    %tile = vector.transfer_read %from[%row, %column], %zero : !matrix, vector<4x4xf32>
    vector.transfer_write %tile, %to[%row, %column] : vector<4x4xf32>, !matrix
    gpu.return
  }
}
