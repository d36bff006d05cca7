// Lane 0 of each warp reverses a vector of which every lane holds one element, and sums it.
func.func @main() {
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1) {
    %c4 = arith.constant 4 : index
    %lane = gpu.lane_id
    %is_early = arith.cmpi ult, %lane, %c4 : index
    %id = arith.index_cast %tx : index to i32
    %own = vector.broadcast %id : i32 to vector<1xi32>
    scf.if %is_early {
      %slice, %sum = gpu.warp_execute_on_lane_0(%lane)[4] args(%own : vector<1xi32>) -> (vector<2xi32>, i32) {
      ^bb0(%all: vector<4xi32>):
        %both = vector.shuffle %all, %all [3, 0, 2, 1, 1, 2, 0, 3] : vector<4xi32>, vector<4xi32>
        %total = vector.reduction <add>, %all : vector<4xi32> into i32
        gpu.yield %both, %total : vector<8xi32>, i32
      }
      vector.print %slice : vector<2xi32> punctuation <comma>
      vector.print %sum : i32
    }
    gpu.terminator
  }
  return
}
