// f64 in arguments, workgroup memory, shuffles, reductions, atomics, complex numbers and printf.
// Each result needs more digits than f32 has.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  %zero = arith.constant 0.0 : f64
  %results = memref.alloc() : memref<2xf64>
  %input = memref.alloc() : memref<f64>
  %initial = arith.constant 4294967296.5 : f64
  memref.store %initial, %input[] : memref<f64>
  memref.store %zero, %results[%c0] : memref<2xf64>
  memref.store %zero, %results[%c1] : memref<2xf64>
  %base = memref.load %input[] : memref<f64>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1)
             workgroup(%shared : memref<64xf64, #gpu.address_space<workgroup>>) {
    %id = arith.index_cast %tx : index to i32
    %offset = arith.sitofp %id : i32 to f64
    %value = arith.addf %base, %offset : f64
    memref.store %value, %shared[%tx] : memref<64xf64, #gpu.address_space<workgroup>>
    gpu.barrier
    %c63 = arith.constant 63 : index
    %mirror_index = arith.subi %c63, %tx : index
    %mirrored = memref.load %shared[%mirror_index] : memref<64xf64, #gpu.address_space<workgroup>>
    %distance = arith.constant 5 : i32
    %width = arith.constant 32 : i32
    %shuffled, %is_valid = gpu.shuffle xor %value, %distance, %width : f64
    %subgroup_maximum = gpu.subgroup_reduce maximumf %value : (f64) -> f64
    %block_sum = gpu.all_reduce add %value uniform {} : (f64) -> f64
    %old_sum = memref.atomic_rmw addf %value, %results[%c0] : (f64, memref<2xf64>) -> f64
    %old_maximum = memref.atomic_rmw maximumf %value, %results[%c1] : (f64, memref<2xf64>) -> f64
    %is_first = arith.cmpi eq, %tx, %c0 : index
    scf.if %is_first {
      gpu.printf "%.1f %.1f %.1f %.1f\n", %mirrored, %shuffled, %subgroup_maximum, %block_sum : f64, f64, f64, f64
      %z = complex.create %value, %mirrored : complex<f64>
      %factor = complex.constant [2.0 : f64, 3.0 : f64] : complex<f64>
      %product = complex.mul %z, %factor : complex<f64>
      %real = complex.re %product : complex<f64>
      %imaginary = complex.im %product : complex<f64>
      gpu.printf "%.1f %.1f\n", %real, %imaginary : f64, f64
    }
    gpu.terminator
  }
  %sum = memref.load %results[%c0] : memref<2xf64>
  %maximum = memref.load %results[%c1] : memref<2xf64>
  %base_sum = arith.constant 274877906944.0 : f64
  %sum_excess = arith.subf %sum, %base_sum : f64
  %maximum_excess = arith.subf %maximum, %base : f64
  vector.print %sum_excess : f64
  vector.print %maximum_excess : f64
  return
}
