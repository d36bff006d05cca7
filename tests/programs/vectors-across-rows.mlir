// Vector loads and stores continue into the next row where no gap lies between the rows.
memref.global "private" @table : memref<2x2x3xi32> = dense<[[[0, 1, 2], [3, 4, 5]], [[6, 7, 8], [9, 10, 11]]]>
!planes = memref<2x2x3xi32, strided<[12, 3, 1]>>

func.func @access(%m: memref<?x?x?xi32>, %c0: index) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %mask = arith.constant dense<[true, false, true, true]> : vector<4xi1>
  %fill = arith.constant dense<-1> : vector<4xi32>
  %plain = vector.load %m[%c0, %c0, %c2] : memref<?x?x?xi32>, vector<10xi32>
  vector.print %plain : vector<10xi32>
  %affine = affine.vector_load %m[0, 1, 1] : memref<?x?x?xi32>, vector<4xi32>
  vector.print %affine : vector<4xi32>
  %masked = vector.maskedload %m[%c1, %c0, %c2], %mask, %fill : memref<?x?x?xi32>, vector<4xi1>, vector<4xi32> into vector<4xi32>
  vector.print %masked : vector<4xi32>
  %expanded = vector.expandload %m[%c0, %c1, %c2], %mask, %fill : memref<?x?x?xi32>, vector<4xi1>, vector<4xi32> into vector<4xi32>
  vector.print %expanded : vector<4xi32>
  vector.store %masked, %m[%c0, %c0, %c0] : memref<?x?x?xi32>, vector<4xi32>
  affine.vector_store %expanded, %m[0, 1, 1] : memref<?x?x?xi32>, vector<4xi32>
  vector.maskedstore %m[%c1, %c0, %c2], %mask, %affine : memref<?x?x?xi32>, vector<4xi1>, vector<4xi32>
  vector.compressstore %m[%c0, %c1, %c2], %mask, %affine : memref<?x?x?xi32>, vector<4xi1>, vector<4xi32>
  %all = vector.load %m[%c0, %c0, %c0] : memref<?x?x?xi32>, vector<12xi32>
  vector.print %all : vector<12xi32>
  return
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %table = memref.get_global @table : memref<2x2x3xi32>
  %copy = memref.alloc() : memref<2x2x3xi32>
  memref.copy %table, %copy : memref<2x2x3xi32> to memref<2x2x3xi32>
  %on_host = memref.cast %copy : memref<2x2x3xi32> to memref<?x?x?xi32>
  %on_device = memref.cast %table : memref<2x2x3xi32> to memref<?x?x?xi32>
  // This view has a gap between its planes, and none between the rows of a plane.
  %large = memref.alloc() : memref<2x4x3xi32>
  %planes = memref.subview %large[0, 0, 0] [2, 2, 3] [1, 1, 1] : memref<2x4x3xi32> to !planes
  memref.copy %table, %planes : memref<2x2x3xi32> to !planes
  call @access(%on_host, %c0) : (memref<?x?x?xi32>, index) -> ()
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%t, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    func.call @access(%on_device, %t) : (memref<?x?x?xi32>, index) -> ()
    %plane = vector.load %planes[%c1, %t, %c1] : !planes, vector<5xi32>
    vector.print %plane : vector<5xi32>
    gpu.terminator
  }
  return
}
