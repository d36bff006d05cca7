// Each warp accumulates into a tile, with no loop over its threads.
// PAYLOAD: matmul
transform.named_sequence @tile_tensors(%root: !op) {
  %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
  %block_tile, %blocks = transform.structured.tile_using_forall %matmul tile_sizes [16, 8]
    (mapping = [#gpu.block<y>, #gpu.block<x>]) : (!op) -> (!op, !op)
  %warp_tile, %warps = transform.structured.tile_using_forall %block_tile num_threads [2, 2]
    (mapping = [#gpu.warp<linear_dim_1>, #gpu.warp<linear_dim_0>]) : (!op) -> (!op, !op)
  transform.yield
}

transform.named_sequence @tile_buffers(%root: !op) {
  transform.yield
}
