!window = memref<4x6xf32, strided<[16, 1], offset: ?>>
// The second read is padded at the window's edge, which its source does not have.
func.func @subview(%m: memref<2x8x16xf32>, %i: index, %pad: f32) -> (vector<4x2xf32>, vector<4xf32>) {
  %window = memref.subview %m[1, %i, 3] [1, 4, 6] [1, 1, 1] : memref<2x8x16xf32> to !window
  %inside = vector.transfer_read %window[%i, %i], %pad {in_bounds = [true, true], permutation_map = affine_map<(d0, d1) -> (d1, d0)>} : !window, vector<4x2xf32>
  %padded = vector.transfer_read %window[%i, %i], %pad : !window, vector<4xf32>
  return %inside, %padded : vector<4x2xf32>, vector<4xf32>
}
func.func @expand_shape(%m: memref<32xf32>, %i: index, %v: vector<4xf32>, %mask: vector<4xi1>) {
  %rows = memref.expand_shape %m [[0, 1]] output_shape [4, 8] : memref<32xf32> into memref<4x8xf32>
  vector.mask %mask { vector.transfer_write %v, %rows[%i, %i] {in_bounds = [true]} : vector<4xf32>, memref<4x8xf32> } : vector<4xi1>
  return
}
// The second write might run from one row into the next.
func.func @collapse_shape(%m: memref<4x8xf32>, %i: index, %v: vector<4xf32>) {
  %c12 = arith.constant 12 : index
  %flat = memref.collapse_shape %m [[0, 1]] : memref<4x8xf32> into memref<32xf32>
  vector.transfer_write %v, %flat[%c12] {in_bounds = [true]} : vector<4xf32>, memref<32xf32>
  vector.transfer_write %v, %flat[%i] {in_bounds = [true]} : vector<4xf32>, memref<32xf32>
  return
}
