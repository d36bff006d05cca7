// The strides of dimensions of size 1 after each view op. The expected output is that of mlir-runner.
func.func private @printMemrefShapeI32(memref<*xi32>)
func.func @main() {
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %row = memref.alloc(%c3) : memref<1x?xi32>
  %row_unranked = memref.cast %row : memref<1x?xi32> to memref<*xi32>
  call @printMemrefShapeI32(%row_unranked) : (memref<*xi32>) -> ()
  %plane = memref.alloca(%c3) : memref<2x1x?xi32>
  %plane_unranked = memref.cast %plane : memref<2x1x?xi32> to memref<*xi32>
  call @printMemrefShapeI32(%plane_unranked) : (memref<*xi32>) -> ()
  %single = memref.alloc(%c1) : memref<1x?xi32>
  %single_unranked = memref.cast %single : memref<1x?xi32> to memref<*xi32>
  call @printMemrefShapeI32(%single_unranked) : (memref<*xi32>) -> ()
  %matrix = memref.alloc(%c3, %c4) : memref<?x?xi32>
  %fixed = memref.alloc() : memref<1x4xi32>
  %cast = memref.cast %fixed : memref<1x4xi32> to memref<1x4xi32, strided<[?, ?], offset: ?>>
  %cast_unranked = memref.cast %cast : memref<1x4xi32, strided<[?, ?], offset: ?>> to memref<*xi32>
  call @printMemrefShapeI32(%cast_unranked) : (memref<*xi32>) -> ()
  %slice = memref.subview %matrix[1, 1] [1, 2] [1, 1] : memref<?x?xi32> to memref<1x2xi32, strided<[?, 1], offset: ?>>
  %slice_unranked = memref.cast %slice : memref<1x2xi32, strided<[?, 1], offset: ?>> to memref<*xi32>
  call @printMemrefShapeI32(%slice_unranked) : (memref<*xi32>) -> ()
  %stepped = memref.subview %matrix[1, 1] [1, 1] [2, %c3] : memref<?x?xi32> to memref<1x1xi32, strided<[?, ?], offset: ?>>
  %stepped_unranked = memref.cast %stepped : memref<1x1xi32, strided<[?, ?], offset: ?>> to memref<*xi32>
  call @printMemrefShapeI32(%stepped_unranked) : (memref<*xi32>) -> ()
  %column = memref.subview %matrix[1, 1] [%c1, 1] [1, %c3] : memref<?x?xi32> to memref<?x1xi32, strided<[?, ?], offset: ?>>
  %column_unranked = memref.cast %column : memref<?x1xi32, strided<[?, ?], offset: ?>> to memref<*xi32>
  call @printMemrefShapeI32(%column_unranked) : (memref<*xi32>) -> ()
  %reduced = memref.subview %plane[1, 0, 0] [1, 1, 2] [1, 1, 1] : memref<2x1x?xi32> to memref<1x2xi32, strided<[?, 1], offset: ?>>
  %reduced_unranked = memref.cast %reduced : memref<1x2xi32, strided<[?, 1], offset: ?>> to memref<*xi32>
  call @printMemrefShapeI32(%reduced_unranked) : (memref<*xi32>) -> ()
  %transposed = memref.transpose %row (i, j) -> (j, i) : memref<1x?xi32> to memref<?x1xi32, strided<[1, ?]>>
  %transposed_unranked = memref.cast %transposed : memref<?x1xi32, strided<[1, ?]>> to memref<*xi32>
  call @printMemrefShapeI32(%transposed_unranked) : (memref<*xi32>) -> ()
  %reinterpreted = memref.reinterpret_cast %matrix to offset: [0], sizes: [1, 2], strides: [%c4, 1] : memref<?x?xi32> to memref<1x2xi32, strided<[?, 1]>>
  %reinterpreted_unranked = memref.cast %reinterpreted : memref<1x2xi32, strided<[?, 1]>> to memref<*xi32>
  call @printMemrefShapeI32(%reinterpreted_unranked) : (memref<*xi32>) -> ()
  %expanded = memref.expand_shape %matrix [[0, 1], [2, 3]] output_shape [1, %c3, 1, %c4] : memref<?x?xi32> into memref<1x?x1x?xi32>
  %expanded_unranked = memref.cast %expanded : memref<1x?x1x?xi32> to memref<*xi32>
  call @printMemrefShapeI32(%expanded_unranked) : (memref<*xi32>) -> ()
  %collapsed = memref.collapse_shape %plane [[0, 1], [2]] : memref<2x1x?xi32> into memref<2x?xi32>
  %collapsed_unranked = memref.cast %collapsed : memref<2x?xi32> to memref<*xi32>
  call @printMemrefShapeI32(%collapsed_unranked) : (memref<*xi32>) -> ()
  %unit = memref.collapse_shape %stepped [[0, 1]] : memref<1x1xi32, strided<[?, ?], offset: ?>> into memref<1xi32, strided<[?], offset: ?>>
  %unit_unranked = memref.cast %unit : memref<1xi32, strided<[?], offset: ?>> to memref<*xi32>
  call @printMemrefShapeI32(%unit_unranked) : (memref<*xi32>) -> ()
  %line = memref.collapse_shape %column [[0, 1]] : memref<?x1xi32, strided<[?, ?], offset: ?>> into memref<?xi32, strided<[?], offset: ?>>
  %line_unranked = memref.cast %line : memref<?xi32, strided<[?], offset: ?>> to memref<*xi32>
  call @printMemrefShapeI32(%line_unranked) : (memref<*xi32>) -> ()
  %bytes = memref.alloc() : memref<64xi8>
  %viewed = memref.view %bytes[%c4][%c3] : memref<64xi8> to memref<1x?xi32>
  %viewed_unranked = memref.cast %viewed : memref<1x?xi32> to memref<*xi32>
  call @printMemrefShapeI32(%viewed_unranked) : (memref<*xi32>) -> ()
  return
}
