// Narrowing in each rounding mode, and whole powers.
memref.global "private" constant @in : memref<4xf32> = dense<[2049.0, -2051.0, 70000.0, 1.0]>
func.func @main() {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %in = memref.get_global @in : memref<4xf32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c4, %sy = %c1, %sz = %c1) {
    %x = memref.load %in[%tx] : memref<4xf32>
    %to_nearest_even = arith.truncf %x to_nearest_even : f32 to f16
    %downward = arith.truncf %x downward : f32 to f16
    %upward = arith.truncf %x upward : f32 to f16
    %toward_zero = arith.truncf %x toward_zero : f32 to f16
    %to_nearest_away = arith.truncf %x to_nearest_away : f32 to f16
    %all = vector.from_elements %to_nearest_even, %downward, %upward, %toward_zero, %to_nearest_away : vector<5xf16>
    vector.print %all : vector<5xf16>
    %n = arith.index_cast %tx : index to i32
    %two = arith.constant -2 : i32
    %half = arith.constant 0.5 : f32
    %power = math.ipowi %two, %n : i32
    %scaled = math.fpowi %half, %power : f32, i32
    gpu.printf "%d %g\n", %power, %scaled : i32, f32
    gpu.terminator
  }
  return
}
