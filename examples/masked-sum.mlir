// Three of a block's 32 threads fill a table, and then the whole subgroup sums it.
//
// The mask 0b110100 makes threads 2, 4 and 5 active, with logical ids 0, 1 and 2.
func.func @main() {
  %one = arith.constant 1 : index
  %threads = arith.constant 32 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%tx, %ty, %tz) in (%sx = %threads, %sy = %one, %sz = %one)
             workgroup(%table : memref<32xi32, #gpu.address_space<workgroup>>) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c5 = arith.constant 5 : i32
    %lanes = arith.constant 32 : i32
    memref.store %c0, %table[%tx] : memref<32xi32, #gpu.address_space<workgroup>>
    gpu.barrier

    scf.forall (%k) in (6) {
      %number = arith.index_cast %k : index to i32
      %square = arith.muli %number, %number : i32
      memref.store %square, %table[%k] : memref<32xi32, #gpu.address_space<workgroup>>
      gpu.printf "thread %lld squares %d\n", %tx, %number : index, i32
    } {mapping = [#gpu.thread<linear_dim_0>, #gpu.mask<0x34>]}

    // Five shuffles leave the sum in every lane.
    %entry = memref.load %table[%tx] : memref<32xi32, #gpu.address_space<workgroup>>
    %sum = scf.for %step = %c0 to %c5 step %c1 iter_args(%partial = %entry) -> i32 : i32 {
      %distance = arith.shli %c1, %step : i32
      %other, %valid = gpu.shuffle xor %partial, %distance, %lanes : i32
      %next = arith.addi %partial, %other : i32
      scf.yield %next : i32
    }
    %last = arith.constant 31 : index
    %is_last = arith.cmpi eq, %tx, %last : index
    scf.if %is_last {
      gpu.printf "the sum is %d\n", %sum : i32
    }
    gpu.terminator
  }
  return
}
