// A prefetch changes nothing, wherever it points: past the end, into an empty buffer, or at what nobody has written.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %far = arith.constant 1000000 : index
  %empty = memref.alloc(%c0) : memref<?xi8>
  %halves = memref.alloc() : memref<3xbf16>
  %doubles = memref.alloc() : memref<3xf64>
  %out = memref.alloc() : memref<8xindex>
  memref.prefetch %out[%far], read, locality<3>, data : memref<8xindex>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c8, %sy = %c1, %sz = %c1) {
    memref.prefetch %empty[%c0], read, locality<0>, data : memref<?xi8>
    memref.prefetch %halves[%tx], read, locality<3>, data : memref<3xbf16>
    memref.prefetch %doubles[%c1], read, locality<3>, data : memref<3xf64>
    memref.prefetch %out[%c1], write, locality<3>, data : memref<8xindex>
    memref.prefetch %out[%far], write, locality<3>, data : memref<8xindex>
    memref.store %tx, %out[%tx] : memref<8xindex>
    gpu.terminator
  }
  %all = vector.load %out[%c0] : memref<8xindex>, vector<8xindex>
  vector.print %all : vector<8xindex>
  return
}
