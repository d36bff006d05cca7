// Threads that have left do not hold up a barrier, and a subgroup may go round a loop of shuffles alone.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @rotate(%n: index) workgroup(%shared: memref<64xi32, 3>) kernel {
      %t = gpu.thread_id x
      %stays = arith.cmpi ult, %t, %n : index
      cf.cond_br %stays, ^work, ^leave
    ^work:
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %own = arith.index_cast %t : index to i32
      memref.store %own, %shared[%t] : memref<64xi32, 3>
      gpu.barrier
      %mirror = affine.apply affine_map<(t)[n] -> (n - 1 - t)>(%t)[%n]
      %start = memref.load %shared[%mirror] : memref<64xi32, 3>
      %rounds = affine.apply affine_map<(t) -> (3 - (t floordiv 32) * 3)>(%t)
      %last = scf.for %k = %c0 to %rounds step %c1 iter_args(%v = %start) -> i32 {
        %one = arith.constant 1 : i32
        %lanes = arith.constant 32 : i32
        %other, %valid = gpu.shuffle xor %v, %one, %lanes : i32
        %sum = arith.addi %v, %other : i32
        scf.yield %sum : i32
      }
      gpu.printf "%d ", %last : i32
      gpu.return
    ^leave:
      gpu.return
    }
  }
  func.func @main() {
    %c1 = arith.constant 1 : index
    %c40 = arith.constant 40 : index
    %c64 = arith.constant 64 : index
    gpu.launch_func @kernels::@rotate blocks in (%c1, %c1, %c1) threads in (%c64, %c1, %c1) args(%c40 : index)
    return
  }
}
