// The fill and the addition stay at block level, around a loop over threads.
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
  %thread_matmul, %threads = transform.structured.tile_using_forall %block_matmul num_threads [4, 4]
    (mapping = [#gpu.thread<y>, #gpu.thread<x>]) : (!op) -> (!op, !op)
  transform.yield
}

transform.named_sequence @tile_buffers(%root: !op) {
  transform.yield
}
