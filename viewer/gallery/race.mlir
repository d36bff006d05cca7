// Each thread writes its own slot and reads its
// mirror's. Nothing makes it wait for the write.
#shared = #gpu.address_space<workgroup>
!slots = memref<64xi32, #shared>
!out = memref<64xi32>

func.func @main() {
  %c1 = arith.constant 1 : index
  %c63 = arith.constant 63 : index
  %c64 = arith.constant 64 : index
  %out = memref.alloc() : !out
  gpu.launch
      blocks(%bx, %by, %bz)
        in (%0 = %c1, %1 = %c1, %2 = %c1)
      threads(%tx, %ty, %tz)
        in (%3 = %c64, %4 = %c1, %5 = %c1)
      workgroup(%slots : !slots) {
    %zero = arith.constant 0 : i32
    memref.store %zero, %slots[%tx] : !slots
    gpu.barrier

    %id = arith.index_cast %tx : index to i32
    memref.store %id, %slots[%tx] : !slots
    // The cure: gpu.barrier
    %mirror = arith.subi %c63, %tx : index
    %v = memref.load %slots[%mirror] : !slots
    memref.store %v, %out[%tx] : !out
    gpu.terminator
  }
  %all = memref.cast %out : !out to memref<*xi32>
  call @printMemrefI32(%all)
      : (memref<*xi32>) -> ()
  return
}

func.func private @printMemrefI32(memref<*xi32>)
