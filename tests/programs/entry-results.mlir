// The entry function's results are printed, one to a line. mlir-runner prints an f32, i32 or i64 in the same way.
func.func @main() -> (f32, f32, f32, i32, i64, f64, f16, i1, index, vector<2x2xi8>, complex<f32>, !gpu.async.token, memref<2xi32>, memref<1xcomplex<f32>>) {
  %c0 = arith.constant 0 : index
  %float = arith.constant 7.0 : f32
  %infinity = arith.constant 0xFF800000 : f32
  %nan = arith.constant 0xFFC00000 : f32
  %int = arith.constant -3 : i32
  %long = arith.constant -5000000000 : i64
  %double = arith.constant 1.0e-300 : f64
  %half = arith.constant 0.5 : f16
  %true = arith.constant true
  %vector = arith.constant dense<[[1, 2], [3, -4]]> : vector<2x2xi8>
  %complex = complex.constant [1.0 : f32, -2.0 : f32] : complex<f32>
  %token = gpu.wait async
  %pair = arith.constant dense<[8, 9]> : vector<2xi32>
  %ints = memref.alloca() : memref<2xi32>
  vector.store %pair, %ints[%c0] : memref<2xi32>, vector<2xi32>
  %complexes = memref.alloc() : memref<1xcomplex<f32>>
  memref.store %complex, %complexes[%c0] : memref<1xcomplex<f32>>
  return %float, %infinity, %nan, %int, %long, %double, %half, %true, %c0, %vector, %complex, %token, %ints, %complexes
      : f32, f32, f32, i32, i64, f64, f16, i1, index, vector<2x2xi8>, complex<f32>, !gpu.async.token, memref<2xi32>, memref<1xcomplex<f32>>
}
