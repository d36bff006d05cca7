// Device allocations, copies and fills between launches, then a reallocation.
func.func private @printMemrefI32(memref<*xi32>)
func.func @main() {
  %c1 = arith.constant 1 : index
  %c6 = arith.constant 6 : index
  %host = memref.alloc() : memref<6xi32>
  affine.for %i = 0 to 6 {
    %v = arith.index_cast %i : index to i32
    affine.store %v, %host[%i] : memref<6xi32>
  }
  %seven = arith.constant 7 : i32
  %t0 = gpu.wait async
  %first, %t1 = gpu.alloc async [%t0] () : memref<6xi32>
  %second, %t2 = gpu.alloc async [%t1] () : memref<6xi32>
  %t3 = gpu.memset async [%t2] %first, %seven : memref<6xi32>, i32
  gpu.wait [%t3]
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c6, %sy = %c1, %sz = %c1) {
    %x = memref.load %host[%tx] : memref<6xi32>
    %y = memref.load %first[%tx] : memref<6xi32>
    %z = arith.muli %x, %y : i32
    memref.store %z, %first[%tx] : memref<6xi32>
    gpu.terminator
  }
  %t4 = gpu.wait async
  %t5 = gpu.memcpy async [%t4] %second, %first : memref<6xi32>, memref<6xi32>
  %t6 = gpu.dealloc async [%t5] %first : memref<6xi32>
  %t7 = gpu.memcpy async [%t6] %host, %second : memref<6xi32>, memref<6xi32>
  gpu.wait [%t7]
  %longer = memref.realloc %host : memref<6xi32> to memref<9xi32>
  %front = memref.subview %longer[0] [3] [2] : memref<9xi32> to memref<3xi32, strided<[2]>>
  %back = memref.subview %longer[6] [3] [1] : memref<9xi32> to memref<3xi32, strided<[1], offset: 6>>
  memref.copy %front, %back : memref<3xi32, strided<[2]>> to memref<3xi32, strided<[1], offset: 6>>
  %longer_any = memref.cast %longer : memref<9xi32> to memref<*xi32>
  call @printMemrefI32(%longer_any) : (memref<*xi32>) -> ()
  return
}
