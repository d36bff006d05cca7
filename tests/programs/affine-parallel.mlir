// affine.parallel with min and max bounds, steps, symbols and every reduction kind, on the host and in a kernel.
func.func @reduce(%n: index) {
  %i:10 = affine.parallel (%a, %b) = (max(symbol(%n) - 4, -1), 0) to (min(symbol(%n), 4), 5) step (1, 3)
      reduce ("addi", "muli", "andi", "ori", "xori", "maxs", "maxu", "mins", "minu", "addi")
      -> (i32, i32, i32, i32, i32, i32, i32, i32, i32, index) {
    %linear = affine.apply affine_map<(a, b) -> (a * 8 + b * 2 - 3)>(%a, %b)
    %x = arith.index_cast %linear : index to i32
    affine.yield %x, %x, %x, %x, %x, %x, %x, %x, %x, %a : i32, i32, i32, i32, i32, i32, i32, i32, i32, index
  }
  gpu.printf "%d %d %d %d %d %d %d %d %d %d\n", %i#0, %i#1, %i#2, %i#3, %i#4, %i#5, %i#6, %i#7, %i#8, %i#9
      : i32, i32, i32, i32, i32, i32, i32, i32, i32, index
  %f:6 = affine.parallel (%a) = (2) to (symbol(%n) * 2)
      reduce ("addf", "mulf", "maximumf", "maxnumf", "minimumf", "minnumf") -> (f32, f32, f32, f32, f32, f32) {
    %integer = arith.index_cast %a : index to i32
    %x = arith.sitofp %integer : i32 to f32
    affine.yield %x, %x, %x, %x, %x, %x : f32, f32, f32, f32, f32, f32
  }
  %last = affine.parallel (%a) = (symbol(%n)) to (symbol(%n) + 1) reduce ("assign") -> index {
    affine.yield %a : index
  }
  gpu.printf "%g %g %g %g %g %g %d\n", %f#0, %f#1, %f#2, %f#3, %f#4, %f#5, %last : f32, f32, f32, f32, f32, f32, index
  return
}

func.func @main() {
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %minus_one = arith.constant -1 : index
  call @reduce(%c3) : (index) -> ()
  // No iterations: the results are the initial values.
  call @reduce(%minus_one) : (index) -> ()
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%t, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %n = arith.addi %t, %c3 : index
    func.call @reduce(%n) : (index) -> ()
    gpu.terminator
  }
  // The bounds of the inner loop use the outer loop's induction variable.
  affine.parallel (%tile) = (0) to (5) step (3) {
    affine.parallel (%a) = (%tile) to (min(%tile + 3, 5)) {
      vector.print %a : index
    }
  }
  return
}
