// A matrix times its transpose, into memrefs that are made once the size is known. The descriptor is left behind.
//   1 0 2
//   0 0 0
//   0 3 4
memref.global "private" @positions : memref<4xindex> = dense<[0, 2, 2, 4]>
memref.global "private" @columns : memref<4xindex> = dense<[2, 0, 1, 2]>
memref.global "private" @values : memref<4xf32> = dense<[2.0, 1.0, 3.0, 4.0]>

func.func @main() {
  %c0 = index.constant 0
  %c3 = index.constant 3
  %c4 = index.constant 4
  %positions = memref.get_global @positions : memref<4xindex>
  %columns = memref.get_global @columns : memref<4xindex>
  %values = memref.get_global @values : memref<4xf32>
  %a = gpu.create_csr %c3, %c3, %c4, %positions, %columns, %values : memref<4xindex>, memref<4xindex>, memref<4xf32>

  %starts = memref.alloc() : memref<4xindex>
  %c = gpu.create_csr %c3, %c3, %c0, %starts, %columns, %values : memref<4xindex>, memref<4xindex>, memref<4xf32>
  %plan = gpu.spgemm_create_descr
  %none = memref.alloc(%c0) : memref<?xi8>
  %bytes = gpu.spgemm_work_estimation_or_compute {COMPUTE} %a, %a{TRANSPOSE}, %c, %plan, %c0, %none : f32 into memref<?xi8>
  %work = memref.alloc(%bytes) : memref<?xi8>
  %computed = gpu.spgemm_work_estimation_or_compute {COMPUTE} %a, %a{TRANSPOSE}, %c, %plan, %bytes, %work : f32 into memref<?xi8>

  %rows, %width, %entries = gpu.spmat_get_size %c
  %places = memref.alloc(%entries) : memref<?xindex>
  %sums = memref.alloc(%entries) : memref<?xf32>
  gpu.set_csr_pointers %c, %starts, %places, %sums : memref<4xindex>, memref<?xindex>, memref<?xf32>
  gpu.spgemm_copy %a, %a{TRANSPOSE}, %c, %plan : f32

  %p = vector.load %starts[%c0] : memref<4xindex>, vector<4xindex>
  %j = vector.load %places[%c0] : memref<?xindex>, vector<4xindex>
  %v = vector.load %sums[%c0] : memref<?xf32>, vector<4xf32>
  vector.print %p : vector<4xindex>
  vector.print %j : vector<4xindex>
  vector.print %v : vector<4xf32>
  return
}
