// Reductions, scans, products and rearrangements in a kernel, some of them under a mask.
memref.global "private" constant @in : memref<3x4xi32> = dense<[[3, -1, 4, 1], [-5, 9, 2, -6], [5, 3, -5, 8]]>
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %in = memref.get_global @in : memref<3x4xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %m = vector.load %in[%c0, %c0] : memref<3x4xi32>, vector<3x4xi32>
    %row = vector.extract %m[1] : vector<4xi32> from vector<3x4xi32>
    %turned = vector.transpose %m, [1, 0] : vector<3x4xi32> to vector<4x3xi32>
    %column = vector.extract %turned[2] : vector<3xi32> from vector<4x3xi32>
    %largest = vector.multi_reduction <maxsi>, %m, %row [0] : vector<3x4xi32> to vector<4xi32>
    vector.print %largest : vector<4xi32>
    %outer = vector.outerproduct %column, %row, %m : vector<3xi32>, vector<4xi32>
    vector.print %outer : vector<3x4xi32>
    %product = vector.reduction <mul>, %row : vector<4xi32> into i32
    vector.print %product : i32
    %running, %last = vector.scan <add>, %m, %column {inclusive = true, reduction_dim = 1} : vector<3x4xi32>, vector<3xi32>
    vector.print %running : vector<3x4xi32>
    %earlier, %before_last = vector.scan <add>, %m, %row {inclusive = false, reduction_dim = 0} : vector<3x4xi32>, vector<4xi32>
    vector.print %earlier : vector<3x4xi32>
    vector.print %before_last : vector<4xi32>
    %three = vector.create_mask %c3 : vector<4xi1>
    %least = vector.mask %three { vector.reduction <minsi>, %row : vector<4xi32> into i32 } : vector<4xi1> -> i32
    vector.print %least : i32
    %corner = vector.create_mask %c2, %c3 : vector<3x4xi1>
    %sums = vector.mask %corner { vector.multi_reduction <add>, %m, %column [1] : vector<3x4xi32> to vector<3xi32> } : vector<3x4xi1> -> vector<3xi32>
    vector.print %sums : vector<3xi32>
    %halves = vector.bitcast %column : vector<3xi32> to vector<6xi16>
    vector.print %halves : vector<6xi16>
    %steps = vector.step : vector<3xindex>
    %parts:3 = vector.to_elements %steps : vector<3xindex>
    %picked = vector.extract %m[%parts#2, %tx] : i32 from vector<3x4xi32>
    vector.print %picked : i32
    gpu.terminator
  }
  return
}
