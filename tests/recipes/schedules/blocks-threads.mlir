// A perfect nest of blocks and threads.
// PAYLOAD: matmul
// BLOCK_DIMS: 4, 4, 1
transform.named_sequence @tile_tensors(%root: !op) {
  %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
  %block_tile, %blocks = transform.structured.tile_using_forall %matmul tile_sizes [16, 8]
    (mapping = [#gpu.block<y>, #gpu.block<x>]) : (!op) -> (!op, !op)
  %thread_tile, %threads = transform.structured.tile_using_forall %block_tile num_threads [4, 4]
    (mapping = [#gpu.thread<y>, #gpu.thread<x>]) : (!op) -> (!op, !op)
  transform.yield
}

transform.named_sequence @tile_buffers(%root: !op) {
  transform.yield
}
