func.func @sum(%m: memref<?x?xf32>, %i: index, %zero: f32) -> f32 {
  %tile = vector.transfer_read %m[%i, %i], %zero : memref<?x?xf32>, vector<2x6xf32>
  %squares = arith.mulf %tile, %tile : vector<2x6xf32>
  %sum = vector.multi_reduction <add>, %squares, %zero [0, 1] : vector<2x6xf32> to f32
  return %sum : f32
}
