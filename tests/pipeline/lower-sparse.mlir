// RUN: run --device interpreter
// CHECK: gpu.create_dn_tensor
// CHECK: operand_types = [memref<64xf32>, index]
func.func @main() {
  %c64 = arith.constant 64 : index
  %values = memref.alloc() : memref<64xf32>
  %start = gpu.wait async
  %vector, %created = gpu.create_dn_tensor async [%start] %values, %c64 : index into memref<64xf32>
  %destroyed = gpu.destroy_dn_tensor async [%created] %vector
  gpu.wait [%destroyed]
  return
}
