// A matmul, a convolution and a softmax (in thousandths), as `mlir-opt --convert-linalg-to-parallel-loops` prints them.
#map = affine_map<()[s0, s1] -> ((s0 * 5 + s1 * 3) mod 7 - 3)>
#map1 = affine_map<(d0, d1) -> (d0 + d1)>
module {
  func.func private @printMemrefF32(memref<*xf32>)
  func.func @fill(%arg0: memref<?x?xf32>) {
    %c1 = arith.constant 1 : index
    %c0 = arith.constant 0 : index
    %dim = memref.dim %arg0, %c0 : memref<?x?xf32>
    %dim_0 = memref.dim %arg0, %c1 : memref<?x?xf32>
    scf.parallel (%arg1, %arg2) = (%c0, %c0) to (%dim, %dim_0) step (%c1, %c1) {
      %0 = affine.apply #map()[%arg1, %arg2]
      %1 = arith.index_cast %0 : index to i32
      %2 = arith.sitofp %1 : i32 to f32
      memref.store %2, %arg0[%arg1, %arg2] : memref<?x?xf32>
      scf.reduce 
    }
    return
  }
  func.func @main() {
    %c4 = arith.constant 4 : index
    %c1 = arith.constant 1 : index
    %c0 = arith.constant 0 : index
    %cst = arith.constant 1.000000e+03 : f32
    %cst_0 = arith.constant 2.000000e-02 : f32
    %c2 = arith.constant 2 : index
    %c3 = arith.constant 3 : index
    %c5 = arith.constant 5 : index
    %c6 = arith.constant 6 : index
    %cst_1 = arith.constant 0.000000e+00 : f32
    %cst_2 = arith.constant 0xFF800000 : f32
    %alloc = memref.alloc(%c5, %c3) : memref<?x?xf32>
    %alloc_3 = memref.alloc(%c3, %c6) : memref<?x?xf32>
    %alloc_4 = memref.alloc(%c2, %c3) : memref<?x?xf32>
    %alloc_5 = memref.alloc() : memref<5x6xf32>
    %alloc_6 = memref.alloc() : memref<4x4xf32>
    %alloc_7 = memref.alloc() : memref<4xf32>
    %alloc_8 = memref.alloc() : memref<4xf32>
    call @fill(%alloc) : (memref<?x?xf32>) -> ()
    call @fill(%alloc_3) : (memref<?x?xf32>) -> ()
    call @fill(%alloc_4) : (memref<?x?xf32>) -> ()
    scf.parallel (%arg0, %arg1) = (%c0, %c0) to (%c5, %c6) step (%c1, %c1) {
      memref.store %cst_1, %alloc_5[%arg0, %arg1] : memref<5x6xf32>
      scf.reduce 
    }
    scf.parallel (%arg0, %arg1) = (%c0, %c0) to (%c4, %c4) step (%c1, %c1) {
      memref.store %cst_1, %alloc_6[%arg0, %arg1] : memref<4x4xf32>
      scf.reduce 
    }
    scf.parallel (%arg0) = (%c0) to (%c4) step (%c1) {
      memref.store %cst_1, %alloc_8[%arg0] : memref<4xf32>
      scf.reduce 
    }
    scf.parallel (%arg0) = (%c0) to (%c4) step (%c1) {
      memref.store %cst_2, %alloc_7[%arg0] : memref<4xf32>
      scf.reduce 
    }
    scf.parallel (%arg0, %arg1) = (%c0, %c0) to (%c5, %c6) step (%c1, %c1) {
      scf.for %arg2 = %c0 to %c3 step %c1 {
        %0 = memref.load %alloc[%arg0, %arg2] : memref<?x?xf32>
        %1 = memref.load %alloc_3[%arg2, %arg1] : memref<?x?xf32>
        %2 = memref.load %alloc_5[%arg0, %arg1] : memref<5x6xf32>
        %3 = arith.mulf %0, %1 : f32
        %4 = arith.addf %2, %3 : f32
        memref.store %4, %alloc_5[%arg0, %arg1] : memref<5x6xf32>
      }
      scf.reduce 
    }
    scf.parallel (%arg0, %arg1) = (%c0, %c0) to (%c4, %c4) step (%c1, %c1) {
      scf.for %arg2 = %c0 to %c2 step %c1 {
        scf.for %arg3 = %c0 to %c3 step %c1 {
          %0 = affine.apply #map1(%arg0, %arg2)
          %1 = affine.apply #map1(%arg1, %arg3)
          %2 = memref.load %alloc_5[%0, %1] : memref<5x6xf32>
          %3 = memref.load %alloc_4[%arg2, %arg3] : memref<?x?xf32>
          %4 = memref.load %alloc_6[%arg0, %arg1] : memref<4x4xf32>
          %5 = arith.mulf %2, %3 : f32
          %6 = arith.addf %4, %5 : f32
          memref.store %6, %alloc_6[%arg0, %arg1] : memref<4x4xf32>
        }
      }
      scf.reduce 
    }
    %cast = memref.cast %alloc_6 : memref<4x4xf32> to memref<*xf32>
    call @printMemrefF32(%cast) : (memref<*xf32>) -> ()
    scf.parallel (%arg0) = (%c0) to (%c4) step (%c1) {
      scf.for %arg1 = %c0 to %c4 step %c1 {
        %0 = memref.load %alloc_6[%arg0, %arg1] : memref<4x4xf32>
        %1 = memref.load %alloc_7[%arg0] : memref<4xf32>
        %2 = arith.maximumf %0, %1 : f32
        memref.store %2, %alloc_7[%arg0] : memref<4xf32>
      }
      scf.reduce 
    }
    scf.parallel (%arg0) = (%c0) to (%c4) step (%c1) {
      scf.for %arg1 = %c0 to %c4 step %c1 {
        %0 = memref.load %alloc_7[%arg0] : memref<4xf32>
        %1 = memref.load %alloc_6[%arg0, %arg1] : memref<4x4xf32>
        %2 = memref.load %alloc_8[%arg0] : memref<4xf32>
        %3 = arith.subf %1, %0 : f32
        %4 = arith.mulf %3, %cst_0 : f32
        %5 = math.exp %4 : f32
        %6 = arith.addf %5, %2 : f32
        memref.store %5, %alloc_6[%arg0, %arg1] : memref<4x4xf32>
        memref.store %6, %alloc_8[%arg0] : memref<4xf32>
      }
      scf.reduce 
    }
    scf.parallel (%arg0, %arg1) = (%c0, %c0) to (%c4, %c4) step (%c1, %c1) {
      %0 = memref.load %alloc_8[%arg0] : memref<4xf32>
      %1 = memref.load %alloc_6[%arg0, %arg1] : memref<4x4xf32>
      %2 = arith.divf %1, %0 : f32
      %3 = arith.mulf %2, %cst : f32
      %4 = math.round %3 : f32
      memref.store %4, %alloc_6[%arg0, %arg1] : memref<4x4xf32>
      scf.reduce 
    }
    call @printMemrefF32(%cast) : (memref<*xf32>) -> ()
    return
  }
}

