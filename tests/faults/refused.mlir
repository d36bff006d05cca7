// Recursion in a kernel.
func.func @again() {
  call @again() : () -> () // FAULT: recursion
  return
}
func.func @main() {
  %c1 = arith.constant 1 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    func.call @again() : () -> ()
    gpu.terminator
  }
  return
}

// -----

// An op of another dialect, where it would run.
func.func @main() {
  %c1 = arith.constant 1 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    "vendor.fence"() : () -> () // FAULT: vendor.fence
    gpu.terminator
  }
  return
}

// -----

// A thread id on the host.
func.func @main() {
  %t = gpu.thread_id x // FAULT: only in a kernel
  return
}

// -----

// A function that nothing defines.
func.func private @elsewhere()
func.func @main() {
  call @elsewhere() : () -> () // FAULT: no body
  return
}

// -----

// A format that does not fit its value.
func.func @main() {
  %c1 = arith.constant 1 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    gpu.printf "%f", %tx : index // FAULT: cannot print
    gpu.terminator
  }
  return
}

// -----

// A block that no device has.
func.func @main() {
  %c1 = arith.constant 1 : index
  %c2048 = arith.constant 2048 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) // FAULT: 1024
             threads(%tx, %ty, %tz) in (%sx = %c2048, %sy = %c1, %sz = %c1) {
    gpu.terminator
  }
  return
}

// -----

// A mask that leaves out every thread of the block.
func.func @main() {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c4, %sy = %c1, %sz = %c1) {
    scf.forall (%k) in (2) { // FAULT: no unit
    } {mapping = [#gpu.thread<linear_dim_0>, #gpu.mask<0xF0>]}
    gpu.terminator
  }
  return
}
