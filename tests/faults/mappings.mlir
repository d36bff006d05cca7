func.func @main() {
  scf.forall (%i, %j) in (2, 2) { // FAULT: mixes kinds
  } {mapping = [#gpu.thread<x>, #gpu.warp<y>]}
  return
}

// -----

func.func @main() {
  scf.forall (%i, %j) in (2, 2) { // FAULT: repeats a dimension
  } {mapping = [#gpu.thread<x>, #gpu.thread<x>]}
  return
}

// -----

func.func @main() {
  scf.forall (%i, %j) in (2, 2) { // FAULT: mask is empty
  } {mapping = [#gpu.thread<linear_dim_0>, #gpu.thread<linear_dim_1>, #gpu.mask<0>]}
  return
}

// -----

func.func @main() {
  scf.forall (%i, %j) in (2, 2) { // FAULT: needs linear ids
  } {mapping = [#gpu.thread<x>, #gpu.thread<y>, #gpu.mask<3>]}
  return
}

// -----

func.func @main() {
  scf.forall (%i, %j) in (2, 2) { // FAULT: mixes linear and 3-D
  } {mapping = [#gpu.thread<x>, #gpu.thread<linear_dim_0>]}
  return
}

// -----

func.func @main() {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1 : i32
  %shared = memref.alloc() : memref<i32>
  scf.forall (%i) in (2) {
    %private = memref.alloca() : memref<i32>
    %is_first = arith.cmpi eq, %i, %c0 : index
    %either = arith.select %is_first, %private, %shared : memref<i32>
    memref.atomic_rmw addi %one, %either[] : (i32, memref<i32>) -> i32 // FAULT: either thread-private or shared
    scf.forall (%k) in (2) {
    } {mapping = [#gpu.thread<x>]}
  } {mapping = [#gpu.block<x>]}
  return
}
