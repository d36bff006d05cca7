!A = tensor<32x24xf32>
!B = tensor<24x16xf32>
!C = tensor<32x16xf32>

// Calls a recipe's @compute on small integers, whose sums are exact in any order, and prints the result.
func.func @main() {
  %a = tensor.generate {
  ^bb0(%i: index, %j: index):
    %value = func.call @generate_element(%i, %j) : (index, index) -> f32
    tensor.yield %value : f32
  } : tensor<32x24xf32>
  %b = tensor.generate {
  ^bb0(%i: index, %j: index):
    %value = func.call @generate_element(%j, %i) : (index, index) -> f32
    tensor.yield %value : f32
  } : tensor<24x16xf32>
  %c = tensor.generate {
  ^bb0(%i: index, %j: index):
    %value = func.call @generate_element(%i, %j) : (index, index) -> f32
    tensor.yield %value : f32
  } : tensor<32x16xf32>
  %result = call @compute(%a, %b, %c) : (!A, !B, !C) -> !C
  %unranked = tensor.cast %result : !C to tensor<*xf32>
  call @printMemrefF32(%unranked) : (tensor<*xf32>) -> ()
  return
}

func.func @generate_element(%i: index, %j: index) -> f32 {
  %index = affine.apply affine_map<(i, j) -> ((i * 5 + j * 3) mod 11 - 4)>(%i, %j)
  %integer = arith.index_cast %index : index to i32
  %value = arith.sitofp %integer : i32 to f32
  return %value : f32
}

func.func private @printMemrefF32(tensor<*xf32> {bufferization.access = "read"})
