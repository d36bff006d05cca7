// Mapped loops in host code are launches: blocks over rows, masked warps within a row, and lanes within a warp.
func.func private @printMemrefI32(memref<*xi32>)
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %owners = memref.alloc(%c2) : memref<?x3x2xi32>
  %rows = memref.dim %owners, %c0 : memref<?x3x2xi32>
  scf.forall (%row) in (%rows) {
    scf.forall (%part) in (3) {
      scf.forall (%k) in (2) {
        %block = gpu.block_id y
        %thread = gpu.thread_id x
        %who = affine.apply affine_map<(b, t) -> (b * 1000 + t)>(%block, %thread)
        %owner = arith.index_cast %who : index to i32
        memref.store %owner, %owners[%row, %part, %k] : memref<?x3x2xi32>
      } {mapping = [#gpu.lane<linear_dim_0>]}
    } {mapping = [#gpu.warp<linear_dim_0>, #gpu.mask<0xA>]}
  } {mapping = [#gpu.block<y>]}
  // With this map, the threads take the iterations in reverse.
  scf.parallel (%row, %part) = (%c0, %c0) to (%rows, %c3) step (%c1, %c1) {
    %thread = gpu.thread_id z
    %owner = arith.index_cast %thread : index to i32
    memref.store %owner, %owners[%row, %part, %c1] : memref<?x3x2xi32>
  } {mapping = [#gpu.loop_dim_map<processor = block_z, map = (d0) -> (d0), bound = (d0) -> (d0)>,
                #gpu.loop_dim_map<processor = thread_z, map = (d0) -> (3 - d0), bound = (d0) -> (d0 + 1)>]}
  %any = memref.cast %owners : memref<?x3x2xi32> to memref<*xi32>
  call @printMemrefI32(%any) : (memref<*xi32>) -> ()
  return
}
