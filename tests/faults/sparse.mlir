// Positions that fall.
memref.global @p : memref<3xi32> = dense<[0, 3, 2]>
memref.global @j : memref<3xi32> = dense<[0, 1, 2]>
func.func @main() {
  %c2 = index.constant 2
  %c3 = index.constant 3
  %p = memref.get_global @p : memref<3xi32>
  %j = memref.get_global @j : memref<3xi32>
  %v = memref.alloc() : memref<3xf32>
  %x = memref.alloc() : memref<3xf32>
  %y = memref.alloc() : memref<2xf32>
  %a = gpu.create_csr %c2, %c3, %c3, %p, %j, %v : memref<3xi32>, memref<3xi32>, memref<3xf32>
  %three = gpu.create_dn_tensor %x, %c3 : index into memref<3xf32>
  %two = gpu.create_dn_tensor %y, %c2 : index into memref<2xf32>
  gpu.spmv %a, %three, %two, %v : memref<3xf32> into f32 // FAULT: positions of the sparse matrix fall
  return
}

// -----

// Positions that do not start at 0, under a transpose.
memref.global @p : memref<3xi32> = dense<[1, 2, 3]>
memref.global @j : memref<3xi32> = dense<[0, 1, 2]>
func.func @main() {
  %c2 = index.constant 2
  %c3 = index.constant 3
  %p = memref.get_global @p : memref<3xi32>
  %j = memref.get_global @j : memref<3xi32>
  %v = memref.alloc() : memref<3xf32>
  %x = memref.alloc() : memref<3xf32>
  %y = memref.alloc() : memref<2xf32>
  %a = gpu.create_csr %c2, %c3, %c3, %p, %j, %v : memref<3xi32>, memref<3xi32>, memref<3xf32>
  %three = gpu.create_dn_tensor %x, %c3 : index into memref<3xf32>
  %two = gpu.create_dn_tensor %y, %c2 : index into memref<2xf32>
  gpu.spmv %a{TRANSPOSE}, %two, %three, %v : memref<3xf32> into f32 // FAULT: row positions of the sparse matrix do not start at 0
  return
}

// -----

// A negative position.
memref.global @p : memref<3xi32> = dense<[0, -1, 3]>
memref.global @j : memref<3xi32> = dense<[0, 1, 2]>
func.func @main() {
  %c2 = index.constant 2
  %c3 = index.constant 3
  %p = memref.get_global @p : memref<3xi32>
  %j = memref.get_global @j : memref<3xi32>
  %v = memref.alloc() : memref<3xf32>
  %x = memref.alloc() : memref<3xf32>
  %y = memref.alloc() : memref<2xf32>
  %a = gpu.create_csr %c2, %c3, %c3, %p, %j, %v : memref<3xi32>, memref<3xi32>, memref<3xf32>
  %three = gpu.create_dn_tensor %x, %c3 : index into memref<3xf32>
  %two = gpu.create_dn_tensor %y, %c2 : index into memref<2xf32>
  gpu.spmv %a, %three, %two, %v : memref<3xf32> into f32 // FAULT: positions of the sparse matrix are out of range
  return
}

// -----

// Positions that leave an entry out.
memref.global @p : memref<3xi32> = dense<[0, 1, 2]>
memref.global @j : memref<3xi32> = dense<[0, 1, 2]>
func.func @main() {
  %c2 = index.constant 2
  %c3 = index.constant 3
  %p = memref.get_global @p : memref<3xi32>
  %j = memref.get_global @j : memref<3xi32>
  %v = memref.alloc() : memref<3xf32>
  %x = memref.alloc() : memref<3xf32>
  %y = memref.alloc() : memref<2xf32>
  %a = gpu.create_csr %c2, %c3, %c3, %p, %j, %v : memref<3xi32>, memref<3xi32>, memref<3xf32>
  %three = gpu.create_dn_tensor %x, %c3 : index into memref<3xf32>
  %two = gpu.create_dn_tensor %y, %c2 : index into memref<2xf32>
  gpu.spmv %a, %three, %two, %v : memref<3xf32> into f32 // FAULT: do not end at the number of entries
  return
}

// -----

