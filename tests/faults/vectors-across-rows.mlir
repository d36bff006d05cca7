// Past the end of the last row.
func.func @main() {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %m = memref.alloc() : memref<3x4xi32>
  %v = arith.constant dense<1> : vector<4xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%t, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    vector.store %v, %m[%c2, %c1] : memref<3x4xi32>, vector<4xi32> // FAULT: out of bounds
    gpu.terminator
  }
  return
}

// -----

// Into the gap between two rows.
func.func @main() {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %m = memref.alloc() : memref<3x4xi32>
  %v = arith.constant dense<1> : vector<4xi32>
  %view = memref.subview %m[0, 0] [3, 3] [1, 1] : memref<3x4xi32> to memref<3x3xi32, strided<[4, 1]>>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%t, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    vector.store %v, %view[%t, %c1] : memref<3x3xi32, strided<[4, 1]>>, vector<4xi32> // FAULT: out of bounds
    gpu.terminator
  }
  return
}

// -----

func.func @main() {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %m = memref.alloc() : memref<3x4xi32>
  %v = arith.constant dense<1> : vector<4xi32>
  %view = memref.subview %m[0, 0] [3, 3] [1, 1] : memref<3x4xi32> to memref<3x3xi32, strided<[4, 1]>>
  %mask = arith.constant dense<true> : vector<4xi1>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%t, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    vector.maskedstore %view[%t, %c1], %mask, %v : memref<3x3xi32, strided<[4, 1]>>, vector<4xi1>, vector<4xi32> // FAULT: out of bounds
    gpu.terminator
  }
  return
}

// -----

// Past the end of the view, but inside its buffer.
func.func @main() {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %m = memref.alloc() : memref<3x4xi32>
  %v = arith.constant dense<1> : vector<4xi32>
  %mask = arith.constant dense<true> : vector<4xi1>
  %view = memref.subview %m[0, 0] [2, 4] [1, 1] : memref<3x4xi32> to memref<2x4xi32, strided<[4, 1]>>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%t, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    vector.compressstore %view[%c1, %c1], %mask, %v : memref<2x4xi32, strided<[4, 1]>>, vector<4xi1>, vector<4xi32> // FAULT: out of bounds
    gpu.terminator
  }
  return
}

// -----

// A transfer is checked in each dimension.
func.func @main() {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %m = memref.alloc() : memref<3x4xi32>
  %v = arith.constant dense<1> : vector<4xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%t, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    vector.transfer_write %v, %m[%t, %c1] {in_bounds = [true]} : vector<4xi32>, memref<3x4xi32> // FAULT: out of bounds
    gpu.terminator
  }
  return
}
