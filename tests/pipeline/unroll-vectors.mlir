// RUN: opt --pass unroll-vectors=4
// CHECK: arith.addf
// CHECK: : vector<4xf32>
// CHECK: arith.addf
// CHECK: : vector<4xf32>
func.func @double(%x: vector<8xf32>) {
  %sum = arith.addf %x, %x : vector<8xf32>
  vector.print %sum : vector<8xf32>
  return
}