// A column out of range, whose low half is in range.
memref.global @p : memref<3xi64> = dense<[0, 1, 3]>
memref.global @j : memref<3xi64> = dense<[0, 1, 4294967296]>
func.func @main() {
  %c2 = index.constant 2
  %c3 = index.constant 3
  %p = memref.get_global @p : memref<3xi64>
  %j = memref.get_global @j : memref<3xi64>
  %v = memref.alloc() : memref<3xf32>
  %x = memref.alloc() : memref<3xf32>
  %y = memref.alloc() : memref<2xf32>
  %a = gpu.create_csr %c2, %c3, %c3, %p, %j, %v : memref<3xi64>, memref<3xi64>, memref<3xf32>
  %three = gpu.create_dn_tensor %x, %c3 : index into memref<3xf32>
  %two = gpu.create_dn_tensor %y, %c2 : index into memref<2xf32>
  gpu.spmv %a, %three, %two, %v : memref<3xf32> into f32 // FAULT: a column of the sparse matrix is out of range
  return
}

// -----

// A negative row in CSC.
memref.global @p : memref<3xi32> = dense<[0, 1, 3]>
memref.global @j : memref<3xi32> = dense<[0, -1, 2]>
func.func @main() {
  %c2 = index.constant 2
  %c3 = index.constant 3
  %p = memref.get_global @p : memref<3xi32>
  %j = memref.get_global @j : memref<3xi32>
  %v = memref.alloc() : memref<3xf32>
  %x = memref.alloc() : memref<3xf32>
  %y = memref.alloc() : memref<2xf32>
  %a = gpu.create_csc %c3, %c2, %c3, %p, %j, %v : memref<3xi32>, memref<3xi32>, memref<3xf32>
  %three = gpu.create_dn_tensor %x, %c3 : index into memref<3xf32>
  %two = gpu.create_dn_tensor %y, %c2 : index into memref<2xf32>
  gpu.spmv %a, %two, %three, %v : memref<3xf32> into f32 // FAULT: a row of the sparse matrix is out of range
  return
}

// -----

// A column out of range in SpGEMM.
memref.global @p : memref<3xi32> = dense<[0, 1, 3]>
memref.global @j : memref<3xi32> = dense<[0, 1, 3]>
func.func @main() {
  %c2 = index.constant 2
  %c3 = index.constant 3
  %p = memref.get_global @p : memref<3xi32>
  %j = memref.get_global @j : memref<3xi32>
  %v = memref.alloc() : memref<3xf32>
  %x = memref.alloc() : memref<3xf32>
  %y = memref.alloc() : memref<2xf32>
  %a = gpu.create_csr %c2, %c3, %c3, %p, %j, %v : memref<3xi32>, memref<3xi32>, memref<3xf32>
  %three = gpu.create_dn_tensor %x, %c3 : index into memref<3xf32>
  %two = gpu.create_dn_tensor %y, %c2 : index into memref<2xf32>
  %c = gpu.create_csr %c2, %c2, %c3, %p, %j, %v : memref<3xi32>, memref<3xi32>, memref<3xf32>
  %plan = gpu.spgemm_create_descr
  %size = gpu.spgemm_work_estimation_or_compute {COMPUTE} %a, %a{TRANSPOSE}, %c, %plan, %c3, %v : f32 into memref<3xf32> // FAULT: a column of the sparse matrix is out of range
  return
}

// -----

// A copy with nothing computed.
memref.global @p : memref<3xi32> = dense<[0, 1, 3]>
memref.global @j : memref<3xi32> = dense<[0, 1, 2]>
func.func @main() {
  %c2 = index.constant 2
  %c3 = index.constant 3
  %p = memref.get_global @p : memref<3xi32>
  %j = memref.get_global @j : memref<3xi32>
  %v = memref.alloc() : memref<3xf32>
  %x = memref.alloc() : memref<3xf32>
  %y = memref.alloc() : memref<2xf32>
  %a = gpu.create_csr %c2, %c3, %c3, %p, %j, %v : memref<3xi32>, memref<3xi32>, memref<3xf32>
  %three = gpu.create_dn_tensor %x, %c3 : index into memref<3xf32>
  %two = gpu.create_dn_tensor %y, %c2 : index into memref<2xf32>
  %c = gpu.create_csr %c2, %c2, %c3, %p, %j, %v : memref<3xi32>, memref<3xi32>, memref<3xf32>
  %plan = gpu.spgemm_create_descr
  gpu.spgemm_copy %a, %a{TRANSPOSE}, %c, %plan : f32 // FAULT: no product to copy
  return
}

