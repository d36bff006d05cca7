// Results of every type reach the lanes from the warp's leader, and a memref passes through control flow with writes.
!out = memref<2x3xf32>
func.func private @printMemrefF32(memref<*xf32>)
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %half = arith.constant 0.5 : f32
  %ones = arith.constant dense<1.0> : vector<3xf32>
  %counts = memref.alloc() : memref<2xf32>
  %unused = memref.alloc() : !out
  %out = memref.alloc() : !out
  scf.forall (%warp) in (2) {
    %target = scf.for %step = %c0 to %c3 step %c1 iter_args(%previous = %unused) -> !out {
      memref.store %half, %previous[%warp, %step] : !out
      scf.yield %out : !out
    }
    %false = arith.constant false
    %zero = complex.create %half, %half : complex<f32>
    %flag, %index, %small, %vector, %complex = scf.for %step = %c0 to %c3 step %c1
        iter_args(%a = %false, %b = %c0, %c = %half, %d = %ones, %e = %zero) -> (i1, index, f32, vector<3xf32>, complex<f32>) {
      memref.store %c, %counts[%warp] : memref<2xf32>
      %is_second = arith.cmpi eq, %warp, %c1 : index
      %next_index = arith.addi %b, %warp : index
      %next_float = arith.addf %c, %c : f32
      %next_vector = arith.addf %d, %ones : vector<3xf32>
      %next_complex = complex.add %e, %zero : complex<f32>
      scf.yield %is_second, %next_index, %next_float, %next_vector, %next_complex : i1, index, f32, vector<3xf32>, complex<f32>
    }
    // %small is 4, each element of %vector is 4, %complex is 2 + 2i, and %index is 3 * %warp.
    scf.forall (%lane) in (3) {
      %element = vector.extract %vector[%lane] : f32 from vector<3xf32>
      %imaginary = complex.im %complex : complex<f32>
      %selected = arith.select %flag, %imaginary, %small : f32
      %product = arith.mulf %selected, %element : f32
      %offset = arith.addi %index, %lane : index
      %integer = arith.index_cast %offset : index to i32
      %float = arith.sitofp %integer : i32 to f32
      %sum = arith.addf %product, %float : f32
      memref.store %sum, %target[%warp, %lane] : !out
    } {mapping = [#gpu.lane<linear_dim_0>]}
  } {mapping = [#gpu.warp<linear_dim_0>]}
  %unranked = memref.cast %out : !out to memref<*xf32>
  call @printMemrefF32(%unranked) : (memref<*xf32>) -> ()
  return
}
