// Which threads run the code between two levels of mapping. Each launch has one block of 64 threads.
#block_x = #gpu.loop_dim_map<processor = block_x, map = (d0) -> (d0), bound = (d0) -> (d0)>
!counts = memref<13xi32>

func.func @add(%counts: !counts, %index: index, %value: i32) {
  memref.atomic_rmw addi %value, %counts[%index] : (i32, !counts) -> i32
  return
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %c5 = arith.constant 5 : index
  %c6 = arith.constant 6 : index
  %c7 = arith.constant 7 : index
  %c8 = arith.constant 8 : index
  %c9 = arith.constant 9 : index
  %c10 = arith.constant 10 : index
  %c11 = arith.constant 11 : index
  %c12 = arith.constant 12 : index
  %c64 = arith.constant 64 : index
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %zeros = arith.constant dense<0> : vector<13xi32>
  %counts = memref.alloc() : !counts
  vector.store %zeros, %counts[%c0] : !counts, vector<13xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1) {
    %thread = arith.index_cast %tx : index to i32
    // 0, 1: a captured thread id makes every thread run the body: 0 + ... + 63.
    scf.forall (%i) in (1) {
      func.call @add(%counts, %c0, %thread) : (!counts, index, i32) -> ()
    } {mapping = [#gpu.block<x>]}
    scf.parallel (%i) = (%c0) to (%c1) step (%c1) {
      func.call @add(%counts, %c1, %thread) : (!counts, index, i32) -> ()
    } {mapping = [#block_x]}
    // 2: so does one that passes through private memory.
    %private = memref.alloca() : memref<i32>
    memref.store %thread, %private[] : memref<i32>
    scf.forall (%i) in (1) {
      %value = memref.load %private[] : memref<i32>
      func.call @add(%counts, %c2, %value) : (!counts, index, i32) -> ()
    } {mapping = [#gpu.block<x>]}
    // 3, 4: and the result of an atomic that every thread performs.
    %ticket = memref.atomic_rmw addi %one, %counts[%c3] : (i32, !counts) -> i32
    scf.forall (%i) in (1) {
      func.call @add(%counts, %c4, %ticket) : (!counts, index, i32) -> ()
    } {mapping = [#gpu.block<x>]}
    // 5: a block-wide reduction is the same in all threads, so this runs once.
    %total = gpu.all_reduce add %one uniform {} : (i32) -> i32
    scf.forall (%i) in (1) {
      func.call @add(%counts, %c5, %total) : (!counts, index, i32) -> ()
    } {mapping = [#gpu.block<x>]}
    // 6: a subgroup's id is not finer than a warp: 0 + 1.
    scf.forall (%i) in (2) {
      %subgroup = gpu.subgroup_id : index
      %value = arith.index_cast %subgroup : index to i32
      func.call @add(%counts, %c6, %value) : (!counts, index, i32) -> ()
    } {mapping = [#gpu.warp<linear_dim_0>]}
    // 7: in a launch, a barrier makes every thread run the body. The iteration still has one %tile: 64 * 5.
    scf.forall (%i) in (1) {
      %tile = memref.alloca() : memref<8xi32>
      scf.forall (%k) in (8) {
        %value = arith.index_cast %k : index to i32
        memref.store %value, %tile[%k] : memref<8xi32>
      } {mapping = [#gpu.thread<x>]}
      gpu.barrier
      %value = memref.load %tile[%c5] : memref<8xi32>
      func.call @add(%counts, %c7, %value) : (!counts, index, i32) -> ()
    } {mapping = [#gpu.block<x>]}
    // 8: lanes 5 to 31 of each warp reach the loop, and each of its 3 iterations runs once.
    %lane = gpu.lane_id
    %reaches = arith.cmpi uge, %lane, %c5 : index
    scf.if %reaches {
      scf.forall (%i) in (3) {
        func.call @add(%counts, %c8, %one) : (!counts, index, i32) -> ()
      } {mapping = [#gpu.warp<linear_dim_0>]}
    }
    // 9: with a subgroup op, each lane has its own %sum: 32 lanes add 0 + ... + 39.
    scf.forall (%i) in (1) {
      %sum = memref.alloca() : memref<i32>
      memref.store %zero, %sum[] : memref<i32>
      scf.forall (%k) in (40) {
        %value = arith.index_cast %k : index to i32
        %old = memref.load %sum[] : memref<i32>
        %new = arith.addi %old, %value : i32
        memref.store %new, %sum[] : memref<i32>
      } {mapping = [#gpu.lane<linear_dim_0>]}
      %partial = memref.load %sum[] : memref<i32>
      %value = gpu.subgroup_reduce add %partial : (i32) -> i32
      func.call @add(%counts, %c9, %value) : (!counts, index, i32) -> ()
    } {mapping = [#gpu.warp<linear_dim_0>]}
    // 10: after the loop, every thread sees what the leader wrote: 64 * 1.
    %shared = memref.alloc() : memref<i32, #gpu.address_space<workgroup>>
    scf.forall (%i) in (1) {
      memref.store %one, %shared[] : memref<i32, #gpu.address_space<workgroup>>
    } {mapping = [#gpu.block<x>]}
    %written = memref.load %shared[] : memref<i32, #gpu.address_space<workgroup>>
    func.call @add(%counts, %c10, %written) : (!counts, index, i32) -> ()
    // 11: a private buffer that a loop over warpgroups writes is the same in all threads of one, so this runs twice.
    %scratch = memref.alloca() : memref<i32>
    scf.forall (%i) in (2) {
      memref.store %one, %scratch[] : memref<i32>
      %value = memref.load %scratch[] : memref<i32>
      func.call @add(%counts, %c11, %value) : (!counts, index, i32) -> ()
    } {mapping = [#gpu.warpgroup<linear_dim_0>]}
    gpu.terminator
  }
  // 12: in host code, a barrier does not make every thread run the body.
  scf.forall (%i) in (3) {
    func.call @add(%counts, %c12, %one) : (!counts, index, i32) -> ()
    gpu.barrier
    scf.forall (%k) in (64) {
    } {mapping = [#gpu.thread<x>]}
  } {mapping = [#gpu.block<x>]}
  %all = vector.load %counts[%c0] : !counts, vector<13xi32>
  vector.print %all : vector<13xi32>
  return
}