// -----

// Too few positions.
memref.global @p : memref<3xi32> = dense<[0, 1, 3]>
memref.global @j : memref<3xi32> = dense<[0, 1, 2]>
func.func @main() {
  %c2 = index.constant 2
  %c3 = index.constant 3
  %p = memref.get_global @p : memref<3xi32>
  %j = memref.get_global @j : memref<3xi32>
  %v = memref.alloc() : memref<3xf32>
  %x = memref.alloc() : memref<3xf32>
  %y = memref.alloc() : memref<2xf32>
  %a = gpu.create_csr %c3, %c3, %c3, %p, %j, %v : memref<3xi32>, memref<3xi32>, memref<3xf32> // FAULT: memref of positions is too short
  return
}

// -----

// Sizes that do not match.
memref.global @p : memref<3xi32> = dense<[0, 1, 3]>
memref.global @j : memref<3xi32> = dense<[0, 1, 2]>
func.func @main() {
  %c2 = index.constant 2
  %c3 = index.constant 3
  %p = memref.get_global @p : memref<3xi32>
  %j = memref.get_global @j : memref<3xi32>
  %v = memref.alloc() : memref<3xf32>
  %x = memref.alloc() : memref<3xf32>
  %y = memref.alloc() : memref<2xf32>
  %a = gpu.create_csr %c2, %c3, %c3, %p, %j, %v : memref<3xi32>, memref<3xi32>, memref<3xf32>
  %three = gpu.create_dn_tensor %x, %c3 : index into memref<3xf32>
  %two = gpu.create_dn_tensor %y, %c2 : index into memref<2xf32>
  gpu.spmv %a, %two, %three, %v : memref<3xf32> into f32 // FAULT: sizes do not match
  return
}

// -----

// A handle that is gone.
memref.global @p : memref<3xi32> = dense<[0, 1, 3]>
memref.global @j : memref<3xi32> = dense<[0, 1, 2]>
func.func @main() {
  %c2 = index.constant 2
  %c3 = index.constant 3
  %p = memref.get_global @p : memref<3xi32>
  %j = memref.get_global @j : memref<3xi32>
  %v = memref.alloc() : memref<3xf32>
  %x = memref.alloc() : memref<3xf32>
  %y = memref.alloc() : memref<2xf32>
  %a = gpu.create_csr %c2, %c3, %c3, %p, %j, %v : memref<3xi32>, memref<3xi32>, memref<3xf32>
  %three = gpu.create_dn_tensor %x, %c3 : index into memref<3xf32>
  %two = gpu.create_dn_tensor %y, %c2 : index into memref<2xf32>
  gpu.destroy_sp_mat %a
  gpu.spmv %a, %three, %two, %v : memref<3xf32> into f32 // FAULT: destroyed
  return
}

// -----

// A memref that is gone.
memref.global @p : memref<3xi32> = dense<[0, 1, 3]>
memref.global @j : memref<3xi32> = dense<[0, 1, 2]>
func.func @main() {
  %c2 = index.constant 2
  %c3 = index.constant 3
  %p = memref.get_global @p : memref<3xi32>
  %j = memref.get_global @j : memref<3xi32>
  %v = memref.alloc() : memref<3xf32>
  %x = memref.alloc() : memref<3xf32>
  %y = memref.alloc() : memref<2xf32>
  %a = gpu.create_csr %c2, %c3, %c3, %p, %j, %v : memref<3xi32>, memref<3xi32>, memref<3xf32>
  %three = gpu.create_dn_tensor %x, %c3 : index into memref<3xf32>
  %two = gpu.create_dn_tensor %y, %c2 : index into memref<2xf32>
  memref.dealloc %x : memref<3xf32>
  gpu.spmv %a, %three, %two, %v : memref<3xf32> into f32 // FAULT: deallocated
  return
}
