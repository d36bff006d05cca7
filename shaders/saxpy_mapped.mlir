// y = a * x + y, as loops that are mapped to blocks and threads.
gpu.module @kernels {
  gpu.func @saxpy(%a: f32, %x: memref<?xf32>, %y: memref<?xf32>) kernel
      attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : index
    %n = memref.dim %y, %c0 : memref<?xf32>
    scf.forall (%start) = (0) to (%n) step (256) {
      scf.forall (%offset) in (256) {
        %i = arith.addi %start, %offset : index
        %inside = arith.cmpi slt, %i, %n : index
        scf.if %inside {
          %xi = memref.load %x[%i] : memref<?xf32>
          %yi = memref.load %y[%i] : memref<?xf32>
          %scaled = arith.mulf %a, %xi : f32
          %sum = arith.addf %scaled, %yi : f32
          memref.store %sum, %y[%i] : memref<?xf32>
        }
      } {mapping = [#gpu.thread<x>]}
    } {mapping = [#gpu.block<x>]}
    gpu.return
  }
}
