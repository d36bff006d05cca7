// Thread 1 faults and writes a wrong divisor. In the next iteration, thread 0 reads it and fails an earlier check.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %one = arith.constant 1 : i32
  %input = memref.alloc() : memref<1xi32>
  memref.store %one, %input[%c0] : memref<1xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c2, %sy = %c1, %sz = %c1) workgroup(%divisors : memref<2xi32, 3>) {
    memref.store %one, %divisors[%tx] : memref<2xi32, 3>
    %neighbor = arith.xori %tx, %c1 : index
    scf.for %iteration = %c0 to %c2 step %c1 {
      gpu.barrier
      %divisor = memref.load %divisors[%neighbor] : memref<2xi32, 3>
      %is_valid = arith.cmpi eq, %divisor, %one : i32
      cf.assert %is_valid, "the divisor is not 1"
      gpu.barrier
      %next = memref.load %input[%tx] : memref<1xi32> // FAULT: out of bounds
      memref.store %next, %divisors[%tx] : memref<2xi32, 3>
    }
    gpu.terminator
  }
  return
}
