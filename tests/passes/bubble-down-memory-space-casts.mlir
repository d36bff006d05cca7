// Each op that a cast to the default space moves past, and some that it does not.
func.func @load(%m: memref<?xf32, 1>, %i: index) -> f32 {
  %c = memref.memory_space_cast %m : memref<?xf32, 1> to memref<?xf32>
  %r = memref.load %c[%i] : memref<?xf32>
  return %r : f32
}
func.func @store(%m: memref<?xf32, 1>, %i: index, %f: f32) {
  %c = memref.memory_space_cast %m : memref<?xf32, 1> to memref<?xf32>
  memref.store %f, %c[%i] : memref<?xf32>
  return
}
func.func @atomic_rmw(%m: memref<?xf32, 1>, %i: index, %f: f32) -> f32 {
  %c = memref.memory_space_cast %m : memref<?xf32, 1> to memref<?xf32>
  %r = memref.atomic_rmw addf %f, %c[%i] : (f32, memref<?xf32>) -> f32
  return %r : f32
}
func.func @vector_load(%m: memref<?xf32, 1>, %i: index) -> vector<4xf32> {
  %c = memref.memory_space_cast %m : memref<?xf32, 1> to memref<?xf32>
  %r = vector.load %c[%i] : memref<?xf32>, vector<4xf32>
  return %r : vector<4xf32>
}
func.func @vector_store(%m: memref<?xf32, 1>, %i: index, %v: vector<4xf32>) {
  %c = memref.memory_space_cast %m : memref<?xf32, 1> to memref<?xf32>
  vector.store %v, %c[%i] : memref<?xf32>, vector<4xf32>
  return
}
func.func @transfer_read(%m: memref<?xf32, 1>, %i: index, %f: f32, %k: vector<4xi1>) -> vector<4xf32> {
  %c = memref.memory_space_cast %m : memref<?xf32, 1> to memref<?xf32>
  %r = vector.transfer_read %c[%i], %f, %k : memref<?xf32>, vector<4xf32>
  return %r : vector<4xf32>
}
func.func @transfer_write(%m: memref<?xf32, 1>, %i: index, %v: vector<4xf32>) {
  %c = memref.memory_space_cast %m : memref<?xf32, 1> to memref<?xf32>
  vector.transfer_write %v, %c[%i] : vector<4xf32>, memref<?xf32>
  return
}
func.func @maskedload(%m: memref<?xf32, 1>, %i: index, %v: vector<4xf32>, %k: vector<4xi1>) -> vector<4xf32> {
  %c = memref.memory_space_cast %m : memref<?xf32, 1> to memref<?xf32>
  %r = vector.maskedload %c[%i], %k, %v : memref<?xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  return %r : vector<4xf32>
}
func.func @maskedstore(%m: memref<?xf32, 1>, %i: index, %v: vector<4xf32>, %k: vector<4xi1>) {
  %c = memref.memory_space_cast %m : memref<?xf32, 1> to memref<?xf32>
  vector.maskedstore %c[%i], %k, %v : memref<?xf32>, vector<4xi1>, vector<4xf32>
  return
}
func.func @gather(%m: memref<?xf32, 1>, %i: index, %v: vector<4xf32>, %k: vector<4xi1>, %x: vector<4xi32>) -> vector<4xf32> {
  %c = memref.memory_space_cast %m : memref<?xf32, 1> to memref<?xf32>
  %r = vector.gather %c[%i] [%x], %k, %v : memref<?xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  return %r : vector<4xf32>
}
func.func @scatter(%m: memref<?xf32, 1>, %i: index, %v: vector<4xf32>, %k: vector<4xi1>, %x: vector<4xi32>) {
  %c = memref.memory_space_cast %m : memref<?xf32, 1> to memref<?xf32>
  vector.scatter %c[%i] [%x], %k, %v : memref<?xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32>
  return
}
func.func @expandload(%m: memref<?xf32, 1>, %i: index, %v: vector<4xf32>, %k: vector<4xi1>) -> vector<4xf32> {
  %c = memref.memory_space_cast %m : memref<?xf32, 1> to memref<?xf32>
  %r = vector.expandload %c[%i], %k, %v : memref<?xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  return %r : vector<4xf32>
}
func.func @compressstore(%m: memref<?xf32, 1>, %i: index, %v: vector<4xf32>, %k: vector<4xi1>) {
  %c = memref.memory_space_cast %m : memref<?xf32, 1> to memref<?xf32>
  vector.compressstore %c[%i], %k, %v : memref<?xf32>, vector<4xi1>, vector<4xf32>
  return
}
func.func @dim_and_copy_keep_the_cast(%m: memref<?xf32, 1>, %i: index) -> index {
  %c = memref.memory_space_cast %m : memref<?xf32, 1> to memref<?xf32>
  memref.copy %c, %m : memref<?xf32> to memref<?xf32, 1>
  %r = memref.dim %c, %i : memref<?xf32>
  return %r : index
}
func.func @cast(%m: memref<4x4xf32, 3>) -> memref<?x4xf32> {
  %c = memref.memory_space_cast %m : memref<4x4xf32, 3> to memref<4x4xf32>
  %r = memref.cast %c : memref<4x4xf32> to memref<?x4xf32>
  return %r : memref<?x4xf32>
}
func.func @subview(%m: memref<4x4xf32, 3>, %i: index) -> memref<4xf32, strided<[1], offset: ?>> {
  %c = memref.memory_space_cast %m : memref<4x4xf32, 3> to memref<4x4xf32>
  %r = memref.subview %c[%i, 0] [1, 4] [1, 1] : memref<4x4xf32> to memref<4xf32, strided<[1], offset: ?>>
  return %r : memref<4xf32, strided<[1], offset: ?>>
}
func.func @view(%m: memref<64xi8, 3>, %i: index) -> memref<4xf32> {
  %c = memref.memory_space_cast %m : memref<64xi8, 3> to memref<64xi8>
  %r = memref.view %c[%i][] : memref<64xi8> to memref<4xf32>
  return %r : memref<4xf32>
}
func.func @reshape(%m: memref<4x4xf32, 3>, %shape: memref<1xindex>) -> memref<?xf32> {
  %c = memref.memory_space_cast %m : memref<4x4xf32, 3> to memref<4x4xf32>
  %r = memref.reshape %c(%shape) : (memref<4x4xf32>, memref<1xindex>) -> memref<?xf32>
  return %r : memref<?xf32>
}
func.func @reinterpret_cast(%m: memref<4x4xf32, 3>) -> memref<8xf32, strided<[2]>> {
  %c = memref.memory_space_cast %m : memref<4x4xf32, 3> to memref<4x4xf32>
  %r = memref.reinterpret_cast %c to offset: [0], sizes: [8], strides: [2] : memref<4x4xf32> to memref<8xf32, strided<[2]>>
  return %r : memref<8xf32, strided<[2]>>
}
func.func @expand_shape(%m: memref<16xf32, 3>) -> memref<4x4xf32> {
  %c = memref.memory_space_cast %m : memref<16xf32, 3> to memref<16xf32>
  %r = memref.expand_shape %c [[0, 1]] output_shape [4, 4] : memref<16xf32> into memref<4x4xf32>
  return %r : memref<4x4xf32>
}
func.func @collapse_shape(%m: memref<4x4xf32, 3>) -> memref<16xf32> {
  %c = memref.memory_space_cast %m : memref<4x4xf32, 3> to memref<4x4xf32>
  %r = memref.collapse_shape %c [[0, 1]] : memref<4x4xf32> into memref<16xf32>
  return %r : memref<16xf32>
}
func.func @transpose(%m: memref<2x4xf32, 3>) -> memref<4x2xf32, strided<[1, 4]>> {
  %c = memref.memory_space_cast %m : memref<2x4xf32, 3> to memref<2x4xf32>
  %r = memref.transpose %c (i, j) -> (j, i) : memref<2x4xf32> to memref<4x2xf32, strided<[1, 4]>>
  return %r : memref<4x2xf32, strided<[1, 4]>>
}
func.func @assume_alignment(%m: memref<4xf32, 3>) -> memref<4xf32> {
  %c = memref.memory_space_cast %m : memref<4xf32, 3> to memref<4xf32>
  %r = memref.assume_alignment %c, 16 : memref<4xf32>
  return %r : memref<4xf32>
}
func.func @chain(%m: memref<16xf32, 3>, %i: index) -> f32 {
  %c = memref.memory_space_cast %m : memref<16xf32, 3> to memref<16xf32>
  %rows = memref.expand_shape %c [[0, 1]] output_shape [4, 4] : memref<16xf32> into memref<4x4xf32>
  %any = memref.cast %rows : memref<4x4xf32> to memref<?x4xf32>
  %r = memref.load %any[%i, %i] : memref<?x4xf32>
  return %r : f32
}
func.func @a_cast_to_another_space_stays(%m: memref<4xf32>, %i: index) -> f32 {
  %c = memref.memory_space_cast %m : memref<4xf32> to memref<4xf32, 1>
  %r = memref.load %c[%i] : memref<4xf32, 1>
  return %r : f32
}
