// The fill and the addition stay at warp level, around a loop over lanes.
// PAYLOAD: fill-matmul-add
transform.named_sequence @tile_tensors(%root: !op) {
  %fill = transform.structured.match ops{["linalg.fill"]} in %root : (!op) -> !op
  %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
  %add = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
  %block_add, %blocks = transform.structured.tile_using_forall %add tile_sizes [16, 8]
    (mapping = [#gpu.block<y>, #gpu.block<x>]) : (!op) -> (!op, !op)
  %block_matmul, %blocks_1 = transform.structured.fuse_into_containing_op %matmul into %blocks
    : (!op, !op) -> (!op, !op)
  %block_fill, %blocks_2 = transform.structured.fuse_into_containing_op %fill into %blocks_1
    : (!op, !op) -> (!op, !op)
  %warp_add, %warps = transform.structured.tile_using_forall %block_add num_threads [2, 2]
    (mapping = [#gpu.warp<linear_dim_1>, #gpu.warp<linear_dim_0>]) : (!op) -> (!op, !op)
  %warp_matmul, %warps_1 = transform.structured.fuse_into_containing_op %block_matmul into %warps
    : (!op, !op) -> (!op, !op)
  %warp_fill, %warps_2 = transform.structured.fuse_into_containing_op %block_fill into %warps_1
    : (!op, !op) -> (!op, !op)
  %lane_matmul, %lanes = transform.structured.tile_using_forall %warp_matmul num_threads [4, 4]
    (mapping = [#gpu.lane<linear_dim_1>, #gpu.lane<linear_dim_0>]) : (!op) -> (!op, !op)
  transform.yield
}

transform.named_sequence @tile_buffers(%root: !op) {
  transform.yield
}
