// Each inner element becomes the sum of its four neighbours, less four times itself.
!grid = memref<?x?xf32>
gpu.module @kernels {
  gpu.func @stencil(%from: !grid, %to: !grid) kernel attributes {known_block_size = array<i32: 16, 16, 1>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %minus_four = arith.constant -4.0 : f32
    %left = gpu.global_id x
    %up = gpu.global_id y
    %right = arith.addi %left, %c2 : index
    %down = arith.addi %up, %c2 : index
    %rows = memref.dim %from, %c0 : !grid
    %columns = memref.dim %from, %c1 : !grid
    %has_right = arith.cmpi ult, %right, %columns : index
    %has_down = arith.cmpi ult, %down, %rows : index
    %is_inner = arith.andi %has_right, %has_down : i1
    scf.if %is_inner {
      %column = arith.addi %left, %c1 : index
      %row = arith.addi %up, %c1 : index
      %centre = memref.load %from[%row, %column] : !grid
      %west = memref.load %from[%row, %left] : !grid
      %east = memref.load %from[%row, %right] : !grid
      %north = memref.load %from[%up, %column] : !grid
      %south = memref.load %from[%down, %column] : !grid
      %across = arith.addf %west, %east : f32
      %along = arith.addf %north, %south : f32
      %around = arith.addf %across, %along : f32
      %result = math.fma %centre, %minus_four, %around : f32
      memref.store %result, %to[%row, %column] : !grid
    }
    gpu.return
  }
}
