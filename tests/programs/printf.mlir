// Output comes in the order of blocks, then threads, whatever barriers lie between.
func.func @main() {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c2, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c2, %sy = %c1, %sz = %c1) {
    %n = arith.index_cast %tx : index to i32
    %x = arith.sitofp %n : i32 to f32
    %big = arith.constant -5000000000 : i64
    gpu.printf "%lld.%d: [%5.2f|%-4x|%+03d]", %bx, %n, %x, %n, %n : index, i32, f32, i32, i32
    gpu.barrier
    gpu.printf " %lld %e 100%%\n", %big, %x : i64, f32
    gpu.terminator
  }
  return
}
