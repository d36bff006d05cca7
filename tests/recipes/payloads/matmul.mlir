func.func @compute(%a: !A, %b: !B, %c: !C) -> !C {
  %product = linalg.matmul ins(%a, %b : !A, !B) outs(%c : !C) -> !C
  return %product : !C
}
