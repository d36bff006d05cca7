// RUN: compile --target nvidia
// CHECK: lanemap.scan_lanes
// CHECK: lanemap.ballot_lanes
// CHECK-NOT: lanemap.read_lane
// CHECK-NOT: lanemap.reduce_lanes
// SHADER: subgroupExclusiveAdd
// SHADER: subgroupBallot
gpu.module @kernels {
  gpu.func @kernel(%data: memref<64xi32>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c5 = arith.constant 5 : i32
    %width = arith.constant 32 : i32
    %id = gpu.thread_id x
    %value = memref.load %data[%id] : memref<64xi32>
    %sum = scf.for %step = %c0 to %c5 step %c1 iter_args(%partial = %value) -> i32 : i32 {
      %distance = arith.shli %c1, %step : i32
      %lower, %valid = gpu.shuffle up %partial, %distance, %width : i32
      %next = scf.if %valid -> i32 {
        %both = arith.addi %partial, %lower : i32
        scf.yield %both : i32
      } else {
        scf.yield %partial : i32
      }
      scf.yield %next : i32
    }
    %is_positive = arith.cmpi sgt, %sum, %c0 : i32
    %votes = gpu.ballot %is_positive : i32
    memref.store %votes, %data[%id] : memref<64xi32>
    gpu.return
  }
}
