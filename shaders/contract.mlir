// c = a * b, with a 4x4 tile of c in each thread's registers. The matrices may have any size.
!matrix = memref<?x?xf32>
!tile = vector<4x4xf32>
#product = {
  indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>],
  iterator_types = ["parallel", "parallel", "reduction"]
}
gpu.module @kernels {
  gpu.func @contract(%a: !matrix, %b: !matrix, %c: !matrix) kernel attributes {known_block_size = array<i32: 8, 8, 1>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %zero = arith.constant 0.0 : f32
    %zeros = arith.constant dense<0.0> : !tile
    %x = gpu.global_id x
    %y = gpu.global_id y
    %row = arith.muli %y, %c4 : index
    %column = arith.muli %x, %c4 : index
    %depth = memref.dim %a, %c1 : !matrix
    %sum = scf.for %k = %c0 to %depth step %c4 iter_args(%partial = %zeros) -> !tile {
      %left = vector.transfer_read %a[%row, %k], %zero : !matrix, !tile
      %right = vector.transfer_read %b[%k, %column], %zero : !matrix, !tile
      %next = vector.contract #product %left, %right, %partial : !tile, !tile into !tile
      scf.yield %next : !tile
    }
    vector.transfer_write %sum, %c[%row, %column] : !tile, !matrix
    gpu.return
  }
}
