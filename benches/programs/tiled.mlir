// Host code for shaders/matmul.mlir: squares a matrix of ones, and checks the result.
func.func @main() {
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  %n = arith.constant $SIZE : index
  %tiles = arith.divui %n, %c16 : index
  %last = arith.subi %n, %c1 : index
  %one = arith.constant 1.0 : f32
  %expected = arith.constant $SIZE.0 : f32
  %a = memref.alloc(%n, %n) : !matrix
  %c = memref.alloc(%n, %n) : !matrix
  gpu.memset %a, %one : !matrix, f32
  gpu.launch_func @kernels::@matmul blocks in (%tiles, %tiles, %c1) threads in (%c16, %c16, %c1)
      args(%a : !matrix, %a : !matrix, %c : !matrix)
  %found = memref.load %c[%last, %last] : !matrix
  %is_right = arith.cmpf oeq, %found, %expected : f32
  cf.assert %is_right, "the product is wrong"
  return
}
