// Past the last row.
!c = !gpu.mma_matrix<16x16xf32, "COp">
func.func @main() {
  %c1 = arith.constant 1 : index
  %c17 = arith.constant 17 : index
  %threads = arith.constant 32 : index
  %m = memref.alloc() : memref<32x32xf32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %threads, %sy = %c1, %sz = %c1) {
    %v = gpu.subgroup_mma_load_matrix %m[%c17, %c1] {leadDimension = 32 : index} : memref<32x32xf32> -> !c // FAULT: out of bounds
    gpu.terminator
  }
  return
}

// -----

// Past the end of each row, though inside the buffer.
!c = !gpu.mma_matrix<16x16xf32, "COp">
func.func @main() {
  %c1 = arith.constant 1 : index
  %c17 = arith.constant 17 : index
  %threads = arith.constant 32 : index
  %m = memref.alloc() : memref<32x32xf32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %threads, %sy = %c1, %sz = %c1) {
    %v = gpu.subgroup_mma_load_matrix %m[%c1, %c1] {leadDimension = 32 : index} : memref<32x32xf32> -> !c
    gpu.subgroup_mma_store_matrix %v, %m[%c1, %c17] {leadDimension = 32 : index} : !c, memref<32x32xf32> // FAULT: out of bounds
    gpu.terminator
  }
  return
}

// -----

// Lines that lie too far apart.
!c = !gpu.mma_matrix<16x16xf32, "COp">
func.func @main() {
  %c1 = arith.constant 1 : index
  %c17 = arith.constant 17 : index
  %threads = arith.constant 32 : index
  %m = memref.alloc() : memref<32x32xf32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %threads, %sy = %c1, %sz = %c1) {
    %v = gpu.subgroup_mma_load_matrix %m[%c1, %c1] {leadDimension = 96 : index, transpose} : memref<32x32xf32> -> !c // FAULT: out of bounds
    gpu.terminator
  }
  return
}

// -----

// The second subgroup has 16 lanes.
!c = !gpu.mma_matrix<16x16xf32, "COp">
func.func @main() {
  %c1 = arith.constant 1 : index
  %c17 = arith.constant 17 : index
  %threads = arith.constant 48 : index
  %m = memref.alloc() : memref<32x32xf32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %threads, %sy = %c1, %sz = %c1) {
    %v = gpu.subgroup_mma_load_matrix %m[%c1, %c1] {leadDimension = 32 : index} : memref<32x32xf32> -> !c // FAULT: whole subgroup
    gpu.terminator
  }
  return
}

// -----

// A lane holds eight elements.
!c = !gpu.mma_matrix<16x16xf32, "COp">
func.func @main() {
  %c1 = arith.constant 1 : index
  %c17 = arith.constant 17 : index
  %threads = arith.constant 32 : index
  %m = memref.alloc() : memref<32x32xf32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %threads, %sy = %c1, %sz = %c1) {
    %v = gpu.subgroup_mma_load_matrix %m[%c1, %c1] {leadDimension = 32 : index} : memref<32x32xf32> -> !c
    %x = gpu.subgroup_mma_extract_thread_local %v[%tx] : !c -> f32 // FAULT: a lane has 4x2
    gpu.terminator
  }
  return
}

// -----

// Elements of another type.
!c = !gpu.mma_matrix<16x16xf32, "COp">
func.func @main() {
  %c1 = arith.constant 1 : index
  %c17 = arith.constant 17 : index
  %threads = arith.constant 32 : index
  %m = memref.alloc() : memref<32x32xf16>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %threads, %sy = %c1, %sz = %c1) {
    %v = gpu.subgroup_mma_load_matrix %m[%c1, %c1] {leadDimension = 32 : index} : memref<32x32xf16> -> !c // FAULT: needs a memref of
    gpu.terminator
  }
  return
}

// -----

// Factors in the wrong roles.
!c = !gpu.mma_matrix<16x16xf32, "COp">
func.func @main() {
  %c1 = arith.constant 1 : index
  %c17 = arith.constant 17 : index
  %threads = arith.constant 32 : index
  %m = memref.alloc() : memref<32x32xf32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %threads, %sy = %c1, %sz = %c1) {
    %v = gpu.subgroup_mma_load_matrix %m[%c1, %c1] {leadDimension = 32 : index} : memref<32x32xf32> -> !c
    %p = gpu.subgroup_mma_compute %v, %v, %v : !c, !c -> !c // FAULT: in that order
    gpu.terminator
  }
  return
}

// -----

// An integer op on floats.
!c = !gpu.mma_matrix<16x16xf32, "COp">
func.func @main() {
  %c1 = arith.constant 1 : index
  %c17 = arith.constant 17 : index
  %threads = arith.constant 32 : index
  %m = memref.alloc() : memref<32x32xf32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %threads, %sy = %c1, %sz = %c1) {
    %v = gpu.subgroup_mma_load_matrix %m[%c1, %c1] {leadDimension = 32 : index} : memref<32x32xf32> -> !c
    %p = gpu.subgroup_mma_elementwise addi %v, %v : (!c, !c) -> !c // FAULT: cannot take f32
    gpu.terminator
  }
  return
}

// -----

// Host code has no subgroups.
func.func @main() {
  %one = arith.constant 1.0 : f32
  %m = gpu.subgroup_mma_constant_matrix %one : !gpu.mma_matrix<16x16xf32, "COp"> // FAULT: only in a kernel
  return
}
