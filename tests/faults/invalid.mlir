func.func @main() {
  %c = arith.constant true
  cf.cond_br %c, ^a, ^b
^a:
  %x = arith.constant 1 : i32
  cf.br ^b
^b:
  vector.print %x : i32 // FAULT: every path
  return
}

// -----

func.func @main() -> i32 {
  return // FAULT: (i32)
}

// -----

func.func @main() {
  %x = arith.constant 300 : i8 // FAULT: not a value of type i8
  return
}

// -----

func.func @main() {
  %x = arith.constant 1 : i32
  %y = arith.extsi %x : i32 to i16 // FAULT: cannot convert
  return
}

// -----

func.func @main() {
  %m = memref.alloc() : memref<2x2xf32>
  %x = memref.load %m[] : memref<2x2xf32> // FAULT: needs 2 indices
  return
}

// -----

func.func @main() {
  %x = arith.constant 1 : i32
  %y = arith.addi %x, %x // FAULT: expected ':'
  return
}

// -----

func.func @main() {
  call @missing() : () -> () // FAULT: @missing
  return
}

// -----

func.func @main() {
  %x = tensor.empty() : tensor<4xf32> // FAULT: one-shot-bufferize
  return
}
