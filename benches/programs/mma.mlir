// Host code for shaders/matmul_mma.mlir: squares a matrix of ones, and checks the result.
func.func @main() {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c32 = arith.constant 32 : index
  %n = arith.constant $SIZE : index
  %columns = arith.divui %n, %c32 : index
  %rows = arith.divui %columns, %c4 : index
  %last = arith.subi %n, %c1 : index
  %one = arith.constant 1.0 : f32
  %expected = arith.constant $SIZE.0 : f32
  %a = memref.alloc() : !in
  %c = memref.alloc() : !out
  gpu.memset %a, %one : !in, f32
  gpu.launch_func @kernels::@matmul_mma blocks in (%columns, %rows, %c1) threads in (%c32, %c4, %c1)
      args(%a : !in, %a : !in, %c : !out)
  %found = memref.load %c[%last, %last] : !out
  %is_right = arith.cmpf oeq, %found, %expected : f32
  cf.assert %is_right, "the product is wrong"
  return
}
