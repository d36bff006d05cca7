// All threads update the same 64-bit elements, in workgroup memory and in storage. Both words of each change.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c64 = arith.constant 64 : index
  %results = memref.alloc() : memref<4x4xi64>
  %ticket_sum = memref.alloc() : memref<1xi64>
  %counter = memref.alloc() : memref<1xi64>
  %maximum = memref.alloc() : memref<1xi64>
  %zero = arith.constant 0 : i64
  memref.store %zero, %ticket_sum[%c0] : memref<1xi64>
  memref.store %zero, %counter[%c0] : memref<1xi64>
  memref.store %zero, %maximum[%c0] : memref<1xi64>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c4, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1)
             workgroup(%mixed : memref<3xi64, 3>, %minimum : memref<1xi64, 3>) {
    %c2 = arith.constant 2 : index
    %id = gpu.global_id x
    %n = arith.index_cast %id : index to i64
    %step = arith.constant 3000000019 : i64
    %value = arith.muli %n, %step : i64
    %origin = arith.constant 0 : i64
    %negated = arith.subi %origin, %value : i64
    %is_first = arith.cmpi eq, %tx, %c0 : index
    scf.if %is_first {
      %zeros = arith.constant dense<0> : vector<3xi64>
      vector.store %zeros, %mixed[%c0] : memref<3xi64, 3>, vector<3xi64>
      memref.store %origin, %minimum[%c0] : memref<1xi64, 3>
    }
    gpu.barrier
    %0 = memref.atomic_rmw addi %value, %mixed[%c0] : (i64, memref<3xi64, 3>) -> i64
    %1 = memref.atomic_rmw maxu %value, %mixed[%c1] : (i64, memref<3xi64, 3>) -> i64
    %2 = memref.generic_atomic_rmw %mixed[%c2] : memref<3xi64, 3> {
    ^bb0(%old: i64):
      %new = arith.subi %old, %value : i64
      memref.atomic_yield %new : i64
    }
    %3 = memref.atomic_rmw mins %negated, %minimum[%c0] : (i64, memref<1xi64, 3>) -> i64
    // The old values are the multiples of the step, each once.
    %ticket = memref.atomic_rmw addi %step, %counter[%c0] : (i64, memref<1xi64>) -> i64
    %4 = memref.atomic_rmw addi %ticket, %ticket_sum[%c0] : (i64, memref<1xi64>) -> i64
    %5 = memref.atomic_rmw maxs %ticket, %maximum[%c0] : (i64, memref<1xi64>) -> i64
    gpu.barrier
    scf.if %is_first {
      %c3 = arith.constant 3 : index
      %three = vector.load %mixed[%c0] : memref<3xi64, 3>, vector<3xi64>
      vector.store %three, %results[%bx, %c0] : memref<4x4xi64>, vector<3xi64>
      %least = memref.load %minimum[%c0] : memref<1xi64, 3>
      memref.store %least, %results[%bx, %c3] : memref<4x4xi64>
    }
    gpu.terminator
  }
  scf.for %row = %c0 to %c4 step %c1 {
    %values = vector.load %results[%row, %c0] : memref<4x4xi64>, vector<4xi64>
    vector.print %values : vector<4xi64>
  }
  %sum = memref.load %ticket_sum[%c0] : memref<1xi64>
  vector.print %sum : i64
  %last = memref.load %maximum[%c0] : memref<1xi64>
  vector.print %last : i64
  return
}
