// Builds a CSR matrix with ten ones in each row, multiplies a vector of ones by it, and checks the result.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c10 = arith.constant 10 : index
  %n = arith.constant $SIZE : index
  %ends = arith.addi %n, %c1 : index
  %entries = arith.muli %n, %c10 : index
  %one = arith.constant 1.0 : f32
  %expected = arith.constant 10.0 : f32
  %positions = memref.alloc(%ends) : memref<?xi32>
  %columns = memref.alloc(%entries) : memref<?xi32>
  %values = memref.alloc(%entries) : memref<?xf32>
  %x = memref.alloc(%n) : memref<?xf32>
  %y = memref.alloc(%n) : memref<?xf32>
  %work = memref.alloc() : memref<0xi8>
  scf.for %row = %c0 to %ends step %c1 {
    %start = arith.muli %row, %c10 : index
    %narrow = arith.index_cast %start : index to i32
    memref.store %narrow, %positions[%row] : memref<?xi32>
  }
  scf.for %entry = %c0 to %entries step %c1 {
    %column = arith.remui %entry, %n : index
    %narrow = arith.index_cast %column : index to i32
    memref.store %narrow, %columns[%entry] : memref<?xi32>
  }
  gpu.memset %values, %one : memref<?xf32>, f32
  gpu.memset %x, %one : memref<?xf32>, f32
  %zero = arith.constant 0.0 : f32
  gpu.memset %y, %zero : memref<?xf32>, f32
  %a = gpu.create_csr %n, %n, %entries, %positions, %columns, %values : memref<?xi32>, memref<?xi32>, memref<?xf32>
  %input = gpu.create_dn_tensor %x, %n : index into memref<?xf32>
  %output = gpu.create_dn_tensor %y, %n : index into memref<?xf32>
  gpu.spmv %a, %input, %output, %work : memref<0xi8> into f32
  %last = arith.subi %n, %c1 : index
  %found = memref.load %y[%last] : memref<?xf32>
  %is_right = arith.cmpf oeq, %found, %expected : f32
  cf.assert %is_right, "the product is wrong"
  return
}
