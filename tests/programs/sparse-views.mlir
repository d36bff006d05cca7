// Handles refer to views, go through calls and loops, and see what the host and kernels write between ops.
memref.global "private" @pairs : memref<3x2xi32> = dense<[[1, 0], [0, 1], [1, 1]]>
memref.global "private" @values : memref<3xf32> = dense<[1.0, 2.0, 3.0]>
memref.global "private" @table : memref<2x3xf32> = dense<[[9.0, 1.0, 0.0], [9.0, 10.0, 0.0]]>

!column = memref<2xf32, strided<[3], offset: ?>>

func.func @column(%at: index) -> !gpu.sparse.dntensor_handle {
  %c2 = index.constant 2
  %table = memref.get_global @table : memref<2x3xf32>
  %column = memref.subview %table[0, %at] [2, 1] [1, 1] : memref<2x3xf32> to !column
  %handle = gpu.create_dn_tensor %column, %c2 : index into !column
  return %handle : !gpu.sparse.dntensor_handle
}

func.func @main() {
  %c0 = index.constant 0
  %c1 = index.constant 1
  %c2 = index.constant 2
  %c3 = index.constant 3
  %pairs = memref.get_global @pairs : memref<3x2xi32>
  %values = memref.get_global @values : memref<3xf32>
  %table = memref.get_global @table : memref<2x3xf32>
  %a = gpu.create_coo_aos %c2, %c2, %c3, %pairs, %values : memref<3x2xi32>, memref<3xf32>
  %first = call @column(%c1) : (index) -> !gpu.sparse.dntensor_handle
  %second = call @column(%c2) : (index) -> !gpu.sparse.dntensor_handle
  %work = memref.alloc() : memref<0xi8>
  scf.for %round = %c0 to %c2 step %c1 iter_args(%x = %first, %y = %second)
      -> (!gpu.sparse.dntensor_handle, !gpu.sparse.dntensor_handle) {
    gpu.spmv %a, %x, %y, %work : memref<0xi8> into f32
    %all = vector.load %table[%c0, %c0] : memref<2x3xf32>, vector<2x3xf32>
    vector.print %all : vector<2x3xf32>

    %row = arith.constant 0 : i32
    memref.store %row, %pairs[%c0, %c0] : memref<3x2xi32>
    gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
               threads(%tx, %ty, %tz) in (%sx = %c3, %sy = %c1, %sz = %c1) {
      %old = memref.load %values[%tx] : memref<3xf32>
      %new = arith.negf %old : f32
      memref.store %new, %values[%tx] : memref<3xf32>
      gpu.terminator
    }
    scf.yield %y, %x : !gpu.sparse.dntensor_handle, !gpu.sparse.dntensor_handle
  }
  return
}
