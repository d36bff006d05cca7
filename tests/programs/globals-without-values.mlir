// Globals with no initial value, on the host and in a kernel, and a reduction with a comma before its flags.
memref.global "private" @scratch : memref<2xf32>
memref.global "private" @shared : memref<2xf32, #gpu.address_space<workgroup>>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %values = arith.constant dense<[1.0, 2.0]> : vector<2xf32>
  %on_host = memref.get_global @scratch : memref<2xf32>
  vector.store %values, %on_host[%c0] : memref<2xf32>, vector<2xf32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%t, %ty, %tz) in (%sx = %c2, %sy = %c1, %sz = %c1) {
    %scratch = memref.get_global @scratch : memref<2xf32>
    %shared = memref.get_global @shared : memref<2xf32, #gpu.address_space<workgroup>>
    %own = memref.load %scratch[%t] : memref<2xf32>
    memref.store %own, %shared[%t] : memref<2xf32, #gpu.address_space<workgroup>>
    gpu.barrier
    %both = vector.load %shared[%c0] : memref<2xf32, #gpu.address_space<workgroup>>, vector<2xf32>
    %sum = vector.reduction <add>, %both, fastmath<reassoc> : vector<2xf32> into f32
    %result = arith.mulf %sum, %own : f32
    memref.store %result, %scratch[%t] : memref<2xf32>
    gpu.terminator
  }
  %results = vector.load %on_host[%c0] : memref<2xf32>, vector<2xf32>
  vector.print %results : vector<2xf32>
  return
}
