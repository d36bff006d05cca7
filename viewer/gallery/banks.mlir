// A warp fills four columns of a tile. With rows
// of 32 words, each column lies in one bank.
// Rows of 36 words spread them over all banks.
#shared = #gpu.address_space<workgroup>
!tile = memref<8x32xi32, #shared>
!padded = memref<8x36xi32, #shared>
!out = memref<32xi32>

func.func @main() {
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c32 = arith.constant 32 : index
  %out = memref.alloc() : !out
  gpu.launch
      blocks(%bx, %by, %bz)
        in (%0 = %c1, %1 = %c1, %2 = %c1)
      threads(%tx, %ty, %tz)
        in (%3 = %c32, %4 = %c1, %5 = %c1)
      workgroup(%tile : !tile, %padded : !padded) {
    %v = arith.index_cast %tx : index to i32
    %i = arith.remui %tx, %c8 : index
    %j = arith.divui %tx, %c8 : index
    memref.store %v, %tile[%i, %j] : !tile
    memref.store %v, %padded[%i, %j] : !padded
    %a = memref.load %tile[%i, %j] : !tile
    %b = memref.load %padded[%i, %j] : !padded
    %sum = arith.addi %a, %b : i32
    memref.store %sum, %out[%tx] : !out
    gpu.terminator
  }
  %all = memref.cast %out : !out to memref<*xi32>
  call @printMemrefI32(%all)
      : (memref<*xi32>) -> ()
  return
}

func.func private @printMemrefI32(memref<*xi32>)
