// Adds the sum of each row of %a to that row of %c.
func.func @compute(%a: !A, %b: !B, %c: !C) -> !C {
  %one = arith.constant 1.0 : f32
  %empty = tensor.empty() : tensor<32xf32>
  %filled = linalg.fill ins(%one : f32) outs(%empty : tensor<32xf32>) -> tensor<32xf32>
  %sums = linalg.generic {
    indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (i)>],
    iterator_types = ["parallel", "reduction"]
  } ins(%a : !A) outs(%filled : tensor<32xf32>) attrs = {reduction} {
  ^bb0(%x: f32, %y: f32):
    %z = arith.addf %x, %y : f32
    linalg.yield %z : f32
  } -> tensor<32xf32>
  %result = linalg.generic {
    indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>],
    iterator_types = ["parallel", "parallel"]
  } ins(%sums : tensor<32xf32>) outs(%c : !C) attrs = {consumer} {
  ^bb0(%x: f32, %y: f32):
    %z = arith.addf %x, %y : f32
    linalg.yield %z : f32
  } -> !C
  return %result : !C
}
