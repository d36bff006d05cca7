// Past the end of a row, though inside the buffer.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %m = memref.alloc() : memref<4x4xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c5, %sy = %c1, %sz = %c1) {
    %v = memref.load %m[%c0, %tx] : memref<4x4xi32> // FAULT: out of bounds
    gpu.terminator
  }
  return
}

// -----

// The part of a subview that hangs over its source.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %m = memref.alloc() : memref<4x4xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c4, %sy = %c1, %sz = %c1) {
    %tile = memref.subview %m[0, %tx] [2, 2] [1, 1] : memref<4x4xi32> to memref<2x2xi32, strided<[4, 1], offset: ?>>
    %v = memref.load %tile[%c0, %c1] : memref<2x2xi32, strided<[4, 1], offset: ?>> // FAULT: out of bounds
    gpu.terminator
  }
  return
}

// -----

// A reinterpreted view that leaves its buffer.
func.func @main() {
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %m = memref.alloc() : memref<4xi32>
  %wide = memref.reinterpret_cast %m to offset: [0], sizes: [8], strides: [1] : memref<4xi32> to memref<8xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c5, %sy = %c1, %sz = %c1) {
    %v = memref.load %wide[%tx] : memref<8xi32> // FAULT: out of bounds
    gpu.terminator
  }
  return
}

// -----

// An atomic in workgroup memory.
func.func @main() {
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %one = arith.constant 1 : i8
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c8, %sy = %c1, %sz = %c1) workgroup(%w : memref<7xi8, 3>) {
    %v = memref.atomic_rmw addi %one, %w[%tx] : (i8, memref<7xi8, 3>) -> i8 // FAULT: out of bounds
    gpu.terminator
  }
  return
}

// -----

// A search that would never end on the zeros of skipped loads.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %m = memref.alloc() : memref<4xindex>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c4, %sy = %c1, %sz = %c1) {
    %end = scf.while (%i = %c0) : (index) -> index {
      %v = memref.load %m[%i] : memref<4xindex> // FAULT: out of bounds
      gpu.barrier
      %more = arith.cmpi eq, %v, %c0 : index
      scf.condition(%more) %i : index
    } do {
    ^bb0(%i: index):
      %next = arith.addi %i, %c1 : index
      scf.yield %next : index
    }
    gpu.terminator
  }
  return
}

// -----

// On the host, after a free.
func.func @main() {
  %c0 = arith.constant 0 : index
  %m = memref.alloc() : memref<4xi32>
  memref.dealloc %m : memref<4xi32>
  %n = memref.alloc() : memref<4xi32>
  %zero = arith.constant 0 : i32
  memref.store %zero, %m[%c0] : memref<4xi32> // FAULT: deallocated
  return
}

// -----

// A cast that promises the wrong size.
func.func @main() {
  %c3 = arith.constant 3 : index
  %m = memref.alloc(%c3) : memref<?xi32>
  %n = memref.cast %m : memref<?xi32> to memref<4xi32> // FAULT: sizes
  return
}

// -----

// A step of zero.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c2, %sy = %c1, %sz = %c1) {
    scf.for %i = %c0 to %c4 step %tx { // FAULT: step
      gpu.barrier
    }
    gpu.terminator
  }
  return
}

// -----

// The second launch faults, and so leaves an invalid index for the third, whose kernel was launched first.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @gather(%indices: memref<1xi32>, %table: memref<4xi32>, %out: memref<1xi32>) kernel {
      %c0 = arith.constant 0 : index
      %raw = memref.load %indices[%c0] : memref<1xi32>
      %index = arith.index_cast %raw : i32 to index
      %value = memref.load %table[%index] : memref<4xi32>
      memref.store %value, %out[%c0] : memref<1xi32>
      gpu.return
    }
    gpu.func @compute_index(%indices: memref<1xi32>, %table: memref<4xi32>) kernel {
      %c0 = arith.constant 0 : index
      %c9 = arith.constant 9 : index
      %one = arith.constant 1 : i32
      %value = memref.load %table[%c9] : memref<4xi32> // FAULT: out of bounds
      %index = arith.subi %value, %one : i32
      memref.store %index, %indices[%c0] : memref<1xi32>
      gpu.return
    }
  }
  func.func @main() {
    %c1 = arith.constant 1 : index
    %indices = memref.alloc() : memref<1xi32>
    %table = memref.alloc() : memref<4xi32>
    %out = memref.alloc() : memref<1xi32>
    gpu.launch_func @kernels::@gather blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%indices : memref<1xi32>, %table : memref<4xi32>, %out : memref<1xi32>)
    gpu.launch_func @kernels::@compute_index blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%indices : memref<1xi32>, %table : memref<4xi32>)
    gpu.launch_func @kernels::@gather blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%indices : memref<1xi32>, %table : memref<4xi32>, %out : memref<1xi32>)
    return
  }
}
