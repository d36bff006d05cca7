// A transpose. Each block takes a tile, and
// turns it over in workgroup memory.
#shared = #gpu.address_space<workgroup>
!in = memref<8x12xi32>
!out = memref<12x8xi32>
!tile = memref<4x4xi32, #shared>
#at = affine_map<(tile, k) -> (tile * 4 + k)>

func.func @main() {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %in = memref.alloc() : !in
  %out = memref.alloc() : !out
  scf.forall (%i, %j) in (8, 12) {
    %n = affine.linearize_index [%i, %j]
        by (8, 12) : index
    %v = arith.index_cast %n : index to i32
    memref.store %v, %in[%i, %j] : !in
  }
  gpu.launch
      blocks(%bx, %by, %bz)
        in (%0 = %c3, %1 = %c2, %2 = %c1)
      threads(%tx, %ty, %tz)
        in (%3 = %c4, %4 = %c4, %5 = %c1)
      workgroup(%tile : !tile) {
    scf.forall (%row, %column) in (2, 3) {
      scf.forall (%i, %j) in (4, 4) {
        %r = affine.apply #at(%row, %i)
        %c = affine.apply #at(%column, %j)
        %v = memref.load %in[%r, %c] : !in
        memref.store %v, %tile[%j, %i] : !tile
      } {mapping = [#gpu.thread<y>, #gpu.thread<x>]}
      scf.forall (%i, %j) in (4, 4) {
        %r = affine.apply #at(%column, %i)
        %c = affine.apply #at(%row, %j)
        %v = memref.load %tile[%i, %j] : !tile
        memref.store %v, %out[%r, %c] : !out
      } {mapping = [#gpu.thread<y>, #gpu.thread<x>]}
    } {mapping = [#gpu.block<y>, #gpu.block<x>]}
    gpu.terminator
  }
  %all = memref.cast %out : !out to memref<*xi32>
  call @printMemrefI32(%all)
      : (memref<*xi32>) -> ()
  return
}

func.func private @printMemrefI32(memref<*xi32>)
