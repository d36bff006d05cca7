// One step of the Collatz sequence. A warp runs
// both arms, each with some of its lanes off.
!out = memref<64xi32>

func.func @main() {
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  %out = memref.alloc() : !out
  gpu.launch
      blocks(%bx, %by, %bz)
        in (%0 = %c1, %1 = %c1, %2 = %c1)
      threads(%tx, %ty, %tz)
        in (%3 = %c64, %4 = %c1, %5 = %c1) {
    %one = arith.constant 1 : i32
    %three = arith.constant 3 : i32
    %n = arith.index_cast %tx : index to i32
    %odd = arith.trunci %n : i32 to i1
    scf.if %odd {
      %triple = arith.muli %n, %three : i32
      %next = arith.addi %triple, %one : i32
      memref.store %next, %out[%tx] : !out
    } else {
      %half = arith.shrui %n, %one : i32
      memref.store %half, %out[%tx] : !out
    }
    gpu.terminator
  }
  %all = memref.cast %out : !out to memref<*xi32>
  call @printMemrefI32(%all)
      : (memref<*xi32>) -> ()
  return
}

func.func private @printMemrefI32(memref<*xi32>)
