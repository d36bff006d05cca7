// A warp writes every fourth element, and then
// a run of neighbours. Step on to compare them.
!out = memref<5x32xi32>

func.func @main() {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  %c32 = arith.constant 32 : index
  %out = memref.get_global @zeros : !out
  gpu.launch
      blocks(%bx, %by, %bz)
        in (%0 = %c1, %1 = %c1, %2 = %c1)
      threads(%tx, %ty, %tz)
        in (%3 = %c32, %4 = %c1, %5 = %c1) {
    %v = arith.index_cast %tx : index to i32
    %row = arith.divui %tx, %c8 : index
    %slot = arith.remui %tx, %c8 : index
    %column = arith.muli %slot, %c4 : index
    memref.store %v, %out[%row, %column] : !out
    memref.store %v, %out[%c4, %tx] : !out
    gpu.terminator
  }
  %all = memref.cast %out : !out to memref<*xi32>
  call @printMemrefI32(%all)
      : (memref<*xi32>) -> ()
  return
}

func.func private @printMemrefI32(memref<*xi32>)
memref.global @zeros : !out = dense<0>
