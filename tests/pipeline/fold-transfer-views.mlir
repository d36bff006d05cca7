// RUN: opt --pass fold-transfer-views
// CHECK: vector.transfer_write
// CHECK: : vector<4xi32>, memref<64xi32>
func.func @write(%data: memref<64xi32>, %value: vector<4xi32>) {
  %c0 = arith.constant 0 : index
  %view = memref.subview %data[8] [4] [1] : memref<64xi32> to memref<4xi32, strided<[1], offset: 8>>
  vector.transfer_write %value, %view[%c0] {in_bounds = [true]} : vector<4xi32>, memref<4xi32, strided<[1], offset: 8>>
  return
}
