// RUN: opt --pass bubble-down-memory-space-casts
// CHECK: memref.load
// CHECK: memref<4xf32, 1>
func.func @read(%data: memref<4xf32, 1>) {
  %c0 = arith.constant 0 : index
  %cast = memref.memory_space_cast %data : memref<4xf32, 1> to memref<4xf32>
  %value = memref.load %cast[%c0] : memref<4xf32>
  vector.print %value : f32
  return
}
