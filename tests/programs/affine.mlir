// Affine loops, conditions and index arithmetic, with negative operands.
func.func private @printMemrefI32(memref<*xi32>)
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c1000 = arith.constant 1000 : index
  %out = memref.alloc() : memref<4x8xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c8, %sy = %c1, %sz = %c1) {
    %n = affine.apply affine_map<(t) -> (t * 5 - 17)>(%tx)
    %mixed = affine.apply affine_map<(n)[s] -> (n floordiv 3 + (n ceildiv 4) * 100 + (n mod 7) * s)>(%n)[%c1000]
    %sum = affine.for %k = max affine_map<(t) -> (t - 3, 0)>(%tx) to min affine_map<(t) -> (t * 2, 9)>(%tx) step 2 iter_args(%s = %c0) -> index {
      %next = arith.addi %s, %k : index
      affine.yield %next : index
    }
    %picked = affine.if affine_set<(t) : (t mod 2 == 0, 5 - t >= 0)>(%tx) -> index {
      %least = affine.min affine_map<(t) -> (t + 1, 4)>(%tx)
      affine.yield %least : index
    } else {
      affine.yield %n : index
    }
    %digits:3 = affine.delinearize_index %n into (2, 3) : index, index, index
    %swapped = affine.linearize_index [%digits#0, %digits#2, %digits#1] by (10, 10) : index
    %all = vector.from_elements %mixed, %sum, %picked, %swapped : vector<4xindex>
    affine.for %row = 0 to 4 {
      %one = vector.extract %all[%row] : index from vector<4xindex>
      %v = index.casts %one : index to i32
      affine.store %v, %out[3 - %row, symbol(%tx)] : memref<4x8xi32>
    }
    gpu.terminator
  }
  %out_any = memref.cast %out : memref<4x8xi32> to memref<*xi32>
  call @printMemrefI32(%out_any) : (memref<*xi32>) -> ()
  return
}
