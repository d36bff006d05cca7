// An scf.parallel runs once, although the launch is wide along axes that neither it nor its body uses.
#block_x = #gpu.loop_dim_map<processor = block_x, map = (d0) -> (d0), bound = (d0) -> (d0)>
#thread_x = #gpu.loop_dim_map<processor = thread_x, map = (d0) -> (d0), bound = (d0) -> (d0)>
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %one = arith.constant 1 : i32
  %zeros = arith.constant dense<0> : vector<4xi32>
  %counts = memref.alloc() : memref<4xi32>
  vector.store %zeros, %counts[%c0] : memref<4xi32>, vector<4xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c2, %gy = %c3, %gz = %c2)
             threads(%tx, %ty, %tz) in (%sx = %c2, %sy = %c3, %sz = %c1) {
    scf.parallel (%i) = (%c0) to (%c3) step (%c1) {
      scf.forall (%k) in (5) {
        memref.atomic_rmw addi %one, %counts[%c0] : (i32, memref<4xi32>) -> i32
      } {mapping = [#gpu.thread<linear_dim_0>]}
    } {mapping = [#block_x]}
    scf.parallel (%i) = (%c0) to (%c3) step (%c1) {
      scf.parallel (%k) = (%c0) to (%c3) step (%c1) {
        memref.atomic_rmw addi %one, %counts[%c1] : (i32, memref<4xi32>) -> i32
      } {mapping = [#thread_x]}
    } {mapping = [#block_x]}
    scf.parallel (%i) = (%c0) to (%c3) step (%c1) {
      %size = gpu.block_dim x
      %narrow = arith.index_cast %size : index to i32
      memref.atomic_rmw addi %narrow, %counts[%c2] : (i32, memref<4xi32>) -> i32
    } {mapping = [#block_x]}
    scf.parallel (%i) = (%c0) to (%c3) step (%c1) {
      %row = gpu.thread_id y
      %narrow = arith.index_cast %row : index to i32
      memref.atomic_rmw addi %narrow, %counts[%c3] : (i32, memref<4xi32>) -> i32
    } {mapping = [#block_x]}
    gpu.terminator
  }
  %all = vector.load %counts[%c0] : memref<4xi32>, vector<4xi32>
  vector.print %all : vector<4xi32>
  return
}
