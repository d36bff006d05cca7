// RUN: run --device interpreter
// CHECK: lanemap.store
// CHECK-NOT: arith.cmpi
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  %one = arith.constant 1 : i32
  %data = memref.alloc() : memref<64xi32>
  scf.for %i = %c0 to %c64 step %c1 {
    memref.store %one, %data[%i] : memref<64xi32>
  }
  return
}
