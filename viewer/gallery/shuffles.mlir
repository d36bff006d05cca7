// A butterfly, and then a shift. The first
// lanes of the shift have no lane to read.
!out = memref<32xi32>

func.func @main() {
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  %out = memref.alloc() : !out
  gpu.launch
      blocks(%bx, %by, %bz)
        in (%0 = %c1, %1 = %c1, %2 = %c1)
      threads(%tx, %ty, %tz)
        in (%3 = %c32, %4 = %c1, %5 = %c1) {
    %by2 = arith.constant 2 : i32
    %by4 = arith.constant 4 : i32
    %width = arith.constant 32 : i32
    %a = arith.index_cast %tx : index to i32
    %b, %b_ok =
        gpu.shuffle xor %a, %by4, %width : i32
    %c, %c_ok =
        gpu.shuffle up %b, %by2, %width : i32
    %sum = arith.addi %a, %c : i32
    memref.store %sum, %out[%tx] : !out
    gpu.terminator
  }
  %all = memref.cast %out : !out to memref<*xi32>
  call @printMemrefI32(%all)
      : (memref<*xi32>) -> ()
  return
}

func.func private @printMemrefI32(memref<*xi32>)
