// Atomics on 64-bit and 16-bit integers and on floats, from many blocks.
memref.global "private" @sum : memref<1xi64> = dense<0>
memref.global "private" @extremes : memref<2xi64> = dense<0>
memref.global "private" @halves : memref<2xi16> = dense<0>
memref.global "private" @floats : memref<2xf32> = dense<0.0>
func.func private @printMemrefI64(memref<*xi64>)
func.func private @printMemrefF32(memref<*xf32>)
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c20 = arith.constant 20 : index
  %c40 = arith.constant 40 : index
  %sum = memref.get_global @sum : memref<1xi64>
  %extremes = memref.get_global @extremes : memref<2xi64>
  %halves = memref.get_global @halves : memref<2xi16>
  %floats = memref.get_global @floats : memref<2xf32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c20, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c40, %sy = %c1, %sz = %c1) {
    %id = gpu.global_id x
    %n = arith.index_cast %id : index to i64
    %big = arith.constant -3000000019 : i64
    %value = arith.muli %n, %big : i64
    %0 = memref.atomic_rmw addi %value, %sum[%c0] : (i64, memref<1xi64>) -> i64
    %1 = memref.atomic_rmw mins %value, %extremes[%c0] : (i64, memref<2xi64>) -> i64
    %2 = memref.atomic_rmw maxu %value, %extremes[%c1] : (i64, memref<2xi64>) -> i64
    %short = arith.trunci %n : i64 to i16
    %side = arith.remui %id, %c2 : index
    %3 = memref.atomic_rmw addi %short, %halves[%side] : (i16, memref<2xi16>) -> i16
    %float = arith.sitofp %short : i16 to f32
    %4 = memref.atomic_rmw maximumf %float, %floats[%c0] : (f32, memref<2xf32>) -> f32
    %5 = memref.generic_atomic_rmw %floats[%c1] : memref<2xf32> {
    ^bb0(%old: f32):
      %new = arith.subf %old, %float : f32
      memref.atomic_yield %new : f32
    }
    gpu.terminator
  }
  %sum_any = memref.cast %sum : memref<1xi64> to memref<*xi64>
  call @printMemrefI64(%sum_any) : (memref<*xi64>) -> ()
  %extremes_any = memref.cast %extremes : memref<2xi64> to memref<*xi64>
  call @printMemrefI64(%extremes_any) : (memref<*xi64>) -> ()
  %floats_any = memref.cast %floats : memref<2xf32> to memref<*xf32>
  call @printMemrefF32(%floats_any) : (memref<*xf32>) -> ()
  %both = vector.load %halves[%c0] : memref<2xi16>, vector<2xi16>
  vector.print %both : vector<2xi16>
  return
}
