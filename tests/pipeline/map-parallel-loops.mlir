// RUN: opt --pass map-parallel-loops
// CHECK: lanemap.spread
func.func @fill(%data: memref<64xi32>) {
  %one = arith.constant 1 : i32
  scf.forall (%i) in (64) {
    memref.store %one, %data[%i] : memref<64xi32>
  }
  return
}
