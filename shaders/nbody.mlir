// The pull of all bodies on each. A body is x, y, z and its mass.
!bodies = memref<?x4xf32>
gpu.module @kernels {
  gpu.func @nbody(%bodies: !bodies, %pulls: !bodies) kernel attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %zero = arith.constant 0.0 : f32
    %softening = arith.constant 1.0 : f32
    %nothing = arith.constant dense<0.0> : vector<4xf32>
    %i = gpu.global_id x
    %count = memref.dim %bodies, %c0 : !bodies
    %here = vector.load %bodies[%i, %c0] : !bodies, vector<4xf32>
    %pull = scf.for %j = %c0 to %count step %c1 iter_args(%before = %nothing) -> vector<4xf32> {
      %there = vector.load %bodies[%j, %c0] : !bodies, vector<4xf32>
      %mass = vector.extract %there[3] : f32 from vector<4xf32>
      %difference = arith.subf %there, %here : vector<4xf32>
      %way = vector.insert %zero, %difference[3] : f32 into vector<4xf32>
      %squares = arith.mulf %way, %way : vector<4xf32>
      %square = vector.reduction <add>, %squares, %softening : vector<4xf32> into f32
      %nearness = math.rsqrt %square : f32
      %second = arith.mulf %nearness, %nearness : f32
      %third = arith.mulf %second, %nearness : f32
      %strength = arith.mulf %mass, %third : f32
      %strengths = vector.broadcast %strength : f32 to vector<4xf32>
      %after = vector.fma %way, %strengths, %before : vector<4xf32>
      scf.yield %after : vector<4xf32>
    }
    vector.store %pull, %pulls[%i, %c0] : !bodies, vector<4xf32>
    gpu.return
  }
}
