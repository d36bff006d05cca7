func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 16777216 : index
  %data = memref.alloc(%n) : memref<?xi32>
  scf.for %i = %c0 to %n step %c1 {
    %value = arith.index_cast %i : index to i32
    memref.store %value, %data[%i] : memref<?xi32>
  }
  %last = arith.subi %n, %c1 : index
  %value = memref.load %data[%last] : memref<?xi32>
  vector.print %value : i32
  return
}
