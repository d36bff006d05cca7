// With a data layout that gives index 32 bits, nothing is truncated in silence.

// A constant.
module attributes {dlti.dl_spec = #dlti.dl_spec<index = 32>} {
  func.func @main() {
    %c1 = arith.constant 1 : index
    gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
               threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
      %big = arith.constant 3000000000 : index // FAULT: does not fit
      gpu.terminator
    }
    return
  }
}

// -----

// An argument.
module attributes {dlti.dl_spec = #dlti.dl_spec<index = 32>} {
  func.func @main() {
    %c1 = arith.constant 1 : index
    %c65536 = arith.constant 65536 : index
    %big = arith.muli %c65536, %c65536 : index
    gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) // FAULT: does not fit
               threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
      vector.print %big : index
      gpu.terminator
    }
    return
  }
}
