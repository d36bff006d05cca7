func.func @compute(%a: !A, %b: !B, %c: !C) -> !C {
  %two = arith.constant 2.0 : f32
  %empty = tensor.empty() : !C
  %filled = linalg.fill ins(%two : f32) outs(%empty : !C) -> !C
  %product = linalg.matmul ins(%a, %b : !A, !B) outs(%filled : !C) -> !C
  %sum = linalg.generic {
    indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>],
    iterator_types = ["parallel", "parallel"]
  } ins(%product : !C) outs(%c : !C) {
  ^bb0(%x: f32, %y: f32):
    %z = arith.addf %x, %y : f32
    linalg.yield %z : f32
  } -> !C
  return %sum : !C
}
