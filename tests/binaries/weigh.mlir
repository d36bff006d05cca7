// The source of the stored samples beside it. They must open in every later release, so they are never made again.
!strided = memref<?xf32, strided<[?], offset: ?>>
module attributes {gpu.container_module} {
  gpu.module @kernels {
    memref.global constant @weights : memref<4xf32> = dense<[1.0, 2.0, 3.0, 4.0]>
    // Each group of four gets the sum of its weighted elements.
    gpu.func @weigh(%by: f32, %from: !strided, %to: memref<?xf32>) kernel {
      %c4 = arith.constant 4 : index
      %c5 = arith.constant 5 : index
      %i = gpu.global_id x
      %place = arith.remui %i, %c4 : index
      %weights = memref.get_global @weights : memref<4xf32>
      %weight = memref.load %weights[%place] : memref<4xf32>
      %value = memref.load %from[%i] : !strided
      %product = arith.mulf %value, %weight : f32
      %sum = gpu.subgroup_reduce add %product cluster(size = 4) : (f32) -> f32
      %scaled = arith.mulf %sum, %by : f32
      memref.store %scaled, %to[%i] : memref<?xf32>
      %speaks = arith.cmpi eq, %i, %c5 : index
      scf.if %speaks {
        gpu.printf "thread %d has %g\n", %i, %scaled : index, f32
      }
      gpu.return
    }
  }
  func.func @main() {
    %c1 = arith.constant 1 : index
    %c8 = arith.constant 8 : index
    %half = arith.constant 0.5 : f32
    %from = gpu.alloc (%c8) : memref<?xf32>
    %to = gpu.alloc (%c8) : memref<?xf32>
    gpu.memset %from, %half : memref<?xf32>, f32
    %view = memref.cast %from : memref<?xf32> to !strided
    gpu.launch_func @kernels::@weigh blocks in (%c1, %c1, %c1) threads in (%c8, %c1, %c1)
        args(%half : f32, %view : !strided, %to : memref<?xf32>)
    %second = memref.load %to[%c1] : memref<?xf32>
    vector.print %second : f32
    return
  }
}
