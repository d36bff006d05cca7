// Views of views in a kernel: rank-reducing, reversed, reshaped and reinterpreted.
func.func private @printMemrefI32(memref<*xi32>)
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %c5 = arith.constant 5 : index
  %c11 = arith.constant 11 : index
  %a = memref.alloc() : memref<24xi32>
  affine.for %i = 0 to 24 {
    %v = arith.index_cast %i : index to i32
    affine.store %v, %a[%i] : memref<24xi32>
  }
  %out = memref.alloc() : memref<5x3xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c3, %sy = %c1, %sz = %c1) {
    %cube = memref.expand_shape %a [[0, 1, 2]] output_shape [2, 3, 4] : memref<24xi32> into memref<2x3x4xi32>
    %column = memref.subview %cube[1, 0, %tx] [1, 3, 1] [1, 1, 1] : memref<2x3x4xi32> to memref<3xi32, strided<[4], offset: ?>>
    %v0 = memref.load %column[%c2] : memref<3xi32, strided<[4], offset: ?>>
    %reversed = memref.subview %a[20] [3] [-4] : memref<24xi32> to memref<3xi32, strided<[-4], offset: 20>>
    %v1 = memref.load %reversed[%tx] : memref<3xi32, strided<[-4], offset: 20>>
    %flat = memref.collapse_shape %cube [[0, 1], [2]] : memref<2x3x4xi32> into memref<6x4xi32>
    %turned = memref.transpose %flat (i, j) -> (j, i) : memref<6x4xi32> to memref<4x6xi32, strided<[1, 4]>>
    %v2 = memref.load %turned[%tx, %c5] : memref<4x6xi32, strided<[1, 4]>>
    %diagonal = memref.reinterpret_cast %a to offset: [1], sizes: [3], strides: [7] : memref<24xi32> to memref<3xi32, strided<[7], offset: 1>>
    %v3 = memref.load %diagonal[%tx] : memref<3xi32, strided<[7], offset: 1>>
    // This window hangs over the end for the last thread, which reads only its first element.
    %start = arith.muli %tx, %c11 : index
    %window = memref.subview %a[%start] [8] [1] : memref<24xi32> to memref<8xi32, strided<[1], offset: ?>>
    %v4 = memref.load %window[%c0] : memref<8xi32, strided<[1], offset: ?>>
    memref.store %v0, %out[%c0, %tx] : memref<5x3xi32>
    memref.store %v1, %out[%c1, %tx] : memref<5x3xi32>
    memref.store %v2, %out[%c2, %tx] : memref<5x3xi32>
    memref.store %v3, %out[%c3, %tx] : memref<5x3xi32>
    memref.store %v4, %out[%c4, %tx] : memref<5x3xi32>
    gpu.terminator
  }
  %out_any = memref.cast %out : memref<5x3xi32> to memref<*xi32>
  call @printMemrefI32(%out_any) : (memref<*xi32>) -> ()
  return
}
