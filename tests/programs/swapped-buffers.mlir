// A loop that swaps two buffers, and a buffer that each thread chooses for itself.
func.func private @printMemrefI32(memref<*xi32>)
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  %a = memref.alloc() : memref<8xi32>
  affine.for %i = 0 to 8 {
    %v = arith.index_cast %i : index to i32
    affine.store %v, %a[%i] : memref<8xi32>
  }
  %b = memref.alloc() : memref<8xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c8, %sy = %c1, %sz = %c1) {
    %last:2 = scf.for %k = %c0 to %c3 step %c1 iter_args(%from = %a, %to = %b) -> (memref<8xi32>, memref<8xi32>) {
      %next = affine.apply affine_map<(t) -> ((t + 1) mod 8)>(%tx)
      %x = memref.load %from[%tx] : memref<8xi32>
      %y = memref.load %from[%next] : memref<8xi32>
      %sum = arith.addi %x, %y : i32
      memref.store %sum, %to[%tx] : memref<8xi32>
      gpu.barrier
      scf.yield %to, %from : memref<8xi32>, memref<8xi32>
    }
    %is_low = arith.cmpi ult, %tx, %c4 : index
    %chosen = arith.select %is_low, %last#0, %last#1 : memref<8xi32>
    %mark = arith.constant -1 : i32
    memref.store %mark, %chosen[%tx] : memref<8xi32>
    gpu.terminator
  }
  %a_any = memref.cast %a : memref<8xi32> to memref<*xi32>
  call @printMemrefI32(%a_any) : (memref<*xi32>) -> ()
  %b_any = memref.cast %b : memref<8xi32> to memref<*xi32>
  call @printMemrefI32(%b_any) : (memref<*xi32>) -> ()
  return
}
