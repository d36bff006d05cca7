// Each cluster of eight lanes adds up its ids.
// Then the whole block finds the largest sum.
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
    %id = arith.index_cast %tx : index to i32
    %sum = gpu.subgroup_reduce add %id
        cluster(size = 8) : (i32) -> i32
    %most = gpu.all_reduce maxsi %sum uniform {
    } : (i32) -> i32
    %gap = arith.subi %most, %sum : i32
    memref.store %gap, %out[%tx] : !out
    gpu.terminator
  }
  %all = memref.cast %out : !out to memref<*xi32>
  call @printMemrefI32(%all)
      : (memref<*xi32>) -> ()
  return
}

func.func private @printMemrefI32(memref<*xi32>)
