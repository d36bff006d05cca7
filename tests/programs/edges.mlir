// An empty buffer, an empty grid, a deep block, and a counter at the end of its range.
memref.global "private" @count : memref<i32> = dense<0>
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c200 = arith.constant 200 : index
  %empty = memref.alloc(%c0) : memref<?xi32>
  %count = memref.get_global @count : memref<i32>
  %one = arith.constant 1 : i32
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c0, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c4, %sy = %c1, %sz = %c1) {
    memref.store %one, %empty[%tx] : memref<?xi32>
    gpu.terminator
  }
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c200) {
    %n = memref.dim %empty, %c0 : memref<?xi32>
    scf.for %i = %tx to %n step %c1 {
      memref.store %one, %empty[%i] : memref<?xi32>
    }
    %from = arith.constant 100 : i8
    %to = arith.constant 127 : i8
    %stride = arith.constant 20 : i8
    scf.for %k = %from to %to step %stride : i8 {
      %old = memref.atomic_rmw addi %one, %count[] : (i32, memref<i32>) -> i32
    }
    gpu.terminator
  }
  %total = memref.load %count[] : memref<i32>
  vector.print %total : i32
  return
}
